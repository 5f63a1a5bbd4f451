// The tables of processes, threads and tests.

import { listingView } from "./listing.js";
import { rowsOf } from "./pack.js";
import { timesOver } from "./profile.js";
import { figureColumn, textColumn } from "./table.js";
import { bytes } from "./units.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {import("./profile.js").Metric} Metric */
/** @typedef {{index: number, known: number}} Task */

/** A part of a test has a part of these, but no peak or leaks of its own. */
const SUMMED_METRICS = ["cpu", "wait", "allocs", "alloc-bytes"];
const METRICS = [...SUMMED_METRICS, "peak-bytes", "leaked-bytes"];
const NOTE =
  "A click selects, and Enter opens its flame graph. peak-bytes is at each process's own peak.";

/**
 * A column for each metric, and the rows in the order of the first.
 * @template {Task} R
 * @param {Session} session @param {R[]} rows @param {string[]} names
 * @param {(metric: Metric) => ArrayLike<number> | null} costsOf by index
 */
function measured({ profile }, rows, names, costsOf) {
  const columns = names
    .filter((name) => profile.has(name))
    .map((name) => {
      const metric = profile.metric(name);
      const costs = costsOf(metric);
      const value = (/** @type {R} */ { index, known }) =>
        costs && (known >> metric.index) & 1 ? costs[index] : null;
      const highest = rows.reduce((most, row) => Math.max(most, value(row) ?? 0), 0);
      return { ...figureColumn(name, metric.unit, value, highest), width: "108px" };
    });
  const first = (/** @type {R} */ row) => Number(columns[0]?.value(row));
  return {
    columns,
    rows: rows.sort((a, b) => first(b) - first(a)),
    order: `-${columns[0]?.title}`,
  };
}

/** @param {Selection} selection @param {Metric} metric @param {"last" | "process" | "image"} owner */
function costsBy(selection, metric, owner) {
  const { threads, processes, tables } = selection.profile;
  const { byAccount, whyNot } = selection.costs(metric, true);
  const sums = new Float64Array(Math.max(threads.length, processes.length, tables.images.length));
  const { thread } = tables.accounts;
  byAccount.forEach((cost, account) => (sums[threads[thread[account]][owner]] += cost));
  return whyNot ? null : sums;
}

/** @param {Session} session */
export function processesView(session) {
  const { processes } = session.profile;
  /** @typedef {typeof processes[number]} Row */
  /** @param {Selection} selection @returns {import("./listing.js").Listing<Row>} */
  function list(selection) {
    const everyone = selection.ofAllTasks();
    const rows = processes.filter(({ pid }) => pid);
    const listing = measured(session, rows, METRICS, (metric) =>
      costsBy(everyone, metric, "process"),
    );
    const rss = figureColumn(
      "Highest RSS",
      "bytes",
      (/** @type {Row} */ row) => row.peakRss || null,
    );
    rss.show = (row) => (row.peakRss ? (row.rssIsFinal ? "" : ">") + bytes(row.peakRss) : "?");
    const names = [
      {
        title: "pid",
        width: "96px",
        className: "figure dim",
        value: (/** @type {Row} */ { pid }) => pid,
        show: (/** @type {Row} */ { pid, folded }) => (folded ? timesOver(folded) : `${pid}`),
      },
      textColumn("Command", 5, (/** @type {Row} */ row) => row.brief),
      { ...textColumn("Ending", 1, (/** @type {Row} */ row) => row.ending), className: "dim" },
    ];
    const columns = [...listing.columns, ...(selection.hasRange ? [] : [rss]), ...names];
    return { ...listing, columns, note: NOTE };
  }
  return listingView(session, "Processes", list, {
    isSelected: ({ index }) => index === session.state.process,
    select: ({ index }) => session.set({ process: index, thread: 0 }, false),
    open: ({ index }) => session.set({ process: index, thread: 0, tab: "flame" }),
  });
}

/** @param {Session} session */
export function threadsView(session) {
  const { profile } = session;
  /** @typedef {typeof profile.threads[number]} Row */
  /** @param {Selection} selection @returns {import("./listing.js").Listing<Row>} */
  function list(selection) {
    const everyone = selection.ofAllTasks();
    const rows = profile.threads.filter(({ index, last, tid }) => tid && last === index);
    const listing = measured(session, rows, METRICS, (metric) => costsBy(everyone, metric, "last"));
    const names = [
      textColumn("Thread", 3, (/** @type {Row} */ row) => profile.threadName(row.index)),
      {
        ...textColumn("Process", 2, (/** @type {Row} */ row) => profile.processName(row.process)),
        className: "dim",
      },
    ];
    return { ...listing, columns: [...listing.columns, ...names], note: NOTE };
  }
  return listingView(session, "Threads", list, {
    isSelected: ({ index }) => index === session.state.thread,
    select: ({ index }) => session.set({ thread: index, process: 0 }, false),
    open: ({ index }) => session.set({ thread: index, process: 0, tab: "flame" }),
  });
}

/** @param {Session} session */
export function testsView(session) {
  const { tables, metrics, processes, threads } = session.profile;
  const tests = rowsOf(tables.tests);
  /** @typedef {typeof tests[number]} Row */
  const parts = rowsOf(tables.testImages);

  /** @param {Selection} selection */
  function measureSelected(selection) {
    const images = new Set(
      threads.filter(({ index }) => selection.threads[index]).map(({ image }) => image),
    );
    const ran = parts.filter(({ image }) => {
      const { start, end } = processes[tables.images.process[image]];
      return images.has(image) && start <= selection.to && end >= selection.from;
    });
    const rows = [...new Set(ran.map(({ test }) => tests[test]))];
    return measured(session, rows, SUMMED_METRICS, (metric) => {
      const byImage = costsBy(selection, metric, "image");
      if (!byImage) return null;
      const sums = new Float64Array(tests.length);
      for (const { test, image } of parts) sums[test] += byImage[image];
      return sums;
    });
  }

  /** @param {Selection} selection @returns {import("./listing.js").Listing<Row>} */
  function list(selection) {
    const listing = selection.isWhole
      ? measured(session, [...tests], METRICS, (metric) =>
          tests.map(({ index }) => tables.testCosts.cost[index * metrics.length + metric.index]),
        )
      : measureSelected(selection);
    const names = [
      ...(selection.isWhole
        ? [figureColumn("Runs", "count", (/** @type {Row} */ row) => row.repeats)]
        : []),
      textColumn("Test", 5, (/** @type {Row} */ row) => row.name),
      {
        ...textColumn("Ending", 1, (/** @type {Row} */ row) => processes[row.process].ending),
        className: "dim",
      },
    ];
    const note =
      "A test includes the programs that it starts. Enter opens the flame graph of a test's first process.";
    return { ...listing, columns: [...listing.columns, ...names], note };
  }
  return listingView(session, "Tests", list, {
    open: ({ process }) => session.set({ process, thread: 0, tab: "flame" }),
  });
}
