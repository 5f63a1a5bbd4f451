// The timeline's lanes, in order, and those of them that prof itself measures.

import { groupIndexes, intern, membersOf, remember, sum } from "./arrays.js";
import { color } from "./canvas.js";
import { el } from "./dom.js";
import { seriesLanes } from "./item_lanes.js";
import { Levels, spread } from "./plot.js";
import { timesOver } from "./profile.js";
import { bytes, share, time } from "./units.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./plot.js").Lane} Lane */
/** @typedef {import("./plot.js").Axis} Axis */

/** From the bottom up: the CPU, and then the classes of waits as dataset_stacks.c numbers them. */
const ACTIVITIES = [
  ["cpu", "On a CPU"],
  ["blocked", "Waiting"],
  ["lock", "Waiting for a lock"],
  ["queued", "Queued for a CPU"],
  ["idle", "Waiting for its threads or children"],
  ["idle", "Idle"],
];
const COLUMN_PIXELS = 2;
const MAX_ZONE_DEPTH = 32;
/** A process with less of the CPU time goes below the others. */
const NOTABLE_SHARE = 0.01;

export function legend() {
  const keys = {
    cpu: "on a CPU",
    blocked: "waiting",
    lock: "for a lock",
    queued: "queued",
    idle: "idle",
  };
  const entries = Object.entries(keys).map(([tone, text]) => el("span", `key ${tone}`, text));
  return el("div", "legend", ...entries);
}

/** What threads were doing. */
class Activity {
  /** @param {Profile} profile */
  constructor(profile) {
    const { samples, stretches, accounts, threads } = profile.tables;
    const [cpu, wait] = ["cpu", "wait"].map((name) => profile.metric(name).index);
    const [{ last }, { thread }] = [threads, accounts];
    const byThread = (
      /** @type {typeof samples | typeof stretches} */ { length, metric, account },
    ) =>
      groupIndexes(length, threads.length, (i) =>
        metric[i] === cpu || metric[i] === wait ? last[thread[account[i]]] : -1,
      );
    this.tables = profile.tables;
    this.cpu = cpu;
    this.samples = byThread(samples);
    this.stretches = byThread(stretches);
  }

  /** By activity, its share of each column. @param {number[]} threads @param {Axis} axis @param {boolean} withWaits */
  measure(threads, axis, withWaits) {
    const { samples, stretches, accounts } = this.tables;
    const layers = ACTIVITIES.slice(0, withWaits ? undefined : 1).map(
      () => new Float64Array(Math.ceil(axis.width / COLUMN_PIXELS)),
    );
    for (const thread of threads) {
      const { microseconds, weight } = samples;
      for (const i of membersOf(this.samples, thread))
        spread(layers[0], axis, microseconds[i] * 1000 - weight[i], weight[i], weight[i]);
      const { metric, account, start, span } = stretches;
      for (const i of membersOf(this.stretches, thread)) {
        const layer = layers[metric[i] === this.cpu ? 0 : 1 + accounts.waitClass[account[i]]];
        if (layer) spread(layer, axis, start[i], span[i], stretches.weight[i]);
      }
    }
    return layers;
  }
}

/** @param {CanvasRenderingContext2D} pen @param {Axis} axis @param {Float64Array[]} layers @param {number} height @param {number} full */
function drawLayers(pen, axis, layers, height, full) {
  const below = new Float64Array(layers[0].length);
  const [width, scale] = [axis.width / below.length, (height - 4) / full];
  layers.forEach((layer, activity) => {
    pen.beginPath();
    layer.forEach((part, i) => {
      const shown = Math.min(part, full - below[i]);
      below[i] += shown;
      if (shown > 0) pen.rect(i * width, height - 2 - below[i] * scale, width, shown * scale);
    });
    pen.fillStyle = color(ACTIVITIES[activity][0]);
    pen.fill();
  });
}

/** @param {Float64Array} layer @param {Axis} axis @param {number} x */
const partAt = (layer, axis, x) => layer[Math.floor((x / axis.width) * layer.length)] ?? 0;

