// The timeline: its ruler and labels, and selecting, zooming and panning.

import { firstIndex, remember } from "./arrays.js";
import { color, drawText, Surface } from "./canvas.js";
import { el, having, showTip } from "./dom.js";
import { drawFlows } from "./item_lanes.js";
import { legend, makeLanes } from "./lanes.js";
import { Axis, drawPauses } from "./plot.js";
import { NONE } from "./state.js";
import { clamp, time } from "./units.js";

/** @typedef {import("./plot.js").Lane} Lane */

const [LABELS, RIGHT_MARGIN, RULER] = [176, 12, 22];
const [DRAG_PIXELS, EDGE_PIXELS] = [3, 5];
const LEAST_SPAN_NS = 200;
/** A drag filters the other views as it goes, unless they are slower than this. */
const LIVE_UPDATE_MS = 40;

export class Timeline {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.profile = session.profile;
    this.lanes = makeLanes(this.profile);
    this.tops = [RULER];
    for (const { height } of this.lanes) this.tops.push(this.tops[this.tops.length - 1] + height);
    /** @type {Map<number | undefined, number>} */
    this.threadLanes = new Map(this.lanes.map(({ thread }, index) => [thread, index]));
    this.makeAxis = remember(
      (/** @type {[number, number, number]} */ ...values) => new Axis(...values),
    );
    /** @type {{anchor: number, x: number, range: [number, number] | null, isLive: boolean} | null} */
    this.drag = null;

    this.surface = new Surface("lanes", "Timeline", () => this.draw());
    this.surface.setContentHeight(this.tops[this.lanes.length] + 2);
    const grip = having(el("div", "grip", legend()), { title: "Drag to resize the timeline" });
    this.element = el("div", "timeline", this.surface.element, grip);
    grip.onpointerdown = ({ pointerId }) => grip.setPointerCapture(pointerId);
    grip.onpointermove = ({ pointerId, clientY }) => {
      if (!grip.hasPointerCapture(pointerId)) return;
      const height = clamp(clientY - this.element.offsetTop, 2 * RULER, innerHeight * 0.8);
      this.surface.element.style.maxHeight = `${height}px`;
    };

