// The table of functions, and beside it the callers and callees of the one that is chosen.

import { Branch } from "./branch.js";
import { byId } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { listFunctions } from "./functions.js";
import { Memo } from "./scene.js";
import { NAME_HEADING, Table } from "./table.js";

/** @import { Item } from "./branch.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Update } from "./state.js" */

export class FlatView {
  #memo = new Memo();
  #sort = "";
  /** @type {Table<Item>} */
  #table;
  /** @type {((scene: Scene, name: number) => void)[]} */
  #sides;

  /**
   * @param {Update} update
   * @param {(item: Item) => void} onPoint
   * @param {string[]} names
   */
  constructor(update, onPoint, names) {
    this.#table = new Table(byId("functions"), {
      onSelect: (item, click) => update({ function: names[item.name] }, { replace: !click }),
      onSort: (heading) => update({ sort: heading === this.#sort ? `-${heading}` : heading }),
    });
    this.#sides = [neighbours("callers", onPoint), neighbours("callees", onPoint)];
  }

  /** @param {Scene} scene */
  show(scene) {
    const { state, recording, reading } = scene;
    this.#sort = state.sort || reading.usualSort;
    const rows = this.rows(scene);
    const named = this.#functions(scene).find(
      ({ name }) => recording.names[name] === state.function,
    );
    const chosen = named ?? rows.at(0);
    const heading = this.#sort.replace(/^-/, "");
    const isAscending = (heading === NAME_HEADING) === (heading === this.#sort);
    this.#table.show(scene, rows, chosen, { heading, isAscending });
    byId("neighbours").hidden = !chosen;
    if (chosen) for (const show of this.#sides) show(scene, chosen.name);
    return chosen;
  }

  /**
   * The functions that match the search, in the order chosen.
   * @param {Scene} scene
   */
  rows(scene) {
    const { reading, search, state } = scene;
    return this.#memo.get("rows", [reading, search, state.sort], () => {
      const sort = state.sort || reading.usualSort;
      const column = reading.columns.find(({ heading }) => heading === sort.replace(/^-/, ""));
      const sign = sort.startsWith("-") ? -1 : 1;
      return this.#functions(scene)
        .filter((item) => !search || search.isMatch[item.name])
        .map((item) => ({ item, value: column ? column.value(item) : -item.name }))
        .sort((a, b) => sign * (b.value - a.value) || b.item.weight - a.item.weight)
        .map(({ item }) => item);
    });
  }

  /** @param {Scene} scene */
  #functions({ stacks, leastWeight }) {
    return this.#memo.get("functions", [stacks], () =>
      listFunctions(stacks).filter((item) => item.weight >= leastWeight),
    );
  }
}

/**
 * Sets up the graph on one side of a function, and gives what shows it.
 * @param {"callers" | "callees"} side
 * @param {(item: Item) => void} onPoint
 */
function neighbours(side, onPoint) {
  const memo = new Memo();
  /** @type {{scene: Scene, place: {zoom: Branch}} | undefined} */
  let shown;
  const draw = () => {
    if (shown)
      graph.show({ scene: shown.scene, zoom: shown.place.zoom, hangs: side === "callees" });
  };
  const graph = new FlameGraph(byId(side), {
    onPoint,
    onZoom(branch) {
      if (shown) shown.place.zoom = branch;
      draw();
      onPoint(branch);
    },
  });
  return (/** @type {Scene} */ scene, /** @type {number} */ name) => {
    const start = () => ({ zoom: Branch.ofFunction(scene.stacks, name, side) });
    shown = { scene, place: memo.get("place", [scene.stacks, name], start) };
    draw();
  };
}
