// The trees that are shown: forward, reversed, and a function's callers and callees.
//
// A branch finds its children only when asked. Reversing a large profile in full would make
// millions of nodes, nearly all of them thinner than a pixel.

import { NO_NODE } from "./stacks.js";

/** @import { Measure, Stacks } from "./stacks.js" */

/**
 * Where a branch's children come from. "groups" passes processes and threads, then turns to
 * "leaves", which goes up from where each stack ends.
 * @typedef {"callees" | "callers" | "groups" | "leaves"} Walk
 *
 * @typedef {object} Item A branch, or a function in the flat table.
 * @property {number} name
 * @property {number} kind
 * @property {number} weight
 * @property {(measure: Measure) => number} total
 * @property {(measure: Measure) => number} self
 */

/** The nodes of one name that one path of names leads to. */
export class Branch {
  weight = 0;
  depth = 0;
  /** @type {number[]} */
  #nodes = [];
  /** @type {number[]} For each node, the one that holds its amounts: where a walk up began. */
  #origins = [];
  /** @type {Branch[] | undefined} */
  #children;
  #kind = -1;

  /**
   * @param {Stacks} stacks
   * @param {Branch | null} parent
   * @param {number} name
   * @param {Walk} walk
   */
  constructor(stacks, parent, name, walk) {
    this.stacks = stacks;
    this.parent = parent;
    this.name = name;
    this.walk = walk;
    if (parent) this.depth = parent.depth + 1;
  }

  /**
   * @param {Stacks} stacks
   * @param {boolean} reverse
   */
  static root(stacks, reverse) {
    const root = new Branch(stacks, null, stacks.nameOf(0), reverse ? "groups" : "callees");
    root.#add(0, 0);
    return root;
  }

  /**
   * Splits each stack at its outermost call of a function, and gives one side.
   * @param {Stacks} stacks
   * @param {number} name
   * @param {"callers" | "callees"} side
   */
  static ofFunction(stacks, name, side) {
    const root = new Branch(stacks, null, name, side);
    const { outermost } = stacks;
    for (let node = 1; node < outermost.length; node++) {
      if (outermost[node] && stacks.nameOf(node) === name) root.#add(node, node);
    }
    return root;
  }

  /** Whether it is the root of all stacks, which is no frame. */
  get isAll() {
    return this.#nodes[0] === 0;
  }

  get goesUp() {
    return this.walk === "callers" || this.walk === "leaves";
  }

  /** Heaviest first. */
  get children() {
    return (this.#children ??= this.#findChildren());
  }

  /** The kind with the most weight. */
  get kind() {
    if (this.#kind < 0) {
      const isAlone = this.#nodes.length === 1;
      this.#kind = isAlone ? this.stacks.kindOf(this.#nodes[0]) : heaviestKind(this.weightByKind());
    }
    return this.#kind;
  }

  weightByKind() {
    const weights = this.stacks.recording.kinds.map(() => 0);
    const amounts = this.#amounts(this.stacks.weight);
    for (let at = 0; at < this.#nodes.length; at++) {
      weights[this.stacks.kindOf(this.#nodes[at])] += amounts[this.#origins[at]];
    }
    return weights;
  }

  /** @param {Measure} measure */
  total(measure) {
    const amounts = this.#amounts(measure);
    let total = 0;
    for (const origin of this.#origins) total += amounts[origin];
    return total;
  }

  /**
   * Of the stacks in which this frame is the one that was running.
   * @param {Measure} measure
   */
  self({ selves }) {
    let self = 0;
    for (let at = 0; at < this.#nodes.length; at++) {
      if (this.#nodes[at] === this.#origins[at]) self += selves[this.#nodes[at]];
    }
    return self;
  }

  /** From the root to this branch, both included. */
  lineage() {
    /** @type {Branch[]} */
    const branches = [this];
    for (let each = this.parent; each; each = each.parent) branches.push(each);
    return branches.reverse();
  }

  /** The names that lead here from the root. */
  path() {
    return this.lineage()
      .slice(1)
      .map((each) => each.name);
  }

  /**
   * Goes as far as the names lead.
   * @param {number[]} path
   */
  follow(path) {
    let reached = /** @type {Branch} */ (this);
    for (const name of path) {
      const child = reached.children.find((each) => each.name === name);
      if (!child) break;
      reached = child;
    }
    return reached;
  }

  /** The names on the path, callers first, whichever way the tree runs. */
  stack() {
    const named = this.lineage().filter((each) => !each.isAll);
    const inOrder = [
      ...named.filter((each) => !each.goesUp),
      ...named.filter((each) => each.goesUp).reverse(),
    ];
    return inOrder.map((each) => this.stacks.recording.names[each.name]);
  }

  /** @param {Measure} measure */
  #amounts(measure) {
    return this.walk === "leaves" ? measure.selves : measure.totals;
  }

  /**
   * @param {number} node
   * @param {number} origin
   */
  #add(node, origin) {
    this.#nodes.push(node);
    this.#origins.push(origin);
    this.weight += this.#amounts(this.stacks.weight)[origin];
  }

  #findChildren() {
    /** @type {Map<number, Branch>} */
    const byName = new Map();
    /** @type {Branch | undefined} */
    let child;
    this.#forEachStep((node, origin, walk) => {
      const name = this.stacks.nameOf(node);
      if (name !== child?.name) child = byName.get(name);
      if (!child) byName.set(name, (child = new Branch(this.stacks, this, name, walk)));
      child.#add(node, origin);
    });
    const children = [...byName.values()].filter((child) => child.weight > 0);
    return children.sort((a, b) => b.weight - a.weight || a.name - b.name);
  }

  /** @param {(node: number, origin: number, walk: Walk) => void} visit */
  #forEachStep(visit) {
    const { parents, firstChild, nextSibling, firstFrameNode, spanOfGroup, weight } = this.stacks;
    const firstShown = this.walk === "leaves" ? firstFrameNode : 1;
    for (let at = 0; at < this.#nodes.length; at++) {
      const node = this.#nodes[at];
      if (this.goesUp) {
        if (parents[node] >= firstShown) visit(parents[node], this.#origins[at], this.walk);
      } else if (this.walk === "groups" && firstChild[node] >= firstFrameNode) {
        const [start, end] = spanOfGroup[node];
        for (let leaf = start; leaf < end; leaf++) {
          if (weight.selves[leaf] > 0) visit(leaf, leaf, "leaves");
        }
      } else {
        for (let child = firstChild[node]; child !== NO_NODE; child = nextSibling[child]) {
          visit(child, child, this.walk);
        }
      }
    }
  }
}

/** @param {number[]} weightByKind */
export function heaviestKind(weightByKind) {
  return weightByKind.indexOf(Math.max(...weightByKind));
}
