// A selection's costs by account, from samples, stretches and snapshots.

import { time } from "./units.js";

/**
 * @callback AddCosts
 * @param {import("./selection.js").Selection} selection
 * @param {import("./profile.js").Metric} metric
 * @param {import("./selection.js").Costs} costs
 * @param {boolean} atOwnPeaks
 * @returns {void}
 */

/** @type {AddCosts} */
export function eventCosts(selection, metric, { byAccount }) {
  const { profile } = selection;
  for (const { index } of profile.partsOf(metric)) {
    {
      const { length, metric, account, microseconds, weight } = profile.tables.samples;
      for (let i = 0; i < length; i++)
        if (metric[i] === index && selection.hasTime(microseconds[i] * 1000))
          byAccount[account[i]] += weight[i];
    }
    const { length, metric, account, start, span, weight } = profile.tables.stretches;
    for (let i = 0; i < length; i++)
      if (metric[i] === index)
        byAccount[account[i]] += selection.share(weight[i], start[i], span[i]);
  }
}

/** @type {AddCosts} */
export function instantCosts(selection, metric, costs, atOwnPeaks) {
  const { instants, instantCosts: parts } = selection.profile.tables;
  const isWanted = new Uint8Array(instants.length);
  for (let i = 0; i < instants.length; i++) {
    const process = instants.process[i];
    if (instants.metric[i] !== metric.index) continue;
    if (atOwnPeaks ? !process : process !== selection.process) continue;
    isWanted[i] = Number(!selection.hasRange || selection.hasTime(instants.time[i]));
    costs.moment = `at ${time(instants.time[i])}`;
    if (!isWanted[i]) costs.whyNot = `it is known only ${costs.moment}, outside the range`;
  }
  const { length, instant, account, cost } = parts;
  for (let i = 0; i < length; i++) if (isWanted[instant[i]]) costs.byAccount[account[i]] += cost[i];
}

/** Tells `visit` of the selected rows of leaks. @param {import("./selection.js").Selection} selection @param {(row: number) => void} visit */
export function eachLeak(selection, visit) {
  const { length, account, time } = selection.profile.tables.leaks;
  for (let i = 0; i < length; i++)
    if ((!selection.hasRange || selection.hasTime(time[i])) && selection.hasAccount(account[i]))
      visit(i);
}

/** @type {AddCosts} */
export function leakCosts(selection, metric, costs) {
  const { leaks, scans } = selection.profile.tables;
  const values = metric.name === "leaked-bytes" ? leaks.bytes : leaks.blocks;
  const process = selection.process || selection.profile.threads[selection.thread].process;
  const isInRange = (/** @type {number} */ ns, /** @type {number} */ i) =>
    selection.hasTime(ns) && (!process || scans.process[i] === process);
  if (selection.hasRange && !scans.time.some(isInRange))
    costs.whyNot = "leaks are found at exit, and no program ends within the range";
  costs.moment = metric.moment;
  eachLeak(selection, (i) => (costs.byAccount[leaks.account[i]] += values[i]));
}
