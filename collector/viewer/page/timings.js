// The sums of zones, frames, spans, flows and tracks. It follows collector/analysis/timeline_sums.c.

import { intern } from "./arrays.js";
import { LAST, REENTERED } from "./items.js";
import { rowsOf } from "./pack.js";

export const TIMED_KINDS = ["zone", "frame", "span", "flow", "track"];

/** The items of one kind and name. */
class Tally {
  /** @param {string} kind @param {string} name @param {number} tag */
  constructor(kind, name, tag) {
    this.kind = kind;
    this.name = name;
    this.tag = tag;
    /** @type {number[]} */
    this.lengths = [];
    this.total = this.self = this.worstEnd = this.dropped = 0;
    this.worst = -1;
    /** By thread: re-entered zones whose outer zone has not come. @type {Map<number, [number, number][]>} */
    this.reentered = new Map();
  }

  /** @param {number} end @param {number} length @param {number} part that is in the range */
  add(end, length, part) {
    this.lengths.push(length);
    this.total += part;
    if (length > this.worst) [this.worst, this.worstEnd] = [length, end];
  }

  /** Adds items of which only the sums were kept. @param {import("./tables.js").Row<import("./tables.js").Tables["tallies"]>} sums */
  addDropped({ count, total, self, worst }) {
    this.dropped += count;
    this.total += total;
    this.self += self;
    if (worst > this.worst) [this.worst, this.worstEnd] = [worst, 0];
  }

  /** A zone inside another of its name counts until that one comes. @param {number} thread @param {number} start @param {number} part @param {number} flags */
  takeBackReentered(thread, start, part, flags) {
    const inner = intern(this.reentered, thread, () => []);
    while (inner.length && inner[inner.length - 1][0] >= start) this.total -= inner.pop()?.[1] ?? 0;
    if (flags & REENTERED) inner.push([start, part]);
  }

  finish() {
    const { kind, name, tag, self, worst, worstEnd } = this;
    const sorted = new Float64Array(this.lengths).sort();
    const [median, p99] = [50, 99].map(
      (percent) => sorted[Math.ceil((sorted.length * percent) / 100) - 1] ?? null,
    );
    const [count, total] = [sorted.length + this.dropped, Math.max(this.total, self)];
    return { kind, name, tag, total, self, worst, worstEnd, count, median, p99 };
  }
}

/** @param {import("./selection.js").Selection} selection */
export function measureTimings(selection) {
  const { items, tables, run } = selection.profile;
  const { threads, scopes, from, to } = selection;
  const { span, inner, end } = items.table;
  const until = to === run.duration ? Infinity : to;
  /** @type {Map<string, Tally>} */
  const tallies = new Map();
  const byShape = items.shapes.map(({ kind, name: tag, title, track }) => {
    const name = track ? `${tables.tags.text[track]}: ${title}` : title;
    return intern(tallies, `${kind} ${track} ${tag}`, () => new Tally(kind, name, tag));
  });
  /** By thread and depth: the range's part of the zones since their parent's start. @type {number[][]} */
  const insides = [];

  // A zone that is not selected still ends those inside it.
  items.eachSelected({ threads, scopes: scopes.map(() => 1), from, to }, TIMED_KINDS, (item) => {
    const { index, kind, flags, thread, depth, scope } = items.shapeOf(item);
    // An item that began before the capture did has an age too.
    const age = kind === "flow" || span[item] >= end[item] ? items.detailsOf(item).age : 0;
    const length = kind === "flow" ? age : span[item] + age;
    const part = Math.max(Math.min(end[item], until) - Math.max(end[item] - length, from), 0);
    let inside = 0;
    if (kind === "zone") {
      const levels = (insides[thread] ??= []);
      inside = part === span[item] ? inner[item] : Math.min(levels[depth + 1] ?? 0, part);
      levels[depth] = (levels[depth] ?? 0) + part;
      levels[depth + 1] = 0;
    }
    if (!scopes[scope] || (kind === "flow" && !(flags & LAST && length))) return;
    const tally = byShape[index];
    tally.add(end[item], length, part);
    if (kind === "zone") tally.self += part - inside;
    if (flags & REENTERED || tally.reentered.size)
      tally.takeBackReentered(thread, end[item] - length, part, flags);
  });
  const isWanted = items.select(selection, TIMED_KINDS);
  for (const sums of rowsOf(tables.tallies))
    if (isWanted[sums.shape] && sums.start >= from && sums.end <= until)
      byShape[sums.shape].addDropped(sums);
  return [...tallies.values()].map((tally) => tally.finish()).filter(({ count }) => count);
}
