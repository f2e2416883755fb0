// The search box: the matched share, and the steps from match to match.

import { byId, inputById } from "./dom.js";
import { formatShare, formatWeight } from "./numbers.js";
import { Memo } from "./scene.js";
import { MOST_MATCHES } from "./search.js";

/** @import { Item } from "./branch.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Update } from "./state.js" */

export class Finder {
  #memo = new Memo();
  #input = inputById("search");
  /** @type {Scene | undefined} */
  #scene;
  #update;
  #functions;

  /**
   * @param {Update} update
   * @param {(scene: Scene) => Item[]} functions The rows of the flat table.
   */
  constructor(update, functions) {
    this.#update = update;
    this.#functions = functions;
    this.#input.addEventListener("input", () =>
      update({ search: this.#input.value }, { replace: true }),
    );
    this.#input.addEventListener("keydown", (event) => {
      if (event.key === "Enter") this.step(event.shiftKey ? -1 : 1);
    });
    byId("next").onclick = () => this.step(1);
    byId("previous").onclick = () => this.step(-1);
  }

  /** @param {Scene} scene */
  show(scene) {
    const { state, search, stacks, profile } = scene;
    this.#scene = scene;
    if (this.#input.value !== state.search) this.#input.value = state.search;
    const weight = search ? stacks.measure(search.weights).totals[0] : 0;
    const share = weight ? `${formatShare(weight / stacks.total)} matched` : "no match";
    byId("matched").textContent = search ? share : state.search && "not a valid regex";
    byId("matched").title = weight
      ? `${formatWeight(weight, profile.unit)} in stacks with a match`
      : "";
    for (const id of ["next", "previous"]) byId(id).toggleAttribute("disabled", !weight);
  }

  /** @param {1 | -1} direction */
  step(direction) {
    const scene = this.#scene;
    if (!scene?.search) return;
    const { state, search, root, recording } = scene;
    if (state.view === "flat") {
      const names = this.#functions(scene).map(({ name }) => recording.names[name]);
      const go = (/** @type {string} */ name) => this.#update({ function: name });
      return stepThrough(names, state.function, direction, go, "");
    }
    const found = this.#memo.get("found", [search, root], () =>
      search.findIn(root, scene.leastWeight),
    );
    const more = found.length > MOST_MATCHES ? "+" : "";
    const go = (/** @type {typeof root} */ branch) => this.#update({ zoom: branch.path() });
    stepThrough(found.slice(0, MOST_MATCHES), scene.zoom, direction, go, more);
  }
}

/**
 * @template Match
 * @param {Match[]} matches
 * @param {Match} current
 * @param {1 | -1} direction
 * @param {(match: Match) => void} go
 * @param {string} more What follows the count.
 */
function stepThrough(matches, current, direction, go, more) {
  if (matches.length === 0) return;
  const from = direction > 0 ? matches.indexOf(current) : Math.max(matches.indexOf(current), 0);
  const at = (from + direction + matches.length) % matches.length;
  go(matches[at]);
  byId("matched").append(` · ${at + 1} of ${matches.length}${more}`);
}
