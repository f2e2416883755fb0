// What stands above the graph: what was recorded, what is selected, and what the colours mean.

import { byId, element, swatch } from "./dom.js";
import { withoutQualifiers } from "./labels.js";
import { counted, formatShare, formatWeight } from "./numbers.js";
import { Memo } from "./scene.js";

/** @import { Recording } from "./payload.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Update } from "./state.js" */

const SWITCHES = /** @type {const} */ (["reverse", "inverted", "fit", "alphabetical"]);

export class Header {
  #memo = new Memo();

  /**
   * @param {Recording} recording
   * @param {Update} update
   * @param {boolean} isDifference
   */
  constructor({ profiles }, update, isDifference) {
    for (const { name, total, unit } of profiles) {
      const onclick = () => update({ profile: name });
      const button = element("button", { value: name, onclick }, name);
      if (isDifference) button.title = "What the width of a frame stands for";
      else button.append(element("small", {}, formatWeight(total, unit)));
      byId("profiles").append(button);
    }
    for (const button of byId("views").querySelectorAll("button")) {
      button.onclick = () => update({ view: button.value });
    }
    for (const name of SWITCHES) {
      // A path of names means nothing once the stacks run the other way.
      const zoom = name === "reverse" ? { zoom: [] } : {};
      byId(name).onclick = () => update({ [name]: byId(name).ariaPressed !== "true", ...zoom });
    }
    byId("clear-range").onclick = () => update({ range: null });
    byId("clear-threads").onclick = () => update({ threads: null });
    byId("clear-zoom").onclick = () => update({ zoom: [] });
  }

  /** @param {Scene} scene */
  show(scene) {
    const { state, profile, reading, palette } = scene;
    const { clock } = profile;
    press("profiles", profile.name);
    press("views", state.view);
    for (const name of SWITCHES) {
      const shapesTree = name === "reverse" || name === "alphabetical";
      const applies = state.view === "flame" || (state.view === "tree" && shapesTree);
      byId(name).ariaPressed = String(state[name]);
      byId(name).toggleAttribute("disabled", !applies);
    }
    this.#memo.get("lists", [reading], () => {
      const legend = reading.legend();
      if (clock?.pauses.length) {
        const longest = counted(clock.pauses.length, "longest GC pauses");
        legend.push([palette.pause, clock.hasAllPauses ? "GC pause" : longest]);
      }
      const keys = legend.map(([colour, text]) => element("li", {}, swatch(colour), text));
      byId("legend").replaceChildren(...keys);
      byId("facts").replaceChildren(...profile.facts.map((fact) => element("li", {}, fact)));
      byId("notes").replaceChildren(...profile.notes.map((note) => element("li", {}, note)));
    });
    showScope(scene);
  }
}

/**
 * @param {string} group
 * @param {string} value
 */
function press(group, value) {
  for (const button of byId(group).querySelectorAll("button")) {
    button.ariaPressed = String(button.value === value);
  }
}

/** @param {Scene} scene */
function showScope({
  state,
  recording,
  profile,
  stacks,
  buckets,
  span,
  threads,
  zoom,
  isDifference,
}) {
  const amount = formatWeight(stacks.total, profile.unit);
  const share = span || threads ? ` (${formatShare(stacks.total / profile.total)})` : "";
  const width = profile.name === "both" ? "the mean of before and after" : profile.name;
  byId("selected").textContent = isDifference ? `Width: ${width}` : amount + share;
  const onlyThread = threads?.length === 1 && recording.threads[threads[0]].label;
  const isZoomed = zoom.parent && state.view !== "flat";
  const chips = {
    "clear-range": span && buckets?.describe(span),
    "clear-threads": threads && (onlyThread || counted(threads.length, "threads")),
    "clear-zoom": isZoomed && `Zoom: ${withoutQualifiers(recording.names[zoom.name], 2)}`,
  };
  for (const [id, text] of Object.entries(chips)) {
    Object.assign(byId(id), { hidden: !text, textContent: text || "" });
  }
}
