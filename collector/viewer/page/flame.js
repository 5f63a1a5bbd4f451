// The flame graph: drawing, pointing and keys.

import { intern, remember } from "./arrays.js";
import { Boxes, pathOf } from "./boxes.js";
import { color, drawText, scatter, Surface, tint } from "./canvas.js";
import { describeCost, detailsPanel } from "./details.js";
import { el, fill, having, showTip } from "./dom.js";
import { toneOf } from "./profile.js";
import { NONE } from "./state.js";
import { figure } from "./units.js";

/** @typedef {import("./boxes.js").Box} Box */

const ROW = 21;
const MARGIN = 12;
const MIN_WIDTH = 0.6;
/** Rows below the screen that are looked for, so that there is somewhere to scroll to. */
const ROWS_AHEAD = 8;
const [TRUNK_SHARE, TRUNK_ROWS_SHOWN] = [0.85, 2];
const ZOOM_MS = 140;
const HUES = { cpu: 32, heap: 208, wait: 258, resident: 172 };
const [GREW_HUE, FELL_HUE] = [24, 212];

export class FlameView {
  /** @param {import("./session.js").Session} session */
  constructor(session) {
    this.session = session;
    this.surface = new Surface("flame", "Flame graph", () => this.draw());
    this.status = having(el("div", "status"), { "aria-live": "polite" });
    this.details = detailsPanel(session);
    this.element = el(
      "div",
      "split",
      el("div", "column", this.surface.element, el("div", "footer", this.status, this.legend())),
      this.details.element,
    );
    this.makeBoxes = remember(
      (/** @type {ConstructorParameters<typeof Boxes>} */ ...values) => new Boxes(...values),
    );
    /** @type {(...graph: unknown[]) => void} */
    this.skipTrunk = remember(() => this.scrollToFork());
    this.boxes = this.currentBoxes();
    this.zoomed = this.cursor = this.boxes.find(session.state.zoom);
    /** Where a zoom that is under way began. */
    this.glide = { left: 0, width: 0, since: -Infinity };

    const { canvas, element } = this.surface;
    canvas.onmousemove = (event) => {
      const box = this.boxAt(event);
      canvas.style.cursor = box ? "pointer" : "";
      showTip(box && this.describe(box), event);
    };
    canvas.onmouseleave = () => showTip(null);
    canvas.onclick = (event) => {
      const box = this.boxAt(event);
      this.showsCursor = false;
      if (box) this.zoomTo(box);
      else session.set({ selected: NONE });
    };
    element.onkeydown = (event) => this.press(event);
    element.onblur = () => this.draw();
    this.showsCursor = false;
  }

  currentBoxes() {
    const { stacks, state } = this.session;
    const focus = state.focus < stacks.tree.functions.length ? state.focus : NONE;
    return this.makeBoxes(stacks, state.bottomUp, focus);
  }

  legend() {
    const entries = this.session.isComparison
      ? { fell: "less", same: "the same, or chance (~)", grew: "more" }
      : { program: "program", runtime: "runtime", kernel: "kernel", rest: "no stack" };
    const keys = Object.entries(entries).map(([kind, text]) => el("span", `key ${kind}`, text));
    return el("div", "legend", ...keys, this.session.isComparison && "Width is old plus new");
  }

  focus() {
    this.surface.element.focus();
  }

  update() {
    const boxes = this.currentBoxes();
    const zoomed = boxes.find(this.session.state.zoom);
    if (boxes !== this.boxes) {
      this.cursor = zoomed;
    } else if (zoomed !== this.zoomed) {
      const isCalm = matchMedia("(prefers-reduced-motion: reduce)").matches;
      const { left, width } = this.zoomed;
      if (!isCalm) this.glide = { left, width, since: performance.now() };
      this.cursor = zoomed;
    }
    [this.boxes, this.zoomed] = [boxes, zoomed];
    this.details.update();
    this.skipTrunk(this.session.metric, boxes.bottomUp, boxes.root.callee);
    this.showCursor();
  }

