// Each function's self and total, over all the places that it is called from.

import { heaviestKind } from "./branch.js";

/** @import { Item } from "./branch.js" */
/** @import { Measure, Stacks } from "./stacks.js" */

/**
 * @param {Stacks} stacks
 * @returns {Item[]}
 */
export function listFunctions(stacks) {
  const { names, kinds } = stacks.recording;
  /** @type {WeakMap<Measure, Measure>} */
  const known = new WeakMap();
  const byName = (/** @type {Measure} */ measure) => {
    const sums = known.get(measure) ?? sumByName(stacks, measure);
    known.set(measure, sums);
    return sums;
  };
  const weightByKind = names.map(() => kinds.map(() => 0));
  for (let node = 1; node < stacks.parents.length; node++) {
    weightByKind[stacks.nameOf(node)][stacks.kindOf(node)] += stacks.weight.totals[node];
  }
  /** @type {Item[]} */
  const functions = names.map((_, name) => ({
    name,
    kind: heaviestKind(weightByKind[name]),
    weight: byName(stacks.weight).totals[name],
    total: (measure) => byName(measure).totals[name],
    self: (measure) => byName(measure).selves[name],
  }));
  return functions.filter((each) => each.weight > 0);
}

/**
 * @param {Stacks} stacks
 * @param {Measure} measure
 */
function sumByName(stacks, measure) {
  const { outermost, recording } = stacks;
  const selves = new Float64Array(recording.names.length);
  const totals = new Float64Array(recording.names.length);
  for (let node = 1; node < outermost.length; node++) {
    selves[stacks.nameOf(node)] += measure.selves[node];
    if (outermost[node]) totals[stacks.nameOf(node)] += measure.totals[node];
  }
  return { selves, totals };
}
