// Two profiles in one graph: red for what grew, blue for what shrank, grey for noise.

import { formatFigure, formatShare, formatWeight, sum } from "./numbers.js";

/** @import { Item } from "./branch.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Comparison, Profile } from "./payload.js" */
/** @import { Column, Reading } from "./reading.js" */
/** @import { Stacks } from "./stacks.js" */

/**
 * @typedef {object} Side One profile's columns over the cells of both, and their sums.
 * @property {Float64Array} weights
 * @property {Float64Array} squares Of each event's weight, added up.
 * @property {{weight: number, squares: number, events: number}} whole
 *
 * @typedef {{weight: number, squares: number, whole: Side["whole"]}} Amount
 * @typedef {"total" | "self"} Part
 */

// A change of this share of the whole gets the deepest colour.
const GREAT_CHANGE = 0.1;

export class Difference {
  /**
   * @param {Profile[]} pair
   * @param {Comparison} comparison
   */
  constructor([before, after], comparison) {
    const length = before.nodes.length + after.nodes.length;
    this.comparison = comparison;
    this.unit = after.unit;
    this.before = sideOf(before, 0, length);
    this.after = sideOf(after, before.nodes.length, length);

    const about = (/** @type {string} */ side, /** @type {Profile} */ profile) =>
      `${side}: ${profile.name}, ${formatWeight(profile.total, profile.unit)} (${profile.facts.join(", ")})`;
    const scaling = comparison.isNormalized
      ? `before is scaled by ${Number(comparison.scale.toPrecision(4))}`
      : "not scaled";
    const shared = {
      unit: after.unit,
      facts: [about("before", before), about("after", after), scaling],
      notes: [
        ...before.notes.map((note) => `before: ${note}`),
        ...after.notes.map((note) => `after: ${note}`),
      ],
      clock: null,
      nodes: joined(Int32Array, before.nodes, after.nodes),
      threads: joined(Int32Array, before.threads, after.threads),
      times: new Float64Array(length),
      counts: joined(Float64Array, before.counts, after.counts),
    };
    const scaledBefore = this.before.weights.map((weight) => weight * comparison.scale);
    const mean = this.after.weights.map((weight, cell) => (weight + scaledBefore[cell]) / 2);
    const widths = { both: mean, before: this.before.weights, after: this.after.weights };
    /** @type {Profile[]} The choices of what a frame's width stands for. */
    this.profiles = Object.entries(widths).map(([name, weights]) => ({
      ...shared,
      name,
      weights,
      total: sum(weights),
    }));
  }