  /** Scrolls past the calls that all stacks share, if they would fill half of the screen. */
  scrollToFork() {
    const { surface, boxes } = this;
    const { clientHeight } = surface.element;
    let box = this.zoomed;
    while (boxes.childrenOf(box)[0]?.width >= this.zoomed.width * TRUNK_SHARE)
      box = boxes.childrenOf(box)[0];
    const isLong = !boxes.bottomUp && box.depth * ROW > clientHeight / 2;
    const top = isLong ? MARGIN + (box.depth - TRUNK_ROWS_SHOWN) * ROW : 0;
    surface.setContentHeight(top + clientHeight);
    surface.element.scrollTop = top;
  }

  /** @param {Box} box */
  zoomTo(box) {
    this.cursor = box;
    this.session.set({ zoom: pathOf(box), selected: box.callee });
  }

  /** @param {Box} box */
  nameOf({ callee }) {
    return callee === NONE ? "all" : this.boxes.stacks.tree.functions[callee].short;
  }

  /** @param {Box} box @returns {import("./dom.js").Tip} */
  describe(box) {
    const { stacks, bottomUp } = this.boxes;
    const entry = stacks.tree.functions[box.callee];
    const lines = describeCost(this.session, "Total", box.value, box.old, box.classes);
    if (!bottomUp && !stacks.isComparison && entry) {
      const below = this.boxes.childrenOf(box).reduce((sum, { value }) => sum + value, 0);
      lines.push(...describeCost(this.session, "Self", box.value - below, 0, 0));
    }
    return { title: entry?.name ?? "all", lines, note: entry?.module };
  }

  showCursor() {
    const { lines } = this.describe(this.cursor);
    const figures = lines.map(([name, value]) => el("span", "", `${name} ${value}`));
    fill(this.status, el("b", "", this.nameOf(this.cursor)), ...figures);
    this.draw();
  }

