// The call tree: rows that open and close.

import { shownChildren } from "./scene.js";
import { Table } from "./table.js";

/** @import { Branch } from "./branch.js" */
/** @import { Scene } from "./scene.js" */

export class TreeView {
  /** @type {WeakSet<Branch>} */
  #open = new WeakSet();
  /** @type {Scene | undefined} */
  #scene;
  /** @type {Branch | undefined} */
  #selected;
  /** @type {Table<Branch>} */
  #table;
  #listener;

  /**
   * @param {HTMLElement} host
   * @param {{onZoom(branch: Branch): void, onPoint(branch: Branch): void}} listener
   */
  constructor(host, listener) {
    this.#listener = listener;
    this.#table = new Table(host, {
      onSelect: (branch, click) =>
        this.#select(branch, !!click && this.#isToggledBy(click, branch)),
      nesting: (branch) => ({
        depth: branch.depth,
        isOpen: this.#children(branch).length ? this.#open.has(branch) : null,
      }),
    });
    host.addEventListener("keydown", (event) => this.#onKey(event));
  }

  /**
   * Opens at the frame that the flame graph is zoomed to.
   * @param {Scene} scene
   */
  show(scene) {
    const isNewZoom = scene.zoom !== this.#scene?.zoom;
    this.#scene = scene;
    if (isNewZoom) {
      for (const branch of scene.zoom.lineage()) this.#open.add(branch);
      this.#openHotPath(scene.zoom);
      this.#selected = scene.zoom;
    }
    this.#draw();
    return this.#selected;
  }

  /** @param {Branch} branch */
  #children(branch) {
    return this.#scene ? shownChildren(branch, this.#scene) : [];
  }

  /**
   * Opens a branch, and goes on while one child has most of the weight.
   * @param {Branch} branch
   */
  #openHotPath(branch) {
    for (let each = branch; each?.weight > branch.weight / 2; each = each.children[0]) {
      this.#open.add(each);
    }
  }

  /**
   * A click that only moves the selection to an open row leaves it open.
   * @param {MouseEvent} click
   * @param {Branch} branch
   */
  #isToggledBy({ target }, branch) {
    const isOnTwisty = target instanceof Element && target.matches(".twisty");
    return isOnTwisty || branch === this.#selected || !this.#open.has(branch);
  }

  #draw() {
    if (!this.#scene) return;
    const rows = [];
    const pending = [this.#scene.root];
    for (let branch = pending.pop(); branch; branch = pending.pop()) {
      rows.push(branch);
      const children = this.#open.has(branch) ? this.#children(branch) : [];
      for (let at = children.length - 1; at >= 0; at--) pending.push(children[at]);
    }
    this.#table.show(this.#scene, rows, this.#selected);
  }

  /**
   * @param {Branch} branch
   * @param {boolean} toggles
   */
  #select(branch, toggles) {
    if (toggles && !this.#open.delete(branch)) this.#openHotPath(branch);
    this.#selected = branch;
    this.#draw();
    this.#listener.onPoint(branch);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const branch = this.#selected;
    if (!branch || event.altKey || event.ctrlKey || event.metaKey) return;
    const [child] = this.#children(branch);
    const isOpen = child && this.#open.has(branch);
    if (event.key === "ArrowRight") this.#select(isOpen ? child : branch, !isOpen);
    else if (event.key === "ArrowLeft")
      this.#select(isOpen ? branch : (branch.parent ?? branch), isOpen);
    else if (event.key === "Enter") this.#listener.onZoom(branch);
  }
}
