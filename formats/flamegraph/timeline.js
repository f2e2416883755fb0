// Weight over time, with GC pauses and traced calls. Dragging selects a range, a click on a call
// selects its time, and any other click clears that.

import { CallRows, callFigures } from "./calls.js";
import { byId, freshContext, snapped } from "./dom.js";
import { clamp, counted, formatDuration, formatOffset, formatWeight, sum } from "./numbers.js";
import { Memo } from "./scene.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Buckets, Span } from "./buckets.js" */
/** @import { TracedCall } from "./payload.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Update } from "./state.js" */

/**
 * @typedef {object} Chart
 * @property {Scene} scene
 * @property {Buckets} buckets
 * @property {CallRows} rows
 * @property {Float64Array} weights
 * @property {Float64Array} [matched]
 */

const BARS_HEIGHT = 40;
const PAUSES_HEIGHT = 5;
const CALLS_TOP = 63;
const NARROWEST_BAR = 7;
const LEAST_TICK_DISTANCE = 90;
const LEAST_DRAG = 3;
const LONG_STEPS_S = [15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];

export class Timeline {
  #memo = new Memo();
  #host = byId("timeline");
  #canvas = /** @type {HTMLCanvasElement} */ (this.#host.firstElementChild);
  /** @type {Chart | undefined} */
  #chart;
  /** @type {{startX: number, span: Span | null} | null} */
  #drag = null;

  #calls;

