// A profile's time, cut into the buckets that a range can be made of.

import { clamp, formatOffset } from "./numbers.js";

/** @import { Clock, Profile } from "./payload.js" */

/**
 * A start and an end: in buckets, or in the URL as milliseconds from the recording's start.
 * @typedef {[number, number]} Span
 */

const MOST_BUCKETS = 1024;
// Nanoseconds since 1970 are only this exact as doubles.
const LEAST_SHIFT = 10;

export class Buckets {
  /**
   * @param {Profile} profile
   * @param {Clock} clock
   */
  constructor({ times }, { bucketShift, span, pauses }) {
    const first = times.reduce((a, b) => Math.min(a, b), span[0]);
    const last = times.reduce((a, b) => Math.max(a, b), span[1]);
    const shiftToFit = Math.ceil(Math.log2((last - first) / MOST_BUCKETS));
    const widthNs = 2 ** Math.max(bucketShift, shiftToFit, LEAST_SHIFT);
    const origin = Math.floor(first / widthNs) * widthNs;

    this.originNs = origin;
    this.widthNs = widthNs;
    this.count = Math.floor((last - origin) / widthNs) + 1;
    /** Where the first bucket starts, from the recording's start. */
    this.startNs = origin - span[0];
    this.ofCell = new Int32Array(times.map((time) => (time - origin) / widthNs));
    this.pauses = pauses.map(([start, ns]) => ({ at: (start - origin) / widthNs, ns }));
  }

  /**
   * The whole buckets nearest to a range, and at least one.
   * @param {Span} milliseconds
   * @returns {Span}
   */
  covering(milliseconds) {
    const [from, to] = milliseconds.map((ms) =>
      Math.round((ms * 1e6 - this.startNs) / this.widthNs),
    );
    const start = clamp(from, 0, this.count - 1);
    return [start, clamp(to, start + 1, this.count)];
  }

  /** @param {Span} span */
  inMilliseconds(span) {
    return /** @type {Span} */ (span.map((edge) => Math.round(this.#offsetNs(edge) / 100) / 1e4));
  }

  /** @param {Span} span */
  describe(span) {
    const edges = span.map((edge) => Math.max(this.#offsetNs(edge), edge ? -Infinity : 0));
    return edges.map((ns) => formatOffset(ns, this.widthNs)).join(" – ");
  }

  /**
   * @param {Float64Array} column A value for each cell.
   * @param {(cell: number) => boolean} isCounted
   */
  sum(column, isCounted) {
    const sums = new Float64Array(this.count);
    for (let cell = 0; cell < column.length; cell++) {
      if (isCounted(cell)) sums[this.ofCell[cell]] += column[cell];
    }
    return sums;
  }

  /** @param {number} edge */
  #offsetNs(edge) {
    return this.startNs + edge * this.widthNs;
  }
}
