// A flame graph. Its canvas is only as large as its window, however deep the stacks are.

import { element, freshContext, snapped } from "./dom.js";
import { fitLabel } from "./labels.js";
import { branchInRow, layOut } from "./layout.js";
import { clamp, formatShare } from "./numbers.js";
import { Memo, shownChildren } from "./scene.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Branch } from "./branch.js" */
/** @import { Box } from "./layout.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {{scene: Scene, zoom: Branch, hangs: boolean}} Picture */

const USUAL_ROW = 18;
const LOWEST_LABELLED = 12;
const FADED = 0.4;
const LABEL_MARGIN = 4;
const NARROWEST_LABELLED = 28;
const ROWS_BEFORE_ZOOM = 3;

export class FlameGraph {
  #memo = new Memo();
  #canvas = element("canvas", {});
  #sheet = element("div", {}, this.#canvas);
  /** @type {Picture | undefined} */
  #picture;
  /** @type {Box[][]} */
  #rows = [];
  /** @type {Branch | undefined} The frame that the keys act on. */
  #cursor;
  /** The name under the pointer. All frames of that name stand out. */
  #hovered = -1;
  /** How far the window is scrolled from the root, which may be at either end. */
  #scrolled = 0;
  #rowHeight = USUAL_ROW;
  #host;
  #listener;

