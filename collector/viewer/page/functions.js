// The table of functions.

import { remember } from "./arrays.js";
import { detailsPanel } from "./details.js";
import { el } from "./dom.js";
import { figureColumn, Table, textColumn } from "./table.js";
import { growth, share } from "./units.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./tree.js").Sums} Sums */
/** @typedef {import("./tree.js").Stacks} Stacks */
/** @typedef {import("./table.js").Column<Sums>} Column */

/** A figure with its bar, and its share. @param {string} title @param {string} unit @param {"self" | "total"} field @param {number} whole @returns {Column[]} */
const costColumns = (title, unit, field, whole) => [
  figureColumn(title, unit, (/** @type {Sums} */ row) => row[field], whole),
  {
    title: "",
    width: "64px",
    className: "figure dim",
    value: (row) => row[field],
    show: (row) => share(row[field], whole),
  },
];

/** @param {Session} session @param {string} name @param {Sums[]} rows @param {(row: Sums) => [number, number, number]} pair the old and new cost, and their size classes @returns {Column[]} */
function changeColumns(session, name, rows, pair) {
  const { unit } = session.metric;
  const change = (/** @type {Sums} */ row) => pair(row)[1] - pair(row)[0];
  const largest = rows.reduce((most, row) => Math.max(most, Math.abs(change(row))), 0);
  return [
    {
      ...figureColumn(`${name} change`, unit, change, largest),
      show: (row) => session.change(...pair(row)),
    },
    {
      title: "",
      width: "84px",
      className: "figure dim",
      value: change,
      show: (row) => growth(pair(row)[0], pair(row)[1]),
    },
  ];
}

/** @param {Session} session @returns {Column[]} */
function columnsOf(session) {
  const [{ stacks }, { unit }] = [session, session.metric];
  const [{ functions }, rows] = [stacks.tree, stacks.functions()];
  /** @type {Column[]} */
  const names = [
    textColumn(
      "Function",
      4,
      ({ key }) => functions[key].name,
      ({ key }) => functions[key].short,
    ),
    { ...textColumn("Module", 1, ({ key }) => functions[key].module), className: "dim" },
  ];
  if (!stacks.isComparison)
    return [
      ...costColumns("Self", unit, "self", stacks.sum),
      ...costColumns("Total", unit, "total", stacks.sum),
      ...names,
    ];
  return [
    ...changeColumns(session, "Self", rows, (row) => [row.oldSelf, row.self, row.selfClasses]),
    figureColumn("Old self", unit, (/** @type {Sums} */ row) => row.oldSelf),
    figureColumn("New self", unit, (/** @type {Sums} */ row) => row.self),
    ...changeColumns(session, "Total", rows, (row) => [row.oldTotal, row.total, row.totalClasses]),
    ...names,
  ];
}

/** @param {Session} session @returns {import("./session.js").View} */
export function functionsView(session) {
  /** @type {Table<Sums>} */
  const table = new Table(session, "Functions", {
    isSelected: ({ key }) => key === session.state.selected,
    select: ({ key }) => session.set({ selected: key }, false),
    open: ({ key }) => session.set({ tab: "flame", focus: key, bottomUp: false }),
  });
  const details = detailsPanel(session, true);
  const found = remember((/** @type {Stacks} */ stacks, /** @type {Uint8Array | null} */ matches) =>
    stacks.functions().filter(({ key }) => !matches || matches[key]),
  );
  return {
    element: el("div", "split", table.element, details.element),
    focus: () => table.element.focus(),
    update() {
      const { stacks, matches } = session;
      const order = stacks.isComparison ? "" : "-Self";
      table.set(columnsOf(session), found(stacks, matches), order);
      details.update();
    },
  };
}
