// The chart of a metric over time, with a band for each of its main functions.

import { firstIndex, remember, sum } from "./arrays.js";
import { isLevel, measureBands, NAMED_BANDS } from "./bands.js";
import { color, drawText, Surface } from "./canvas.js";
import { el, emptyState, fill, having, showTip } from "./dom.js";
import { callersOf } from "./listing.js";
import { Axis, drawPauses, roundAbove } from "./plot.js";
import { isSampled } from "./profile.js";
import { count, figure, moment } from "./units.js";

/** @typedef {import("./bands.js").Step} Step */

const [LEFT, TOP, RIGHT, BOTTOM] = [104, 16, 16, 26];
const GRID_PIXELS = 48;
const LABEL_HEIGHT = 15;

export class ChartView {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.surface = new Surface("chart", "Chart over time", () => this.draw());
    this.footer = el("div", "footer");
    this.legend = having(el("aside", "details"), { "aria-label": "Bands" });
    this.panes = [el("div", "column", this.surface.element, this.footer), this.legend];
    this.element = el("div", "split");
    this.measure = remember(measureBands);
    /** @type {ReturnType<typeof measureBands>} */
    this.bands = { leaders: [], steps: [] };
    this.surface.canvas.onmousemove = (event) => showTip(this.describe(event), event);
    this.surface.canvas.onmouseleave = () => showTip(null);
  }

  update() {
    const { session } = this;
    const { selection, metric, state } = session;
    if (metric.family !== "heap" && !isSampled(metric)) {
      const advice = "The flame graph shows it. live-bytes shows the heap over time.";
      return fill(this.element, emptyState(`${metric.name} is known at one instant`, advice));
    }
    if (!this.legend.isConnected) fill(this.element, ...this.panes);
    this.bands = this.measure(selection, metric, state.idle, session.matches);
    const entries = this.bands.leaders.map(({ callee, value }, band) => {
      const target = isLevel(metric) && metric.name.endsWith("bytes") ? "peak-bytes" : metric.name;
      const link = session.link(
        "entry",
        callersOf({ function: callee, source: 0, line: 0 }, target),
        this.key(band),
        el("b", "", figure(metric.unit, value)),
      );
      return having(link, { title: session.profile.functions[callee].name, "data-value": value });
    });
    fill(
      this.legend,
      el("h3", "", isLevel(metric) ? "Functions, at their highest" : "Functions, in all"),
      ...entries,
      this.bands.steps.some(({ after }) => after[NAMED_BANDS] > 0) &&
        el("div", "entry dim", this.key(NAMED_BANDS)),
    );
    fill(
      this.footer,
      isLevel(metric)
        ? "Known at the end of each time slice, and for bytes at its peak too. Straight lines join those."
        : "Averages over each step. A function has the costs of its calls into the runtime and the kernel.",
    );
    this.draw();
  }

  /** @param {number} band */
  nameOf(band) {
    const leader = this.bands.leaders[band];
    return leader ? this.session.profile.functions[leader.callee].short : "all others";
  }

  /** @param {number} band */
  key(band) {
    const key = el("span", "key", this.nameOf(band));
    key.style.setProperty("--tone", `var(--band-${band})`);
    return key;
  }

  /** @param {number} value */
  format(value) {
    const { metric } = this.session;
    if (metric.unit === "time") {
      const [share, unit] = [
        count(Number((value / 1e9).toPrecision(2))),
        metric.name === "cpu" ? "CPU" : "thread",
      ];
      return `${share} ${unit}${share === "1" ? "" : "s"}`;
    }
    return figure(metric.unit, Math.round(value)) + (isLevel(metric) ? "" : "/s");
  }

  get axis() {
    const { since, to } = this.session.selection;
    return new Axis(since, to, this.surface.width - LEFT - RIGHT);
  }

  /** @param {MouseEvent} event @returns {import("./dom.js").Tip | null} */
  describe(event) {
    const [{ steps }, { axis }] = [this.bands, this];
    const ns = axis.time(this.surface.pointOf(event).x - LEFT);
    const step = steps[firstIndex(0, steps.length, (i) => steps[i].end > ns)];
    if (!step || ns < Math.max(step.start, axis.left)) return null;
    const [start, end] = [step.start, step.end].map((ns) =>
      moment(ns, axis.nsPerPixel, axis.right),
    );
    /** @type {[string, string][]} */
    const lines = [...step.after].flatMap((value, band) =>
      value > 0 ? [[this.nameOf(band), this.format(value)]] : [],
    );
    const when = isLevel(this.session.metric) ? `by ${end}` : `from ${start} to ${end}`;
    return { title: `${this.format(sum(step.after))} ${when}`, lines: lines.reverse() };
  }

  /** Returns the value at the top. @param {number} height */
  drawScales(height) {
    const [{ pen }, { axis }, { metric }] = [this.surface, this, this.session];
    const highest = this.bands.steps.reduce(
      (most, { before, after }) => Math.max(most, sum(before), sum(after)),
      1,
    );
    const least = Math.max((highest * GRID_PIXELS) / height, 1);
    const step = metric.name.endsWith("bytes")
      ? 2 ** Math.ceil(Math.log2(least))
      : roundAbove(least);
    const full = highest * 1.04;
    /** @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
    const label = (text, x, y, align) => {
      pen.textAlign = align;
      pen.fillStyle = color("dim");
      pen.fillText(text, x, y);
      pen.fillStyle = color("grid");
    };
    pen.font = `11px ${color("font")}`;
    for (let value = 0; value <= full; value += step) {
      const y = Math.round(height * (1 - value / full));
      label(value ? this.format(value).replace(/\.0+ /, " ") : "0", -8, y, "right");
      pen.fillRect(0, y, axis.width, 1);
    }
    for (const { x, text } of axis.ticks()) {
      label(text, x, height + BOTTOM / 2 + 2, x > axis.width - 24 ? "right" : "center");
      pen.fillRect(x, 0, 1, height + 4);
    }
    pen.textAlign = "left";
    return full;
  }

  /** @param {number} band @param {(values: Float64Array, bands: number) => number} yOf the top of that many */
  drawBand(band, yOf) {
    const [{ pen }, { axis }, { steps }] = [this.surface, this, this.bands];
    pen.beginPath();
    for (const { start, end, before, after } of steps) {
      const [left, right] = [Math.round(axis.x(start)), Math.round(axis.x(end))];
      if (left === right) continue;
      pen.moveTo(left, yOf(before, band));
      pen.lineTo(left, yOf(before, band + 1));
      pen.lineTo(right, yOf(after, band + 1));
      pen.lineTo(right, yOf(after, band));
    }
    pen.fillStyle = color(`band-${band}`);
    pen.fill();
  }

  /** Names a band where a line of text fits for longest, so that its colour is not all that tells it. @param {number} band @param {(values: Float64Array, bands: number) => number} yOf */
  drawName(band, yOf) {
    const [{ pen }, { axis }, { steps }] = [this.surface, this, this.bands];
    const wanted = pen.measureText(this.nameOf(band)).width + 12;
    let best = { x: 0, y: 0, room: 0 };
    for (let first = 0; first < steps.length; first += Math.ceil(steps.length / 200)) {
      const x = Math.max(axis.x(steps[first].start), 0);
      let [top, bottom, reach] = [-Infinity, Infinity, x];
      for (let i = first; i < steps.length && reach < x + wanted; i++) {
        const { start, end, before, after } = steps[i];
        if (axis.x(start) > reach + 1) break;
        top = Math.max(top, yOf(before, band + 1), yOf(after, band + 1));
        bottom = Math.min(bottom, yOf(before, band), yOf(after, band));
        reach = Math.min(axis.x(end), axis.width);
      }
      if (reach >= x + wanted && bottom - top > best.room)
        best = { x, y: (top + bottom) / 2, room: bottom - top };
    }
    pen.fillStyle = color("text");
    if (best.room >= LABEL_HEIGHT) drawText(pen, this.nameOf(band), best.x + 6, best.y, wanted);
  }

  draw() {
    const { surface } = this;
    if (!surface.begin()) return;
    const [{ pen }, { axis }] = [surface, this];
    const height = Math.max(surface.height - TOP - BOTTOM, 1);
    pen.save();
    pen.translate(LEFT, TOP);
    const full = this.drawScales(height);
    const yOf = (/** @type {Float64Array} */ values, /** @type {number} */ bands) =>
      height * (1 - sum(values.subarray(0, bands)) / full);
    pen.beginPath();
    pen.rect(0, 0, axis.width, height);
    pen.clip();
    for (let band = 0; band <= NAMED_BANDS; band++) this.drawBand(band, yOf);
    pen.font = `12px ${color("font")}`;
    for (let band = 0; band <= NAMED_BANDS; band++) this.drawName(band, yOf);
    drawPauses(pen, axis, this.session.profile.pauses, height);
    pen.restore();
  }
}
