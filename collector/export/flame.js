// Zoom and search for the flame graph that svg.c draws. Names are only ever used as text.
"use strict";

const CHARACTER_WIDTH = 7;
const HINT = "Click a box to zoom in, and Escape to zoom out. / searches.";

const page = document.documentElement;
const graph = /** @type {Element} */ (document.getElementById("boxes"));
const details = /** @type {Element} */ (document.getElementById("details"));

const boxes = Array.from(graph.children, (element) => {
  const title = element.children[0].textContent ?? "";
  const start = Number(element.getAttribute("data-start"));
  return {
    element,
    title,
    start,
    end: start + Number(element.getAttribute("data-cost")),
    y: Number(element.getAttribute("y")),
    name: title.slice(0, title.lastIndexOf(" (")),
    label: element.getAttribute("data-label") ?? "",
  };
});
const boxesByElement = new Map(boxes.map((box) => [box.element, box]));
const root = boxes[0];
let focused = root;
let resting = HINT; // what the line of details says while no box is under the pointer

function draw() {
  const pixels = page.getBoundingClientRect().width;
  const span = focused.end - focused.start;
  for (const box of boxes) {
    const start = Math.max(box.start, focused.start);
    const part = (Math.min(box.end, focused.end) - start) / span;
    box.element.setAttribute("display", part > 0 ? "inline" : "none");
    if (part <= 0) continue;
    box.element.setAttribute("x", `${((start - focused.start) / span) * 100}%`);
    box.element.setAttribute("width", `${part * 100}%`);
    box.element.classList.toggle("above", box.y < focused.y);
    const room = Math.floor((part * pixels - 4) / CHARACTER_WIDTH);
    const fitted = box.label.length <= room ? box.label : `${box.label.slice(0, room - 1)}…`;
    box.element.children[2].textContent = room < 3 ? "" : fitted;
  }
}

/** Marks the boxes whose names contain the text, and sums them with each stack counted once.
 * @param {string} text */
function search(text) {
  const wanted = text.toLowerCase();
  const matches = boxes.filter(
    (box) => wanted && box !== root && box.name.toLowerCase().includes(wanted),
  );
  for (const box of boxes) box.element.classList.remove("match");
  let sum = 0;
  let reached = 0;
  for (const box of matches.sort((a, b) => a.start - b.start)) {
    box.element.classList.add("match");
    sum += Math.max(box.end - Math.max(box.start, reached), 0);
    reached = Math.max(reached, box.end);
  }
  const share = ((sum / root.end) * 100).toFixed(1);
  resting = wanted
    ? `${share}% is in matching boxes; those too narrow to draw are left out.`
    : HINT;
  details.textContent = resting;
}

function addSearchField() {
  const holder = document.createElementNS(page.namespaceURI, "foreignObject");
  const field = /** @type {HTMLInputElement} */ (
    document.createElementNS("http://www.w3.org/1999/xhtml", "input")
  );
  const place = { x: "100%", y: "10", width: "220", height: "32", transform: "translate(-226)" };
  for (const [key, value] of Object.entries(place)) holder.setAttribute(key, value);
  field.placeholder = "Search";
  field.style.cssText = "box-sizing: border-box; width: 214px; margin: 2px; padding: 4px";
  field.addEventListener("input", () => search(field.value));
  holder.append(field);
  page.append(holder);
  return field;
}

/** @param {Event} event */
function boxAt(event) {
  const element = /** @type {Element} */ (event.target).closest("svg");
  return element ? boxesByElement.get(element) : undefined;
}

if (root) {
  const field = addSearchField();
  graph.addEventListener("click", (event) => {
    focused = boxAt(event) ?? focused;
    draw();
  });
  page.addEventListener("mouseover", (event) => {
    details.textContent = boxAt(event)?.title ?? resting;
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") {
      if (event.target === field) search((field.value = ""));
      else focused = root;
      field.blur();
      draw();
    } else if (event.key === "/" && event.target !== field) {
      event.preventDefault();
      field.focus();
    }
  });
  addEventListener("resize", draw);
  page.setAttribute("width", "100%");
  details.textContent = resting;
  draw();
}
