// The list from which threads are picked.

import { byId, element, inputById } from "./dom.js";
import { clamp, counted, formatWeight } from "./numbers.js";

/** @import { Scene } from "./scene.js" */
/** @import { Update } from "./state.js" */

const MOST_LISTED = 500;

export class ThreadPicker {
  #button = byId("pick-threads");
  #panel = byId("threads");
  #filter = inputById("thread-filter");
  /** @type {Scene | undefined} */
  #scene;
  /** @type {number[]} Those that pass the filter, heaviest first. */
  #listed = [];
  #isOpen = false;
  #update;

  /** @param {Update} update */
  constructor(update) {
    this.#update = update;
    this.#panel.addEventListener("beforetoggle", (event) => {
      this.#isOpen = event.newState === "open";
      const { left, bottom } = this.#button.getBoundingClientRect();
      this.#panel.style.inset = `${bottom + 4}px auto auto ${clamp(left, 8, innerWidth - 488)}px`;
      this.#list();
    });
    this.#panel.addEventListener("toggle", () => this.#isOpen && this.#filter.focus());
    const pickListed = () => update({ threads: this.#filter.value ? this.#listed : null });
    this.#filter.addEventListener("input", () => this.#list());
    this.#filter.addEventListener("keydown", ({ key }) => key === "Enter" && pickListed());
    byId("listed-threads").onclick = pickListed;
    byId("no-threads").onclick = () => update({ threads: [] });
    const [byThread, byProcess] = [inputById("by-thread"), inputById("by-process")];
    byThread.onchange = () => update({ byThread: byThread.checked, zoom: [] });
    byProcess.onchange = () => update({ byProcess: byProcess.checked, zoom: [] });
  }

  /** @param {Scene} scene */
  show(scene) {
    const isNewList = scene.inSpan !== this.#scene?.inSpan;
    this.#scene = scene;
    this.#button.hidden = scene.isDifference;
    inputById("by-thread").checked = scene.state.byThread;
    inputById("by-process").checked = scene.state.byProcess;
    if (isNewList) this.#list();
    else this.#tick();
  }

  #list() {
    if (!this.#scene || !this.#isOpen) return;
    const { profile, recording, inSpan } = this.#scene;
    /** @type {Map<number, number>} */
    const weights = new Map();
    profile.threads.forEach((thread, cell) => {
      weights.set(thread, (weights.get(thread) ?? 0) + (inSpan(cell) ? profile.weights[cell] : 0));
    });
    const wanted = this.#filter.value.toLowerCase();
    const found = [...weights]
      .filter(([thread]) => recording.threads[thread].label.toLowerCase().includes(wanted))
      .sort(([, a], [, b]) => b - a);
    this.#listed = found.map(([thread]) => thread);

    const rows = found.slice(0, MOST_LISTED).map(([thread, weight]) => {
      const { label } = recording.threads[thread];
      const onchange = () => this.#toggle(thread);
      const box = element("input", { type: "checkbox", value: String(thread), onchange });
      return element(
        "li",
        {},
        element("label", { title: label }, box, " ", label),
        element("small", {}, formatWeight(weight, profile.unit)),
        element("button", { onclick: () => this.#update({ threads: [thread] }) }, "only"),
      );
    });
    const unlisted = found.length - rows.length;
    if (unlisted)
      rows.push(element("li", {}, `Filter to find ${counted(unlisted, "more threads")}`));
    byId("thread-list").replaceChildren(...rows);
    byId("listed-threads").textContent = wanted ? "These" : "All";
    this.#tick();
  }

  #tick() {
    const picked = this.#scene?.threads && new Set(this.#scene.threads);
    for (const box of byId("thread-list").querySelectorAll("input")) {
      box.checked = picked?.has(Number(box.value)) ?? true;
    }
  }

  /** @param {number} thread */
  #toggle(thread) {
    if (!this.#scene) return;
    const all = new Set(this.#scene.profile.threads);
    const picked = new Set(this.#scene.threads ?? all);
    if (!picked.delete(thread)) picked.add(thread);
    this.#update({ threads: [...all].every((each) => picked.has(each)) ? null : [...picked] });
  }
}