  /**
   * @param {HTMLElement} host
   * @param {{onZoom(branch: Branch): void, onPoint(branch: Branch): void}} listener
   */
  constructor(host, listener) {
    this.#host = host;
    this.#listener = listener;
    host.append(this.#sheet);
    host.addEventListener("scroll", () => this.#onScroll());
    host.addEventListener("keydown", (event) => this.#onKey(event));
    this.#canvas.addEventListener("mousemove", (event) => this.#onHover(event));
    this.#canvas.addEventListener("mouseleave", () => this.#hover(undefined));
    this.#canvas.addEventListener("click", (event) => {
      const branch = this.#branchAt(event);
      if (branch) listener.onZoom(branch);
    });
    new ResizeObserver(() => this.#draw()).observe(host);
  }

  /** @param {Picture} picture */
  show(picture) {
    if (picture.zoom !== this.#picture?.zoom) {
      this.#cursor = picture.zoom;
      this.#hovered = -1;
      this.#scrolled = Math.max(picture.zoom.depth - ROWS_BEFORE_ZOOM, 0) * USUAL_ROW;
    }
    this.#picture = picture;
    this.#draw();
    return this.#cursor;
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#host;
    if (!this.#picture || width === 0) return;
    const { scene, zoom, hangs } = this.#picture;
    const inputs = [zoom, width, scene.state.alphabetical];
    this.#rows = this.#memo.get("rows", inputs, () => layOut(zoom, width, scene));

    const fitting =
      clamp(
        Math.floor((height / this.#rows.length) * devicePixelRatio),
        1,
        USUAL_ROW * devicePixelRatio,
      ) / devicePixelRatio;
    this.#rowHeight = scene.state.fit ? fitting : USUAL_ROW;
    const range = this.#scrollRange;
    this.#scrolled = clamp(this.#scrolled, 0, range);
    this.#sheet.style.height = `${height + range}px`;

    const scrollTop = hangs ? this.#scrolled : range - this.#scrolled;
    if (Math.abs(this.#host.scrollTop - scrollTop) >= 1) this.#host.scrollTop = scrollTop;

    const context = freshContext(this.#canvas, width, height);
    const first = Math.floor(this.#scrolled / this.#rowHeight);
    for (const row of this.#rows.slice(first, first + Math.ceil(height / this.#rowHeight) + 1)) {
      const top = snapped(this.#topOf(row[0].branch.depth));
      for (const box of row) this.#drawBox(context, box, top, this.#picture);
    }
  }

  get #scrollRange() {
    return Math.max(this.#rows.length * this.#rowHeight - this.#host.clientHeight, 0);
  }

  /** @param {number} depth */
  #topOf(depth) {
    const fromRoot = depth * this.#rowHeight - this.#scrolled;
    return this.#picture?.hangs ? fromRoot : this.#host.clientHeight - fromRoot - this.#rowHeight;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Box} box
   * @param {number} top
   * @param {Picture} picture
   */
  #drawBox(context, box, top, { scene, zoom }) {
    const { branch, crowd } = box;
    const { palette, search, reading, recording } = scene;
    const left = snapped(box.left);
    const gap = box.right - box.left > 3 ? 1 : 0;
    const width = snapped(box.right - gap) - left;
    const height = snapped(this.#rowHeight > 3 ? this.#rowHeight - 1 : this.#rowHeight);
    if (width <= 0) return;

    const matches = (/** @type {Branch} */ each) => each.parent && search?.isMatch[each.name];
    // A crowd hides its callees, so it stands in for those that match.
    const hidesMatch = (/** @type {Branch} */ each) =>
      search && each.total(scene.stacks.measure(search.weights)) > 0;
    const isMatch = crowd ? crowd.some(hidesMatch) : matches(branch);
    const isFaded = crowd || branch.depth < zoom.depth || (search && !isMatch);
    context.globalAlpha = isFaded ? FADED : 1;
    context.fillStyle = isMatch ? palette.matchedFrame : reading.colour(branch);
    context.fillRect(left, top, width, height);
    context.globalAlpha = 1;
    if (crowd) return;

    if (branch.name === this.#hovered) {
      context.fillStyle = palette.highlight;
      context.fillRect(left, top, width, height);
    }

    if (width >= NARROWEST_LABELLED && this.#rowHeight >= LOWEST_LABELLED) {
      const label = fitLabel(recording.names[branch.name], width - 2 * LABEL_MARGIN, context);
      context.fillStyle = isFaded ? palette.ink : palette.frameInk;
      context.fillText(label, left + LABEL_MARGIN, top + this.#rowHeight / 2);
    }
    if (branch === this.#cursor && branch.parent) {
      context.strokeStyle = palette.ink;
      context.strokeRect(left + 0.5, top + 0.5, width - 1, height - 1);
    }
  }

  /** @param {MouseEvent} event */
  #branchAt({ offsetX, offsetY }) {
    const fromEdge = this.#picture?.hangs ? offsetY : this.#host.clientHeight - offsetY - 1;
    const row = this.#rows.at(Math.floor(Math.max(fromEdge + this.#scrolled, 0) / this.#rowHeight));
    return row && branchInRow(row, offsetX + 0.5);
  }

  #onScroll() {
    const { scrollTop, clientHeight } = this.#host;
    const scrolled = this.#picture?.hangs ? scrollTop : this.#scrollRange - scrollTop;
    const isResized = Math.abs(this.#canvas.clientHeight - clientHeight) > 1;
    if (isResized || Math.abs(scrolled - this.#scrolled) < 1) return;
    this.#scrolled = scrolled;
    hideTooltip();
    this.#draw();
  }

  /** @param {MouseEvent} event */
  #onHover(event) {
    const branch = this.#branchAt(event);
    this.#hover(branch);
    if (!branch || !this.#picture) return;
    const { scene, zoom } = this.#picture;
    const figures = scene.reading.figures(branch);
    if (zoom.weight < scene.stacks.total && branch.depth > zoom.depth) {
      figures.push(["Of zoom", formatShare(branch.weight / zoom.weight)]);
    }
    showTooltip(event, scene.recording.names[branch.name], figures);
  }

  /** @param {Branch | undefined} branch */
  #hover(branch) {
    if (!branch) hideTooltip();
    this.#canvas.style.cursor = branch ? "pointer" : "";
    if (this.#hovered === (branch?.name ?? -1)) return;
    this.#hovered = branch?.name ?? -1;
    this.#draw();
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const cursor = this.#cursor;
    if (!this.#picture || !cursor || event.altKey || event.ctrlKey || event.metaKey) return;
    const { scene, zoom, hangs } = this.#picture;
    const row = this.#rows.at(cursor.depth)?.filter((box) => !box.crowd) ?? [];
    const at = row.findIndex((box) => box.branch === cursor);
    const inward = () => this.#point(cursor.parent);
    const outward = () =>
      this.#point(zoom.lineage().at(cursor.depth + 1) ?? shownChildren(cursor, scene)[0]);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowUp: hangs ? inward : outward,
      ArrowDown: hangs ? outward : inward,
      ArrowLeft: () => this.#point(row[at - 1]?.branch),
      ArrowRight: () => this.#point(row[at + 1]?.branch),
      Enter: () => this.#listener.onZoom(cursor),
      Backspace: () => this.#listener.onZoom(zoom.parent ?? zoom),
    };
    if (!actions[event.key]) return;
    event.preventDefault();
    actions[event.key]?.();
  }

  /** @param {Branch | null | undefined} branch */
  #point(branch) {
    if (!branch) return;
    const start = branch.depth * this.#rowHeight;
    this.#cursor = branch;
    this.#scrolled = clamp(
      this.#scrolled,
      start + this.#rowHeight - this.#host.clientHeight,
      start,
    );
    this.#draw();
    this.#listener.onPoint(branch);
  }
}
