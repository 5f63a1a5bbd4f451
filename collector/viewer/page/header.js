// The bar at the top: the run, how well it was covered, and the page's own switches.

import { button, choice, el, having, icon } from "./dom.js";
import { isWarning, parseProse, plainText } from "./prose.js";
import { time } from "./units.js";

/** @typedef {import("./session.js").Session} Session */

const ICONS = {
  logo: "M2 3.5h12M2 8h8M2 12.5h4",
  check: "M3 8.5l3.2 3.2L13 5",
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.4v.2",
  timeline: "M2 2.5h12v11H2zM2 7h12",
  theme: "M13.5 9.6A6 6 0 0 1 6.4 2.5a6 6 0 1 0 7.1 7.1z",
  help: "M5.5 5.5a2.5 2.5 0 1 1 3.8 2.1C8.5 8.2 8 8.7 8 10M8 13v.2",
};

/** @param {import("./profile.js").Profile} profile */
function describeRun({ tables }) {
  const [first] = parseProse(tables.header).lines;
  const [, command, ...rest] = first;
  /** @type {(typeof rest)[]} */
  const facts = [];
  for (const span of rest) {
    if (span.spaces > 1 || !facts.length) facts.push([]);
    facts[facts.length - 1].push(span);
  }
  return [
    having(el("h1", "", command.text), { title: command.text }),
    ...facts.map((spans) =>
      el("span", spans.some(isWarning) ? "fact warning" : "fact", plainText(spans)),
    ),
  ];
}

/** @param {Session} session */
function coverageBadge(session) {
  const { profile } = session;
  const { tables, run } = profile;
  const { sections } = parseProse(tables.coverage);
  const caveats = parseProse(tables.header).lines.slice(1);
  const warnings = [...caveats, ...sections.map(({ title, lead }) => [title, ...lead])].filter(
    (spans) => spans.some(isWarning),
  );
  // A notice that matters opens with one word, such as PAUSED.
  const labels = warnings
    .filter((spans) => caveats.includes(spans))
    .flatMap(([{ text }]) => /^[A-Z]{2,}/.exec(text)?.[0].toLowerCase() ?? []);
  if (run.since > run.from)
    labels.push(profile.hasHistory ? `history from ${time(run.since)}` : "no history");
  if (!profile.has("allocs")) labels.push("no heap");
  if (!profile.has("cpu")) labels.push("no CPU time");
  if (sections[0].lead.some((span) => isWarning(span) && span.text.includes("truncated")))
    labels.push("truncated stacks");
  const isLacking = warnings.length || labels.length;
  const [processes] = plainText(sections[0].lead).split(";");
  const text = labels.join(", ") || (isLacking ? "some of it not seen" : processes);
  const badge = session.link(
    isLacking ? "badge alert" : "badge",
    { tab: "coverage" },
    icon(isLacking ? ICONS.alert : ICONS.check),
    `Coverage: ${text}`,
  );
  badge.title = (warnings.length ? warnings : [sections[0].lead]).map(plainText).join("\n");
  return badge;
}

/** @param {Session} session @param {Record<"timeline" | "theme" | "help", () => void>} actions */
export function header(session, actions) {
  const { old, latest, isComparison, state } = session;
  const tool = (/** @type {keyof typeof actions} */ name, /** @type {string} */ title) =>
    having(button("tool", title, actions[name], icon(ICONS[name])), { "aria-label": title });
  const runs =
    old &&
    choice(
      [
        ["old", "Old", old.run.file],
        ["new", "New", latest.run.file],
        ["", "Difference", "The new run against the old"],
      ],
      isComparison ? "" : state.run,
      (run) => session.set({ run }),
    );
  return [
    el("span", "logo", icon(ICONS.logo), "prof"),
    runs,
    ...(isComparison
      ? [el("h1", "", `${old?.run.file} → ${latest.run.file}`)]
      : describeRun(session.profile)),
    el("span", "spacer"),
    !isComparison && coverageBadge(session),
    !isComparison &&
      session.profile.hasHistory &&
      tool("timeline", "Make the timeline tall, or hide it (t)"),
    tool("theme", "Light or dark (l)"),
    tool("help", "Keys (?)"),
  ];
}
