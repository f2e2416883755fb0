// Which frames match a regular expression, and how much their stacks weigh.

/** @import { Branch } from "./branch.js" */
/** @import { Profile, Recording } from "./payload.js" */
/** @import { Measure } from "./stacks.js" */

export const MOST_MATCHES = 200;

export class Search {
  /**
   * @param {string} text A SyntaxError is thrown if it is no regular expression.
   * @param {Recording} recording
   * @param {Profile} profile
   * @param {{byThread: boolean, byProcess: boolean}} split
   */
  constructor(text, recording, profile, { byThread, byProcess }) {
    const hasCapital = /\p{Lu}/u.test(text.replace(/\\./g, ""));
    const pattern = new RegExp(text, hasCapital ? "" : "i");
    const { names, nameOfFrame, parents, frames, threads } = recording;
    /** By name. */
    this.isMatch = names.map((name) => pattern.test(name));

    const frameMatches = Uint8Array.from(nameOfFrame, (name) => Number(this.isMatch[name]));
    const stackMatches = new Uint8Array(parents.length);
    for (let node = 1; node < parents.length; node++) {
      stackMatches[node] = stackMatches[parents[node]] | frameMatches[frames[node]];
    }
    const threadMatches = threads.map(
      (each) =>
        (byThread && frameMatches[each.frame]) || (byProcess && frameMatches[each.processFrame]),
    );
    /** By cell: its weight if its stack has a match, and otherwise 0. */
    this.weights = profile.weights.map((weight, cell) =>
      stackMatches[profile.nodes[cell]] || threadMatches[profile.threads[cell]] ? weight : 0,
    );
  }

  /**
   * The matches that lie under no other, heaviest first, up to one more than MOST_MATCHES.
   * @param {Branch} root
   * @param {number} leastWeight
   */
  findIn(root, leastWeight) {
    const matched = root.stacks.measure(this.weights);
    const found = [];
    const queue = [{ branch: root, weight: root.total(matched) }];
    for (let next = queue.pop(); next && found.length <= MOST_MATCHES; next = queue.pop()) {
      const { branch } = next;
      if (branch !== root && this.isMatch[branch.name]) found.push(branch);
      else enqueueChildren(queue, branch, matched, leastWeight);
    }
    return found;
  }
}

/**
 * @param {{branch: Branch, weight: number}[]} queue Lightest first, by matched weight.
 * @param {Branch} parent
 * @param {Measure} matched
 * @param {number} leastWeight
 */
function enqueueChildren(queue, parent, matched, leastWeight) {
  for (const branch of parent.children) {
    const weight = branch.total(matched);
    if (weight === 0 || branch.weight < leastWeight) continue;
    let [low, high] = [0, queue.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (queue[middle].weight <= weight) low = middle + 1;
      else high = middle;
    }
    queue.splice(low, 0, { branch, weight });
  }
}
