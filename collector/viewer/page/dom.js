// Builds elements. A string always becomes text: nothing here parses markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string} [className] @param {Child[]} children
 */
export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * @template {Element} E
 * @param {E} element @param {Record<string, string | number | boolean>} attributes
 */
export function having(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/** @param {string} className @param {string} title @param {() => void} act @param {Child[]} children */
export function button(className, title, act, ...children) {
  const element = having(el("button", className, ...children), { type: "button", title });
  element.onclick = act;
  return element;
}

/**
 * Buttons of which one is pressed.
 * @template T
 * @param {[T, string, string][]} options each with its value, label and title
 * @param {T} chosen @param {(value: T) => void} choose
 */
export function choice(options, chosen, choose) {
  const buttons = options.map(([value, label, title]) =>
    having(
      button("", title, () => choose(value), label),
      { "aria-pressed": value === chosen },
    ),
  );
  return having(el("div", "choice", ...buttons), { role: "group" });
}

/** Draws a share of an element's width behind it. @param {HTMLElement} element @param {number} part */
export function withBar(element, part) {
  element.classList.add("bar");
  element.classList.toggle("fell", part < 0);
  element.style.setProperty("--part", `${Math.min(Math.abs(part) || 0, 1) * 100}%`);
  return element;
}

/** @param {string} title @param {Child[]} text */
export const emptyState = (title, ...text) =>
  el("div", "empty", el("h2", "", title), el("p", "", ...text));

/** @param {string} path of a 16 by 16 outline */
export function icon(path) {
  const space = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(space, "svg");
  svg.append(having(document.createElementNS(space, "path"), { d: path }));
  return having(svg, { viewBox: "0 0 16 16", class: "icon", "aria-hidden": true });
}

/** @typedef {{title: string, lines: [string, string][], note?: string}} Tip */

const tooltip = having(el("div", "tooltip"), { role: "tooltip", hidden: "" });

/** @param {Tip | null} tip @param {MouseEvent} [event] */
export function showTip(tip, event) {
  tooltip.hidden = !tip || !event;
  if (!tip || !event) return;
  const cells = tip.lines.flatMap(([name, value]) => [el("dt", "", name), el("dd", "", value)]);
  fill(tooltip, el("b", "", tip.title), el("dl", "", ...cells), tip.note && el("p", "", tip.note));
  document.body.append(tooltip);
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const below = event.clientY + 18;
  tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - width - 8))}px`;
  tooltip.style.top = `${below + height < innerHeight ? below : Math.max(4, below - height - 28)}px`;
}
