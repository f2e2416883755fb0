// Starts the page.

import { App } from "./app.js";
import { Difference } from "./difference.js";
import { byId } from "./dom.js";
import { listenToKeys } from "./keys.js";
import { unpackRecording } from "./payload.js";
import { Director } from "./scene.js";
import { initialState } from "./state.js";

/** @import { Payload } from "./payload.js" */

/** @param {unknown} error */
function reportFailure(error) {
  byId("failure").textContent = `This page failed, and what it shows may be wrong: ${error}`;
  byId("failure").hidden = false;
}

async function start() {
  /** @type {Payload} */
  const payload = JSON.parse(byId("data").textContent);
  const recording = await unpackRecording(payload, byId("planes").textContent.trim().split(" "));
  const { comparison, view } = payload;
  const difference = comparison ? new Difference(recording.profiles, comparison) : null;
  if (difference) recording.profiles = difference.profiles;
  document.body.ariaBusy = "false";
  const director = new Director(recording, difference, view.minwidth);
  listenToKeys(new App(director, initialState(recording, view)));
  performance.mark("drawn");
}

addEventListener("error", ({ error }) => error && reportFailure(error));
start().catch(reportFailure);
