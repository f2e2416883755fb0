// The current frame's figures, and what can be done with it.

import { Branch } from "./branch.js";
import { byId, copyToClipboard } from "./dom.js";

/** @import { Item } from "./branch.js" */
/** @import { Scene } from "./scene.js" */
/** @import { Update } from "./state.js" */

export class Footer {
  #name = "";
  /** @type {string[]} */
  #stack = [];

  /** @param {Update} update */
  constructor(update) {
    const copy = byId("copy");
    byId("show-function").onclick = () => update({ view: "flat", function: this.#name });
    copy.onclick = async () => {
      const isCopied = await copyToClipboard([...this.#stack].reverse().join("\n"));
      copy.textContent = isCopied ? "Copied" : "Copying was refused";
    };
  }

  /**
   * @param {Scene} scene
   * @param {Item | undefined} item
   */
  show({ recording, reading }, item) {
    this.#name = item ? recording.names[item.name] : "";
    this.#stack = item instanceof Branch ? item.stack() : item ? [this.#name] : [];
    const figures = item ? reading.figures(item).filter(([term]) => term !== "Kind") : [];
    Object.assign(byId("current-name"), { textContent: this.#name, title: this.#name });
    byId("current-figures").textContent = figures
      .slice(0, 3)
      .filter(([term]) => term !== "Exactly" && term !== "File")
      .map((pair) => pair.join(" "))
      .join(" · ");
    byId("copy").textContent = "Copy stack";
    for (const id of ["show-function", "copy"]) {
      byId(id).toggleAttribute("disabled", this.#stack.length === 0);
    }
  }
}
