// The one table of views.

import { ChartView } from "./chart.js";
import { countersView } from "./counters.js";
import { FlameView } from "./flame.js";
import { functionsView } from "./functions.js";
import { leaksView, sizesView } from "./heap_tables.js";
import { sourceView } from "./source.js";
import { coverageView, memoryView, summaryView } from "./summary.js";
import { processesView, testsView, threadsView } from "./tasks.js";
import { TIMED_KINDS } from "./timings.js";
import { locksView, stallsView, waitsView } from "./waits.js";
import { markersView, zonesView } from "./zones.js";

/** @typedef {import("./session.js").Session} Session */

/**
 * @typedef {object} Tab
 * @property {string} title
 * @property {(session: Session) => import("./session.js").View} open
 * @property {(profile: import("./profile.js").Profile) => unknown} [isUseful]
 * @property {boolean} [compares] it can show two runs
 * @property {string} [tools] what the toolbar has for it
 * @property {string} [tone] the colour of its bars, unless it has the tool "metric"
 */

/** @type {Record<string, Tab>} */
export const TABS = {
  summary: { title: "Summary", open: summaryView, compares: true },
  flame: {
    title: "Flame graph",
    open: (session) => new FlameView(session),
    compares: true,
    tools: "metric direction search",
  },
  functions: { title: "Functions", open: functionsView, compares: true, tools: "metric search" },
  source: { title: "Source", open: sourceView, tools: "metric search" },
  chart: {
    title: "Over time",
    open: (session) => new ChartView(session),
    isUseful: ({ hasHistory }) => hasHistory,
    tools: "metric search",
  },
  zones: {
    title: "Zones",
    open: zonesView,
    isUseful: ({ items }) => items.has(...TIMED_KINDS),
    tools: "search",
  },
  markers: {
    title: "Markers",
    open: markersView,
    isUseful: ({ items }) => items.has("marker"),
    tools: "search",
  },
  counters: {
    title: "Counters",
    open: countersView,
    isUseful: ({ items }) => items.has("counter"),
    tools: "search",
  },
  waits: {
    title: "Waits",
    open: waitsView,
    isUseful: ({ tables }) => tables.waits.length,
    tools: "idle search",
    tone: "wait",
  },
  locks: {
    title: "Locks",
    open: locksView,
    isUseful: ({ tables }) => tables.locks.length,
    tools: "search",
    tone: "wait",
  },
  stalls: {
    title: "Stuck",
    open: stallsView,
    isUseful: ({ tables }) => tables.stalls.length,
    tools: "search",
    tone: "wait",
  },
  memory: {
    title: "Memory",
    open: memoryView,
    isUseful: ({ tables }) => tables.memory.length,
  },
  sizes: {
    title: "Sizes",
    open: sizesView,
    isUseful: ({ tables }) => tables.sizes.length,
    tools: "search",
    tone: "heap",
  },
  leaks: {
    title: "Leaks",
    open: leaksView,
    isUseful: (profile) => profile.has("leaked-bytes"),
    tools: "search",
    tone: "heap",
  },
  tests: {
    title: "Tests",
    open: testsView,
    isUseful: ({ tables }) => tables.tests.length,
    tools: "search",
  },
  processes: {
    title: "Processes",
    open: processesView,
    isUseful: ({ processes }) => processes.filter(({ pid }) => pid).length > 1,
    tools: "search",
  },
  threads: {
    title: "Threads",
    open: threadsView,
    isUseful: ({ threads, processes }) =>
      threads.filter(({ tid, last, index }) => tid && last === index).length >
      processes.filter(({ pid }) => pid).length,
    tools: "search",
  },
  coverage: { title: "Coverage", open: coverageView },
};

/** The names of those that have something to show. @param {import("./profile.js").Profile} profile @param {boolean} isComparison */
export const usefulTabs = (profile, isComparison) =>
  Object.keys(TABS).filter((name) => {
    const { compares, isUseful } = TABS[name];
    return isComparison ? compares : !isUseful || isUseful(profile);
  });
