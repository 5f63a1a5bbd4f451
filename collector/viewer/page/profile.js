// One capture's tables, and what follows from them whatever is selected.

import { remember } from "./arrays.js";
import { Items } from "./items.js";
import { rowsOf } from "./pack.js";
import { CallTree } from "./tree.js";
import { count, ESTIMATED } from "./units.js";

/** @typedef {import("./tables.js").Tables} Tables */
/** @typedef {import("./tables.js").Row<Tables["metrics"]>} Metric */
/** @typedef {{name: string, short: string, module: string, origin: string, comparable: string}} Callee */

export const IDLE = 4;

/** Whether its stacks end where code was, rather than where it allocated. @param {Metric} metric */
export const isSampled = (metric) => ["cpu", "waits", "locks"].includes(metric.family);

/** The class that gives a metric its colour. @param {Metric} metric */
export const toneOf = (metric) =>
  ({ cpu: "cpu", waits: "wait", locks: "wait", heap: "heap", leaks: "heap" })[metric.family] ??
  "resident";

/** Stands for the id of a process or thread that is the sum of several. @param {number} folded */
export const timesOver = (folded) => `${count(folded)} times`;

export class Profile {
  /** @param {Tables} tables */
  constructor(tables) {
    const { functions, lines, threads, images } = tables;
    this.tables = tables;
    this.run = rowsOf(tables.run)[0];
    this.metrics = rowsOf(tables.metrics).map((metric) =>
      metric.isEstimate ? { ...metric, unit: ESTIMATED + metric.unit } : metric,
    );
    this.hasHistory = this.run.since < this.run.to;
    this.pauses = rowsOf(tables.pauses);
    this.processes = rowsOf(tables.processes);
    this.threads = rowsOf(threads).map((thread) => ({
      ...thread,
      process: images.process[thread.image],
    }));
    /** @type {Callee[]} */
    this.functions = functions.name.map((name, i) => ({
      name,
      short: functions.short[i] || name,
      module: functions.module[i],
      origin: "program",
      comparable: functions.comparable[i],
    }));
    lines.origin.forEach((origin, i) => (this.functions[lines.function[i]].origin = origin));
    this.heapTree = remember(() => CallTree.of(tables.heapTree, lines, this.functions));
    this.sampleTree = remember(() => CallTree.of(tables.sampleTree, lines, this.functions));
    this.items = new Items(this);
  }

  /** @param {string} name */
  metric(name) {
    return /** @type {Metric} */ (this.metrics.find((metric) => metric.name === name));
  }

  /** @param {string} name */
  has(name) {
    return this.metrics.some((metric) => metric.name === name && metric.extent);
  }

  /** The metrics whose samples and stretches make it up. @param {Metric} metric */
  partsOf(metric) {
    return metric.name === "wall" ? [this.metric("cpu"), this.metric("wait")] : [metric];
  }

  /** @param {Metric} metric */
  treeOf(metric) {
    return isSampled(metric) ? this.sampleTree() : this.heapTree();
  }

  /** By account, its node in that tree. @param {Metric} metric */
  leavesOf(metric) {
    return this.tables.accounts[isSampled(metric) ? "sampleLeaf" : "heapLeaf"];
  }

  /** @param {number} index */
  processName(index) {
    const { program, pid, folded } = this.processes[index];
    return `${program} (${folded ? timesOver(folded) : `pid ${pid}`})`;
  }

  /** @param {number} index */
  threadName(index) {
    const { name, tid, isFiber, folded, process } = this.threads[this.threads[index].last];
    if (!tid) return process ? this.processName(process) : "the whole run";
    return `${name || "thread"} (${folded ? timesOver(folded) : isFiber ? "fiber" : `tid ${tid}`})`;
  }

  /** Such as `kv.c:25`; empty without a file. @param {number} source @param {number} line */
  placeName(source, line) {
    const path = this.tables.sources.path[source];
    return path.slice(path.lastIndexOf("/") + 1) + (path && line ? `:${line}` : "");
  }
}
