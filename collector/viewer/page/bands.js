// A metric over time, split among the functions of the program that have the most of it.

import { groupIndexes, membersOf, sum } from "./arrays.js";
import { firstOf, rowValues } from "./heap.js";
import { Axis, spread } from "./plot.js";
import { IDLE, isSampled } from "./profile.js";

/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {import("./profile.js").Metric} Metric */
/** From `start` to `end`, each band goes from `before` to `after`. @typedef {{start: number, end: number, before: Float64Array, after: Float64Array}} Step */

/** One more band has all other functions. */
export const NAMED_BANDS = 7;
const SAMPLED_STEPS = 100;
const SECOND = 1e9;

/** Whether it is an amount that is held, rather than one that adds up. @param {Metric} metric */
export const isLevel = ({ name }) => /^(live|peak)-/.test(name);

/** By account: the function that its costs go to, or -1 if it is not selected. @param {Selection} selection @param {Metric} metric */
function blame(selection, metric) {
  const { profile } = selection;
  const blamed = profile.treeOf(metric).blamed();
  return Int32Array.from(profile.leavesOf(metric), (leaf, account) =>
    selection.hasAccount(account) ? blamed[leaf] : -1,
  );
}

/**
 * Keeps `levels` at what each key's accounts hold. Tells `visit` of two instants in each slice: the
 * peak of the tree's heap, and the end.
 * @param {Selection} selection @param {Metric} metric @param {Int32Array} keys by account
 * @param {Float64Array} levels @param {(slice: number, isPeak: boolean) => void} visit
 */
function followLevels(selection, metric, keys, levels, visit) {
  const { slices, sliceImages, rows, accounts, threads, images } = selection.profile.tables;
  const [net, { account, afterImagePeak, afterTreePeak }] = [rowValues(rows, metric), rows];
  const imageOf = Int32Array.from(accounts.thread, (thread) => threads.image[thread]);
  const byImage = groupIndexes(keys.length, images.length, (i) => (keys[i] < 0 ? -1 : imageOf[i]));
  const [held, counted] = [new Float64Array(keys.length), new Uint8Array(images.length)];
  // Blocks are not counted at peaks.
  const hasPeaks = net === rows.netBytes;

  /** @param {number} slice @param {boolean} isPeak */
  function advance(slice, isPeak) {
    for (let i = firstOf(slices.rowsEnd, slice); i < slices.rowsEnd[slice]; i++) {
      const late = hasPeaks ? afterImagePeak[i] + afterTreePeak[i] : net[i];
      const [owner, change] = [account[i], isPeak ? net[i] - late : late];
      held[owner] += change;
      if (keys[owner] >= 0) levels[keys[owner]] += change * counted[imageOf[owner]];
    }
    for (let i = firstOf(slices.imagesEnd, slice); i < slices.imagesEnd[slice]; i++) {
      const image = sliceImages.image[i];
      const sign = (isPeak ? sliceImages.atPeak : sliceImages.atEnd)[i] - counted[image];
      counted[image] += sign;
      for (const owner of sign ? membersOf(byImage, image) : [])
        levels[keys[owner]] += sign * held[owner];
    }
    visit(slice, isPeak);
  }
  for (let slice = 0, end = selection.borders().to.slice; slice < end; slice++) {
    if (hasPeaks) advance(slice, true);
    advance(slice, false);
  }
}

/** By function, the most that it held in the range. @param {Selection} selection @param {Metric} metric @param {Int32Array} blamed */
function highestLevels(selection, metric, blamed) {
  const { functions, tables } = selection.profile;
  const [{ rowsEnd }, { account }] = [tables.slices, tables.rows];
  const [levels, highest] = [0, 0].map(() => new Float64Array(functions.length));
  const first = selection.borders().from.slice;
  followLevels(selection, metric, blamed, levels, (slice, isPeak) => {
    if (slice === first - 1 && !isPeak) highest.set(levels);
    for (let i = firstOf(rowsEnd, slice); slice >= first && i < rowsEnd[slice]; i++) {
      const key = blamed[account[i]];
      if (key >= 0) highest[key] = Math.max(highest[key], levels[key]);
    }
  });
  return highest;
}

