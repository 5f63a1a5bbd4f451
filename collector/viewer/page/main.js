// Puts the page together, and shows the session's state whenever that changes.

import { remember } from "./arrays.js";
import { forgetColors } from "./canvas.js";
import { el, emptyState, fill, showTip } from "./dom.js";
import { header } from "./header.js";
import { pressKey, showKeys } from "./keys.js";
import { unpack } from "./pack.js";
import { Profile, toneOf } from "./profile.js";
import { Session } from "./session.js";
import { TABS, usefulTabs } from "./tabs.js";
import { Timeline } from "./timeline.js";
import { tabBar, Toolbar } from "./toolbar.js";

const darkness = matchMedia("(prefers-color-scheme: dark)");

/** Keeps the keyboard's place among controls that are made anew. @param {HTMLElement} parent @param {() => void} refill */
function keepingFocus(parent, refill) {
  const controls = () => [...parent.querySelectorAll("a, button")];
  const index = controls().findIndex((control) => control.matches(":focus-visible"));
  refill();
  const control = controls()[index];
  if (control instanceof HTMLElement) control.focus();
}

export class Page {
  /** @param {Profile} latest @param {Profile | null} old */
  constructor(latest, old) {
    const session = (this.session = new Session(latest, old, () => this.show()));
    this.toolbar = new Toolbar(session, () => this.view?.focus?.());
    this.actions = {
      theme: () => session.set({ theme: this.isDark ? "light" : "dark" }, false),
      timeline: () => {
        const timeline = { "": "tall", tall: "hidden" }[session.state.timeline] ?? "";
        this.timeline?.surface.element.style.removeProperty("max-height");
        session.set({ timeline }, false);
      },
      help: showKeys,
    };
    this.top = el("header", "top");
    this.lanes = el("div");
    this.bar = el("div", "tabs");
    this.main = el("main");
    /** @type {Timeline | null} */
    this.timeline = null;
    /** @type {import("./session.js").View | null} */
    this.view = null;
    /** @type {string[]} */
    this.tabs = [];
    this.tab = "";

    this.showRun = remember((/** @type {Profile} */ profile, /** @type {boolean} */ compares) => {
      this.timeline = compares || !profile.hasHistory ? null : new Timeline(session);
      this.tabs = usefulTabs(profile, compares);
      fill(this.lanes, this.timeline?.element);
      keepingFocus(this.top, () => fill(this.top, ...header(session, this.actions)));
      document.title = `${profile.run.program} – prof`;
    });
    /** @type {(...causes: unknown[]) => void} */
    this.showTabs = remember(() => {
      const zoom = () => this.timeline?.zoomToSelection();
      keepingFocus(this.bar, () => fill(this.bar, ...tabBar(session, this.tabs, this.tab, zoom)));
    });
    this.showView = remember((/** @type {[string, string, string]} */ ...[tab, whyNot]) => {
      const lack = () => ({ element: emptyState(whyNot, `${session.costs.whyNot}.`), update() {} });
      this.view = whyNot ? lack() : TABS[tab].open(session);
      fill(this.main, this.view.element);
    });
    /** @type {(...causes: unknown[]) => void} */
    this.showTimeline = remember(() => this.timeline?.draw());
    this.showTheme = remember((/** @type {boolean} */ isDark) => {
      document.documentElement.className = isDark ? "dark" : "";
      forgetColors();
    });

    fill(document.body, this.top, this.lanes, this.bar, this.toolbar.element, this.main);
    addEventListener("keydown", (event) => pressKey(this, event));
    darkness.onchange = () => this.show();
  }

  get isDark() {
    const { theme } = this.session.state;
    return theme ? theme === "dark" : darkness.matches;
  }

  show() {
    const start = performance.now();
    const { session, toolbar } = this;
    const { state } = session;
    showTip(null);
    this.showTheme(this.isDark);
    this.showRun(session.profile, session.isComparison);
    this.tab = this.tabs.includes(state.tab) ? state.tab : "summary";
    const { tools = "", tone = "" } = TABS[this.tab];
    const hasMetric = tools.includes("metric");

    this.showTabs(this.tabs, this.tab, session.selection, state.left);
    this.lanes.dataset.size = state.timeline;
    this.main.className = session.isComparison
      ? "change"
      : hasMetric
        ? toneOf(session.metric)
        : tone;
    const isUnknown = hasMetric && session.costs.whyNot;
    this.showView(this.tab, isUnknown ? `${session.metric.name} was not measured` : "", state.run);
    keepingFocus(toolbar.element, () => toolbar.update(tools, this.view?.note));
    this.view?.update();
    this.showTimeline(session.selection, state.left, state.right, this.isDark, this.timeline);
    if (document.activeElement === document.body) this.view?.focus?.();
    performance.clearMeasures();
    performance.measure("show", { start });
  }
}

async function start() {
  if (document.readyState === "loading")
    await new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));
  const [latest, old] = await Promise.all([unpack("data"), unpack("old-data")]);
  if (!latest) throw new Error("it has no data");
  new Page(new Profile(latest), old && new Profile(old)).show();
}

start().catch((error) => {
  const advice = "The file may be cut short. Write it again with prof view.";
  fill(document.body, emptyState("This page could not be opened", `${advice} (${error})`));
  throw error;
});
