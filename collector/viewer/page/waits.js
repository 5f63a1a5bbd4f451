// The tables of waits and of locks: the report's rows, with the selection's figures.

import { groupIndexes, membersOf } from "./arrays.js";
import { el } from "./dom.js";
import { callersOf, listingView, siteColumn } from "./listing.js";
import { rowsOf } from "./pack.js";
import { NONE } from "./state.js";
import { figureColumn, textColumn } from "./table.js";
import { time } from "./units.js";

/** @typedef {import("./session.js").Session} Session */
/** @typedef {import("./selection.js").Selection} Selection */
/** @typedef {ReturnType<typeof measureWaits>[number]} Wait */
/** @typedef {Wait & {isLock?: boolean}} Party */

/** By part of a row, as in dataset_waits.c. */
const METRICS = ["wait", "lock-wait", "lock-hold"];
const [WAIT, WAITER] = [0, 1];
/** As in collector/analysis/wait_roles.h, and the order in which they rank. */
const ROLES = ["cause", "holding a lock", "while another reads", "while others work", "idle"];
const TIERS = [0, 1, 1, 2, 3];
/** As in collector/analysis/waits.h. */
const [OVERLAP_ALL, OVERLAP_UNSEEN] = [1, 2];

/**
 * Takes out of the other rows what the exact figures of the locks have too.
 * @param {Selection["profile"]} profile
 * @param {{part: number, overlap: number, ns: number}[]} rows
 * @param {ArrayLike<number>[]} costs
 */
function leaveOutLocks({ tables, threads }, rows, costs) {
  const { waitMembers, accounts } = tables;
  const unseen = new Float64Array(threads.length);
  const threadOf = (/** @type {number} */ account) => threads[accounts.thread[account]].last;
  waitMembers.wait.forEach((index, i) => {
    const account = waitMembers.account[i];
    if (rows[index].part === WAITER) unseen[threadOf(account)] += costs[WAITER][account];
  });
  for (const overlap of [OVERLAP_ALL, OVERLAP_UNSEEN])
    waitMembers.wait.forEach((index, i) => {
      const [row, account] = [rows[index], waitMembers.account[i]];
      if (row.overlap !== overlap) return;
      const shared = Math.min(unseen[threadOf(account)], costs[WAIT][account]);
      unseen[threadOf(account)] -= shared;
      row.ns = overlap === OVERLAP_ALL ? 0 : row.ns - shared;
    });
}

/** Longest first. @param {Selection} selection */
function measureWaits(selection) {
  const { profile } = selection;
  const { waits, waitMembers, stretches } = profile.tables;
  const costs = METRICS.map((name) => selection.costs(profile.metric(name)).byAccount);
  const rows = rowsOf(waits).map((row) => ({ ...row, ns: 0, count: 0, worst: 0 }));
  /** @type {Map<number, typeof rows[number]>} */
  const waiters = new Map();
  waitMembers.wait.forEach((index, i) => {
    const [row, account] = [rows[index], waitMembers.account[i]];
    row.ns += costs[row.part][account];
    if (row.part === WAITER && costs[WAITER][account] > 0) waiters.set(account, row);
  });
  leaveOutLocks(profile, rows, costs);
  const lockWait = profile.metric("lock-wait").index;
  for (let i = 0; i < stretches.length; i++) {
    const row = stretches.metric[i] === lockWait && waiters.get(stretches.account[i]);
    if (!row) continue;
    const [start, span] = [stretches.start[i], stretches.span[i]];
    row.count += selection.share(stretches.count[i], start, span);
    if (selection.share(stretches.weight[i], start, span))
      row.worst = Math.max(row.worst, stretches.worst[i]);
  }
  return rows.filter(({ ns }) => ns > 0).sort((a, b) => b.ns - a.ns);
}

/** Each lock as its longest waiter, with the figures of all of them. @param {Wait[]} rows */
function sumLocks(rows) {
  /** @type {Map<number, Party>} */
  const locks = new Map();
  for (const row of rows.filter(({ part }) => part === WAITER)) {
    const lock = locks.get(row.lock) ?? { ...row, ns: 0, count: 0, isLock: true };
    locks.set(row.lock, lock);
    lock.ns += row.ns;
    lock.count += row.count;
    lock.worst = Math.max(lock.worst, row.worst);
  }
  return [...locks.values()].sort((a, b) => b.ns - a.ns);
}

const metricOf = (/** @type {Wait} */ { part }) => METRICS[part];

