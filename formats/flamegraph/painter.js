// Draws a flame graph's boxes.

import { fitLabel } from "./labels.js";

/** @import { Branch } from "./branch.js" */
/** @import { Box } from "./layout.js" */
/** @import { Scene } from "./scene.js" */

/**
 * @typedef {object} Emphasis
 * @property {Branch} zoom The frames that lead to it fade.
 * @property {Branch | undefined} cursor It is outlined.
 * @property {number} hovered All frames of this name stand out.
 */

const FADED = 0.4;
const LABEL_MARGIN = 4;
const NARROWEST_LABELLED = 28;
const LOWEST_LABELLED = 12;
const LARGEST_WITHOUT_GAP = 3;

export class Painter {
  // Asking the window for each box would take a quarter of the time.
  #ratio = devicePixelRatio;

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Emphasis} emphasis
   */
  constructor(context, scene, emphasis) {
    this.context = context;
    this.scene = scene;
    this.emphasis = emphasis;
  }

  /**
   * @param {Box[]} row
   * @param {number} top
   * @param {number} rowHeight
   */
  paintRow(row, top, rowHeight) {
    const y = this.#snap(top);
    const height = this.#snap(rowHeight > LARGEST_WITHOUT_GAP ? rowHeight - 1 : rowHeight);
    for (const box of row) {
      const x = this.#snap(box.left);
      const gap = box.right - box.left > LARGEST_WITHOUT_GAP ? 1 : 0;
      const width = this.#snap(box.right - gap) - x;
      if (width > 0) this.#paintBox(box, x, y, width, height);
    }
  }

  /** @param {number} position */
  #snap(position) {
    return Math.round(position * this.#ratio) / this.#ratio;
  }

  /** @param {Box} box */
  #isMatch({ branch, crowd }) {
    const { search, stacks } = this.scene;
    if (!search) return false;
    if (!crowd) return !branch.isAll && search.isMatch[branch.name];
    // A crowd hides what lies beyond it, so it stands in for the matches there.
    const matched = stacks.measure(search.weights);
    return crowd.some((each) => each.total(matched) > 0);
  }

  /**
   * @param {Box} box
   * @param {number} x
   * @param {number} y
   * @param {number} width
   * @param {number} height
   */
  #paintBox(box, x, y, width, height) {
    const { context, emphasis } = this;
    const { palette, search, reading, recording } = this.scene;
    const { branch, crowd } = box;
    const isMatch = this.#isMatch(box);
    const isFaded = crowd || branch.depth < emphasis.zoom.depth || (search && !isMatch);
    if (isFaded) context.globalAlpha = FADED;
    context.fillStyle = isMatch ? palette.matchedFrame : reading.colour(branch);
    context.fillRect(x, y, width, height);
    if (isFaded) context.globalAlpha = 1;
    if (crowd) return;

    if (branch.name === emphasis.hovered) {
      context.fillStyle = palette.highlight;
      context.fillRect(x, y, width, height);
    }
    if (width >= NARROWEST_LABELLED && height >= LOWEST_LABELLED) {
      const label = fitLabel(recording.names[branch.name], width - 2 * LABEL_MARGIN, context);
      context.fillStyle = isFaded ? palette.ink : palette.frameInk;
      context.fillText(label, x + LABEL_MARGIN, y + height / 2 + 0.5);
    }
    if (branch === emphasis.cursor && branch.parent) {
      context.strokeStyle = palette.ink;
      context.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
    }
  }
}
