// What the program put on the timeline itself: zones, markers, counters, frames, flows and spans.

import { firstIndex, groupIndexes, intern, membersOf, remember } from "./arrays.js";
import { rowsOf } from "./pack.js";

/** As in collector/capture/records.h. */
export const KINDS = ["zone", "marker", "counter", "frame", "flow", "span", "track"];
export const [UNFINISHED, REENTERED, LAST, UNALIGNED] = [1, 4, 16, 32];

const MAX_ROWS = 12;

/**
 * Items that are drawn together.
 * @typedef {object} Series
 * @property {string} kind
 * @property {string} name
 * @property {number} process
 * @property {number} thread of zones
 * @property {number} depth of zones
 * @property {Int32Array} members in the order of their starts
 */

/** `reach` is the latest end so far. @typedef {{members: Int32Array, reach: Float64Array}} ItemRow */

/** @typedef {Pick<import("./selection.js").Selection, "threads" | "scopes" | "from" | "to">} Filter */

export class Items {
  /** @param {import("./profile.js").Profile} profile */
  constructor(profile) {
    const { shapes, items, itemDetails, tags } = profile.tables;
    this.profile = profile;
    this.table = items;
    this.details = itemDetails;
    this.shapes = rowsOf(shapes).map((shape) => ({
      ...shape,
      kind: KINDS[shape.kind],
      title: tags.text[shape.name],
      process: profile.threads[shape.thread].process,
    }));
    this.series = remember(() => this.findSeries());
  }

  /** @param {string[]} kinds */
  has(...kinds) {
    return this.shapes.some(({ kind }) => kinds.includes(kind));
  }

  /** @param {number} item */
  shapeOf(item) {
    return this.shapes[this.table.shape[item]];
  }

  /** @param {number} item */
  startOf(item) {
    return this.table.end[item] - this.table.span[item];
  }

  /** @param {number} item */
  detailsOf(item) {
    const { length, item: owners, text, value, age } = this.details;
    const row = firstIndex(0, length, (i) => owners[i] >= item);
    if (owners[row] !== item) return { text: "", value: "", age: 0 };
    return { text: text[row], value: value[row], age: age[row] };
  }

  /** By shape, whether it is selected. @param {Filter} selection @param {string[]} kinds */
  select({ threads, scopes }, kinds) {
    return this.shapes.map(
      ({ kind, thread, origin, scope }) =>
        kinds.includes(kind) &&
        scopes[scope] &&
        (!thread || threads[thread] || (origin && threads[origin])),
    );
  }

  /** Tells `visit` of each item that is selected. @param {Filter} selection @param {string[]} kinds @param {(item: number) => void} visit */
  eachSelected(selection, kinds, visit) {
    const [{ length, shape, end, span }, { from, to }] = [this.table, selection];
    const until = to === this.profile.run.duration ? Infinity : to;
    const isWanted = this.select(selection, kinds);
    for (let i = 0; i < length; i++) {
      const meets = span[i]
        ? end[i] > from && end[i] - span[i] < until
        : end[i] >= from && end[i] <= until;
      if (meets && isWanted[shape[i]]) visit(i);
    }
  }

  findSeries() {
    const { tables, threads } = this.profile;
    /** @type {Series[]} */
    const all = [];
    /** @type {Map<string, number>} */
    const indexes = new Map();
    const byShape = this.shapes.map(({ kind, flags, title, track, ...shape }) => {
      const isZone = kind === "zone";
      const series = {
        kind,
        name: isZone ? "" : kind === "track" ? tables.tags.text[track] : title,
        process: kind === "marker" || kind === "flow" ? 0 : shape.process,
        thread: isZone ? threads[shape.thread].last : 0,
        depth: shape.depth,
      };
      const add = () => all.push({ ...series, members: new Int32Array() }) - 1;
      return flags & UNALIGNED ? -1 : intern(indexes, JSON.stringify(series), add);
    });
    const { length, shape } = this.table;
    const groups = groupIndexes(length, all.length, (item) => byShape[shape[item]]);
    all.forEach((series, index) => {
      const members = (series.members = membersOf(groups, index));
      if (members.some((item, i) => i && this.startOf(item) < this.startOf(members[i - 1])))
        members.sort((a, b) => this.startOf(a) - this.startOf(b) || a - b);
    });
    return all.filter(({ members }) => members.length);
  }

  /** @param {Int32Array} members @returns {ItemRow} */
  rowOf(members) {
    const [{ end }, reach] = [this.table, new Float64Array(members.length)];
    for (let i = 0, latest = 0; i < members.length; i++)
      reach[i] = latest = Math.max(latest, end[members[i]]);
    return { members, reach };
  }

  /** Puts items that overlap in different rows, as far as those go. @param {Int32Array} members */
  stack(members) {
    /** @type {number[]} */
    const ends = [];
    const groups = groupIndexes(members.length, MAX_ROWS, (i) => {
      let row = ends.findIndex((end) => end <= this.startOf(members[i]));
      if (row < 0) row = ends.length < MAX_ROWS ? ends.length : ends.indexOf(Math.min(...ends));
      ends[row] = Math.max(ends[row] ?? 0, this.table.end[members[i]]);
      return row;
    });
    return ends.map((_, row) => this.rowOf(membersOf(groups, row).map((i) => members[i])));
  }
}
