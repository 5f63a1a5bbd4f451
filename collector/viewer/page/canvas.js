// What the flame graph and the timeline share: a canvas that scrolls, colours and fitted text.

import { intern } from "./arrays.js";
import { el, having } from "./dom.js";

/** @type {Map<string, string>} */
const colors = new Map();

/** A colour or another variable of the style sheet. @param {string} name */
export const color = (name) =>
  intern(colors, name, () => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());

export const forgetColors = () => colors.clear();

/** From 0 to 1, and always the same for a name. @param {string} name */
export function scatter(name) {
  let hash = 2166136261;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 16777619);
  return ((hash ^ (hash >>> 15)) & 1023) / 1024;
}

/** A fill that the theme's text is readable on. @param {number} hue @param {number} strength from 0 to 1 */
export function tint(hue, strength, shift = 0) {
  const lightness = Number(color("tint-lightness")) + shift * Number(color("tint-step"));
  return `hsl(${hue} ${strength * Number(color("tint-saturation"))}% ${lightness}%)`;
}

/**
 * @param {CanvasRenderingContext2D} pen @param {string} text
 * @param {number} x @param {number} y @param {number} room
 * @returns {number} the width that it took
 */
export function drawText(pen, text, x, y, room) {
  let length = Math.min(text.length, Math.ceil(room / 3));
  let shown = text.slice(0, length);
  let width = pen.measureText(shown).width;
  while (width > room) {
    length = Math.min(length - 1, Math.floor((length * room) / width));
    if (length < 2) return 0;
    shown = `${text.slice(0, length)}…`;
    width = pen.measureText(shown).width;
  }
  pen.fillText(shown, x, y);
  return width;
}

/** A canvas as large as its frame, over content that may be taller. */
export class Surface {
  /** @param {string} className @param {string} label @param {() => void} draw */
  constructor(className, label, draw) {
    this.canvas = el("canvas");
    this.content = el("div", "", this.canvas);
    this.element = having(el("div", `surface ${className}`, this.content), {
      tabindex: 0,
      role: "application",
      "aria-label": label,
    });
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.width = this.height = 0;
    this.element.onscroll = draw;
    new ResizeObserver(() => {
      const { clientWidth, clientHeight } = this.element;
      if (clientWidth !== this.width || clientHeight !== this.height) draw();
    }).observe(this.element);
  }

  /** Clears it. False if it is not on the screen. */
  begin() {
    const { canvas, pen, element } = this;
    [this.width, this.height] = [element.clientWidth, element.clientHeight];
    const [width, height] = [this.width, this.height].map((n) => Math.round(n * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height)
      Object.assign(canvas, { width, height });
    canvas.style.width = `${this.width}px`;
    canvas.style.height = `${this.height}px`;
    pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    pen.clearRect(0, 0, this.width, this.height);
    pen.font = `12px ${color("font")}`;
    // Any spacing turns ligatures off.
    pen.letterSpacing = "0.02px";
    pen.textBaseline = "middle";
    return this.width > 0 && this.height > 0;
  }

  /** @param {number} height */
  setContentHeight(height) {
    this.content.style.height = `${height}px`;
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
}