  /**
   * @param {Stacks} stacks
   * @param {Palette} palette
   * @returns {Reading}
   */
  read(stacks, palette) {
    const { unit } = this;
    const compare = (/** @type {Item} */ item, /** @type {Part} */ part = "total") =>
      this.#compare(stacks, item, part);
    /** @type {(heading: string, side: "before" | "after") => Column} */
    const sideColumn = (heading, side) => ({
      heading,
      value: (item) => compare(item)[side].weight / this[side].whole.weight,
      text: (item) => this.#formatSide(compare(item)[side]),
      hasBar: true,
      isMinor: true,
    });
    /** @type {(heading: string, part: Part) => Column} */
    const changeColumn = (heading, part) => ({
      heading,
      value: (item) => {
        const { change, verdict } = compare(item, part);
        // Any real change ranks above all noise, and each goes by its size.
        return verdict === "noise" ? -1 / (1 + Math.abs(change)) : Math.abs(change);
      },
      text: (item) => {
        const { change, verdict } = compare(item, part);
        return (verdict === "noise" ? "~ " : "") + this.#formatChange(change);
      },
      style: (item) => compare(item, part).verdict,
    });
    const describe = (/** @type {Amount} */ { weight, whole }) =>
      `${formatWeight(weight, unit)} (${formatShare(weight / whole.weight)})`;

    return {
      columns: [
        sideColumn("Before", "before"),
        sideColumn("After", "after"),
        changeColumn("Total Δ", "total"),
        changeColumn("Self Δ", "self"),
      ],
      usualSort: "Self Δ",
      colour: (item) => {
        const { change, verdict } = compare(item);
        const size = Math.abs(change) / this.after.whole.weight / GREAT_CHANGE;
        const strength = verdict === "noise" ? 0 : Math.min(Math.sqrt(size), 1);
        return palette.ofChange(Math.sign(change) * strength);
      },
      figures: (item) => {
        const { before, after } = compare(item);
        const fate = !after.weight ? ", vanished" : !before.weight ? ", new" : "";
        return [
          ["Change", this.#describeChange(compare(item)) + fate],
          ["Before", describe(before)],
          ["After", describe(after)],
          ["Self", this.#describeChange(compare(item, "self"))],
        ];
      },
      legend: () => [
        [palette.ofChange(0.8), "Grew"],
        [palette.ofChange(-0.8), "Shrank"],
        [palette.ofChange(0), "~ Within sampling noise"],
      ],
    };
  }

  /**
   * @param {Stacks} stacks
   * @param {Item} item
   * @param {Part} part
   * @returns {Change}
   */
  #compare(stacks, item, part) {
    const { scale, isNormalized, noiseInStandardErrors } = this.comparison;
    const [before, after] = [this.before, this.after].map(({ weights, squares, whole }) => ({
      weight: item[part](stacks.measure(weights)),
      squares: item[part](stacks.measure(squares)),
      whole,
    }));
    const change = after.weight - before.weight * scale;
    const isNoise = standardErrors(before, after, isNormalized) <= noiseInStandardErrors;
    return { before, after, change, verdict: isNoise ? "noise" : change > 0 ? "grew" : "shrank" };
  }

  /** @param {Omit<Amount, "squares">} amount */
  #formatSide({ weight, whole }) {
    const { isNormalized } = this.comparison;
    return isNormalized ? formatShare(weight / whole.weight) : formatFigure(weight, this.unit);
  }

  /** @param {number} change */
  #formatChange(change) {
    const size = this.#formatSide({ weight: Math.abs(change), whole: this.after.whole });
    return change === 0 || size.startsWith("<") ? "0" : `${change > 0 ? "+" : "−"}${size}`;
  }

  /** @param {Change} change */
  #describeChange({ change, verdict }) {
    const text = this.#formatChange(change);
    return verdict === "noise" && text !== "0" ? `${text}, within noise` : text;
  }
}

/**
 * @typedef {object} Change
 * @property {Amount} before
 * @property {Amount} after
 * @property {number} change In the weights of `after`.
 * @property {"grew" | "shrank" | "noise"} verdict
 */

/**
 * @template {Int32Array | Float64Array} Numbers
 * @param {new (length: number) => Numbers} Type
 * @param {Numbers} first
 * @param {Numbers} second
 */
function joined(Type, first, second) {
  const both = new Type(first.length + second.length);
  both.set(first);
  both.set(second, first.length);
  return both;
}

/**
 * @param {Profile} profile
 * @param {number} start Where its cells are among those of both profiles.
 * @param {number} length
 * @returns {Side}
 */
function sideOf({ weights: own, counts, total }, start, length) {
  const weights = new Float64Array(length);
  const squares = new Float64Array(length);
  weights.set(own, start);
  squares.set(
    own.map((weight, cell) => (counts[cell] ? weight ** 2 / counts[cell] : 0)),
    start,
  );
  return { weights, squares, whole: { weight: total, squares: sum(squares), events: sum(counts) } };
}

/**
 * The rule of `standard_errors` in `diff.py`, which explains it.
 * @param {Amount} before
 * @param {Amount} after
 * @param {boolean} isNormalized
 */
function standardErrors(before, after, isNormalized) {
  let change = after.weight - before.weight;
  let variance = before.squares + after.squares;
  if (isNormalized) {
    const [p, q] = [before, after].map(({ weight, whole }) => weight / whole.weight);
    const [n, m] = [before.whole.events, after.whole.events];
    const share = (n * p + m * q) / (n + m);
    const [u, v] = [before, after].map(({ squares, whole }) => {
      const others = Math.max(whole.squares - squares, 0);
      return ((1 - share) ** 2 * squares + share ** 2 * others) / whole.weight ** 2;
    });
    change = q - p;
    variance = Math.max(u + v, (u * n) / m + (v * m) / n);
  }
  return variance ? Math.abs(change) / Math.sqrt(variance) : 0;
}
