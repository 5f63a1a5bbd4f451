// A sortable table that has elements only for the rows on the screen.

import { remember } from "./arrays.js";
import { button, el, fill, having, withBar } from "./dom.js";
import { clamp, figure } from "./units.js";

const ROW_HEIGHT = 26;
/** Browsers cannot scroll much further, so a longer table scrolls faster instead. */
const MAX_HEIGHT = 8e6;

/**
 * @template R
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width as a track of a grid
 * @property {(row: R) => number | string | null} value what it sorts by; null if it is unknown
 * @property {(row: R) => import("./dom.js").Child} [show]
 * @property {(row: R) => number} [bar] from 0 to 1, or down to -1 for a fall
 * @property {string} [className]
 */

/**
 * @template R
 * @param {string} title @param {string} unit @param {(row: R) => number | null} value
 * @param {number} [whole] what a full bar stands for
 * @returns {Column<R>}
 */
export function figureColumn(title, unit, value, whole) {
  const show = (/** @type {R} */ row) => {
    const known = value(row);
    return known === null ? "?" : figure(unit, known);
  };
  const bar = whole ? (/** @type {R} */ row) => (value(row) ?? 0) / whole : undefined;
  return { title, width: whole ? "128px" : "104px", className: "figure", value, show, bar };
}

/**
 * @template R
 * @param {string} title @param {number} room its share of the free width
 * @param {(row: R) => string} value @param {Column<R>["show"]} [show]
 * @returns {Column<R>}
 */
export const textColumn = (title, room, value, show) => ({
  title,
  width: `minmax(${room * 50}px, ${room}fr)`,
  value,
  show,
});

/**
 * @template R
 * @typedef {object} Behaviour
 * @property {(row: R) => boolean} [isSelected]
 * @property {(row: R) => void} [select] on a click, or a move with the arrow keys
 * @property {(row: R) => void} [open] on a double click, or Enter
 * @property {boolean} [isFixed] the rows keep their order
 */

/** @template R */
export class Table {
  /** @param {import("./session.js").Session} session @param {string} label @param {Behaviour<R>} [behaviour] */
  constructor(session, label, behaviour = {}) {
    this.session = session;
    this.behaviour = behaviour;
    /** @type {Column<R>[]} */
    this.columns = [];
    /** @type {R[]} */
    this.rows = [];
    this.cursor = -1;
    this.head = having(el("div", "row head"), { role: "row" });
    this.window = el("div", "window");
    this.body = el("div", "body", this.window);
    this.element = having(el("div", "table", this.head, this.body), {
      role: "grid",
      tabindex: 0,
      "aria-label": label,
    });
    this.element.onscroll = () => this.draw();
    this.element.onkeydown = (event) => this.press(event);
    // A row that is replaced while the mouse is down on it loses the click.
    this.drawnHeight = 0;
    new ResizeObserver(() => this.element.clientHeight > this.drawnHeight && this.draw()).observe(
      this.element,
    );
    this.sorted = remember((/** @type {R[]} */ rows, /** @type {string} */ sort) => {
      const column = this.columns.find(({ title }) => title && title === sort.replace(/^-/, ""));
      if (!column || behaviour.isFixed) return rows;
      const sign = sort.startsWith("-") ? -1 : 1;
      return rows
        .map((row) => ({ row, key: column.value(row) ?? -Infinity }))
        .sort((a, b) => (a.key < b.key ? -sign : a.key > b.key ? sign : 0))
        .map(({ row }) => row);
    });
  }

  /** @param {Column<R>[]} columns @param {R[]} rows @param {string} [order] how they are sorted already */
  set(columns, rows, order = "") {
    const sort = this.session.state.sort || order;
    const before = this.rows[this.cursor];
    this.columns = columns;
    this.rows = this.sorted(rows, this.session.state.sort);
    const { isSelected } = this.behaviour;
    this.cursor = isSelected ? this.rows.findIndex(isSelected) : this.rows.indexOf(before);
    this.element.style.setProperty("--columns", columns.map(({ width }) => width).join(" "));
    having(this.element, { "aria-rowcount": rows.length });
    fill(this.head, ...columns.map((column) => this.heading(column, sort)));
    this.body.style.height = `${Math.min(rows.length * ROW_HEIGHT, MAX_HEIGHT)}px`;
    if (this.cursor >= 0 && this.rows[this.cursor] !== before) this.reveal(true);
    this.draw();
  }

  /** @param {Column<R>} column @param {string} sort */
  heading({ title, className = "" }, sort) {
    const isDown = sort === `-${title}`;
    const next = isDown || (sort !== title && !className.includes("figure")) ? title : `-${title}`;
    const label =
      this.behaviour.isFixed || !title
        ? title
        : button("", `Sort by ${title}`, () => this.session.set({ sort: next }), title);
    return having(el("div", className, label), {
      role: "columnheader",
      "aria-sort": isDown ? "descending" : title && sort === title ? "ascending" : "none",
    });
  }

  get visibleRows() {
    return this.element.clientHeight / ROW_HEIGHT - 1;
  }

  /** Pixels of scrolling for each row. */
  get pace() {
    const { length } = this.rows;
    if (length * ROW_HEIGHT <= MAX_HEIGHT) return ROW_HEIGHT;
    return (MAX_HEIGHT - this.visibleRows * ROW_HEIGHT) / (length - this.visibleRows);
  }

  /** @param {boolean} centres */
  reveal(centres) {
    const { cursor, visibleRows, pace, element } = this;
    const top = element.scrollTop / pace;
    if (cursor >= top && cursor + 1 <= top + visibleRows) return;
    const above = centres ? visibleRows / 2 : cursor < top ? 0 : visibleRows - 1;
    element.scrollTop = (cursor - above) * pace;
  }

  draw() {
    this.drawnHeight = this.element.clientHeight;
    const top = this.element.scrollTop / this.pace;
    const first = Math.floor(top);
    const shown = this.rows.slice(first, first + Math.ceil(this.visibleRows) + 2);
    this.window.style.top = `${this.element.scrollTop - (top - first) * ROW_HEIGHT}px`;
    fill(this.window, ...shown.map((row, i) => this.drawRow(row, first + i)));
    if (!this.rows.length) fill(this.window, el("p", "nothing", "Nothing here matches."));
  }

  /** @param {R} row @param {number} index */
  drawRow(row, index) {
    const cells = this.columns.map(({ className, value, show, bar }) => {
      const known = value(row);
      const cell = el("div", className, show ? show(row) : `${known ?? "?"}`);
      if (typeof known === "string") cell.title = known;
      else if (known !== null) cell.dataset.value = `${known}`;
      if (known === 0) cell.classList.add("dim");
      return having(bar ? withBar(cell, bar(row)) : cell, { role: "gridcell" });
    });
    const element = having(el("div", "row", ...cells), {
      role: "row",
      "aria-selected": index === this.cursor,
    });
    // The first click replaces the element, so the browser sends it no double click.
    element.onclick = ({ detail }) => (detail > 1 ? this.behaviour.open?.(row) : this.move(index));
    return element;
  }

  /** @param {number} index */
  move(index) {
    this.cursor = clamp(index, 0, this.rows.length - 1);
    this.reveal(false);
    this.draw();
    this.behaviour.select?.(this.rows[this.cursor]);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const page = Math.floor(this.visibleRows);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (!this.rows.length || event.target !== this.element) return;
    if (step) this.move(this.cursor + step);
    else if (event.key === "Enter" && this.cursor >= 0)
      this.behaviour.open?.(this.rows[this.cursor]);
    else return;
    event.preventDefault();
  }
}
