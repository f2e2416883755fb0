// The keys that work anywhere on the page. Graphs and tables handle their own arrows.

import { byId, inputById } from "./dom.js";
import { VIEWS } from "./state.js";

/** @import { App } from "./app.js" */

/** @type {Record<string, string | undefined>} */
const BUTTON_OF_KEY = {
  0: "clear-zoom",
  n: "next",
  N: "previous",
  f: "show-function",
  c: "copy",
  r: "reverse",
  i: "inverted",
  h: "fit",
  a: "alphabetical",
  t: "pick-threads",
  d: "theme",
  "?": "show-help",
};

/** @param {App} app */
export function listenToKeys(app) {
  addEventListener("keydown", (event) => {
    const action = actionOf(event, app);
    if (!action) return;
    event.preventDefault();
    action();
  });
}

/**
 * @param {KeyboardEvent} event
 * @param {App} app
 */
function actionOf({ key, target, ctrlKey, metaKey, altKey }, app) {
  const search = () => inputById("search").select();
  // The browser's own search cannot see into a canvas.
  if ((ctrlKey || metaKey) && key === "f") return search;
  if (ctrlKey || metaKey || altKey) return null;
  if (key === "Escape") return document.querySelector(":popover-open") ? null : () => back(app);
  if (target instanceof HTMLInputElement && target.type === "search") return null;
  if (key.startsWith("Arrow") && target instanceof Element && !target.closest("main, [popover]")) {
    return () => handToView(key, app);
  }
  if (key === "/") return search;
  if (key === "p") return () => nextProfile(app);
  const view = VIEWS[Number(key) - 1];
  if (view) return () => app.update({ view });
  const button = BUTTON_OF_KEY[key];
  return button && !byId(button).hidden ? () => byId(button).click() : null;
}

/**
 * Arrows go on working after a click on a button has taken the focus.
 * @param {string} key
 * @param {App} app
 */
function handToView(key, app) {
  app.focusView();
  document.activeElement?.dispatchEvent(new KeyboardEvent("keydown", { key }));
}

/** @param {App} app */
function back(app) {
  const { state, zoom } = app.scene;
  if (state.search) app.update({ search: "" });
  else if (zoom.parent) app.update({ zoom: [] });
  else app.update({ range: null });
  app.focusView();
}

/** @param {App} app */
function nextProfile(app) {
  const { recording, profile } = app.scene;
  const next = recording.profiles[recording.profiles.indexOf(profile) + 1] ?? recording.profiles[0];
  app.update({ profile: next.name });
}
