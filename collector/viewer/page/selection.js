// The part of a profile that the user has selected. It follows collector/analysis/selection.c.

import { firstIndex, intern, sum } from "./arrays.js";
import { eventCosts, instantCosts, leakCosts } from "./costs.js";
import { heapCosts } from "./heap.js";
import { IDLE } from "./profile.js";
import { NONE } from "./state.js";
import { figure, time } from "./units.js";

/** @typedef {import("./profile.js").Metric} Metric */

/**
 * @typedef {object} Costs
 * @property {Float64Array} byAccount
 * @property {number} total
 * @property {number} idle the part that is the waiting of idle threads
 * @property {string} moment the time that they describe, if that needs saying
 * @property {string} whyNot if it is not empty, the figures mean nothing
 */

/** As in `enum measured`. */
const PARTLY = 1;

/** The part of a cost that lies before `ns`. @param {number} cost @param {number} start @param {number} span @param {number} ns */
function costBefore(cost, start, span, ns) {
  if (ns <= start) return 0;
  if (ns >= start + span) return cost;
  return Number((BigInt(cost) * BigInt(ns - start)) / BigInt(span));
}

export class Selection {
  /**
   * @param {import("./profile.js").Profile} profile
   * @param {{from?: number, to?: number, process?: number, thread?: number, zone?: number}} filter
   */
  constructor(profile, { from = NONE, to = NONE, process = 0, thread = 0, zone = 0 }) {
    const { run, tables } = profile;
    this.profile = profile;
    this.hasRange = from !== NONE && Math.min(to, run.to) > Math.max(from, run.since);
    this.from = this.hasRange ? Math.max(from, run.since) : run.from;
    /** The start of what can be shown over time: of anything earlier, only sums were kept. */
    this.since = Math.max(this.from, run.since);
    this.to = this.hasRange ? Math.min(to, run.to) : run.to;
    this.paused = sum(
      profile.pauses.map(({ start, end }) =>
        Math.max(Math.min(end, this.to) - Math.max(start, this.from), 0),
      ),
    );
    this.process = profile.processes[process]?.pid ? process : 0;
    this.thread = profile.threads[thread]?.last ?? 0;
    this.zone = zone < tables.tags.length ? zone : 0;
    this.isNarrowed = Boolean(this.process || this.thread || this.zone);
    this.isWhole = !this.hasRange && !this.isNarrowed;
    this.threads = Uint8Array.from(profile.threads, ({ last, process }) =>
      Number((!this.process || process === this.process) && (!this.thread || last === this.thread)),
    );
    this.scopes = new Uint8Array(tables.scopes.length).fill(Number(!this.zone));
    for (let i = 1; this.zone && i < this.scopes.length; i++)
      this.scopes[i] =
        Number(tables.scopes.name[i] === zone) | this.scopes[tables.scopes.parent[i]];
    /** @type {Map<string, Costs>} */
    this.known = new Map();
  }

  /** The same times and zones, in every process and thread. @returns {Selection} */
  ofAllTasks() {
    const { profile, hasRange, from, to, zone } = this;
    return new Selection(profile, hasRange ? { from, to, zone } : { zone });
  }

  /** Without the time of which only sums were kept. @returns {Selection} */
  ofHistory() {
    const { profile, from, since, to, process, thread, zone } = this;
    return since > from ? new Selection(profile, { from: since, to, process, thread, zone }) : this;
  }

  /** @param {number} account */
  hasAccount(account) {
    const { thread, scope } = this.profile.tables.accounts;
    return Boolean(this.threads[thread[account]] & this.scopes[scope[account]]);
  }

  /** @param {number} ns */
  hasTime(ns) {
    return ns >= this.from && (ns < this.to || this.to === this.profile.run.duration);
  }

  /** The range's part of a cost that built up evenly. @param {number} cost @param {number} start @param {number} span */
  share(cost, start, span) {
    const isOpen = this.to === this.profile.run.duration;
    const untilEnd = isOpen ? cost : costBefore(cost, start, span, this.to);
    return untilEnd - costBefore(cost, start, span, this.from);
  }

