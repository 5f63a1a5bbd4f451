// Which changes between two runs chance could explain. It follows collector/analysis/diff.c.

import { rowsOf } from "./pack.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./profile.js").Metric} Metric */

/** In place of a figure's size classes: it is the total of the run. */
export const OF_TOTAL = -1;
const NOISE_ERRORS = 2;

/** The lowest and the highest bit. @param {number} classes */
const endsOf = (classes) => (classes & -classes) | (1 << (31 - Math.clz32(classes)));

export class Chance {
  /** @param {Profile} old @param {Profile} latest */
  constructor(old, latest) {
    this.runs = [old, latest];
    this.anySize = 2 ** (latest.tables.sizeClasses.length + 1) - 1;
    this.variances = this.runs.map(
      ({ tables }) =>
        new Map(
          rowsOf(tables.variances).map((row) => [`${row.metric} ${row.ends}`, Number(row.perUnit)]),
        ),
    );
  }

  /**
   * By function of both runs, a bit for each size class that it has allocated in.
   * @param {import("./tree.js").CallTree} tree @param {Metric} metric
   */
  classesOf({ functions }, { index }) {
    if (!this.runs.some(({ metrics }) => metrics[index].isEstimate)) return undefined;
    /** @type {Map<string, number>} */
    const byName = new Map();
    for (const run of this.runs)
      for (const site of rowsOf(run.tables.siteClasses)) {
        const name = run.functions[site.function].comparable;
        if (site.metric === index) byName.set(name, (byName.get(name) ?? 0) | site.classes);
      }
    return Int32Array.from(functions, ({ comparable }) => byName.get(comparable) ?? this.anySize);
  }

  /** @param {Metric} metric @param {number} before @param {number} after @param {number} classes */
  explains({ index }, before, after, classes) {
    const [old, latest] = this.runs;
    if (classes === OF_TOTAL) return Boolean(latest.tables.chances.isInTotal[index]);
    // The coarser sample of a heap may well have missed all that the other one shows.
    const least = old.run.sampleBytes === latest.run.sampleBytes ? 0 : Math.max(before, after);
    const [first, second] = [before, after].map((cost, side) => {
      const { metrics, tables } = this.runs[side];
      if (!metrics[index].isEstimate) return Number(tables.chances.sampleWeight[index]) * cost;
      const perUnit = this.variances[side].get(`${index} ${endsOf(classes || this.anySize)}`);
      return (perUnit ?? 0) * Math.max(cost, least);
    });
    const variance = first + second;
    return variance > 0 && Math.abs(after - before) <= NOISE_ERRORS * Math.sqrt(variance);
  }
}
