// Where a flame graph's frames go. What is too thin to see is never looked into.

import { sum } from "./numbers.js";
import { shownChildren } from "./scene.js";

/** @import { Branch } from "./branch.js" */
/** @import { Scene } from "./scene.js" */

/**
 * @typedef {object} Box
 * @property {number} left
 * @property {number} right
 * @property {Branch} branch
 * @property {Branch[]} [crowd] Neighbours that are each too thin, and are drawn as one.
 */

const THINNEST = 1;

/**
 * Gives the boxes at each depth, from left to right.
 * @param {Branch} zoom It fills the width, as do the frames that lead to it.
 * @param {number} width
 * @param {Scene} scene
 */
export function layOut(zoom, width, scene) {
  /** @type {Box[][]} */
  const rows = zoom.lineage().map((branch) => [{ left: 0, right: width, branch }]);
  for (;;) {
    /** @type {Box[]} */
    const row = [];
    for (const parent of rows[rows.length - 1]) {
      if (!parent.crowd) placeChildren(parent, width / zoom.weight, scene, row);
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}

/**
 * @param {Box} parent
 * @param {number} scale
 * @param {Scene} scene
 * @param {Box[]} row
 */
function placeChildren(parent, scale, scene, row) {
  let left = parent.left;
  /** @type {Box | undefined} */
  let last;
  for (const branch of shownChildren(parent.branch, scene)) {
    const right = left + branch.weight * scale;
    const isThin = right - left < THINNEST;
    if (isThin && last?.crowd) {
      last.crowd.push(branch);
      last.right = right;
    } else {
      row.push((last = { left, right, branch, crowd: isThin ? [branch] : undefined }));
    }
    left = right;
  }
}

/**
 * @param {Box[]} row
 * @param {number} x
 */
export function branchInRow(row, x) {
  const box = row.find(({ left, right }) => left <= x && x < right);
  if (!box?.crowd) return box?.branch;
  let toPass =
    (sum(box.crowd.map((each) => each.weight)) * (x - box.left)) / (box.right - box.left);
  return box.crowd.find((each) => (toPass -= each.weight) < 0);
}
