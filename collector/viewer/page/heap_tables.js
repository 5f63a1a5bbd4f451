// The tables of allocation sizes and of leaks.

import { intern, sum } from "./arrays.js";
import { eachLeak } from "./costs.js";
import { eachSize } from "./heap.js";
import { callersOf, listingView, siteColumn } from "./listing.js";
import { figureColumn } from "./table.js";
import { bytes, figure, share } from "./units.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {import("./listing.js").Site} Site */

/** The line that an account's blocks are blamed on. @param {import("./tables.js").Tables} tables @param {number} account */
const lineOf = ({ heapTree, accounts }, account) => heapTree.line[accounts.heapLeaf[account]];

/** @param {import("./tables.js").Tables} tables @param {number} row @returns {Site} */
const siteOf = ({ lines }, row) => ({
  function: lines.function[row],
  source: lines.source[row],
  line: lines.line[row],
});

/** @param {Session} session */
export function sizesView(session) {
  const { tables } = session.profile;
  const { unit } = session.profile.metric("allocs");
  const limits = [...tables.sizeClasses.limit];
  const round = (/** @type {number} */ size) => bytes(size).replace(/\.0+ /, " ");
  const labels = [
    ...limits.map((limit) => `up to ${round(limit)}`),
    `over ${round(limits[limits.length - 1])}`,
  ];

  /** @typedef {Site & {index: number, allocs: number, most: number}} Row */
  /** @param {Selection} selection @returns {import("./listing.js").Listing<Row>} */
  function list(selection) {
    const byLine = labels.map(() => new Float64Array(tables.lines.length));
    eachSize(
      selection,
      (size, account, allocs) => (byLine[size][lineOf(tables, account)] += allocs),
    );
    const all = byLine.map((counts, index) => {
      const top = counts.reduce((best, count, line) => (count > counts[best] ? line : best), 0);
      return { ...siteOf(tables, top), index, allocs: sum(counts), most: counts[top] };
    });
    const used = all.filter(({ allocs }) => allocs);
    const total = sum(used.map(({ allocs }) => allocs));
    const highest = Math.max(...used.map(({ allocs }) => allocs));
    return {
      rows: all.slice(used[0]?.index ?? all.length, (used.at(-1)?.index ?? 0) + 1),
      order: "Size",
      columns: [
        {
          title: "Size",
          width: "130px",
          className: "figure strong",
          value: ({ index }) => index + 1,
          show: ({ index }) => labels[index],
        },
        {
          ...figureColumn("Allocations", unit, (/** @type {Row} */ { allocs }) => allocs, highest),
          width: "minmax(160px, 4fr)",
          className: "figure start",
        },
        {
          title: "",
          width: "70px",
          className: "figure dim",
          value: ({ allocs }) => allocs,
          show: ({ allocs }) => share(allocs, total),
        },
        { ...siteColumn(session, () => "allocs"), title: "Call site with the most" },
        {
          title: "Its share",
          width: "96px",
          className: "figure dim",
          value: ({ most, allocs }) => most / (allocs || 1),
          show: ({ most, allocs }) => share(most, allocs),
        },
      ],
      note: `Allocations by the size that was asked for: ${figure(unit, total)} in all.`,
    };
  }
  return listingView(session, "Sizes", list, {
    needs: "allocs",
    open: (row) => session.set(callersOf(row, "allocs")),
  });
}

/** @param {Session} session */
export function leaksView(session) {
  const { tables } = session.profile;
  /** @typedef {Site & {bytes: number, blocks: number, direct: number}} Row */
  /** @param {Selection} selection @returns {import("./listing.js").Listing<Row>} */
  function list(selection) {
    /** @type {Map<number, Row>} */
    const sites = new Map();
    const { account, bytes: sizes, blocks, isDirect } = tables.leaks;
    eachLeak(selection, (i) => {
      const line = lineOf(tables, account[i]);
      const row = intern(sites, line, () => ({
        ...siteOf(tables, line),
        bytes: 0,
        blocks: 0,
        direct: 0,
      }));
      row.bytes += sizes[i];
      row.blocks += blocks[i];
      row.direct += isDirect[i] * sizes[i];
    });
    const rows = [...sites.values()].sort((a, b) => b.bytes - a.bytes);
    const total = sum(rows.map((row) => row.bytes));
    return {
      rows,
      order: "-Leaked",
      columns: [
        figureColumn("Leaked", "bytes", (row) => row.bytes, total),
        figureColumn("Blocks", "count", (row) => row.blocks),
        figureColumn("Direct", "bytes", (row) => row.direct),
        figureColumn("Indirect", "bytes", (row) => row.bytes - row.direct),
        siteColumn(session, () => "leaked-bytes"),
      ],
      note: `${bytes(total)} could not be reached at exit. An indirect leak is held only by other leaks.`,
    };
  }
  return listingView(session, "Leaks", list, {
    needs: "leaked-bytes",
    open: (row) => session.set(callersOf(row, "leaked-bytes")),
  });
}
