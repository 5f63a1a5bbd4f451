// The table of counters. It follows collector/analysis/timeline_sums.c.

import { intern } from "./arrays.js";
import { listingView } from "./listing.js";
import { rowsOf } from "./pack.js";
import { figureColumn, textColumn } from "./table.js";
import { level, parseLevel } from "./units.js";

/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {Record<"count" | "end" | "lowest" | "highest" | "last", number>} Levels */
/** @typedef {Levels & {name: string, process: number}} Counter */

/** @param {Selection} selection */
function measureCounters(selection) {
  const { items, tables, processes, run } = selection.profile;
  const { threads, scopes, from, to, zone } = selection;
  /** @type {Map<string, Counter>} */
  const counters = new Map();
  const isWanted = items.select(selection, ["counter"]);

  /** @param {number} shape */
  function counterOf(shape) {
    const { title: name, process } = items.shapes[shape];
    const unset = { count: 0, end: 0, lowest: NaN, highest: NaN, last: NaN };
    return intern(counters, `${process} ${name}`, () => ({ name, process, ...unset }));
  }

  /** A counter enters a range at the level that it was last given. @param {number} shape @param {Levels} levels */
  function enter(shape, { end, last }) {
    if (zone || end >= from || processes[items.shapes[shape].process].end < from) return;
    const counter = counterOf(shape);
    if (end >= counter.end) Object.assign(counter, { end, last, lowest: last, highest: last });
  }

  /** A level that is no number is neither the lowest nor the highest. @param {number} shape @param {Levels} levels */
  function add(shape, { count, end, lowest, highest, last }) {
    const counter = counterOf(shape);
    counter.count += count;
    if (lowest < counter.lowest || Number.isNaN(counter.lowest)) counter.lowest = lowest;
    if (highest > counter.highest || Number.isNaN(counter.highest)) counter.highest = highest;
    if (end >= counter.end) [counter.end, counter.last] = [end, last];
  }

  /** @param {number} since @param {number} until @param {typeof add} visit */
  function eachItem(since, until, visit) {
    items.eachSelected({ threads, scopes, from: since, to: until }, ["counter"], (item) => {
      const [last, end] = [parseLevel(items.detailsOf(item).value), items.table.end[item]];
      visit(items.table.shape[item], { count: 1, end, lowest: last, highest: last, last });
    });
  }

  const sums = rowsOf(tables.levels)
    .filter(({ shape }) => isWanted[shape])
    .map((row) => {
      const [lowest, highest, last] = [row.lowest, row.highest, row.last].map(parseLevel);
      return { ...row, lowest, highest, last };
    });
  for (const row of sums) enter(row.shape, row);
  if (from) eachItem(0, from - 1, enter);
  eachItem(from, to, add);
  for (const row of sums)
    if (row.count && row.start >= from && (row.end <= to || to === run.duration))
      add(row.shape, row);
  return [...counters.values()].sort((a, b) => (a.name < b.name ? -1 : Number(a.name > b.name)));
}

/** @param {import("./session.js").Session} session */
export function countersView(session) {
  /** @param {string} title @param {"lowest" | "highest" | "last"} field */
  const levelColumn = (title, field) => ({
    title,
    width: "144px",
    className: "figure",
    value: (/** @type {Counter} */ row) => row[field],
    show: (/** @type {Counter} */ row) => level(row[field]),
  });
  /** @param {Selection} selection @returns {import("./listing.js").Listing<Counter>} */
  const list = (selection) => ({
    rows: measureCounters(selection),
    order: "Name",
    columns: [
      textColumn("Name", 3, ({ name }) => name),
      figureColumn("Count", "count", ({ count }) => count),
      levelColumn("Lowest", "lowest"),
      levelColumn("Highest", "highest"),
      levelColumn("Last", "last"),
      {
        ...textColumn("Process", 2, (/** @type {Counter} */ row) =>
          session.profile.processName(row.process),
        ),
        className: "dim",
      },
    ],
    note: "Count is how often it was set. A counter enters a range at the level that it was last given.",
  });
  return listingView(session, "Counters", list);
}
