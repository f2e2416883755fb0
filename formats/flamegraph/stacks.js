// The stacks of the selected cells, as a tree in columns. Every view reads this.

/** @import { Profile, Recording } from "./payload.js" */

/**
 * A quantity, by node: what ends there, and what passes through.
 * @typedef {{selves: Float64Array, totals: Float64Array}} Measure
 */

export const NO_NODE = -1;

/** Node 0 is the root, then come processes and threads, then frames. Parents precede children. */
export class Stacks {
  /** @type {WeakMap<Float64Array, Measure>} */
  #measures = new WeakMap();
  /** @type {Uint8Array | undefined} */
  #outermost;

  /**
   * @param {Recording} recording
   * @param {Profile} profile
   * @param {(cell: number) => boolean} isSelected
   * @param {{byThread: boolean, byProcess: boolean}} split
   */
  constructor(recording, profile, isSelected, split) {
    this.recording = recording;
    this.parents = [NO_NODE];
    this.frames = [recording.rootFrame];
    this.nodeOfCell = new Int32Array(profile.nodes.length).fill(NO_NODE);

    const groupOfThread = this.#addGroups(split);
    this.firstFrameNode = this.parents.length;
    const cellsOfGroup = this.parents.map(() => /** @type {number[]} */ ([]));
    for (let cell = 0; cell < profile.nodes.length; cell++) {
      if (isSelected(cell)) cellsOfGroup[groupOfThread[profile.threads[cell]]].push(cell);
    }
    const copies = new Int32Array(recording.parents.length);
    /** The nodes of the frames right under each group, as a start and an end. */
    this.spanOfGroup = cellsOfGroup.map((cells, group) =>
      this.#copy(profile, cells, group, copies),
    );

    this.firstChild = new Int32Array(this.parents.length).fill(NO_NODE);
    this.nextSibling = new Int32Array(this.parents.length).fill(NO_NODE);
    this.#linkChildren();
    this.weight = this.measure(profile.weights);
    this.total = this.weight.totals[0];
  }

  /** @param {number} node */
  nameOf(node) {
    return this.recording.nameOfFrame[this.frames[node]];
  }

  /** @param {number} node */
  kindOf(node) {
    return this.recording.kindOfFrame[this.frames[node]];
  }

  /** @param {Float64Array} column A value for each cell. */
  measure(column) {
    let measure = this.#measures.get(column);
    if (!measure) {
      const { nodeOfCell, parents } = this;
      const selves = new Float64Array(parents.length);
      for (let cell = 0; cell < column.length; cell++) {
        if (nodeOfCell[cell] !== NO_NODE) selves[nodeOfCell[cell]] += column[cell];
      }
      const totals = selves.slice();
      for (let node = parents.length - 1; node > 0; node--) totals[parents[node]] += totals[node];
      this.#measures.set(column, (measure = { selves, totals }));
    }
    return measure;
  }

  /** Marks the nodes that have no caller of their own name, so that recursion counts once. */
  get outermost() {
    if (this.#outermost) return this.#outermost;
    const marks = new Uint8Array(this.parents.length);
    const isOpen = new Uint8Array(this.recording.names.length);
    let node = this.firstChild[0];
    while (node > 0) {
      marks[node] = 1 - isOpen[this.nameOf(node)];
      isOpen[this.nameOf(node)] = 1;
      let next = this.firstChild[node];
      for (; next === NO_NODE && node > 0; node = this.parents[node]) {
        if (marks[node]) isOpen[this.nameOf(node)] = 0;
        next = this.nextSibling[node];
      }
      node = next;
    }
    return (this.#outermost = marks);
  }

  /**
   * @param {number} parent
   * @param {number} frame
   */
  #add(parent, frame) {
    this.frames.push(frame);
    return this.parents.push(parent) - 1;
  }

  /**
   * Gives the node under which each thread's stacks go.
   * @param {{byThread: boolean, byProcess: boolean}} split
   */
  #addGroups({ byThread, byProcess }) {
    /** @type {number[]} */
    const processNodes = [];
    return this.recording.threads.map(({ frame, processFrame }) => {
      const process = byProcess ? (processNodes[processFrame] ??= this.#add(0, processFrame)) : 0;
      return byThread ? this.#add(process, frame) : process;
    });
  }

  /**
   * @param {Profile} profile
   * @param {number[]} cells
   * @param {number} group
   * @param {Int32Array} copies The latest copy of each of the recording's nodes.
   */
  #copy(profile, cells, group, copies) {
    const { parents, frames } = this.recording;
    const start = this.parents.length;
    /** @type {number[]} */
    const missing = [];
    for (const cell of cells) {
      let [node, count] = [profile.nodes[cell], 0];
      for (; node > 0 && copies[node] < start; node = parents[node]) missing[count++] = node;
      let copy = node > 0 ? copies[node] : group;
      while (count-- > 0) copy = copies[missing[count]] = this.#add(copy, frames[missing[count]]);
      this.nodeOfCell[cell] = copy;
    }
    return [start, this.parents.length];
  }

  #linkChildren() {
    const { parents, firstChild, nextSibling } = this;
    for (let node = parents.length - 1; node > 0; node--) {
      nextSibling[node] = firstChild[parents[node]];
      firstChild[parents[node]] = node;
    }
  }
}
