// The opening view: the summary's findings, or the main figures of a selection or a comparison.

import { remember } from "./arrays.js";
import { OF_TOTAL } from "./chance.js";
import { el, fill, withBar } from "./dom.js";
import { toneOf } from "./profile.js";
import { card, isWarning, parseProse, words } from "./prose.js";
import { NONE } from "./state.js";
import { figure, growth, share } from "./units.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./session.js").View} View */
/** @typedef {import("./prose.js").Section} Section */
/** @typedef {import("./profile.js").Metric} Metric */

const MAIN_METRICS = ["cpu", "wait", "allocs", "alloc-bytes", "peak-bytes", "leaked-bytes"];
const MEMORY_METRICS = ["peak-bytes", "live-bytes", "resident-bytes", "mapped-bytes"];
const CARD_ROWS = 4;

/** @param {Session} session @param {import("./prose.js").Span[]} spans */
const notice = (session, spans) => el("p", "caveat", ...words(session, spans));

/** @param {Session} session @param {Section[]} sections */
function coverageNotes(session, sections) {
  return el(
    "div",
    "notes",
    ...sections.map(({ title, lead, rows }) =>
      el(
        "p",
        isWarning(title) ? "alert" : "",
        session.link("label", { tab: "coverage" }, title.text),
        el("span", "", ...words(session, [lead, ...rows].flat())),
      ),
    ),
  );
}

/** @param {import("./profile.js").Profile} profile */
function parseSummary({ tables }) {
  const { lines, sections } = parseProse(tables.summary);
  const header = parseProse(tables.header).lines;
  const end = sections.findIndex(({ title }) => title.text === "COVERAGE");
  return {
    caveats: header.slice(1),
    sentences: lines.slice(header.length),
    findings: sections.slice(0, end),
    coverage: sections.slice(end),
  };
}

/** @param {Session} session */
function findings(session) {
  const { caveats, sentences, findings, coverage } = parseSummary(session.profile);
  // The verb after a name tells which metric it leads in.
  const headline = sentences.map((spans) => {
    const text = spans.map(({ text }) => text).join(" ");
    const metricOf = (/** @type {number} */ index) => {
      const rest = spans
        .slice(index)
        .map(({ text }) => text)
        .join(" ");
      const [verb] = /takes|leads|makes|holds/.exec(rest) ?? [];
      const usual = text.startsWith("Mostly waiting") ? "wait" : undefined;
      return (
        { takes: "cpu", leads: "cpu", makes: "allocs", holds: "peak-bytes" }[verb ?? ""] ?? usual
      );
    };
    return el("p", "", ...words(session, spans, metricOf));
  });
  return [
    ...caveats.map((spans) => notice(session, spans)),
    el("div", "headline", ...headline),
    coverageNotes(session, coverage),
    el("div", "cards", ...findings.map((section) => card(session, section))),
  ];
}

