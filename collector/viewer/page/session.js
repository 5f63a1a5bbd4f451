// Holds the state, and derives from it what the views share.

import { remember } from "./arrays.js";
import { Chance } from "./chance.js";
import { el } from "./dom.js";
import { Selection } from "./selection.js";
import { changeState, formatState, parseState } from "./state.js";
import { CallTree, Stacks } from "./tree.js";
import { ESTIMATED, signed } from "./units.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./profile.js").Metric} Metric */
/** @typedef {import("./state.js").Change} Change */

/**
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {() => void} update
 * @property {HTMLElement} [note] what it says in the toolbar
 * @property {() => void} [focus] gives it the keyboard
 */

/** Browsers refuse a URL that changes many times a second. */
const URL_DELAY_MS = 300;

/** @param {Selection} selection @param {Metric} metric @param {boolean} withIdle */
function costsByNode(selection, metric, withIdle) {
  const costs = selection.shownCosts(metric, withIdle);
  const leaves = selection.profile.leavesOf(metric);
  const self = new Float64Array(selection.profile.treeOf(metric).parent.length);
  for (let i = 0; i < leaves.length; i++) self[leaves[i]] += costs[i];
  return self;
}

export class Session {
  /** @param {Profile} latest @param {Profile | null} old @param {() => void} show */
  constructor(latest, old, show) {
    this.latest = latest;
    this.old = old;
    this.show = show;
    this.state = parseState(location.hash || (latest.run.showsIdle ? "#idle=true" : ""));
    this.urlTimer = 0;
    this.select = remember(
      (
        /** @type {Profile} */ profile,
        /** @type {number[]} */ ...[from, to, process, thread, zone]
      ) => new Selection(profile, { from, to, process, thread, zone }),
    );
    this.wholeOld = old && new Selection(old, {});
    this.chance = old && new Chance(old, latest);
    this.join = remember(CallTree.join);
    this.weigh = remember(this.stacksOf.bind(this));
    this.match = remember((/** @type {CallTree} */ tree, /** @type {string} */ search) =>
      Uint8Array.from(tree.functions, ({ name }) => Number(matcher(search)(name))),
    );
    // The user may be on the way to copy it.
    addEventListener("blur", () => this.updateUrl());
    addEventListener("popstate", () => {
      clearTimeout(this.urlTimer);
      this.state = parseState(location.hash);
      show();
    });
  }

  /** @param {Change} change @param {boolean} [isStep] whether "back" undoes it */
  set(change, isStep = true) {
    const before = formatState(this.state);
    if (isStep) this.updateUrl();
    this.state = changeState(this.state, change);
    const url = formatState(this.state);
    if (url === before) return;
    clearTimeout(this.urlTimer);
    if (isStep) history.pushState(null, "", url);
    else this.urlTimer = setTimeout(() => this.updateUrl(), URL_DELAY_MS);
    this.show();
  }

  updateUrl() {
    const url = formatState(this.state);
    if (url !== (location.hash || "#")) history.replaceState(null, "", url);
  }

  /** @param {string} className @param {Change} change @param {import("./dom.js").Child[]} children */
  link(className, change, ...children) {
    const anchor = el("a", className, ...children);
    // A link may outlast the state that it was made in.
    const aim = () => (anchor.href = formatState(changeState(this.state, change)));
    anchor.onpointerenter = anchor.onfocus = aim;
    aim();
    anchor.onclick = (event) => {
      event.stopPropagation();
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.set(change);
    };
    return anchor;
  }

  get isComparison() {
    return Boolean(this.old) && this.state.run !== "old" && this.state.run !== "new";
  }

  get profile() {
    return this.state.run === "old" && this.old ? this.old : this.latest;
  }

  /** Times and threads of two runs do not correspond, so a comparison is of all of them. */
  get selection() {
    const { from, to, process, thread, zone } = this.isComparison ? parseState("") : this.state;
    return this.select(this.profile, from, to, process, thread, zone);
  }

  /** Those that were measured; in a comparison, in both runs. */
  get metrics() {
    return this.profile.metrics.filter(
      ({ extent, name }) => extent && (!this.isComparison || this.old?.has(name)),
    );
  }

  get metric() {
    const { metrics } = this;
    const named = (/** @type {string} */ wanted) => metrics.find(({ name }) => name === wanted);
    const usual = this.isComparison ? ["allocs", "cpu"] : ["cpu", "allocs"];
    return (
      named(this.state.metric || (this.state.tab === "chart" ? "live-bytes" : "")) ??
      named(this.profile.run.metric) ??
      usual.map(named).find((metric) => metric?.total) ??
      metrics[0] ??
      this.profile.metrics[0]
    );
  }

  get costs() {
    return this.selection.costs(this.metric);
  }

  /** Those of both runs, in a comparison. @param {Metric} metric */
  caveats(metric) {
    const old = this.isComparison && this.wholeOld;
    if (!old) return this.selection.caveats(metric);
    return [
      ...old.caveats(old.profile.metric(metric.name)).map((text) => `old run ${text}`),
      ...this.selection.caveats(metric).map((text) => `new run ${text}`),
    ];
  }

  get stacks() {
    return this.weigh(this.selection, this.metric, this.state.idle, this.isComparison);
  }

  /** @param {Selection} selection @param {Metric} metric @param {boolean} withIdle @param {boolean} compares */
  stacksOf(selection, metric, withIdle, compares) {
    const tree = selection.profile.treeOf(metric);
    const self = costsByNode(selection, metric, withIdle);
    if (!compares || !this.wholeOld) return new Stacks(tree, self);
    const { profile } = this.wholeOld;
    const joined = this.join(tree, profile.treeOf(metric));
    const both = new Float64Array(joined.parent.length);
    both.set(self);
    both.set(costsByNode(this.wholeOld, profile.metric(metric.name), withIdle), joined.split);
    return new Stacks(joined, both, this.chance?.classesOf(joined, metric));
  }

  /**
   * A difference between the two runs, after `~` if it may be chance.
   * @param {number} before @param {number} after @param {number} classes of its blocks' sizes
   */
  change(before, after, classes, metric = this.metric) {
    if (before === after || !this.chance?.explains(metric, before, after, classes))
      return signed(metric.unit, after - before);
    return `~ ${signed(metric.unit.replace(ESTIMATED, ""), after - before)}`;
  }

  /** By function, whether the search finds it; null without a search. */
  get matches() {
    return this.state.search ? this.match(this.stacks.tree, this.state.search) : null;
  }
}

/** Text in any case, in which `*` stands for any run of characters. */
export const matcher = remember((/** @type {string} */ search) => {
  const parts = search.trim().toLowerCase().split("*");
  return (/** @type {string} */ text) => {
    const lower = text.toLowerCase();
    let at = 0;
    return parts.every((part) => {
      const found = lower.indexOf(part, at);
      at = found + part.length;
      return found >= 0;
    });
  };
});
