// Searching and grouping, for tables too large to be objects.

/** @typedef {{starts: Int32Array, members: Int32Array}} Groups */

/**
 * Sorts the indexes below `count` into groups, in order. A negative key is in none.
 * @param {number} count @param {number} keyCount @param {(index: number) => number} keyOf
 * @returns {Groups}
 */
export function groupIndexes(count, keyCount, keyOf) {
  const keys = new Int32Array(count);
  const starts = new Int32Array(keyCount + 2);
  for (let i = 0; i < count; i++) if ((keys[i] = keyOf(i)) >= 0) starts[keys[i] + 2]++;
  for (let key = 2; key < starts.length; key++) starts[key] += starts[key - 1];
  const members = new Int32Array(starts[keyCount + 1]);
  for (let i = 0; i < count; i++) if (keys[i] >= 0) members[starts[keys[i] + 1]++] = i;
  return { starts, members };
}

/** @param {Groups} groups @param {number} key */
export const membersOf = ({ starts, members }, key) =>
  members.subarray(starts[key], starts[key + 1]);

/**
 * The first index that `isPast` holds for, or else `end`. It must hold for all later ones.
 * @param {number} start @param {number} end @param {(index: number) => boolean} isPast
 */
export function firstIndex(start, end, isPast) {
  while (start < end) {
    const middle = (start + end) >>> 1;
    if (isPast(middle)) end = middle;
    else start = middle + 1;
  }
  return start;
}

/** @param {ArrayLike<number>} values */
export function sum(values) {
  let total = 0;
  for (let i = 0; i < values.length; i++) total += values[i];
  return total;
}

/**
 * The map's value, which is made if there is none.
 * @template K, V
 * @param {Map<K, V>} map @param {K} key @param {() => V} make
 */
export function intern(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return /** @type {V} */ (map.get(key));
}

/**
 * Calls `compute` again only when its arguments change.
 * @template {unknown[]} A
 * @template R
 * @param {(...values: A) => R} compute
 * @returns {(...values: A) => R}
 */
export function remember(compute) {
  /** @type {{values: A, result: R} | undefined} */
  let last;
  return (...values) => {
    if (!last || values.some((value, i) => value !== last?.values[i]))
      last = { values, result: compute(...values) };
    return last.result;
  };
}
