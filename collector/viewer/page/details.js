// The panel beside the flame graph and the table: one function, its callers, callees and lines.

import { membersOf, remember } from "./arrays.js";
import { Boxes } from "./boxes.js";
import { button, el, fill, having, withBar } from "./dom.js";
import { NONE } from "./state.js";
import { noSums } from "./tree.js";
import { figure, growth, share } from "./units.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {{label: string, title: string, value: number, old: number, classes: number, change: import("./state.js").Change}} Entry */

const [RELATIVES, HEAVIEST] = [6, 30];
/** The panel of a function with so many nodes comes a frame later, so that a zoom need not wait. */
const [MANY_CALLS, FRAME_MS] = [20000, 20];

/**
 * @param {Session} session @param {string} name @param {number} value @param {number} old
 * @param {number} classes @returns {[string, string][]}
 */
export function describeCost(session, name, value, old, classes) {
  const [{ unit }, { stacks }] = [session.metric, session];
  if (!stacks.isComparison) return [[name, `${figure(unit, value)}  ${share(value, stacks.sum)}`]];
  return [
    [name, `${figure(unit, old)} → ${figure(unit, value)}`],
    ["Change", `${session.change(old, value, classes)}  ${growth(old, value)}`],
  ];
}

/** @param {Session} session @param {string} title @param {Entry[]} entries @param {number} limit @param {number} whole */
function list(session, title, entries, limit, whole) {
  const [{ unit }, { isComparison }] = [session.metric, session];
  const size = (/** @type {Entry} */ { value, old }) => Math.abs(value - old);
  const sorted = entries.filter(size).sort((a, b) => size(b) - size(a));
  if (!sorted.length) return null;
  const rows = sorted.map((entry) => () => {
    const cost = isComparison
      ? session.change(entry.old, entry.value, entry.classes)
      : figure(unit, entry.value);
    const row = session.link("entry", entry.change, el("span", "", entry.label), el("b", "", cost));
    const part = (entry.value - entry.old) / (isComparison ? size(sorted[0]) : whole);
    return having(withBar(row, part), {
      title: entry.title,
      "data-value": entry.value - entry.old,
    });
  });
  const section = having(el("section"), { "aria-label": title });
  const show = (/** @type {number} */ count) => {
    const more = () => show(count * 4);
    fill(
      section,
      el("h3", "", title),
      ...rows.slice(0, count).map((make) => make()),
      rows.length > count && button("more", "Show more", more, `${rows.length - count} more`),
    );
  };
  show(limit);
  return section;
}

/** @param {Session} session @param {number} callee @param {number} value @param {number} old @param {number} classes @returns {Entry} */
function functionEntry({ stacks }, callee, value, old, classes) {
  const { short, name } = stacks.tree.functions[callee];
  return { label: short, title: name, value, old, classes, change: { selected: callee } };
}

/** @param {Session} session @param {number} callee @returns {Entry[]} */
function lineEntries({ stacks, profile }, callee) {
  const { lines, sources } = profile.tables;
  if (stacks.isComparison) return [];
  return stacks
    .linesOf(callee)
    .filter(({ key }) => lines.source[key])
    .map(({ key, total }) => ({
      label: profile.placeName(lines.source[key], lines.line[key]),
      title: sources.path[lines.source[key]],
      value: total,
      old: 0,
      classes: 0,
      change: { tab: "source", file: lines.source[key], line: lines.line[key], search: "" },
    }));
}

/** @param {Session} session @param {number} callee */
function describeFunction(session, callee) {
  const { stacks } = session;
  const { name, short, module } = stacks.tree.functions[callee];
  const sums = stacks.functions().find(({ key }) => key === callee) ?? noSums(callee);
  const { self, total, oldSelf, oldTotal } = sums;
  const relatives = (/** @type {boolean} */ bottomUp) => {
    const boxes = new Boxes(stacks, bottomUp, callee);
    return boxes
      .childrenOf(boxes.root)
      .map((box) => functionEntry(session, box.callee, box.value, box.old, box.classes));
  };
  const figures = [
    ...describeCost(session, "Self", self, oldSelf, sums.selfClasses),
    ...describeCost(session, "Total", total, oldTotal, sums.totalClasses),
  ].flatMap(([name, value]) => [el("dt", "", name), el("dd", "", value)]);
  const graph = (/** @type {boolean} */ bottomUp, /** @type {string} */ label) =>
    session.link("button", { tab: "flame", focus: callee, bottomUp, zoom: "" }, label);
  return [
    el(
      "header",
      "",
      el("h2", "", short),
      button("close", "Deselect", () => session.set({ selected: NONE }), "×"),
    ),
    el("p", "signature", name !== short && `${name}\n`, module),
    el("dl", "", ...figures),
    el("div", "actions", graph(false, "Focus"), graph(true, "Graph of callers")),
    list(session, "Callers", relatives(true), RELATIVES, total),
    list(session, "Callees", relatives(false), RELATIVES, total),
    list(session, "Lines", lineEntries(session, callee), RELATIVES, total),
  ];
}

/** The heaviest, or those that the search finds. @param {Session} session */
function listFunctions(session) {
  const { stacks, matches } = session;
  const entries = stacks
    .functions()
    .filter(({ key }) => !matches || matches[key])
    .map(({ key, self, total, oldSelf, oldTotal, selfClasses, totalClasses }) =>
      matches
        ? functionEntry(session, key, total, oldTotal, totalClasses)
        : functionEntry(session, key, self, oldSelf, selfClasses),
    );
  const title = stacks.isComparison ? "Largest changes, self" : "Heaviest functions, self";
  return list(session, matches ? "Found, total" : title, entries, HEAVIEST, stacks.sum);
}

/** @param {Session} session @param {boolean} [hidesWhenIdle] @returns {import("./session.js").View} */
export function detailsPanel(session, hidesWhenIdle = false) {
  const element = having(el("aside", "details"), { "aria-label": "Details" });
  let timer = 0;
  /** @type {(stacks: import("./tree.js").Stacks, callee: number, search: string) => void} */
  const show = remember(({ tree }, callee) => {
    const isChosen = Boolean(tree.functions[callee]?.name);
    clearTimeout(timer);
    element.hidden = hidesWhenIdle && !isChosen;
    element.scrollTop = 0;
    tree.prepare();
    if (!isChosen) return fill(element, !element.hidden && listFunctions(session));
    const describe = () => fill(element, ...describeFunction(session, callee));
    if (membersOf(tree.calls(), callee).length < MANY_CALLS) return describe();
    fill(element, el("header", "", el("h2", "", tree.functions[callee].short)));
    timer = setTimeout(() => element.isConnected && describe(), FRAME_MS);
  });
  const update = () => show(session.stacks, session.state.selected, session.state.search);
  return { element, update };
}