  /** @param {MouseEvent} event */
  boxAt(event) {
    const { x, y } = this.surface.pointOf(event);
    const depth = Math.floor((y + this.surface.element.scrollTop - MARGIN) / ROW);
    const part = (x - MARGIN) / (this.surface.width - 2 * MARGIN);
    const at = this.zoomed.left + part * this.zoomed.width;
    /** @type {Box | undefined} */
    let box = depth < 0 || part < 0 || part > 1 ? undefined : this.boxes.root;
    while (box && box.depth < depth)
      box = this.boxes.childrenOf(box).find(({ left, width }) => at >= left && at < left + width);
    return box ?? null;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { cursor, zoomed, boxes } = this;
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const siblings = cursor.depth > zoomed.depth ? (cursor.parent?.children ?? []) : [];
    const isAbove = cursor.depth < zoomed.depth;
    const below = boxes.childrenOf(cursor);
    const moves = {
      ArrowUp: cursor.parent,
      ArrowDown: isAbove ? below.find((box) => box.left + box.width > zoomed.left) : below[0],
      ArrowLeft: siblings[siblings.indexOf(cursor) - 1],
      ArrowRight: siblings[siblings.indexOf(cursor) + 1],
    };
    if (event.key === "Enter") {
      this.zoomTo(cursor);
    } else if (event.key in moves) {
      this.showsCursor = true;
      this.cursor = moves[/** @type {keyof typeof moves} */ (event.key)] ?? cursor;
      const { element, height } = this.surface;
      const top = this.cursor.depth * ROW;
      element.scrollTop = Math.min(top, Math.max(element.scrollTop, top + 3 * ROW - height));
      this.session.set({ selected: this.cursor.callee }, false);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {Box} box @param {number} hue */
  colorOf(box, hue) {
    const entry = this.boxes.stacks.tree.functions[box.callee];
    if (this.boxes.stacks.isComparison) {
      const change = (box.value - box.old) / Math.max(box.value, box.old);
      const { chance, metric } = this.session;
      const isChance = chance?.explains(metric, box.old, box.value, box.classes);
      const strength = isChance ? 0 : Math.sqrt(Math.abs(change));
      return tint(change > 0 ? GREW_HUE : FELL_HUE, strength * 1.1, 1 - strength * 2.2);
    }
    if (!entry || entry.origin === "rest") return color("rest");
    if (entry.origin === "kernel") return color("kernel");
    const [first, second] = [scatter(entry.short), scatter(`${entry.short}.`)];
    if (entry.origin === "runtime") return tint(hue, 0.3, second);
    return tint(hue + (first - 0.5) * 26, hue === HUES.wait ? 0.75 : 1, second - 0.5);
  }

  draw() {
    const { surface, session, boxes, zoomed, glide } = this;
    if (!surface.begin()) return;
    const { pen, element } = surface;
    const { matches, metric, state } = session;
    const hue = HUES[/** @type {keyof typeof HUES} */ (toneOf(metric))];
    const toGo = Math.max(0, 1 - (performance.now() - glide.since) / ZOOM_MS) ** 3;
    const left = zoomed.left + (glide.left - zoomed.left) * toGo;
    const room = surface.width - 2 * MARGIN;
    const scale = room / (zoomed.width + (glide.width - zoomed.width) * toGo);
    const top = MARGIN - element.scrollTop;
    const lastRow = (surface.height - top) / ROW;
    const hasKeyboard = this.showsCursor && element === document.activeElement;
    /** @type {Map<number, string>} */
    const fills = new Map();
    let rows = 0;

    for (const pending = boxes.root.width > 0 ? [boxes.root] : []; pending.length;) {
      const box = /** @type {Box} */ (pending.pop());
      const start = Math.max(0, (box.left - left) * scale);
      const width = Math.min(room, (box.left + box.width - left) * scale) - start;
      if (width < MIN_WIDTH) continue;
      rows = Math.max(rows, box.depth + 1);
      if (box.depth < lastRow + ROWS_AHEAD)
        for (const child of boxes.childrenOf(box)) {
          if (child.width * scale < MIN_WIDTH) break;
          pending.push(child);
        }
      const [x, y] = [MARGIN + start, top + box.depth * ROW];
      if (y < -ROW || box.depth > lastRow) continue;

      const isFound = matches?.[box.callee];
      const inner = width > 3 ? width - 1 : width * 0.75;
      pen.globalAlpha = matches && !isFound ? 0.3 : box.depth < zoomed.depth ? 0.55 : 1;
      pen.fillStyle = boxes.stacks.isComparison
        ? this.colorOf(box, hue)
        : intern(fills, box.callee, () => this.colorOf(box, hue));
      if (width < 8) {
        pen.fillRect(x, y, inner, ROW - 1);
      } else {
        pen.beginPath();
        pen.roundRect(x, y, inner, ROW - 1, 3);
        pen.fill();
      }
      pen.globalAlpha = matches && !isFound ? 0.5 : 1;
      if (width > 24) this.drawLabel(box, x + 5, y + ROW / 2, width - 10);
      const isCursor = hasKeyboard && box === this.cursor;
      if (isCursor || (width > 3 && box.callee === state.selected && box.callee !== NONE)) {
        pen.strokeStyle = color("text");
        pen.lineWidth = isCursor ? 2 : 1;
        pen.beginPath();
        pen.roundRect(x + 0.5, y + 0.5, inner - 1, ROW - 2, 3);
        pen.stroke();
      }
    }
    pen.globalAlpha = 1;
    pen.fillStyle = color("dim");
    if (!rows) pen.fillText(`No stack here has any ${metric.name}.`, MARGIN, MARGIN + ROW / 2);
    surface.setContentHeight(rows * ROW + 2 * MARGIN);
    if (toGo) requestAnimationFrame(() => this.draw());
  }

  /** @param {Box} box @param {number} x @param {number} y @param {number} room */
  drawLabel(box, x, y, room) {
    const [{ pen }, { unit }] = [this.surface, this.session.metric];
    pen.fillStyle = color("text");
    const taken = drawText(pen, this.nameOf(box), x, y, room) + 8;
    if (room - taken < 40) return;
    const cost = this.boxes.stacks.isComparison
      ? this.session.change(box.old, box.value, box.classes)
      : figure(unit, box.value);
    pen.globalAlpha *= 0.68;
    if (taken + pen.measureText(cost).width <= room) pen.fillText(cost, x + taken, y);
    pen.globalAlpha = 1;
  }
}
