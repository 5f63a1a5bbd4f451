// The lanes of zones, markers, counters, frames, flows, spans and tracks.

import { firstIndex, remember } from "./arrays.js";
import { color, drawText, scatter } from "./canvas.js";
import { UNFINISHED } from "./items.js";
import { Levels } from "./plot.js";
import { level, moment, time } from "./units.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./plot.js").Lane} Lane */
/** @typedef {import("./plot.js").Axis} Axis */
/** @typedef {import("./items.js").Series} Series */
/** @typedef {import("./items.js").ItemRow} ItemRow */

const BAR_HEIGHT = 18;
const BAND_COLORS = 7;
const MAX_ARROWS = 60;
const REACH_PIXELS = 4;

/** @param {ItemRow} row @param {number} ns @param {number} [from] */
const firstReaching = ({ reach }, ns, from = 0) =>
  firstIndex(from, reach.length, (i) => reach[i] >= ns);

/**
 * Tells `visit` of the items on the screen, but of only one in each column of pixels.
 * @param {Profile} profile @param {ItemRow} row @param {Axis} axis
 * @param {(item: number, left: number, right: number, next: number) => void} visit
 */
function eachVisible({ items }, row, axis, visit) {
  for (let i = firstReaching(row, axis.left); i < row.members.length;) {
    const item = row.members[i];
    const [left, right] = [axis.x(items.startOf(item)), axis.x(items.table.end[item])];
    if (left > axis.width) break;
    i = right - left < 1 ? firstReaching(row, axis.time(Math.floor(right) + 1), i + 1) : i + 1;
    const next = i < row.members.length ? axis.x(items.startOf(row.members[i])) : axis.width;
    visit(item, Math.max(left, -4), Math.min(right, axis.width + 4), next);
  }
}

/** @param {Profile} profile @param {ItemRow} row @param {Axis} axis @param {number} x @returns {import("./plot.js").Found | null} */
function findItem(profile, row, axis, x) {
  const { items } = profile;
  const ns = axis.time(x);
  const distance = (/** @type {number} */ item) =>
    Math.max(items.startOf(item) - ns, ns - items.table.end[item], 0);
  const next = firstReaching(row, ns);
  const [item] = row.members
    .slice(Math.max(next - 1, 0), next + 1)
    .sort((a, b) => distance(a) - distance(b));
  if (item === undefined || distance(item) > REACH_PIXELS * axis.nsPerPixel) return null;

  const { kind, title, thread, origin, flags } = items.shapeOf(item);
  const { text, value, age } = items.detailsOf(item);
  const [start, span, inner] = [
    items.startOf(item),
    items.table.span[item],
    items.table.inner[item],
  ];
  /** @type {[string, string][]} */
  const lines = [
    ["At", moment(start, axis.nsPerPixel)],
    ["Length", span ? time(span) + (flags & UNFINISHED ? ", never ended" : "") : ""],
    ["Self", inner ? time(span - inner) : ""],
    ["Flow so far", age ? time(age) : ""],
    [kind === "zone" ? "Value" : "Id", value],
    ["From", origin && origin !== thread ? profile.threadName(origin) : ""],
    ["In", thread ? profile.threadName(thread) : ""],
  ];
  return {
    title: title || text || kind,
    lines: lines.filter(([, value]) => value),
    note: title && text,
    range: span ? [start, start + span] : undefined,
  };
}

/** @param {Profile} profile @param {ItemRow} row @returns {Lane["draw"]} */
const drawBars = (profile, row) => (pen, axis) => {
  const { items } = profile;
  /** @type {string[]} */
  const fills = [];
  pen.font = `11px ${color("font")}`;
  eachVisible(profile, row, axis, (item, left, right) => {
    const { index, kind, title } = items.shapeOf(item);
    const width = right - left;
    pen.fillStyle = fills[index] ??= color(`band-${Math.floor(scatter(title) * BAND_COLORS)}`);
    if (width < 3) pen.fillRect(Math.floor(left), 1, Math.max(Math.ceil(width), 1), BAR_HEIGHT - 2);
    else pen.fillRect(left, 1, width - 1, BAR_HEIGHT - 2);
    if (width < 26) return;
    const length = time(items.table.span[item]);
    pen.fillStyle = color("text");
    const isNamed = kind === "zone" || kind === "track";
    const text = isNamed ? (width > 120 ? `${title}  ${length}` : title) : length;
    const x = Math.max(left, 0) + 4;
    if (isNamed || width > 50) drawText(pen, text, x, BAR_HEIGHT / 2 + 0.5, right - x - 3);
  });
};

