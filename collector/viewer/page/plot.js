// The timeline's axis, and quantities over time as one value for each column of pixels.

import { color } from "./canvas.js";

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

  /** A round time that is at least that many pixels long. @param {number} pixels */
  step(pixels) {
    const least = Math.max(pixels * this.nsPerPixel, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  }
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