  /** The range, widened to the heap's slices, and when blocks count as live. */
  borders() {
    const { run, tables } = this.profile;
    const { start, end, length } = tables.slices;
    const near = (/** @type {number} */ ns, /** @type {boolean} */ up) => {
      const slice = firstIndex(0, length, (i) => end[i] > ns || start[i] >= ns);
      if (slice === length || start[slice] >= ns) return { slice, ns };
      return up ? { slice: slice + 1, ns: end[slice] } : { slice, ns: start[slice] };
    };
    const to = this.to < run.duration ? near(this.to, true) : { slice: length, ns: run.duration };
    const live = this.hasRange
      ? { ...to, isGiven: to.ns < run.duration }
      : { slice: run.liveSlice, ns: run.liveTime, isGiven: Boolean(run.hasLive) };
    return { from: near(this.from, false), to, live };
  }

  /** @param {Metric} metric */
  whyNot(metric) {
    const { processes, threads } = this.profile;
    const isKnown = (/** @type {{known: number}} */ { known }) => (known >> metric.index) & 1;
    if (!metric.extent) return metric.whyNot || "it was not recorded";
    if (this.paused && this.paused >= this.to - this.from)
      return "recording was paused all the time";
    if (this.process && !isKnown(processes[this.process])) return "it is unknown in this process";
    if (this.thread && !isKnown(threads[this.thread])) return "it is unknown in this thread";
    return "";
  }

  /** What a reader of the metric's figures must know. @param {Metric} metric */
  caveats(metric) {
    const error = this.isWhole ? ` to ±${figure(metric.unit, metric.error).slice(1)}` : "";
    return [
      metric.isEstimate ? `estimated${error}` : "",
      metric.extent === PARTLY && !this.process && !this.thread ? "partly measured" : "",
      this.paused ? `without ${time(this.paused)} of pauses` : "",
    ].filter(Boolean);
  }

  /** By account. @param {Metric} metric @param {boolean} withIdle */
  shownCosts(metric, withIdle) {
    const [costs, { waitClass }] = [this.costs(metric), this.profile.tables.accounts];
    if (withIdle || !costs.idle) return costs.byAccount;
    return costs.byAccount.map((cost, i) =>
      waitClass[i] === IDLE ? cost - this.idleWait(metric, costs, i) : cost,
    );
  }

  /**
   * @param {Metric} metric
   * @param {boolean} [atOwnPeaks] takes each process at its own peak, rather than all at one instant
   */
  costs(metric, atOwnPeaks = false) {
    return intern(this.known, `${metric.name} ${atOwnPeaks}`, () => {
      const { length, waitClass } = this.profile.tables.accounts;
      const byAccount = new Float64Array(length);
      const costs = { byAccount, total: 0, idle: 0, moment: "", whyNot: this.whyNot(metric) };
      const add =
        { heap: heapCosts, instant: instantCosts, leaks: leakCosts }[metric.family] ?? eventCosts;
      if (!costs.whyNot) add(this, metric, costs, atOwnPeaks);
      if (this.isWhole) costs.moment = metric.moment;
      for (let i = 0; i < length; i++) {
        if (this.isNarrowed && !this.hasAccount(i)) byAccount[i] = 0;
        costs.total += byAccount[i];
      }
      for (let i = 0; metric.family === "waits" && i < length; i++)
        if (waitClass[i] === IDLE) costs.idle += this.idleWait(metric, costs, i);
      return costs;
    });
  }

  /**
   * The part of an idle account's cost that is waiting.
   * @param {Metric} metric @param {Costs} costs @param {number} account @returns {number}
   */
  idleWait(metric, costs, account) {
    const waits = metric.name === "wait" ? costs : this.costs(this.profile.metric("wait"));
    return waits.byAccount[account];
  }
}