  /**
   * @param {Update} update
   * @param {TracedCall[]} calls
   */
  constructor(update, calls) {
    this.#calls = calls;
    const canvas = this.#canvas;
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      this.#drag = { startX: event.offsetX, span: null };
    });
    canvas.addEventListener("pointermove", (event) => this.#onMove(event));
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("pointerup", (event) => {
      if (!this.#drag || !this.#chart) return;
      const call = this.#callAt(event);
      /** @type {Span | null} */
      const span = this.#drag.span ?? (call ? [Math.floor(call.from), Math.ceil(call.to)] : null);
      this.#drag = null;
      update({ range: span && this.#chart.buckets.inMilliseconds(span) });
    });
    canvas.addEventListener("pointercancel", () => {
      this.#drag = null;
      this.#draw();
    });
    new ResizeObserver(() => this.#draw()).observe(this.#host);
  }

  /** @param {Scene} scene */
  show(scene) {
    const { buckets, profile, inThreads, search } = scene;
    this.#host.hidden = !buckets;
    if (!buckets) return;
    const sums = this.#memo.get("sums", [inThreads, search], () => ({
      weights: buckets.sum(profile.weights, inThreads),
      matched: search ? buckets.sum(search.weights, inThreads) : undefined,
    }));
    const rows = this.#memo.get(
      "rows",
      [buckets],
      () => new CallRows(this.#calls, buckets.originNs, buckets.widthNs),
    );
    this.#host.style.setProperty("--calls-height", `${rows.height}px`);
    this.#chart = { scene, buckets, rows, ...sums };
    this.#draw();
  }

  get #bucketWidth() {
    return this.#host.clientWidth / (this.#chart?.buckets.count ?? 1);
  }

  get #bucketsInBar() {
    return Math.ceil(NARROWEST_BAR / this.#bucketWidth);
  }

  /** @param {PointerEvent} event */
  #callAt({ offsetX, offsetY }) {
    return this.#chart?.rows.at(offsetX, offsetY - CALLS_TOP, this.#bucketWidth);
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#host;
    if (!this.#chart || width === 0) return;
    const { scene, buckets, rows, weights, matched } = this.#chart;
    const { palette } = scene;
    const context = freshContext(this.#canvas, width, height);
    const tallest = Math.max(...this.#bars(weights), 1e-9);
    context.fillStyle = palette.bar;
    this.#drawBars(context, weights, tallest);
    context.fillStyle = palette.match;
    if (matched) this.#drawBars(context, matched, tallest);

    context.fillStyle = palette.line;
    context.fillRect(0, BARS_HEIGHT, width, 1);
    context.fillStyle = palette.pause;
    for (const { at, ns } of buckets.pauses) {
      const length = Math.max((ns / buckets.widthNs) * this.#bucketWidth, 1.5);
      context.fillRect(snapped(at * this.#bucketWidth), BARS_HEIGHT + 1, length, PAUSES_HEIGHT);
    }
    context.fillStyle = palette.faint;
    this.#drawTicks(context, buckets);
    rows.draw(context, palette, CALLS_TOP, this.#bucketWidth);

    const span = this.#drag?.span ?? scene.span;
    if (!span) return;
    const [left, right] = span.map((edge) => snapped(edge * this.#bucketWidth));
    context.fillStyle = palette.paper;
    context.globalAlpha = 0.65;
    context.fillRect(0, 0, left, BARS_HEIGHT);
    context.fillRect(right, 0, width - right, BARS_HEIGHT);
    context.globalAlpha = 1;
    context.strokeStyle = palette.accent;
    context.strokeRect(left + 0.5, 0.5, right - left - 1, BARS_HEIGHT);
  }

  /** @param {Float64Array} sums By bucket. */
  #bars(sums) {
    const size = this.#bucketsInBar;
    const length = Math.ceil(sums.length / size);
    return Array.from({ length }, (_, bar) => sum(sums.subarray(bar * size, (bar + 1) * size)));
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Float64Array} sums
   * @param {number} tallest
   */
  #drawBars(context, sums, tallest) {
    const step = this.#bucketsInBar * this.#bucketWidth;
    for (const [bar, weight] of this.#bars(sums).entries()) {
      const height = weight && snapped(Math.max((weight / tallest) * (BARS_HEIGHT - 2), 1));
      const left = snapped(bar * step);
      context.fillRect(left, BARS_HEIGHT - height, snapped((bar + 1) * step - 1) - left, height);
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Buckets} buckets
   */
  #drawTicks(context, { startNs, widthNs, count }) {
    const nsPerPixel = widthNs / this.#bucketWidth;
    const step = roundStepNs(LEAST_TICK_DISTANCE * nsPerPixel);
    for (let ns = Math.ceil(startNs / step) * step; ns < startNs + count * widthNs; ns += step) {
      const x = snapped((ns - startNs) / nsPerPixel);
      const text = formatOffset(ns, step);
      if (x + context.measureText(text).width + 4 > this.#host.clientWidth) break;
      context.fillRect(x, BARS_HEIGHT + PAUSES_HEIGHT + 3, 1, 11);
      context.fillText(text, x + 4, BARS_HEIGHT + PAUSES_HEIGHT + 10);
    }
  }

  /** @param {PointerEvent} event */
  #onMove(event) {
    if (!this.#chart) return;
    const { scene, buckets, weights } = this.#chart;
    const bucketAt = (/** @type {number} */ x) =>
      clamp(Math.floor(x / this.#bucketWidth), 0, buckets.count - 1);
    const here = bucketAt(event.offsetX);
    const drag = this.#drag;
    if (drag && (drag.span || Math.abs(event.offsetX - drag.startX) >= LEAST_DRAG)) {
      const start = bucketAt(drag.startX);
      drag.span = [Math.min(start, here), Math.max(start, here) + 1];
      this.#draw();
    }
    const call = drag?.span ? undefined : this.#callAt(event);
    this.#canvas.style.cursor = call ? "pointer" : "";
    if (call) {
      showTooltip(event, call.method, callFigures(call));
      return;
    }
    const bar = here - (here % this.#bucketsInBar);
    const [from, to] = drag?.span ?? [bar, Math.min(bar + this.#bucketsInBar, buckets.count)];
    /** @type {[string, string][]} */
    const figures = [["Total", formatWeight(sum(weights.subarray(from, to)), scene.profile.unit)]];
    const pauses = buckets.pauses.filter(
      ({ at, ns }) => at < to && at + ns / buckets.widthNs >= from,
    );
    if (pauses.length) {
      const length = formatDuration(sum(pauses.map(({ ns }) => ns)));
      figures.push(["GC", `${counted(pauses.length, "pauses")}, ${length}`]);
    }
    showTooltip(event, buckets.describe([from, to]), figures);
  }
}

/** @param {number} leastNs */
function roundStepNs(leastNs) {
  const long = LONG_STEPS_S.find((seconds) => seconds * 1e9 >= leastNs);
  if (leastNs > 10e9 && long) return long * 1e9;
  const unit = long ? 1 : 86400e9;
  const power = unit * 10 ** Math.floor(Math.log10(leastNs / unit));
  return power * ([1, 2, 5].find((digit) => digit * power >= leastNs) ?? 10);
}