/** @param {Selection} selection @param {Metric} metric @param {Int32Array} bands by account @returns {Step[]} */
function levelSteps(selection, metric, bands) {
  const { slices } = selection.profile.tables;
  const { from, to } = selection.borders();
  const levels = new Float64Array(NAMED_BANDS + 1);
  /** @type {Step[]} */
  const steps = [];
  let [before, peak, start] = [levels.slice(), levels.slice(), from.ns];
  const goTo = (/** @type {number} */ end, /** @type {typeof before} */ after) => {
    if (end > start) steps.push({ start, end, before, after });
    [start, before] = [Math.max(start, end), after];
  };
  followLevels(selection, metric, bands, levels, (slice, isPeak) => {
    if (isPeak) return (peak = levels.slice());
    goTo(slices.start[slice], before);
    // The peak's time is unknown, so the rise and the fall are drawn equally steep.
    const [rise, fall] = [before, levels].map((other) => Math.max(sum(peak) - sum(other), 0));
    const length = slices.end[slice] - slices.start[slice];
    if (rise && fall) goTo(slices.start[slice] + (length * rise) / (rise + fall), peak);
    goTo(slices.end[slice], levels.slice());
  });
  goTo(to.ns, before);
  return steps;
}

/** @param {Selection} selection @param {Metric} metric @param {Int32Array} bands @returns {Step[]} */
function allocationSteps(selection, metric, bands) {
  const { slices, rows } = selection.profile.tables;
  const [{ from, to }, values, { account }] = [selection.borders(), rowValues(rows, metric), rows];
  return Array.from({ length: to.slice - from.slice }, (_, index) => {
    const slice = from.slice + index;
    const [start, end] = [slices.start[slice], slices.end[slice]];
    const rates = new Float64Array(NAMED_BANDS + 1);
    for (let i = firstOf(slices.rowsEnd, slice); end > start && i < slices.rowsEnd[slice]; i++)
      if (bands[account[i]] >= 0) rates[bands[account[i]]] += (values[i] * SECOND) / (end - start);
    return { start, end, before: rates, after: rates };
  });
}

/** @param {Selection} selection @param {Metric} metric @param {Int32Array} bands @param {boolean} withIdle @returns {Step[]} */
function sampledSteps(selection, metric, bands, withIdle) {
  const { profile, since, to } = selection;
  const { samples, stretches, accounts } = profile.tables;
  const axis = new Axis(since, to, SAMPLED_STEPS);
  const layers = Array.from({ length: NAMED_BANDS + 1 }, () => new Float64Array(SAMPLED_STEPS));
  const parts = profile.partsOf(metric).map(({ index }) => index);
  const hidden = withIdle ? -1 : profile.metric("wait").index;
  /** @param {typeof samples | typeof stretches} table @param {(i: number) => [number, number]} timeOf */
  const add = ({ length, metric, account, weight }, timeOf) => {
    for (let i = 0; i < length; i++) {
      const isHidden = metric[i] === hidden && accounts.waitClass[account[i]] === IDLE;
      if (parts.includes(metric[i]) && bands[account[i]] >= 0 && !isHidden)
        spread(layers[bands[account[i]]], axis, ...timeOf(i), weight[i]);
    }
  };
  add(samples, (i) => [samples.microseconds[i] * 1000, 1000]);
  add(stretches, (i) => [stretches.start[i], stretches.span[i]]);
  return Array.from({ length: SAMPLED_STEPS }, (_, i) => {
    const rates = Float64Array.from(layers, (layer) => layer[i] * SECOND);
    return { start: axis.time(i), end: axis.time(i + 1), before: rates, after: rates };
  });
}

/** By function. @param {Selection} selection @param {Metric} metric @param {Int32Array} blamed @param {boolean} withIdle */
function totals(selection, metric, blamed, withIdle) {
  const sums = new Float64Array(selection.profile.functions.length);
  selection.shownCosts(metric, withIdle).forEach((cost, i) => cost && (sums[blamed[i]] += cost));
  return sums;
}

/**
 * Steps have levels, or else rates a second. A leader's value is its highest level, or its total.
 * @param {Selection} selection @param {Metric} metric @param {boolean} withIdle
 * @param {Uint8Array | null} matches the functions that may have a band of their own
 */
export function measureBands(selection, metric, withIdle, matches) {
  selection = selection.ofHistory();
  const blamed = blame(selection, metric);
  const values = (isLevel(metric) ? highestLevels : totals)(selection, metric, blamed, withIdle);
  const leaders = Array.from(values, (value, callee) => ({ callee, value }))
    .filter(({ callee, value }) => callee && value > 0 && (!matches || matches[callee]))
    .sort((a, b) => b.value - a.value)
    .slice(0, NAMED_BANDS);
  const bandOf = new Int32Array(values.length).fill(NAMED_BANDS);
  leaders.forEach(({ callee }, band) => (bandOf[callee] = band));
  const bands = blamed.map((callee) => (callee < 0 ? -1 : bandOf[callee]));
  const measure = isLevel(metric) ? levelSteps : isSampled(metric) ? sampledSteps : allocationSteps;
  const steps = measure(selection, metric, bands, withIdle);
  return {
    leaders,
    steps: steps.filter(({ start, end }) => end > Math.max(start, selection.since)),
  };
}
