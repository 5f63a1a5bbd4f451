// Lays out text that `prof report` wrote, and links the code that it names.

import { el, withBar } from "./dom.js";
import { rowsOf } from "./pack.js";
import { toneOf } from "./profile.js";
import { NONE } from "./state.js";

/** @typedef {import("./tables.js").Row<import("./tables.js").Spans>} Span */
/** @typedef {{title: Span, lead: Span[], rows: Span[][]}} Section */
/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./state.js").Change} Change */

/** As in collector/report/page.h. */
const STYLES = ["", "strong", "dim", "strong", "place", "", "warning"];
const [TITLE, FIGURE] = [1, 2];

/** What backs each section's figures, where its title is no metric. @type {Record<string, Change>} */
const EVIDENCE = {
  WAITING: { tab: "waits", metric: "wait" },
  STUCK: { tab: "stalls", metric: "wait" },
  TEMPORARY: { metric: "temp-allocs" },
  PEAK: { metric: "peak-bytes" },
  LIVE: { metric: "live-bytes" },
  MEMORY: { tab: "memory", metric: "resident-bytes" },
  RESIDENT: { metric: "resident-bytes" },
  LEAKS: { tab: "leaks", metric: "leaked-bytes" },
  GROWING: { tab: "chart", metric: "live-bytes" },
  GROWTH: { tab: "chart", metric: "live-bytes" },
  POOLS: { tab: "memory" },
  TESTS: { tab: "tests" },
  INSIDE: { tab: "zones" },
  ZONES: { tab: "zones" },
  FRAMES: { tab: "zones" },
  SPANS: { tab: "zones" },
  FLOWS: { tab: "zones" },
  TRACKS: { tab: "zones" },
  COUNTERS: { tab: "counters" },
  MARKERS: { tab: "markers" },
};

/** The findings are of the whole run, so their evidence is too. @type {Change} */
const UNFILTERED = { from: NONE, to: NONE, process: 0, thread: 0, zone: 0, search: "", zoom: "" };

/** @param {Span} span */
export const isWarning = (span) => STYLES[span.style] === "warning";

/** The lines before the first title, and the sections. @param {import("./tables.js").Spans} table */
export function parseProse(table) {
  /** @type {Span[][]} */
  const lines = [];
  /** @type {Section[]} */
  const sections = [];
  /** @type {Span[]} */
  let line = [];
  for (const span of rowsOf(table)) {
    if (span.role === TITLE) {
      sections.push({ title: span, lead: (line = []), rows: [] });
      continue;
    }
    if (span.breaks || !span.index) (sections.at(-1)?.rows ?? lines).push((line = []));
    line.push(span);
  }
  return { lines, sections };
}

/** @param {Span[]} spans */
export const plainText = (spans) =>
  spans.map(({ text, spaces }, i) => (i && spaces ? " " : "") + text).join("");

/** @param {Session} session @param {Section} section @returns {Change | undefined} */
function evidenceOf({ profile }, { title }) {
  const metric = title.text.toLowerCase();
  const evidence = EVIDENCE[title.text] ?? (profile.has(metric) ? { metric } : undefined);
  return evidence && { ...UNFILTERED, tab: "flame", focus: NONE, bottomUp: false, ...evidence };
}

/** @param {Session} session @param {Span} span @param {string | undefined} metric @returns {Change} */
function evidenceOfSpan({ profile, state }, span, metric) {
  const base = { ...UNFILTERED, selected: span.function };
  base.metric = metric && profile.has(metric) ? metric : state.metric;
  return STYLES[span.style] === "place" && span.line
    ? { ...base, tab: "source", file: span.source, line: span.line }
    : { ...base, tab: "flame", focus: span.function, bottomUp: true };
}

/** @param {Session} session @param {Span[]} spans @param {(index: number) => string | undefined} [metricOf] for each link */
export function words(session, spans, metricOf) {
  return spans.flatMap((span, i) => {
    const text = span.text.trim();
    const isApart = span.spaces > 1 || /^ {2}/.test(span.text) || / {2}$/.test(spans[i - 1]?.text);
    const className = `${STYLES[span.style]}${i && isApart ? " apart" : ""}`;
    const isLink = span.function && !/^(via|<) /.test(text);
    const isWait =
      !isLink && metricOf?.(i) === "wait" && STYLES[span.style] === "strong" && !/^\d/.test(text);
    const element = isWait
      ? session.link(className, { ...UNFILTERED, ...EVIDENCE.WAITING }, text)
      : isLink
        ? session.link(className, evidenceOfSpan(session, span, metricOf?.(i)), text)
        : el("span", className, text);
    if (isLink) element.title = session.profile.functions[span.function].name;
    const hasSpace = span.spaces || span.text.startsWith(" ") || spans[i - 1]?.text.endsWith(" ");
    return [...(i && hasSpace ? [" "] : []), ...(text ? [element] : [])];
  });
}

/** @param {Session} session @param {Span[]} spans @param {string | undefined} metric @param {boolean} isBelowFigure */
function row(session, spans, metric, isBelowFigure) {
  const count = spans.findIndex(({ role }) => role !== FIGURE);
  const figures = spans.slice(0, count < 0 ? undefined : count);
  const rest = spans.slice(figures.length);
  const text = el("div", "words", ...words(session, rest, () => metric));
  if (!figures.length) return el("div", isBelowFigure ? "finding follows" : "remark", text);
  const cells = figures.map(({ text, style }) => el("div", `figure ${STYLES[style]}`, text));
  const percent = figures.map(({ text }) => /^[<>]?(\d+)%$/.exec(text)).find(Boolean);
  const meter = percent && withBar(el("div", "meter"), Number(percent[1]) / 100);
  // The report indents what is a part of the row above.
  const isPart = percent && (rest[0]?.spaces ?? 0) + (rest[0]?.text.search(/\S|$/) ?? 0) > 2;
  const kind = isPart ? "part" : !percent && cells.length > 2 ? "columns" : "";
  return el("div", `finding ${kind}`, ...cells, meter, text);
}

/** @param {Session} session @param {Section} section */
export function card(session, section) {
  const { title, lead } = section;
  // The other views have the heap's costs, and not a pool's.
  const rows = section.rows.map((spans) =>
    title.text === "POOLS" ? spans.map((span) => ({ ...span, function: 0 })) : spans,
  );
  const evidence = evidenceOf(session, section);
  const metric = evidence?.metric;
  const tone = metric && session.profile.has(metric) ? toneOf(session.profile.metric(metric)) : "";
  const firstFigure = rows.findIndex(([span]) => span.role === FIGURE);
  const leads = evidence && (evidence.tab !== session.state.tab || evidence.tab === "flame");
  return el(
    "section",
    `card ${isWarning(title) ? "alert" : tone}`,
    el("h3", "", leads ? session.link("", evidence, title.text) : title.text),
    el("p", "lead", ...words(session, lead, () => metric)),
    ...rows.map((spans, i) => row(session, spans, metric, firstFigure >= 0 && i > firstFigure)),
  );
}