    const { canvas, element } = this.surface;
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => (this.drag ? this.pull(event) : this.hover(event));
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointercancel = canvas.onpointerleave = () => {
      this.drag = null;
      showTip(null);
    };
    canvas.addEventListener("wheel", (event) => this.turn(event), { passive: false });
    element.onkeydown = (event) => this.key(event);
  }

  get axis() {
    const [{ left, right }, { since: from, to }] = [this.session.state, this.profile.run];
    const width = this.surface.width - LABELS - RIGHT_MARGIN;
    return left >= from && left < right && right <= to
      ? this.makeAxis(left, right, width)
      : this.makeAxis(from, to, width);
  }

  /** @param {MouseEvent} event */
  locate(event) {
    const { x, y } = this.surface.pointOf(event);
    const depth = y + this.surface.element.scrollTop;
    const index = firstIndex(0, this.tops.length, (i) => this.tops[i] > depth) - 1;
    /** @type {Lane | undefined} */
    const lane = y < RULER ? undefined : this.lanes[index];
    const ns = Math.round(clamp(this.axis.time(x - LABELS), this.axis.left, this.axis.right));
    return { x: x - LABELS, lane, ns };
  }

  /** The far end of the selection, if the pointer is on one end. @param {number} x */
  anchorAt(x) {
    const { hasRange, from, to } = this.session.selection;
    const isNear = (/** @type {number} */ ns) => Math.abs(this.axis.x(ns) - x) < EDGE_PIXELS;
    return !hasRange ? undefined : isNear(to) ? from : isNear(from) ? to : undefined;
  }

  /** @param {PointerEvent} event */
  hover(event) {
    const { x, lane } = this.locate(event);
    const isFilter = x < 0 && (lane?.process || lane?.thread);
    const cursor = this.anchorAt(x) === undefined ? "crosshair" : "ew-resize";
    this.surface.canvas.style.cursor = isFilter ? "pointer" : x < 0 ? "" : cursor;
    showTip((isFilter || x >= 0 ? lane?.find(this.axis, x) : null) ?? null, event);
  }

  /** @param {PointerEvent} event */
  press(event) {
    const { x, ns, lane } = this.locate(event);
    if (event.button) return;
    if (x >= 0) {
      this.surface.canvas.setPointerCapture(event.pointerId);
      this.drag = { anchor: this.anchorAt(x) ?? ns, x, range: null, isLive: true };
    } else if (lane?.process || lane?.thread) {
      const [process, thread] = lane.process ? [lane.process, 0] : [0, lane.thread];
      this.session.set(this.isChosen(lane) ? { process: 0, thread: 0 } : { process, thread });
    }
  }

  /** @param {PointerEvent} event */
  pull(event) {
    const [{ x, ns }, { drag }] = [this.locate(event), this];
    if (!drag || (!drag.range && Math.abs(x - drag.x) < DRAG_PIXELS)) return;
    const isFirst = !drag.range;
    const [from, to] = (drag.range = [Math.min(drag.anchor, ns), Math.max(drag.anchor, ns)]);
    showTip(null);
    if (!drag.isLive) return this.draw();
    const before = performance.now();
    this.session.set({ from, to }, isFirst);
    drag.isLive = performance.now() - before < LIVE_UPDATE_MS;
  }

  /** @param {PointerEvent} event */
  release(event) {
    const [{ x, lane }, { drag }] = [this.locate(event), this];
    this.drag = null;
    if (!drag) return;
    const [from, to] = drag.range ?? lane?.find(this.axis, x)?.range ?? [NONE, NONE];
    this.session.set({ from, to }, !drag.range);
    this.draw();
  }

  /** @param {WheelEvent} event */
  turn(event) {
    const { deltaX, deltaY, deltaMode, ctrlKey, metaKey, shiftKey } = event;
    const pixels = deltaMode ? 30 : 1;
    const { lane, ns } = this.locate(event);
    if (shiftKey || Math.abs(deltaX) > Math.abs(deltaY))
      this.pan(((deltaX || deltaY) * pixels) / this.axis.width);
    else if (ctrlKey || metaKey || !lane)
      this.zoom(2 ** clamp((deltaY * pixels) / 120, -0.6, 0.6), ns);
    else return;
    event.preventDefault();
    showTip(null);
  }

  /** The arrows move the selection, and with Shift its end alone. @param {KeyboardEvent} event */
  key(event) {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction || event.altKey) return;
    const [{ left, right }, { run }, { selection }] = [this.axis, this.profile, this.session];
    const step = Math.max(Math.round((right - left) / 20), 1);
    let { from, to } = selection;
    if (!selection.hasRange) {
      [from, to] = [left, left + step];
    } else if (event.shiftKey) {
      to = clamp(to + direction * step, from + 1, run.to);
    } else {
      const shift = clamp(direction * step, run.since - from, run.to - to);
      [from, to] = [from + shift, to + shift];
    }
    this.session.set({ from, to }, false);
    event.preventDefault();
  }

  /** @param {number} left @param {number} span */
  showSpan(left, span) {
    const { since: from, to } = this.profile.run;
    left = Math.round(clamp(left, from, to - span));
    const right = Math.min(left + Math.round(span), to);
    this.session.set(span >= to - from ? { left: NONE, right: NONE } : { left, right }, false);
  }

  /** @param {number} factor @param {number} [around] by default, the middle of the selection or the view */
  zoom(factor, around) {
    const [{ left, right }, { from, to }] = [this.axis, this.session.selection];
    around ??= from >= left && to <= right ? (from + to) / 2 : (left + right) / 2;
    const span = Math.max((right - left) * factor, LEAST_SPAN_NS);
    this.showSpan(around - ((around - left) * span) / (right - left), span);
  }

  /** @param {number} part of the view's width */
  pan(part) {
    const { left, right } = this.axis;
    this.showSpan(left + (right - left) * part, right - left);
  }

  zoomToSelection() {
    const { from, to } = this.session.selection;
    this.showSpan(from - (to - from) * 0.05, Math.max((to - from) * 1.1, LEAST_SPAN_NS));
  }

  /** @param {Lane} lane */
  isChosen(lane) {
    const { process, thread } = this.session.selection;
    return Boolean((process && lane.process === process) || (thread && lane.thread === thread));
  }

  /** @param {Lane} lane */
  drawLabel(lane) {
    const { pen, width } = this.surface;
    const { label, detail = "", height, indent = 0, keys = [] } = lane;
    const [x, y] = [14 + indent * 12, keys.length ? height / 2 - 8 : height / 2];
    pen.fillStyle = color("chosen");
    if (this.isChosen(lane)) pen.fillRect(0, 0, width, height);
    pen.fillStyle = color("grid");
    if (!lane.continues) pen.fillRect(indent ? x : 0, -0.5, width, 1);
    pen.font = `11px ${color("font")}`;
    pen.fillStyle = color("dim");
    const taken = pen.measureText(detail).width;
    pen.fillText(detail, LABELS - 10 - taken, y);
    keys.forEach(([tone, text], i) => {
      pen.fillStyle = color("dim");
      pen.fillText(text, x + 12 + i * 52, y + 17);
      pen.fillStyle = color(tone);
      pen.fillRect(x + i * 52, y + 13, 8, 8);
    });
    pen.font = `${indent ? 400 : 600} 12px ${color("font")}`;
    pen.fillStyle = color("text");
    drawText(pen, label, x, y, LABELS - 16 - x - taken);
  }

  /** Draws with the axis at the origin, and nothing outside it. @param {number} y @param {() => void} draw */
  plot(y, draw) {
    const { pen, height } = this.surface;
    pen.save();
    pen.beginPath();
    pen.rect(LABELS, 0, this.axis.width, height);
    pen.clip();
    pen.translate(LABELS, y);
    draw();
    pen.restore();
  }

  drawRuler() {
    const [{ pen, width, height }, { axis }, { run }] = [this.surface, this, this.profile];
    pen.fillStyle = color("panel");
    pen.fillRect(0, 0, width, RULER);
    pen.font = `11px ${color("font")}`;
    pen.fillStyle = color("dim");
    const isZoomed = axis.left > run.since || axis.right < run.to;
    const hint = isZoomed
      ? `${time(axis.right - axis.left)} of ${time(run.to - run.since)}`
      : "Drag to select a range";
    pen.fillText(hint, 14, RULER / 2);
    this.plot(0, () => {
      for (const { x, text: label } of axis.ticks()) {
        pen.fillStyle = color("grid");
        pen.fillRect(x, 4, 1, height);
        pen.fillStyle = color("dim");
        if (x + 5 + pen.measureText(label).width < axis.width)
          pen.fillText(label, x + 5, RULER / 2);
      }
    });
    pen.fillStyle = color("border");
    pen.fillRect(0, RULER - 1, width, 1);
  }

  /** @param {number} from @param {number} to */
  drawRange(from, to) {
    const [{ pen, height }, { axis }] = [this.surface, this];
    const [left, right] = [from, to].map((ns) => Math.round(clamp(axis.x(ns), -9, axis.width + 9)));
    pen.fillStyle = color("veil");
    pen.fillRect(-9, RULER, left + 9, height);
    pen.fillRect(right, RULER, axis.width + 9, height);
    pen.fillStyle = color("accent");
    pen.fillRect(left - 1, 0, 2, height);
    pen.fillRect(right - 1, 0, 2, height);
    pen.fillRect(left, 0, right - left, RULER);
    pen.font = `600 11px ${color("font")}`;
    pen.fillStyle = color("panel");
    const label = time(to - from);
    const spare = right - left - pen.measureText(label).width;
    if (spare > 6) pen.fillText(label, left + spare / 2, RULER / 2);
  }

  draw() {
    const { surface, lanes, tops, profile } = this;
    if (!surface.begin()) return;
    const [{ pen, element, height }, { axis }] = [surface, this];
    const scroll = element.scrollTop;
    let index = firstIndex(0, lanes.length, (i) => tops[i + 1] > scroll);
    for (; index < lanes.length && tops[index] < scroll + height; index++) {
      pen.save();
      pen.translate(0, tops[index] - scroll);
      this.drawLabel(lanes[index]);
      pen.restore();
      this.plot(tops[index] - scroll, () => lanes[index].draw(pen, axis));
    }
    const yOf = (/** @type {number} */ thread) =>
      tops[this.threadLanes.get(profile.threads[thread].last) ?? NaN] + 11;
    this.plot(-scroll, () => drawFlows(profile, pen, axis, yOf));
    this.plot(RULER, () => drawPauses(pen, axis, profile.pauses, height));
    this.drawRuler();
    const { hasRange, from, to } = this.session.selection;
    const range = this.drag?.range ?? (hasRange ? [from, to] : null);
    if (range) this.plot(0, () => this.drawRange(range[0], range[1]));
  }
}
