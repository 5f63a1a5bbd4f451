// The timeline's axis, and quantities over time as one value for each column of pixels.

import { color, drawText } from "./canvas.js";
import { clamp, moment } from "./units.js";

const TICK_PIXELS = 96;

/**
 * @typedef {object} Lane
 * @property {string} label
 * @property {string} [detail]
 * @property {number} height
 * @property {number} [indent]
 * @property {boolean} [continues] it belongs to the lane above
 * @property {number} [process]
 * @property {number} [thread]
 * @property {[string, string][]} [keys] colours and their meanings, below the label
 * @property {(pen: CanvasRenderingContext2D, axis: Axis) => void} draw at the origin
 * @property {(axis: Axis, x: number) => Found | null} find
 */

/** @typedef {import("./dom.js").Tip & {range?: [number, number]}} Found */

export class Axis {
  /** @param {number} left @param {number} right @param {number} width in pixels */
  constructor(left, right, width) {
    this.left = left;
    this.right = right;
    this.width = Math.max(Math.floor(width), 1);
    this.nsPerPixel = Math.max(right - left, 1) / this.width;
  }

  /** @param {number} ns */
  x(ns) {
    return (ns - this.left) / this.nsPerPixel;
  }

  /** @param {number} x */
  time(x) {
    return this.left + x * this.nsPerPixel;
  }

  /** Round times, with room between them for their labels. */
  ticks() {
    const step = roundAbove(Math.max(TICK_PIXELS * this.nsPerPixel, 1));
    const ticks = [];
    for (let ns = Math.ceil(this.left / step) * step; ns <= this.right; ns += step)
      ticks.push({ x: Math.round(this.x(ns)), text: moment(ns, step, this.right) });
    return ticks;
  }
}

/** The next of 1, 2, 5, 10, 20 and so on. @param {number} least */
export function roundAbove(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

/**
 * Hatches the times that were not recorded, which would look idle otherwise.
 * @param {CanvasRenderingContext2D} pen @param {Axis} axis
 * @param {{start: number, end: number}[]} pauses @param {number} height
 */
export function drawPauses(pen, axis, pauses, height) {
  const areas = pauses
    .map(({ start, end }) => [start, end].map((ns) => clamp(axis.x(ns), 0, axis.width)))
    .filter(([left, right]) => right > left);
  if (!areas.length) return;
  pen.save();
  pen.beginPath();
  for (const [left, right] of areas) pen.rect(left, 0, Math.max(right - left, 1), height);
  pen.clip();
  pen.fillStyle = color("veil");
  pen.fill();
  pen.beginPath();
  for (let x = 0; x < axis.width + height; x += 8) {
    pen.moveTo(x, 0);
    pen.lineTo(x - height, height);
  }
  pen.lineWidth = 1;
  pen.strokeStyle = color("border");
  pen.stroke();
  pen.font = `600 11px ${color("font")}`;
  pen.fillStyle = color("warning");
  for (const [left, right] of areas) drawText(pen, "paused", left + 6, 26, right - left - 8);
  pen.restore();
}

/**
 * Adds time that was spent evenly over a stretch. A column that it fills gets 1.
 * @param {Float64Array} columns over the whole axis
 * @param {Axis} axis @param {number} start @param {number} span @param {number} weight
 */
export function spread(columns, axis, start, span, weight) {
  const columnNs = (axis.nsPerPixel * axis.width) / columns.length;
  const from = (start - axis.left) / columnNs;
  const length = Math.max(span, 1) / columnNs;
  const density = weight / Math.max(span, 1);
  for (let i = Math.max(Math.floor(from), 0); i < from + length && i < columns.length; i++)
    columns[i] += density * (Math.min(from + length, i + 1) - Math.max(from, i));
}

/** The highest level in each column; NaN where there is none. */
export class Levels {
  /** @param {Axis} axis */
  constructor(axis) {
    this.axis = axis;
    this.highs = new Float64Array(axis.width).fill(NaN);
  }

  /** @param {number} start @param {number} end @param {number} level */
  add(start, end, level) {
    const { axis, highs } = this;
    const last = Math.min(axis.x(end), highs.length - 1);
    for (let i = Math.max(Math.floor(axis.x(start)), 0); i <= last; i++)
      if (!(highs[i] >= level)) highs[i] = level;
  }

  /** @param {number} x */
  at(x) {
    return this.highs[Math.floor(x)] ?? NaN;
  }

  /**
   * @param {CanvasRenderingContext2D} pen @param {string} tone @param {number} opacity of the area
   * @param {(level: number) => number} yOf
   */
  draw(pen, tone, opacity, yOf) {
    const [line, area, base] = [new Path2D(), new Path2D(), yOf(0)];
    this.highs.forEach((level, x, highs) => {
      if (Number.isNaN(level)) return;
      const y = yOf(level);
      if (Number.isNaN(highs[x - 1] ?? NaN)) line.moveTo(x, y);
      line.lineTo(x, y);
      line.lineTo(x + 1, y);
      area.rect(x, y, 1, base - y);
    });
    pen.fillStyle = pen.strokeStyle = color(tone);
    pen.globalAlpha = opacity;
    pen.fill(area);
    pen.globalAlpha = 1;
    pen.lineWidth = 1.5;
    pen.lineJoin = "round";
    pen.stroke(line);
  }
}
