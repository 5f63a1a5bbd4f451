// The tables of what the program timed itself, and of its markers.

import { listingView } from "./listing.js";
import { NONE } from "./state.js";
import { figureColumn, textColumn } from "./table.js";
import { measureTimings, TIMED_KINDS } from "./timings.js";
import { moment, time } from "./units.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./selection.js").Selection} Selection */

/** By tag: the cost inside the zones of that name. @param {Selection} selection @param {import("./profile.js").Metric} metric */
function costsInZones(selection, metric) {
  const { scopes, accounts, tags } = selection.profile.tables;
  const [byScope, byTag] = [new Float64Array(scopes.length), new Float64Array(tags.length)];
  selection.costs(metric).byAccount.forEach((cost, i) => (byScope[accounts.scope[i]] += cost));
  for (let scope = scopes.length - 1; scope > 0; scope--) {
    byScope[scopes.parent[scope]] += byScope[scope];
    byTag[scopes.name[scope]] += byScope[scope];
  }
  return byTag;
}

/** @param {Selection} selection @param {string} what */
const dropped = ({ from, since }, what) =>
  since > from ? `${what} are those from ${time(since)} on. ` : "";

/** @param {Session} session */
export function zonesView(session) {
  const { profile } = session;
  /** @typedef {ReturnType<typeof measureTimings>[number]} Row */

  /** @param {Row} row */
  function linkToWorst({ worst, worstEnd: to }) {
    const [from, { run }] = [Math.max(to - worst, 0), profile];
    const [left, right] = [Math.max(from - worst, run.since), Math.min(to + worst, run.to)];
    return { from, to, left, right };
  }

  /** @param {Selection} selection @returns {import("./listing.js").Listing<Row>} */
  function list(selection) {
    const rows = measureTimings(selection).sort(
      (a, b) => TIMED_KINDS.indexOf(a.kind) - TIMED_KINDS.indexOf(b.kind) || b.total - a.total,
    );
    const ofZones = (/** @type {import("./table.js").Column<Row>} */ column) => ({
      ...column,
      value: (/** @type {Row} */ row) => (row.kind === "zone" ? column.value(row) : null),
      show: (/** @type {Row} */ row) => row.kind === "zone" && column.show?.(row),
    });
    const inside = ["cpu", "wait", "allocs"]
      .map((name) => profile.metric(name))
      .filter((metric) => !selection.costs(metric).whyNot)
      .map((metric) => {
        const costs = costsInZones(selection, metric);
        return ofZones(figureColumn(metric.name, metric.unit, ({ tag }) => costs[tag]));
      });
    const longest = rows.reduce((most, { total }) => Math.max(most, total), 0);
    const worst = figureColumn("Worst", "time", (/** @type {Row} */ row) => row.worst);
    return {
      rows,
      columns: [
        textColumn("Name", 3, ({ name }) => name),
        { title: "Kind", width: "72px", className: "dim", value: ({ kind }) => kind },
        figureColumn("Count", "count", ({ count }) => count),
        figureColumn("Total", "time", ({ total }) => total, longest),
        ofZones(figureColumn("Self", "time", ({ self }) => self)),
        figureColumn("Median", "time", ({ median }) => median),
        figureColumn("p99", "time", ({ p99 }) => p99),
        {
          ...worst,
          show: (row) =>
            row.worstEnd
              ? session.link("", linkToWorst(row), worst.show?.(row))
              : worst.show?.(row),
        },
        ...inside,
      ],
      note:
        dropped(selection, "Median and p99") +
        "A click on the worst selects it on the timeline. Enter opens the flame graph of what ran inside a zone.",
    };
  }
  return listingView(session, "Zones", list, {
    open: (row) =>
      session.set({
        tab: "flame",
        focus: NONE,
        ...(row.kind === "zone" ? { zone: row.tag } : row.worstEnd ? linkToWorst(row) : {}),
      }),
  });
}

/** @param {Session} session */
export function markersView(session) {
  const { profile } = session;
  const { items } = profile;
  const timeOf = (/** @type {number} */ item) => items.table.end[item];
  const threadOf = (/** @type {number} */ item) => {
    const { thread } = items.shapeOf(item);
    return thread ? profile.threadName(thread) : "from outside";
  };
  /** @type {number[]} */
  let rows = [];
  /** @param {Selection} selection @returns {import("./listing.js").Listing<number>} */
  function list(selection) {
    rows = [];
    items.eachSelected(selection, ["marker"], (item) => rows.push(item));
    return {
      rows: rows.sort((a, b) => timeOf(a) - timeOf(b)),
      order: "Time",
      columns: [
        {
          title: "Time",
          width: "128px",
          className: "figure",
          value: timeOf,
          show: (item) => moment(timeOf(item), 1000, profile.run.to),
        },
        textColumn("Text", 5, (item) => items.detailsOf(item).text),
        { ...textColumn("Thread", 2, threadOf), className: "dim" },
      ],
      note: dropped(selection, "These") + "Enter selects the range from a marker to the next.",
    };
  }
  return listingView(session, "Markers", list, {
    open(item) {
      const next = rows.find((other) => timeOf(other) > timeOf(item));
      session.set({
        from: timeOf(item),
        to: next === undefined ? session.selection.to : timeOf(next),
      });
    },
  });
}
