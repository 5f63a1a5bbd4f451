// A selection's heap figures. It follows collector/analysis/heap_costs.c and instants.c.

import { time } from "./units.js";

/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {import("./tables.js").Tables} Tables */
/** @typedef {import("./tables.js").Numbers} Numbers */

/** The first row or image of a slice. @param {Numbers} ends @param {number} slice */
export const firstOf = (ends, slice) => (slice ? ends[slice - 1] : 0);

/** What each row adds to a metric. @param {Tables["rows"]} rows @param {import("./profile.js").Metric} metric */
export function rowValues(rows, { name }) {
  if (name === "allocs") return rows.allocs;
  if (name === "alloc-bytes") return rows.bytes;
  if (name === "temp-allocs") return rows.temporary;
  return name === "live-allocs" ? rows.netAllocs : rows.netBytes;
}

/**
 * Which images were part of the tree's heap at the start of a slice.
 * @param {Tables} tables @param {number} slice
 */
function countedBefore({ images, slices, sliceImages }, slice) {
  const counted = new Uint8Array(images.length);
  for (let i = 0, end = firstOf(slices.imagesEnd, slice); i < end; i++)
    counted[sliceImages.image[i]] = sliceImages.atEnd[i];
  return counted;
}

/**
 * An instant in each image. Its rows count in full below `whole`, and up to a peak below `partly`.
 * @typedef {{whole: Int32Array, partly: Int32Array, isOfTree: boolean, slice: number}} Cuts
 */

/** @param {Tables} tables @param {boolean} isOfTree @returns {Cuts} */
const noCuts = ({ images }, isOfTree) => ({
  whole: new Int32Array(images.length),
  partly: new Int32Array(images.length),
  isOfTree,
  slice: -1,
});

/** @param {Tables} tables @param {Cuts} cuts @param {number} image @param {number} slice @param {boolean} atPeak */
function cutAt({ slices }, cuts, image, slice, atPeak) {
  cuts.whole[image] = firstOf(slices.rowsEnd, slice);
  cuts.partly[image] = atPeak ? slices.rowsEnd[slice] : 0;
  if (atPeak) cuts.slice = slice;
}

/** @param {Tables} tables @param {number} from @param {number} to */
function treePeak(tables, from, to) {
  const { slices, sliceImages } = tables;
  const cuts = noCuts(tables, true);
  let slice = from;
  for (let i = from; i < to; i++) if (slices.peak[i] > slices.peak[slice]) slice = i;
  const counted = countedBefore(tables, slice);
  for (let i = firstOf(slices.imagesEnd, slice); from < to && i < slices.imagesEnd[slice]; i++)
    counted[sliceImages.image[i]] = sliceImages.atPeak[i];
  counted.forEach((isCounted, image) => isCounted && cutAt(tables, cuts, image, slice, from < to));
  return cuts;
}

/** @param {Tables} tables @param {number} from @param {number} to @param {number} only a process, or 0 */
function ownPeaks(tables, from, to, only) {
  const { images, slices, sliceImages } = tables;
  const cuts = noCuts(tables, false);
  const isWanted = (/** @type {number} */ image) =>
    images.selected[image] && (!only || images.process[image] === only);
  /** @type {Map<number, {image: number, slice: number, bytes: number}>} */
  const highest = new Map();
  countedBefore(tables, from).forEach((isCounted, image) => {
    if (isCounted && isWanted(image))
      highest.set(images.process[image], { image, slice: from, bytes: 0 });
  });
  for (let slice = from; slice < to; slice++) {
    for (let i = firstOf(slices.imagesEnd, slice); i < slices.imagesEnd[slice]; i++) {
      const [image, bytes] = [sliceImages.image[i], sliceImages.peak[i]];
      if (isWanted(image) && bytes > (highest.get(images.process[image])?.bytes ?? 0))
        highest.set(images.process[image], { image, slice, bytes });
    }
  }
  for (const { image, slice, bytes } of highest.values())
    cutAt(tables, cuts, image, slice, bytes > 0);
  return cuts;
}

/** @param {Tables} tables @param {{slice: number, isGiven: boolean}} live */
function liveCuts(tables, live) {
  const cuts = noCuts(tables, false);
  countedBefore(tables, live.slice).forEach((isCounted, image) => {
    if (isCounted || !live.isGiven) cutAt(tables, cuts, image, live.slice, false);
  });
  return cuts;
}

/** @param {Tables} tables @param {Cuts} cuts @param {Numbers} net @param {Float64Array} byAccount */
function addHeld({ rows, accounts, threads }, { whole, partly, isOfTree }, net, byAccount) {
  const [{ account, length }, { thread }, { image }] = [rows, accounts, threads];
  for (let i = 0; i < length; i++) {
    const owner = image[thread[account[i]]];
    if (i < whole[owner]) byAccount[account[i]] += net[i];
    else if (i < partly[owner])
      byAccount[account[i]] +=
        net[i] - rows.afterImagePeak[i] - (isOfTree ? rows.afterTreePeak[i] : 0);
  }
}

/** @param {Selection} selection */
function rowsInRange(selection) {
  const { from, to } = selection.borders();
  return [from, to].map(({ slice }) => firstOf(selection.profile.tables.slices.rowsEnd, slice));
}

/** @type {import("./costs.js").AddCosts} */
export function heapCosts(selection, metric, costs, atOwnPeaks) {
  const { tables, run } = selection.profile;
  const { rows, slices } = tables;
  const { from, to, live } = selection.borders();
  const values = rowValues(rows, metric);
  if (metric.name === "peak-bytes") {
    const process = selection.process || run.peakProcess;
    const cuts =
      process || atOwnPeaks
        ? ownPeaks(tables, from.slice, to.slice, process)
        : treePeak(tables, from.slice, to.slice);
    addHeld(tables, cuts, values, costs.byAccount);
    costs.moment = `at the peak, by ${time(cuts.slice < 0 ? to.ns : slices.end[cuts.slice])}`;
  } else if (metric.name.startsWith("live-")) {
    addHeld(tables, liveCuts(tables, live), values, costs.byAccount);
    costs.moment = live.isGiven ? `at ${time(live.ns)}` : metric.moment;
  } else {
    const [[first, end], { account }] = [rowsInRange(selection), rows];
    for (let i = first; i < end; i++) costs.byAccount[account[i]] += values[i];
    costs.moment = selection.hasRange ? `from ${time(from.ns)} to ${time(to.ns)}` : metric.moment;
  }
}

/**
 * Tells `add` of the selected allocations, by size class and account.
 * @param {Selection} selection @param {(sizeClass: number, account: number, allocs: number) => void} add
 */
export function eachSize(selection, add) {
  const { rows, sizes } = selection.profile.tables;
  const [{ row, sizeClass, others, length }, { account, allocs }] = [sizes, rows];
  const [first, end] = rowsInRange(selection);
  for (let i = 0; i < length && row[i] < end; i++)
    if (row[i] >= first && selection.hasAccount(account[row[i]]))
      add(sizeClass[i], account[row[i]], allocs[row[i]] - others[i]);
}
