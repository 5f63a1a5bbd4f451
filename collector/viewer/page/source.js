// Source lines: the costliest on the left, and one file with each line's cost on the right.

import { intern, remember } from "./arrays.js";
import { el, emptyState, fill } from "./dom.js";
import { highlight } from "./syntax.js";
import { matcher } from "./session.js";
import { figureColumn, Table, textColumn } from "./table.js";
import { figure } from "./units.js";

/** @typedef {import("./tree.js").Sums} Sums */
/** @typedef {import("./tree.js").Stacks} Stacks */
/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {{line: number, text: string, self: number, total: number}} Line */

/** @type {Record<string, string>} */
const REMARKS = {
  omitted: "This page has no source text. prof view --source puts it in.",
  missing: "The file was not found. --source-dir DIR says where to look.",
  changed: "The file has changed since the run, so its text is not shown.",
  newer: "The file is newer than its binary, so lines may have moved.",
  unchecked: "The file was found by its name, and may differ from the one that was compiled.",
};

/** Several functions may share a line, as templates do. @param {Profile} profile @param {Stacks} stacks @param {number} file */
function costsOfLines({ tables: { lines } }, stacks, file) {
  const { tree } = stacks;
  const keys = Int32Array.from(lines.source, (source, i) => (source === file ? lines.line[i] : 0));
  // Dense numbers, since a line's own may be anything.
  /** @type {Map<number, number>} */
  const numbers = new Map([[0, 0]]);
  const dense = keys.map((line) => intern(numbers, line, () => numbers.size));
  const byNode = tree.line.map((line) => dense[line]);
  const lineOf = [...numbers.keys()];
  const ranked = stacks.rank(byNode, tree.outermost(byNode, numbers.size));
  return new Map(ranked.filter(({ key }) => key).map((sums) => [lineOf[sums.key], sums]));
}

/** @param {Profile} profile @param {Stacks} stacks @param {number} file @returns {Line[]} */
function listFile(profile, stacks, file) {
  const { sources, sourceLines, lines } = profile.tables;
  const costs = costsOfLines(profile, stacks, file);
  const texts = sourceLines.text.slice(sources.textEnd[file - 1], sources.textEnd[file]);
  /** @type {Map<number, string>} */
  const shown = new Map(texts.map((text, i) => [i + 1, text]));
  for (let i = 0; i < lines.length; i++)
    if (lines.source[i] === file && costs.has(lines.line[i]) && !shown.has(lines.line[i]))
      shown.set(lines.line[i], `in ${profile.functions[lines.function[i]].short}`);
  return [...shown]
    .map(([line, text]) => ({ line, text, self: 0, total: 0, ...costs.get(line) }))
    .sort((a, b) => a.line - b.line);
}

/** @param {import("./session.js").Session} session @returns {import("./session.js").View} */
export function sourceView(session) {
  const { profile } = session;
  const { lines, sources } = profile.tables;
  const placeOf = (/** @type {Sums} */ { key }) =>
    profile.placeName(lines.source[key], lines.line[key]);
  const calleeOf = (/** @type {Sums} */ { key }) => profile.functions[lines.function[key]];
  let shown = { file: 0, line: 0 };

  /** @type {Table<Sums>} */
  const ranking = new Table(session, "Lines", {
    isSelected: ({ key }) => lines.source[key] === shown.file && lines.line[key] === shown.line,
    select: ({ key }) => session.set({ file: lines.source[key], line: lines.line[key] }, false),
    open: ({ key }) => session.set({ tab: "flame", focus: lines.function[key], bottomUp: true }),
  });
  /** @type {Table<Line>} */
  const listing = new Table(session, "Source", {
    isFixed: true,
    isSelected: ({ line }) => line === shown.line,
    select: ({ line }) => session.set({ file: shown.file, line }, false),
  });
  listing.element.classList.add("listing");
  const heading = el("div", "file");
  const panes = [ranking.element, el("div", "column wide", heading, listing.element)];
  const element = el("div", "split");
  const layOut = remember((/** @type {boolean} */ hasLines) => {
    const advice = "None of this code has line numbers. Build it with -g, and record again.";
    fill(element, ...(hasLines ? panes : [emptyState("No source lines", advice)]));
  });
  const withLines = remember((/** @type {Stacks} */ stacks) =>
    stacks.lines().filter(({ key }) => lines.source[key] && lines.line[key]),
  );
  const found = remember((/** @type {Sums[]} */ rows, /** @type {string} */ search) =>
    rows.filter((row) => matcher(search)(`${calleeOf(row).name} ${placeOf(row)}`)),
  );
  const list = remember(listFile);

  function update() {
    const { stacks, state, metric } = session;
    const all = withLines(stacks);
    layOut(all.length > 0);
    if (!all.length) return;
    const { key } = all.find((row) => lines.function[row.key] === state.selected) ?? all[0];
    shown = sources.path[state.file] ? state : { file: lines.source[key], line: lines.line[key] };

    const cost = (/** @type {string} */ title, /** @type {"self" | "total"} */ field) => ({
      ...figureColumn(
        title,
        metric.unit,
        (/** @type {Sums | Line} */ row) => row[field],
        stacks.sum,
      ),
      width: "92px",
      show: (/** @type {Sums | Line} */ row) => (row[field] ? figure(metric.unit, row[field]) : ""),
    });
    const costs = [cost("Self", "self"), cost("Total", "total")];
    ranking.set(
      [
        ...costs,
        textColumn("Line", 2, placeOf),
        textColumn("Function", 2, (row) => calleeOf(row).short),
      ],
      found(all, state.search),
      "-Self",
    );
    const remark = REMARKS[sources.state[shown.file]];
    fill(heading, el("b", "", sources.path[shown.file]), remark && el("span", "", remark));
    listing.set(
      [
        ...costs,
        { title: "Line", width: "60px", className: "figure dim", value: ({ line }) => line },
        {
          title: "",
          width: "minmax(0, 1fr)",
          className: "code",
          value: ({ text }) => text,
          show: ({ text }) => highlight(text),
        },
      ],
      list(profile, stacks, shown.file),
    );
  }
  return { element, update, focus: () => ranking.element.focus() };
}