/** @param {Session} session */
export function waitsView(session) {
  /** @param {Selection} selection @returns {import("./listing.js").Listing<Wait>} */
  function list(selection) {
    const all = measureWaits(selection);
    const tierOf = (/** @type {Wait} */ { role }) => TIERS[role] % (session.state.idle ? 3 : 4);
    const rows = [...all.filter(({ part }) => part === WAIT), ...sumLocks(all)]
      .filter((row) => tierOf(row) < 3)
      .sort((a, b) => tierOf(a) - tierOf(b) || b.ns - a.ns);
    const longest = rows.reduce((most, { ns }) => Math.max(most, ns), 0);
    const { idle } = selection.costs(session.profile.metric("wait"));
    return {
      rows,
      columns: [
        figureColumn("Time", "time", ({ ns }) => ns, longest),
        textColumn("Waiting for", 3, ({ label }) => label),
        {
          ...textColumn("Role", 1.4, (/** @type {Wait} */ { role }) => ROLES[role]),
          className: "dim",
        },
        siteColumn(session, metricOf),
      ],
      note: `Summed over threads. Causes come first, then the waits that only follow from them.${
        idle && !session.state.idle ? ` Idle threads wait for ${time(idle)} more.` : ""
      }`,
    };
  }
  return listingView(session, "Waits", list, {
    needs: "wait",
    open: (row) => session.set(callersOf(row, metricOf(row))),
  });
}

/** @param {Session} session */
export function locksView(session) {
  const { name } = session.profile.tables.locks;
  /** @param {Selection} selection @returns {import("./listing.js").Listing<Party>} */
  function list(selection) {
    const all = measureWaits(selection);
    const locks = sumLocks(all);
    const parties = groupIndexes(all.length, name.length, (i) =>
      all[i].part === WAIT ? -1 : all[i].lock,
    );
    const rows = locks.flatMap((lock) => [
      { ...lock, function: 0, source: 0, caller: 0 },
      ...Array.from(membersOf(parties, lock.lock), (i) => all[i]).sort((a, b) => a.part - b.part),
    ]);
    const ofWaiters = (/** @type {import("./table.js").Column<Party>} */ column) => ({
      ...column,
      show: (/** @type {Party} */ row) => row.part === WAITER && column.show?.(row),
    });
    return {
      rows,
      columns: [
        figureColumn("Time", "time", ({ ns }) => ns, locks[0]?.ns),
        ofWaiters(figureColumn("Waits", "count", ({ count }) => count)),
        ofWaiters(figureColumn("Worst", "time", ({ worst }) => worst)),
        textColumn(
          "Lock",
          3,
          ({ lock }) => name[lock],
          ({ lock, isLock, part }) =>
            isLock
              ? el("b", "", name[lock])
              : el("span", "party", part === WAITER ? "waited in" : "held by"),
        ),
        siteColumn(session, metricOf),
      ],
      note: "A holder is charged the time that others waited for it, at the line that released the lock.",
    };
  }
  return listingView(session, "Locks", list, {
    needs: "lock-wait",
    isFixed: true,
    open: (row) => session.set(callersOf(row, metricOf(row))),
  });
}

/** @param {Session} session */
export function stallsView(session) {
  const { profile } = session;
  const stalls = rowsOf(profile.tables.stalls);
  /** @typedef {typeof stalls[number]} Row */
  const lengthOf = (/** @type {Row} */ { since, until }) => until - since;
  const longest = stalls.reduce((most, row) => Math.max(most, lengthOf(row)), 0);

  /** @param {Row} row */
  function holderOf({ thread, holder, inCycle, holderHasExited }) {
    if (!holder) return "";
    if (holder === thread) return "that same thread";
    // The command's filters may have left the holder out.
    const { last, tid } = profile.threads[holder];
    const name = last ? profile.threadName(holder) : `thread (tid ${tid})`;
    return name + (holderHasExited ? ", which has exited" : inCycle ? ": a lock cycle" : "");
  }

  /** @param {Selection} selection @returns {import("./listing.js").Listing<Row>} */
  const list = (selection) => ({
    rows: stalls.filter(
      (row) =>
        selection.threads[row.thread] &&
        !selection.zone &&
        selection.share(lengthOf(row), row.since, lengthOf(row)),
    ),
    columns: [
      figureColumn("Waited", "time", lengthOf, longest),
      textColumn("Thread", 2, ({ thread }) => profile.threadName(thread)),
      textColumn("Waiting for", 2, ({ label }) => label),
      textColumn("Held by", 3, holderOf, (row) =>
        el("span", row.inCycle || row.holderHasExited ? "warning" : "", holderOf(row)),
      ),
      siteColumn(session, () => "wait"),
    ],
    note: "These threads were still waiting at the end. Each wait has its whole length.",
  });
  return listingView(session, "Stuck", list, {
    open: ({ thread }) =>
      session.set({ tab: "flame", metric: "wait", idle: true, thread, process: 0, focus: NONE }),
  });
}