/** @param {CanvasRenderingContext2D} pen @param {string} text */
function drawScale(pen, text) {
  pen.font = `10px ${color("font")}`;
  pen.fillStyle = color("panel");
  pen.globalAlpha = 0.8;
  pen.fillRect(2, 2, pen.measureText(text).width + 6, 13);
  pen.globalAlpha = 1;
  pen.fillStyle = color("dim");
  pen.fillText(text, 5, 9);
}

/** @param {Profile} profile @param {Activity} activity @returns {Lane} */
function cpuLane(profile, activity) {
  const threads = profile.threads.map(({ index }) => index);
  const measure = remember((/** @type {Axis} */ axis) => activity.measure(threads, axis, false));
  return {
    label: "CPU",
    height: 36,
    draw(pen, axis) {
      const highest = measure(axis)[0].reduce((most, part) => Math.max(most, part), 0);
      const full = Math.max(Math.round(highest), 1);
      drawLayers(pen, axis, measure(axis), this.height, full);
      drawScale(pen, full > 1 ? `${full} CPUs` : "1 CPU");
    },
    find: (axis, x) => ({
      title: "CPU",
      lines: [["CPUs in use", partAt(measure(axis)[0], axis, x).toFixed(1)]],
    }),
  };
}

/** @param {Profile} profile @param {Axis} axis @param {number} process 0 for the whole selection */
function residentLevels({ tables: { readings }, processes, run }, axis, process) {
  const levels = new Levels(axis);
  /** @type {Map<number, number>} */
  const ends = new Map();
  for (let i = readings.length - 1; i >= 0; i--) {
    const [owner, start] = [readings.process[i], readings.time[i]];
    const end = ends.get(owner) ?? (owner ? processes[owner].end : run.duration);
    ends.set(owner, start);
    if (process ? owner === process : readings.isOverall[i])
      levels.add(start, Math.max(start, end), readings.bytes[i]);
  }
  return levels;
}

/** @param {Profile} profile @param {Axis} axis */
function heapLevels(profile, axis) {
  const levels = new Levels(axis);
  const { length, start, end, high, level } = profile.tables.slices;
  for (let i = 0; profile.has("peak-bytes") && i < length; i++) {
    levels.add(start[i], end[i], high[i]);
    levels.add(end[i], start[i + 1] ?? profile.run.to, level[i]);
  }
  return levels;
}

/** @param {Profile} profile @returns {Lane} */
function memoryLane(profile) {
  const { slices, readings } = profile.tables;
  const highest = (/** @type {import("./tables.js").Numbers} */ values) =>
    [...values].reduce((most, value) => Math.max(most, value), 1);
  const full = Math.max(highest(slices.high), highest(readings.bytes));
  const curves = remember((/** @type {Axis} */ axis) => [
    { name: "Resident", tone: "resident", opacity: 0.12, levels: residentLevels(profile, axis, 0) },
    { name: "Heap", tone: "heap", opacity: 0.4, levels: heapLevels(profile, axis) },
  ]);
  /** @type {[string, string][]} */
  const keys = [];
  if (profile.has("peak-bytes")) keys.push(["heap", "heap"]);
  if (readings.length) keys.push(["resident", "RSS"]);
  return {
    label: "Memory",
    height: 56,
    keys,
    draw(pen, axis) {
      const yOf = (/** @type {number} */ level) =>
        this.height - 2 - (level / full) * (this.height - 7);
      for (const { tone, opacity, levels } of curves(axis)) levels.draw(pen, tone, opacity, yOf);
      drawScale(pen, bytes(full));
    },
    find: (axis, x) => ({
      title: "Memory",
      lines: curves(axis)
        .filter(({ levels }) => levels.at(x) >= 0)
        .map(({ name, levels }) => [name, bytes(levels.at(x))]),
      note: profile.metric("peak-bytes").isEstimate ? "The heap is an estimate." : "",
    }),
  };
}

