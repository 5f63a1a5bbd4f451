// The boxes of a flame graph. Each merges some nodes of the call tree, and finds its children only
// when they are asked for, so the work follows what is on the screen.

import { membersOf } from "./arrays.js";
import { OF_TOTAL } from "./chance.js";
import { NONE } from "./state.js";

/**
 * @typedef {object} Box
 * @property {number} callee its function; NONE for the root of everything
 * @property {number} value
 * @property {number} old the old run's value, in a comparison
 * @property {number} classes of its blocks' sizes, for telling a change from chance
 * @property {number} left in the units of `width`
 * @property {number} width both values together
 * @property {number} depth
 * @property {Box | null} parent
 * @property {Box[] | null} children
 * @property {Int32Array} origins from `start` to `end`: the nodes whose costs it has
 * @property {Int32Array} nodes and, for each, the node that the box stands for
 * @property {number} start
 * @property {number} end
 */

export class Boxes {
  /**
   * @param {import("./tree.js").Stacks} stacks
   * @param {boolean} bottomUp whether a box's children are its callers
   * @param {number} focus the function at the root, or NONE
   */
  constructor(stacks, bottomUp, focus) {
    const { tree, self, total } = stacks;
    this.stacks = stacks;
    this.bottomUp = bottomUp;
    this.weights = bottomUp && focus === NONE ? self : total;
    this.classes = this.weights === self ? stacks.selfClasses : stacks.totalClasses;
    /** Scratch space: by function, its box among the children that are being gathered, plus one. */
    this.slots = new Int32Array(tree.functions.length);

    let nodes = Int32Array.from(tree.roots);
    if (focus !== NONE) {
      const outermost = tree.outermostCalls();
      let count = 0;
      nodes = membersOf(tree.calls(), focus).slice();
      for (let i = 0; i < nodes.length; i++) if (outermost[nodes[i]]) nodes[count++] = nodes[i];
      nodes = nodes.subarray(0, count);
    } else if (bottomUp) {
      let count = 0;
      nodes = new Int32Array(total.length);
      for (let node = 1; node < total.length; node++) if (self[node]) nodes[count++] = node;
      nodes = nodes.slice(0, count);
    }
    this.root = newBox(focus, null, nodes, nodes);
    this.root.end = nodes.length;
    if (focus === NONE) this.root.classes = OF_TOTAL;
    for (let i = 0; i < nodes.length; i++) this.add(this.root, nodes[i]);
  }

  /** @param {Box} box @param {number} origin */
  add(box, origin) {
    const weight = this.weights[origin];
    if (origin < this.stacks.tree.split) box.value += weight;
    else box.old += weight;
    box.width += weight;
    if (this.classes) box.classes |= this.classes[origin];
  }

  /** The nodes one step on from a box's, and the origin of each. @param {Box} box */
  step({ nodes, origins, start, end, callee }) {
    const { tree, total } = this.stacks;
    let count = 0;
    if (this.bottomUp) {
      if (callee === NONE) return { nodes, origins };
      const [next, kept] = [new Int32Array(end - start), new Int32Array(end - start)];
      for (let i = start, { parent, split } = tree; i < end; i++) {
        const node = parent[nodes[i]];
        if (!node || node === split) continue;
        next[count] = node;
        kept[count++] = origins[i];
      }
      return { nodes: next.subarray(0, count), origins: kept.subarray(0, count) };
    }
    const { starts, members } = tree.children();
    for (let i = start; i < end; i++) count += starts[nodes[i] + 1] - starts[nodes[i]];
    const next = new Int32Array(count);
    count = 0;
    for (let i = start; i < end; i++)
      for (let at = starts[nodes[i]]; at < starts[nodes[i] + 1]; at++)
        if (total[members[at]]) next[count++] = members[at];
    return { nodes: next.subarray(0, count), origins: next };
  }

  /** Widest first. @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    const [{ callee }, { slots }] = [this.stacks.tree, this];
    const next = this.step(box);
    const count = next.nodes.length;
    const nodes = new Int32Array(count);
    const origins = this.bottomUp ? new Int32Array(count) : nodes;
    /** @type {Box[]} */
    const children = [];
    for (let i = 0; i < count; i++) {
      const key = callee[next.nodes[i]];
      slots[key] ||= children.push(newBox(key, box, nodes, origins));
      children[slots[key] - 1].end++;
    }
    let used = 0;
    for (const child of children) {
      child.start = used;
      used += child.end;
      child.end = child.start;
    }
    for (let i = 0; i < count; i++) {
      const child = children[slots[callee[next.nodes[i]]] - 1];
      nodes[child.end] = next.nodes[i];
      origins[child.end++] = next.origins[i];
      this.add(child, next.origins[i]);
    }
    for (const child of children) slots[child.callee] = 0;
    box.children = children.filter(({ width }) => width > 0).sort((a, b) => b.width - a.width);
    let left = box.left;
    for (const child of box.children) {
      child.left = left;
      left += child.width;
    }
    return box.children;
  }

  /** The box at the end of a path, or as far as that leads. @param {string} path */
  find(path) {
    let box = this.root;
    for (const step of path ? path.split(".") : []) {
      const child = this.childrenOf(box).find(({ callee }) => callee === Number(step));
      if (!child) break;
      box = child;
    }
    return box;
  }
}

/** @param {Box} box */
export function pathOf(box) {
  const steps = [];
  for (; box.parent; box = box.parent) steps.push(box.callee);
  return steps.reverse().join(".");
}

/** @param {number} callee @param {Box | null} parent @param {Int32Array} nodes @param {Int32Array} origins @returns {Box} */
function newBox(callee, parent, nodes, origins) {
  const depth = parent ? parent.depth + 1 : 0;
  // prettier-ignore
  return { callee, value: 0, old: 0, classes: 0, left: 0, width: 0, depth, parent, children: null, nodes, origins, start: 0, end: 0 };
}
