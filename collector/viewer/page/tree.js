// A tree of calls as collector/analysis folded it, and the sums over it for some costs.

import { groupIndexes, intern, membersOf, remember } from "./arrays.js";

/** @typedef {import("./tables.js").Tables} Tables */
/** @typedef {import("./profile.js").Callee} Callee */

/** Nodes are lines, and come after their parents. A root is its own parent. */
export class CallTree {
  /**
   * @param {Int32Array} parent @param {Int32Array} callee by node, an index of `functions`
   * @param {Callee[]} functions
   * @param {number} split in a comparison, the old run's root: the new run's nodes come before it
   */
  constructor(parent, callee, functions, split = parent.length) {
    this.parent = parent;
    this.callee = callee;
    this.functions = functions;
    this.split = split;
    this.roots = split < parent.length ? [0, split] : [0];
    /** By node, a row of the table of lines. @type {import("./tables.js").Numbers} */
    this.line = new Int32Array();
    this.lineCount = 0;
    this.children = remember(() =>
      groupIndexes(parent.length, parent.length, (node) => (this.isRoot(node) ? -1 : parent[node])),
    );
    this.calls = remember(() =>
      groupIndexes(parent.length, functions.length, (node) =>
        this.isRoot(node) ? -1 : callee[node],
      ),
    );
    /** By node: its innermost function that is not the runtime's or the kernel's, or else its own. */
    this.blamed = remember(() => {
      const inner = new Int32Array(parent.length).fill(-1);
      for (let node = 1; node < parent.length; node++) {
        const isOwn = functions[callee[node]].origin === "program" && !this.isRoot(node);
        inner[node] = isOwn ? callee[node] : inner[parent[node]];
      }
      return inner.map((key, node) => (key < 0 ? callee[node] : key));
    });
    this.outermostCalls = remember(() => this.outermost(callee, functions.length));
    this.outermostLines = remember(() => this.outermost(this.line, this.lineCount));
  }

  /** @param {Tables["heapTree"]} nodes @param {Tables["lines"]} lines @param {Callee[]} functions */
  static of({ up, line, length }, { function: functionOf, length: lineCount }, functions) {
    const [parent, callee] = [new Int32Array(length), new Int32Array(length)];
    for (let node = 0; node < length; node++) {
      parent[node] = node - up[node];
      callee[node] = functionOf[line[node]];
    }
    return Object.assign(new CallTree(parent, callee, functions), { line, lineCount });
  }

  /** Two runs side by side, with one function for each name. @param {CallTree} now @param {CallTree} old */
  static join(now, old) {
    /** @type {Map<string, number>} */
    const indexes = new Map();
    /** @type {Callee[]} */
    const functions = [];
    const split = now.parent.length;
    const parent = new Int32Array(split + old.parent.length);
    const callee = new Int32Array(parent.length);
    [now, old].forEach((tree, side) => {
      const shared = tree.functions.map((entry) => {
        const name = entry.comparable;
        const make = () => (name === entry.name ? entry : { ...entry, name, short: name });
        return intern(indexes, name, () => functions.push(make()) - 1);
      });
      for (let node = 0, offset = side * split; node < tree.parent.length; node++) {
        parent[offset + node] = offset + tree.parent[node];
        callee[offset + node] = shared[tree.callee[node]];
      }
    });
    return new CallTree(parent, callee, functions, split);
  }

  /** Builds, while the user looks, what the first click would wait for. */
  prepare() {
    for (const step of [this.calls, this.outermostCalls, this.outermostLines]) setTimeout(step, 50);
  }

  /** @param {number} node */
  isRoot(node) {
    return this.parent[node] === node;
  }

  /**
   * Marks the nodes with no equal key above them, so that recursion counts once.
   * @param {import("./tables.js").Numbers} keys by node @param {number} keyCount
   */
  outermost(keys, keyCount) {
    const { starts, members } = this.children();
    const marks = new Uint8Array(keys.length);
    const open = new Int32Array(keyCount);
    const next = starts.slice();
    for (const root of this.roots) {
      for (let node = root; node !== root || next[root] < starts[root + 1];) {
        if (next[node] < starts[node + 1]) {
          node = members[next[node]++];
          marks[node] = Number(!open[keys[node]]++);
        } else {
          open[keys[node]]--;
          node = this.parent[node];
        }
      }
    }
    return marks;
  }
}

/**
 * @typedef {Record<"key" | "self" | "total" | "oldSelf" | "oldTotal" | "selfClasses" |
 *   "totalClasses", number>} Sums
 */

/** @param {number} key @returns {Sums} */
export function noSums(key) {
  return { key, self: 0, total: 0, oldSelf: 0, oldTotal: 0, selfClasses: 0, totalClasses: 0 };
}

/** A tree with a cost at each node. */
export class Stacks {
  /**
   * @param {CallTree} tree @param {Float64Array} self by node
   * @param {Int32Array} [classes] by function, of its blocks' sizes, where sampled heaps are compared
   */
  constructor(tree, self, classes) {
    const [total, { parent, split }] = [self.slice(), tree];
    for (let node = total.length - 1; node > 0; node--)
      if (node !== split) total[parent[node]] += total[node];
    this.selfClasses = classes && tree.callee.map((key, node) => (self[node] ? classes[key] : 0));
    const below = (this.totalClasses = this.selfClasses?.slice());
    for (let node = total.length - 1; below && node > 0; node--) below[parent[node]] |= below[node];
    this.tree = tree;
    this.self = self;
    this.total = total;
    this.isComparison = split < total.length;
    this.sum = total[0];
    this.oldSum = total[split] ?? 0;
    this.functions = remember(() => this.rank(tree.callee, tree.outermostCalls()));
    this.lines = remember(() => this.rank(tree.line, tree.outermostLines()));
  }

  /** @param {number} callee */
  linesOf(callee) {
    const { tree } = this;
    return this.rank(tree.line, tree.outermostLines(), membersOf(tree.calls(), callee));
  }

  /** @param {import("./tables.js").Numbers} keys @param {Uint8Array} outermost @param {Int32Array} [nodes] by default, all */
  rank(keys, outermost, nodes) {
    const { self, total, tree, selfClasses, totalClasses } = this;
    /** @type {Sums[]} */
    const byKey = [];
    for (let i = 0, { length } = nodes ?? total; i < length; i++) {
      const node = nodes ? nodes[i] : i;
      if (!(total[node] || self[node]) || !node || node === tree.split) continue;
      const key = keys[node];
      const sums = (byKey[key] ??= noSums(key));
      if (selfClasses && totalClasses) {
        sums.selfClasses |= selfClasses[node];
        sums.totalClasses |= totalClasses[node];
      }
      if (node < tree.split) {
        sums.self += self[node];
        sums.total += outermost[node] * total[node];
      } else {
        sums.oldSelf += self[node];
        sums.oldTotal += outermost[node] * total[node];
      }
    }
    const own = (/** @type {Sums} */ sums) => Math.abs(sums.self - sums.oldSelf);
    return Object.values(byKey).sort((a, b) => own(b) - own(a) || b.total - a.total);
  }

  /** The cost of the stacks with any such function; of two runs, the new. @param {Uint8Array} matches by function */
  covered(matches) {
    const { parent, callee, split } = this.tree;
    const isInside = new Uint8Array(split);
    let sum = 0;
    for (let node = 1; node < split; node++) {
      isInside[node] = isInside[parent[node]] | matches[callee[node]];
      sum += isInside[node] * this.self[node];
    }
    return sum;
  }
}
