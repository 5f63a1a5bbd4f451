// The keys that work anywhere, and the dialog that lists them.

import { button, el, having } from "./dom.js";
import { NONE } from "./state.js";

/** @typedef {import("./main.js").Page} Page */
/** @typedef {[keys: string, help: string, act?: (page: Page, key: string) => unknown]} Binding */

/** Takes back the narrowest thing that is on. @param {Page} page */
function stepBack({ session, tab }) {
  const { search, zoom, focus, selected, from, process, thread, zone } = session.state;
  if (search) session.set({ search: "" });
  else if (tab === "flame" && zoom) session.set({ zoom: "", selected: NONE });
  else if (tab === "flame" && focus !== NONE) session.set({ focus: NONE });
  else if (selected !== NONE) session.set({ selected: NONE });
  else if (from !== NONE) session.set({ from: NONE, to: NONE });
  else if (process || thread || zone) session.set({ process: 0, thread: 0, zone: 0 });
}

/** @param {Page} page @param {string} key */
function stepMetric({ session }, key) {
  const { metrics, metric } = session;
  const next = metrics.at((metrics.indexOf(metric) + (key === "m" ? 1 : -1)) % metrics.length);
  if (next) session.set({ metric: next.name });
}

/** @param {Page} page @param {number} index */
function openTab(page, index) {
  const tab = page.tabs.at(index);
  if (tab) page.session.set({ tab });
}

/** @type {Record<string, Binding[]>} */
const BINDINGS = {
  Anywhere: [
    ["1 2 3 4 5 6 7 8 9", "Open that view", (page, key) => openTab(page, Number(key) - 1)],
    [
      "[ ]",
      "The previous or next view",
      (page, key) =>
        openTab(page, (page.tabs.indexOf(page.tab) + (key === "]" ? 1 : -1)) % page.tabs.length),
    ],
    ["m M", "The next or previous metric", stepMetric],
    ["/", "Search; * stands for any text", (page) => page.toolbar.search.select()],
    ["Escape", "Undo a search, zoom, focus or filter", stepBack],
    ["l", "Light or dark", (page) => page.actions.theme()],
    ["?", "These keys", (page) => page.actions.help()],
  ],
  "Flame graph and tables": [
    ["← ↑ → ↓", "Move"],
    ["Enter", "Zoom to the box, or open the row"],
    [
      "f",
      "Focus on the selected function",
      ({ session }) => session.set({ tab: "flame", focus: session.state.selected }),
    ],
    [
      "b",
      "Top-down or bottom-up",
      ({ session }) => session.set({ tab: "flame", bottomUp: !session.state.bottomUp }),
    ],
  ],
  Timeline: [
    [
      "w s",
      "Zoom in or out, as does Ctrl with the wheel",
      (page, key) => page.timeline?.zoom(key === "w" ? 0.6 : 1 / 0.6),
    ],
    [
      "a d",
      "Pan, as does Shift with the wheel",
      (page, key) => page.timeline?.pan(key === "a" ? -0.2 : 0.2),
    ],
    ["z", "Zoom to the selected range", (page) => page.timeline?.zoomToSelection()],
    ["0", "Show the whole run", ({ session }) => session.set({ left: NONE, right: NONE })],
    [
      "r",
      "Select a range: ← → move it, and with Shift its end",
      (page) => page.timeline?.surface.element.focus(),
    ],
    ["t", "Make it tall, or hide it", (page) => page.actions.timeline()],
  ],
};

/** @param {Page} page @param {KeyboardEvent} event */
export function pressKey(page, event) {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (ctrlKey || metaKey || altKey || target instanceof HTMLInputElement) return;
  if (document.querySelector("dialog[open]")) return;
  const [, , act] =
    Object.values(BINDINGS)
      .flat()
      .find(([keys]) => keys.split(" ").includes(key)) ?? [];
  if (!act) return;
  event.preventDefault();
  act(page, key);
}

export function showKeys() {
  const sections = Object.entries(BINDINGS).map(([title, bindings]) => {
    const rows = bindings.flatMap(([keys, help]) => [
      el(
        "dt",
        "",
        ...keys
          .replace(/^1 .* 9$/, "1–9")
          .split(" ")
          .map((key) => el("kbd", "", key)),
      ),
      el("dd", "", help),
    ]);
    return el("section", "", el("h3", "", title), el("dl", "", ...rows));
  });
  const close = button("close", "Close", () => dialog.close(), "×");
  const dialog = having(
    el("dialog", "", el("header", "", el("h2", "", "Keys"), close), ...sections),
    { "aria-label": "Keys" },
  );
  dialog.onclose = () => dialog.remove();
  dialog.onclick = ({ target }) => target === dialog && dialog.close();
  document.body.append(dialog);
  dialog.showModal();
}