/** @param {Profile} profile @param {ItemRow} row @returns {Lane["draw"]} */
const drawMarkers = (profile, row) => (pen, axis) => {
  pen.font = `11px ${color("font")}`;
  eachVisible(profile, row, axis, (item, x, _, next) => {
    pen.fillStyle = color("accent");
    pen.beginPath();
    pen.moveTo(x - 4, 3);
    pen.lineTo(x + 4, 3);
    pen.lineTo(x, BAR_HEIGHT - 2);
    pen.fill();
    pen.fillStyle = color("text");
    if (next - x > 36)
      drawText(pen, profile.items.detailsOf(item).text, x + 7, BAR_HEIGHT / 2, next - x - 14);
  });
};

/** @param {Profile} profile @param {Series} series @returns {Lane} */
function counterLane({ items, processes }, { name, members, process }) {
  const values = Float64Array.from(members, (item) => Number(items.detailsOf(item).value));
  const finite = values.filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), 0);
  const range = finite.reduce((a, b) => Math.max(a, b), 0) - low || 1;
  const measure = remember((/** @type {Axis} */ axis) => {
    const [levels, { end }] = [new Levels(axis), items.table];
    const first = firstIndex(0, members.length, (i) => end[members[i]] > axis.left) - 1;
    for (let i = Math.max(first, 0); i < members.length && end[members[i]] <= axis.right; i++)
      if (Number.isFinite(values[i]))
        levels.add(end[members[i]], end[members[i + 1]] ?? processes[process].end, values[i]);
    return levels;
  });
  return {
    label: name,
    detail: "counter",
    height: 28,
    indent: 1,
    draw: (pen, axis) =>
      measure(axis).draw(pen, "accent", 0.2, (value) => 26 - ((value - low) / range) * 23),
    find(axis, x) {
      const high = measure(axis).at(x);
      return Number.isNaN(high) ? null : { title: name, lines: [["Highest here", level(high)]] };
    },
  };
}

/** @param {Profile} profile @param {Series} series @returns {Lane[]} */
export function seriesLanes(profile, series) {
  const { kind, name, members, process } = series;
  if (kind === "counter") return [counterLane(profile, series)];
  const mayOverlap = kind === "span" || kind === "flow" || kind === "track";
  const rows = mayOverlap ? profile.items.stack(members) : [profile.items.rowOf(members)];
  return rows.map((row, i) => {
    const continues = kind === "zone" || i > 0;
    return {
      label: continues ? "" : kind === "marker" ? "Markers" : name,
      detail: continues || kind === "marker" ? "" : kind,
      height: BAR_HEIGHT,
      indent: process ? 1 : 0,
      continues,
      draw: (kind === "marker" ? drawMarkers : drawBars)(profile, row),
      find: (axis, x) => findItem(profile, row, axis, x),
    };
  });
}

/**
 * Links the threads that flows pass through, if few enough are on the screen to follow.
 * @param {Profile} profile @param {CanvasRenderingContext2D} pen @param {Axis} axis
 * @param {(thread: number) => number} yOf
 */
export function drawFlows({ items }, pen, axis, yOf) {
  /** @type {number[]} */
  const hops = [];
  for (const { members } of items.series().filter(({ kind }) => kind === "flow")) {
    const end = firstIndex(0, members.length, (i) => items.startOf(members[i]) > axis.right);
    for (let i = end - 1; i >= 0 && hops.length <= MAX_ARROWS; i--)
      if (items.table.end[members[i]] >= axis.left && items.shapeOf(members[i]).origin)
        hops.push(members[i]);
  }
  pen.strokeStyle = pen.fillStyle = color("text");
  pen.globalAlpha = 0.6;
  pen.lineWidth = 1;
  for (const item of hops.length > MAX_ARROWS ? [] : hops) {
    const { origin, thread } = items.shapeOf(item);
    const [x0, x1] = [axis.x(items.startOf(item)), axis.x(items.table.end[item])];
    const [y0, y1, bend] = [yOf(origin), yOf(thread), Math.max((x1 - x0) / 2, 10)];
    pen.beginPath();
    pen.moveTo(x0, y0);
    pen.bezierCurveTo(x0 + bend, y0, x1 - bend, y1, x1, y1);
    pen.stroke();
    pen.beginPath();
    pen.moveTo(x1, y1);
    pen.lineTo(x1 - 6, y1 - 3);
    pen.lineTo(x1 - 6, y1 + 3);
    pen.fill();
  }
  pen.globalAlpha = 1;
}
