// The tabs, the filters that are on, and the controls of the open view.

import { button, choice, el, fill, having } from "./dom.js";
import { NONE } from "./state.js";
import { TABS } from "./tabs.js";
import { counted, figure, growth, moment, share, time } from "./units.js";

/** @typedef {import("./session.js").Session} Session */

/** @type {Record<string, string>} */
const FAMILIES = {
  cpu: "CPU",
  waits: "Waiting",
  locks: "Waiting",
  heap: "Heap",
  leaks: "Heap",
  instant: "Resident memory",
};

/** @param {Session} session @param {string} label @param {import("./state.js").Change} undo @param {import("./dom.js").Child} [more] */
function chip(session, label, undo, more) {
  const title = `Remove: ${label}`;
  const close = having(
    button("close", title, () => session.set(undo), "×"),
    { "aria-label": title },
  );
  return el("span", "chip", having(el("span", "", label), { title: label }), more, close);
}

/** @param {Session} session @param {string[]} names @param {string} open @param {() => void} zoom */
export function tabBar(session, names, open, zoom) {
  const { profile, selection } = session;
  const { hasRange, from, to, process, thread, zone } = selection;
  const range = [from, to].map((ns) => moment(ns, (to - from) / 100, to)).join(" – ");
  const tabs = names.map((tab) =>
    having(session.link("tab", { tab }, TABS[tab].title), {
      "aria-current": tab === open && "page",
    }),
  );
  return [
    el("nav", "", ...tabs),
    el("span", "spacer"),
    process ? chip(session, profile.processName(process), { process: 0 }) : null,
    thread ? chip(session, profile.threadName(thread), { thread: 0 }) : null,
    zone ? chip(session, `in ${profile.tables.tags.text[zone]}`, { zone: 0 }) : null,
    hasRange &&
      chip(
        session,
        range,
        { from: NONE, to: NONE },
        button("", "Zoom the timeline to it (z)", zoom, "Zoom"),
      ),
    session.state.left !== NONE &&
      button(
        "button",
        "Show the whole run (0)",
        () => session.set({ left: NONE, right: NONE }),
        "Zoom out",
      ),
  ];
}

/** @param {Session} session */
function describeTotal(session) {
  const { metric, costs, stacks, isComparison } = session;
  if (costs.whyNot) return [];
  const [before, total] = [stacks.oldSum, stacks.sum].map((sum) => figure(metric.unit, sum));
  const remark = isComparison ? growth(stacks.oldSum, stacks.sum) : costs.moment || metric.help;
  return [
    having(el("b", "", isComparison ? `${before} → ${total}` : total), {
      "data-value": stacks.sum,
    }),
    ...session.caveats(metric).map((text) => el("span", "warning", `${text}, `)),
    having(el("span", "", remark), { title: `${remark}\n${metric.help}` }),
  ];
}

/** @param {Session} session */
function describeMatches({ matches, stacks, metric }) {
  if (!matches) return "";
  const found = stacks.functions().filter(({ key }) => matches[key]).length;
  if (!found) return "no match";
  const cost = stacks.covered(matches);
  return `${counted(found, "function")}: ${figure(metric.unit, cost)}, ${share(cost, stacks.sum)}`;
}

export class Toolbar {
  /** @param {Session} session @param {() => void} leave gives the keyboard to the view */
  constructor(session, leave) {
    this.session = session;
    this.metric = having(el("select"), { "aria-label": "Metric", title: "Metric (m)" });
    this.metric.onchange = () => session.set({ metric: this.metric.value });
    this.search = having(el("input"), {
      type: "search",
      placeholder: "Search  /",
      "aria-label": "Search",
      spellcheck: false,
    });
    this.search.oninput = () => session.set({ search: this.search.value }, false);
    this.search.onkeydown = ({ key }) => {
      if (key === "Escape") session.set({ search: "" }, false);
      if (key === "Escape" || key === "Enter" || key === "ArrowDown") leave();
    };
    this.total = el("span", "total");
    this.switches = el("span", "switches");
    this.found = el("span", "found dim");
    this.element = el(
      "div",
      "toolbar",
      this.metric,
      this.total,
      el("span", "spacer"),
      this.switches,
      this.found,
      this.search,
    );
    this.listed = "";
  }

  listMetrics() {
    const { metrics, metric } = this.session;
    const groups = [...new Set(Object.values(FAMILIES))].flatMap((label) => {
      const options = metrics
        .filter(({ family }) => FAMILIES[family] === label)
        .map(({ name, help }) => having(el("option", "", name), { title: help }));
      return options.length ? [having(el("optgroup", "", ...options), { label })] : [];
    });
    const listed = metrics.map(({ name }) => name).join();
    if (listed !== this.listed) fill(this.metric, ...groups);
    this.listed = listed;
    this.metric.value = metric.name;
  }

  idleSwitch() {
    const { session } = this;
    const { idle } = session.selection.costs(session.profile.metric("wait"));
    if (!idle && !session.isComparison) return null;
    const toggle = () => session.set({ idle: !session.state.idle });
    const label = session.isComparison ? "Idle threads" : `Idle threads, ${time(idle)}`;
    return having(button("button", "Count the waits of idle threads too", toggle, label), {
      "aria-pressed": session.state.idle,
    });
  }

  /** @param {string} tools @param {HTMLElement} [note] */
  update(tools, note) {
    const { session } = this;
    const { state } = session;
    const has = (/** @type {string} */ tool) => tools.includes(tool);
    this.element.hidden = !tools;
    this.metric.hidden = !has("metric");
    if (has("metric")) this.listMetrics();
    if (this.search.value !== state.search) this.search.value = state.search;
    const focus = has("direction") ? session.stacks.tree.functions[state.focus] : undefined;
    fill(this.total, ...(has("metric") ? describeTotal(session) : [note]));
    fill(
      this.switches,
      focus &&
        chip(session, `${state.bottomUp ? "Callers of" : "Inside"} ${focus.short}`, {
          focus: NONE,
        }),
      (has("idle") || (has("metric") && session.metric.family === "waits")) && this.idleSwitch(),
      has("direction") &&
        choice(
          [
            [false, "Top-down", "Callers above their callees (b)"],
            [true, "Bottom-up", "Functions above their callers (b)"],
          ],
          state.bottomUp,
          (bottomUp) => session.set({ bottomUp }),
        ),
    );
    fill(this.found, has("metric") && describeMatches(session));
  }
}