/** @param {Session} session @param {Metric} metric */
function metricCard(session, metric) {
  const { selection, state, isComparison } = session;
  const { whyNot, moment, idle } = selection.costs(metric);
  const change = { tab: "flame", metric: metric.name, focus: NONE, bottomUp: false };
  const title = el("h3", "", session.link("", change, metric.name));
  if (whyNot) return el("section", "card", title, el("p", "lead", `Not measured: ${whyNot}.`));

  const stacks = session.stacksOf(selection, metric, state.idle, isComparison);
  const format = (/** @type {number[]} */ ...[before, after, classes]) =>
    isComparison ? session.change(before, after, classes, metric) : figure(metric.unit, after);
  const leaders = stacks
    .rank(stacks.tree.blamed(), stacks.tree.outermostCalls())
    .filter(({ self, oldSelf }) => self !== oldSelf)
    .slice(0, CARD_ROWS);
  const scale = isComparison ? Math.abs(leaders[0]?.self - leaders[0]?.oldSelf) : stacks.sum;
  const rows = leaders.map(({ key, self, oldSelf, selfClasses }) =>
    el(
      "div",
      "finding",
      el("div", "figure", format(oldSelf, self, selfClasses)),
      el("div", "figure dim", isComparison ? growth(oldSelf, self) : share(self, stacks.sum)),
      withBar(el("div", "meter"), (self - oldSelf) / scale),
      el(
        "div",
        "words",
        session.link(
          "",
          { ...change, focus: key, selected: key, bottomUp: true },
          stacks.tree.functions[key].short,
        ),
      ),
    ),
  );
  const [before, after] = [stacks.oldSum, stacks.sum].map((sum) => figure(metric.unit, sum));
  const remarks = [
    isComparison ? `${growth(stacks.oldSum, stacks.sum)}  ${before} → ${after}` : moment,
    ...session.caveats(metric),
    idle && !state.idle ? "without idle threads" : "",
  ];
  const total = format(stacks.oldSum, stacks.sum, OF_TOTAL);
  const lead = [el("span", "strong", total), " ", remarks.filter(Boolean).join(", ")];
  return el(
    "section",
    `card ${isComparison ? "change" : toneOf(metric)}`,
    title,
    el("p", "lead", ...lead),
    ...rows,
  );
}

/** Of those that were measured. @param {Session} session @param {string[]} names */
function metricCards(session, names) {
  const metrics = names.flatMap((name) => session.metrics.filter((metric) => metric.name === name));
  return el("div", "cards", ...metrics.map((metric) => metricCard(session, metric)));
}

/** @param {Session} session */
function figures(session) {
  const { isComparison, latest, old } = session;
  const runs = isComparison && old ? [old, latest] : [];
  const text = isComparison ? "What changed from the old run to the new" : "In the selection";
  return [
    el("div", "headline", el("p", "", text)),
    ...runs.map((profile) => {
      const { caveats, coverage } = parseSummary(profile);
      const run = profile === old ? "old" : "new";
      const notes = [
        ...caveats,
        coverage[0].lead,
        ...coverage
          .slice(1)
          .filter(({ title }) => isWarning(title))
          .map(({ lead }) => lead),
      ];
      return el(
        "div",
        "notes",
        ...notes.map((spans, i) =>
          el(
            "p",
            "",
            session.link("label", { run, tab: "coverage" }, i ? "" : `${run} run`),
            el("span", "", ...words(session, spans)),
          ),
        ),
      );
    }),
    metricCards(session, MAIN_METRICS),
  ];
}

/** @param {Session} session @returns {View} */
export function summaryView(session) {
  const element = el("div", "document");
  const show = remember((/** @type {import("./selection.js").Selection} */ selection) =>
    fill(element, ...(selection.isWhole && !session.isComparison ? findings : figures)(session)),
  );
  return { element, update: () => show(session.selection) };
}

/** A part of the report as it is. @param {Session} session @param {"coverage" | "memory"} name */
function reportCards(session, name) {
  const { sections } = parseProse(session.profile.tables[name]);
  return el("div", "cards single", ...sections.map((section) => card(session, section)));
}

/** @param {Session} session @returns {View} */
export function memoryView(session) {
  const [element, whole] = [el("div", "document"), reportCards(session, "memory")];
  const heading = (/** @type {string} */ text) => el("div", "headline", el("p", "", text));
  const show = remember((/** @type {import("./selection.js").Selection} */ { isWhole }) => {
    if (isWhole) return fill(element, whole);
    const selected = metricCards(session, MEMORY_METRICS);
    fill(element, heading("In the selection"), selected, heading("In the whole run"), whole);
  });
  return { element, update: () => show(session.selection) };
}

/** @param {Session} session @returns {View} */
export function coverageView(session) {
  const caveat = el("p", "caveat", "This is of the whole run, whatever is selected.");
  const notices = parseSummary(session.profile).caveats.map((spans) => notice(session, spans));
  return {
    element: el("div", "document", caveat, ...notices, reportCards(session, "coverage")),
    update: () => (caveat.hidden = session.selection.isWhole),
  };
}
