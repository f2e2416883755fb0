// Works out what a state shows, redoing only the steps that a change touches.

import { Branch } from "./branch.js";
import { Buckets } from "./buckets.js";
import { readByKind } from "./reading.js";
import { Search } from "./search.js";
import { Stacks } from "./stacks.js";

/** @import { Difference } from "./difference.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Recording } from "./payload.js" */
/** @import { State } from "./state.js" */

/** @typedef {ReturnType<Director["stage"]>} Scene */

/** Remembers the last result of each step, for as long as its inputs stay the same. */
export class Memo {
  /** @type {Map<string, {inputs: unknown[], result: unknown}>} */
  #steps = new Map();

  /**
   * @template Result
   * @param {string} step
   * @param {unknown[]} inputs
   * @param {() => Result} compute
   */
  get(step, inputs, compute) {
    let last = this.#steps.get(step);
    if (!last?.inputs.every((input, at) => input === inputs[at])) {
      this.#steps.set(step, (last = { inputs, result: compute() }));
    }
    return /** @type {Result} */ (last.result);
  }
}

export class Director {
  #memo = new Memo();

  /**
   * @param {Recording} recording
   * @param {Difference | null} difference
   * @param {number} minwidth In percent.
   */
  constructor(recording, difference, minwidth) {
    this.recording = recording;
    this.difference = difference;
    this.minwidth = minwidth;
  }

  /**
   * @param {State} state
   * @param {Palette} palette
   */
  stage(state, palette) {
    const { recording, difference } = this;
    const memo = this.#memo;
    const profile =
      recording.profiles.find(({ name }) => name === state.profile) ?? recording.profiles[0];
    const buckets = memo.get(
      "buckets",
      [profile],
      () => profile.clock && new Buckets(profile, profile.clock),
    );
    const span = buckets && state.range && buckets.covering(state.range);
    const threads = difference ? null : state.threads;

    const inThreads = memo.get("threads", [profile, String(threads)], () => {
      const isPicked = recording.threads.map(() => !threads);
      for (const thread of threads ?? []) isPicked[thread] = true;
      return (/** @type {number} */ cell) => isPicked[profile.threads[cell]];
    });
    const inSpan = memo.get("span", [profile, String(span)], () => {
      return (/** @type {number} */ cell) =>
        !span || (buckets.ofCell[cell] >= span[0] && buckets.ofCell[cell] < span[1]);
    });
    const split = [state.byThread, state.byProcess];
    const stacks = memo.get("stacks", [inThreads, inSpan, ...split], () => {
      return new Stacks(recording, profile, (cell) => inThreads(cell) && inSpan(cell), state);
    });
    const root = memo.get("root", [stacks, state.reverse], () =>
      Branch.root(stacks, state.reverse),
    );
    const search = memo.get("search", [profile, state.search, ...split], () => {
      try {
        return state.search ? new Search(state.search, recording, profile, state) : null;
      } catch (error) {
        if (error instanceof SyntaxError) return null;
        throw error;
      }
    });
    const reading = memo.get("reading", [stacks, palette], () => {
      return difference ? difference.read(stacks, palette) : readByKind(stacks, profile, palette);
    });
    return {
      state,
      palette,
      recording,
      profile,
      buckets,
      span,
      threads,
      inThreads,
      inSpan,
      stacks,
      root,
      search,
      reading,
      isDifference: difference !== null,
      zoom: root.follow(state.zoom),
      leastWeight: (stacks.total * this.minwidth) / 100,
    };
  }
}

/**
 * The children of a branch that are shown, in their order.
 * @param {Branch} branch
 * @param {Scene} scene
 */
export function shownChildren({ children }, { leastWeight, state }) {
  const kept = leastWeight ? children.filter((child) => child.weight >= leastWeight) : children;
  return state.alphabetical ? [...kept].sort((a, b) => a.name - b.name) : kept;
}
