// Traced calls, as bars in a few rows under the timeline. A call lies under those that hold it.

import { snapped } from "./dom.js";
import { formatDuration } from "./numbers.js";

/** @import { TracedCall } from "./payload.js" */
/** @import { Palette } from "./palette.js" */

/** @typedef {TracedCall & {from: number, to: number, row: number}} PlacedCall In buckets. */

const CALL_ROW_HEIGHT = 8;
const MOST_CALL_ROWS = 4;
const NARROWEST_CALL = 2;
const POINTER_REACH = 3;

export class CallRows {
  /**
   * @param {TracedCall[]} calls
   * @param {number} originNs
   * @param {number} bucketNs
   */
  constructor(calls, originNs, bucketNs) {
    /** @type {number[]} */
    const ends = [];
    const inOrder = [...calls].sort((a, b) => a.start - b.start || b.ns - a.ns);
    /** @type {PlacedCall[]} */
    this.calls = inOrder.map((call) => {
      const from = (call.start - originNs) / bucketNs;
      const to = from + call.ns / bucketNs;
      const free = ends.findIndex((end) => end <= from);
      const row = free >= 0 ? free : Math.min(ends.length, MOST_CALL_ROWS - 1);
      ends[row] = Math.max(ends[row] ?? to, to);
      return { ...call, from, to, row };
    });
    this.height = ends.length * CALL_ROW_HEIGHT;
    this.longestNs = calls.reduce((most, { ns }) => Math.max(most, ns), 1);
  }

  /**
   * Quick calls are pale, so that a crowd of them does not pass for a slow one.
   * @param {CanvasRenderingContext2D} context
   * @param {Palette} palette
   * @param {number} top
   * @param {number} bucketWidth
   */
  draw(context, palette, top, bucketWidth) {
    for (const call of [...this.calls].sort((a, b) => a.ns - b.ns)) {
      const left = snapped(call.from * bucketWidth);
      const width = Math.max(snapped(call.to * bucketWidth) - left - 1, NARROWEST_CALL);
      const y = top + call.row * CALL_ROW_HEIGHT;
      const hasThrown = call.outcome.startsWith("threw");
      context.fillStyle = palette.paper;
      context.fillRect(left, y, width + 1, CALL_ROW_HEIGHT - 2);
      context.fillStyle = hasThrown ? palette.thrown : palette.accent;
      context.globalAlpha = hasThrown ? 1 : 0.3 + 0.7 * Math.sqrt(call.ns / this.longestNs);
      context.fillRect(left, y, width, CALL_ROW_HEIGHT - 2);
      context.globalAlpha = 1;
    }
  }

  /**
   * The one under the pointer, or else the slowest that is near.
   * @param {number} x
   * @param {number} y From the top of the rows.
   * @param {number} bucketWidth
   */
  at(x, y, bucketWidth) {
    const inRow = this.calls.filter(({ row }) => row === Math.floor(y / CALL_ROW_HEIGHT));
    const slowestWithin = (/** @type {number} */ reach) =>
      inRow
        .filter(({ from, to }) => from * bucketWidth - reach <= x && x <= to * bucketWidth + reach)
        .sort((a, b) => b.ns - a.ns)
        .at(0);
    return slowestWithin(0) ?? slowestWithin(POINTER_REACH);
  }
}

/**
 * @param {TracedCall} call
 * @returns {[string, string][]}
 */
export function callFigures({ ns, thread, outcome }) {
  /** @type {[string, string][]} */
  const figures = [
    ["Took", formatDuration(ns)],
    ["Thread", thread],
    ["Outcome", outcome],
  ];
  return figures.filter(([, text]) => text);
}