/** @param {Profile} profile @param {Activity} activity @param {number} process @param {number[]} threads @param {boolean} isWhole whether the lane stands for the process */
function activityParts(profile, activity, process, threads, isWhole) {
  const { start, end, command, ending } = profile.processes[process];
  const measure = remember((/** @type {Axis} */ axis) => activity.measure(threads, axis, true));
  const resident = remember((/** @type {Axis} */ axis) => residentLevels(profile, axis, process));
  const height = threads.length ? 22 : 20;
  /** @type {Pick<Lane, "height" | "draw" | "find">} */
  const parts = {
    height,
    draw(pen, axis) {
      const left = Math.max(axis.x(start), -2);
      const width = Math.max(Math.min(axis.x(end), axis.width + 2) - left, 1.5);
      pen.fillStyle = color("faint");
      if (isWhole) pen.fillRect(left, threads.length ? height - 3 : height / 2 - 1, width, 2);
      drawLayers(pen, axis, measure(axis), height, 1);
    },
    find(axis, x) {
      /** @type {[string, string][]} */
      const lines = measure(axis)
        .map((layer, i) => ({ name: ACTIVITIES[i][1], part: partAt(layer, axis, x) }))
        .filter(({ part }) => part >= 0.005)
        .map(({ name, part }) => [name, share(Math.min(part, 1), 1)]);
      if (!isWhole) return { title: profile.threadName(threads[0]), lines };
      if (resident(axis).at(x) >= 0) lines.push(["Resident", bytes(resident(axis).at(x))]);
      lines.push(["Lifetime", [time(end - start), ending].filter(Boolean).join(", ")]);
      return { title: profile.processName(process), lines, note: command };
    },
  };
  return parts;
}

/** In the order of their starts, but a build's compilers come before its shells. @param {Profile} profile */
function rankProcesses({ processes, items }) {
  const least = sum(processes.map(({ cpu }) => cpu)) * NOTABLE_SHARE;
  const instrumented = new Set(items.shapes.map(({ process }) => process));
  const isMinor = (/** @type {typeof processes[number]} */ { index, cpu }) =>
    Number(index > 1 && cpu < least && !instrumented.has(index));
  return processes.filter(({ pid }) => pid).sort((a, b) => isMinor(a) - isMinor(b));
}

/** @param {Profile} profile */
export function makeLanes(profile) {
  const { items, tables } = profile;
  const activity = new Activity(profile);
  /** @type {Map<string, import("./items.js").Series[]>} */
  const owned = new Map();
  for (const series of items.series())
    intern(owned, `${series.process} ${series.thread}`, () => []).push(series);
  const lanesOf = (/** @type {number} */ process, /** @type {number} */ thread) =>
    (owned.get(`${process} ${thread}`) ?? [])
      .filter(({ depth }) => depth < MAX_ZONE_DEPTH)
      .sort((a, b) => a.depth - b.depth || a.kind.localeCompare(b.kind))
      .flatMap((series) => seriesLanes(profile, series));
  const byProcess = groupIndexes(profile.threads.length, profile.processes.length, (i) => {
    const { tid, last, process } = profile.threads[i];
    return tid && last === i ? process : -1;
  });

  /** @type {Lane[][]} */
  const lanes = [];
  if (profile.has("cpu")) lanes.push([cpuLane(profile, activity)]);
  if (profile.has("peak-bytes") || tables.readings.length) lanes.push([memoryLane(profile)]);
  const shared = lanesOf(0, 0);
  const isOfMarkers = (/** @type {Lane} */ { label, detail }) => label && !detail;
  lanes.push(shared.filter(isOfMarkers));
  for (const { index: process, pid, folded, program } of rankProcesses(profile)) {
    const threads = [...membersOf(byProcess, process)];
    const only = threads.length === 1 ? threads : [];
    const head = {
      label: program,
      detail: folded ? timesOver(folded) : `${pid}`,
      process,
      thread: only[0],
    };
    lanes.push([{ ...head, ...activityParts(profile, activity, process, only, true) }]);
    lanes.push(only.length ? lanesOf(process, only[0]) : [], lanesOf(process, 0));
    for (const thread of only.length ? [] : threads) {
      const { name, tid, isFiber, folded } = profile.threads[thread];
      const head = {
        label: name || "thread",
        detail: folded ? timesOver(folded) : isFiber ? "fiber" : `${tid}`,
        indent: 1,
        thread,
      };
      lanes.push([{ ...head, ...activityParts(profile, activity, process, [thread], false) }]);
      lanes.push(lanesOf(process, thread));
    }
  }
  return [...lanes.flat(), ...shared.filter((lane) => !isOfMarkers(lane))];
}
