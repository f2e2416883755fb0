// Joins the parts: a change of state makes a new scene, and every part shows it.

import { byId, onPixelRatioChange } from "./dom.js";
import { Finder } from "./finder.js";
import { FlameGraph } from "./flame.js";
import { FlatView } from "./flat.js";
import { Footer } from "./footer.js";
import { Header } from "./header.js";
import { Palette } from "./palette.js";
import { fromFragment, toFragment } from "./state.js";
import { ThreadPicker } from "./threads.js";
import { Timeline } from "./timeline.js";
import { hideTooltip } from "./tooltip.js";
import { TreeView } from "./tree.js";

/** @import { Branch, Item } from "./branch.js" */
/** @import { Director, Scene } from "./scene.js" */
/** @import { State, Update } from "./state.js" */

export class App {
  #director;
  #initial;
  #panels;
  #footer;
  /** @type {Record<string, {show(scene: Scene): Item | undefined}>} Each gives its current frame. */
  #views;

  /**
   * @param {Director} director
   * @param {State} initial
   */
  constructor(director, initial) {
    const { recording, difference } = director;
    this.#director = director;
    this.#initial = initial;
    const update = this.update.bind(this);
    const onPoint = (/** @type {Item} */ item) => this.#footer.show(this.scene, item);
    const onZoom = (/** @type {Branch} */ branch) => update({ view: "flame", zoom: branch.path() });
    const flame = new FlameGraph(byId("flame"), { onZoom, onPoint });
    const flat = new FlatView(update, onPoint, recording.names);
    this.#views = {
      flame: {
        show: (scene) => flame.show({ scene, zoom: scene.zoom, hangs: scene.state.inverted }),
      },
      tree: new TreeView(byId("tree"), { onZoom, onPoint }),
      flat,
    };
    this.#panels = [
      new Header(recording, update, difference !== null),
      new Timeline(update, recording.calls),
      new ThreadPicker(update),
      new Finder(update, (scene) => flat.rows(scene)),
    ];
    this.#footer = new Footer(update);

    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    const stateInUrl = () => fromFragment(location.hash, initial, recording);
    const setTheme = (/** @type {boolean} */ isDark) =>
      this.#show(this.scene.state, new Palette(isDark));
    prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
    byId("theme").onclick = () => setTheme(!this.scene.palette.isDark);
    addEventListener("hashchange", () => this.#show(stateInUrl()));
    onPixelRatioChange(() => this.#show(this.scene.state));

    this.scene = director.stage(stateInUrl(), new Palette(prefersDark.matches));
    this.#show(this.scene.state);
    if (parent === window) this.focusView();
  }

  /**
   * @param {Partial<State>} change
   * @param {{replace?: boolean}} options To replace is to leave no step for the Back button.
   */
  update(change, { replace = false } = {}) {
    const before = this.scene.state;
    const state = { ...before, ...change };
    this.#show(state);
    if (state.view !== before.view) this.focusView();
    const fragment = toFragment(state, this.#initial);
    if (fragment === toFragment(before, this.#initial)) return;
    try {
      history[replace ? "replaceState" : "pushState"](null, "", fragment);
    } catch (error) {
      // A notebook's frame has no URL of its own.
      if (!(error instanceof DOMException)) throw error;
    }
  }

  focusView() {
    const { view } = this.scene.state;
    byId(view === "flat" ? "functions" : view).focus({ preventScroll: true });
  }

  /**
   * @param {State} state
   * @param {Palette} palette
   */
  #show(state, palette = this.scene.palette) {
    const scene = (this.scene = this.#director.stage(state, palette));
    const isEmpty = scene.stacks.total === 0;
    hideTooltip();
    byId("empty").hidden = !isEmpty;
    for (const view of Object.keys(this.#views)) byId(view).hidden = isEmpty || view !== state.view;
    for (const panel of this.#panels) panel.show(scene);
    this.#footer.show(scene, isEmpty ? undefined : this.#views[state.view].show(scene));
  }
}
