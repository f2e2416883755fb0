// A flame graph. Its canvas is only as large as its window, however deep the stacks are.

import { element, freshContext } from "./dom.js";
import { branchInRow, layOut } from "./layout.js";
import { clamp, formatShare } from "./numbers.js";
import { Painter } from "./painter.js";
import { Memo, shownChildren } from "./scene.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Branch } from "./branch.js" */
/** @import { Box } from "./layout.js" */
/** @import { Scene } from "./scene.js" */

/** @typedef {{scene: Scene, zoom: Branch, hangs: boolean}} Picture */

const USUAL_ROW = 18;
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

    const pixelsEach = Math.max(Math.floor((height * devicePixelRatio) / this.#rows.length), 1);
    this.#rowHeight = Math.min(
      scene.state.fit ? pixelsEach / devicePixelRatio : Infinity,
      USUAL_ROW,
    );
    const range = this.#scrollRange;
    this.#scrolled = clamp(this.#scrolled, 0, range);
    this.#sheet.style.height = `${height + range}px`;

    const scrollTop = hangs ? this.#scrolled : range - this.#scrolled;
    if (Math.abs(this.#host.scrollTop - scrollTop) >= 1) this.#host.scrollTop = scrollTop;

    const emphasis = { zoom, cursor: this.#cursor, hovered: this.#hovered };
    const painter = new Painter(freshContext(this.#canvas, width, height), scene, emphasis);
    const first = Math.floor(this.#scrolled / this.#rowHeight);
    for (const row of this.#rows.slice(first, first + Math.ceil(height / this.#rowHeight) + 1)) {
      painter.paintRow(row, this.#topOf(row[0].branch.depth), this.#rowHeight);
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
