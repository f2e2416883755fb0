// Reads what `payload.py` wrote.

import { sum } from "./numbers.js";

/**
 * @typedef {{length: number, planes: (number | {word: number})[]}} Planes Each is one byte
 *   repeated, or says which of the words holds it.
 * @typedef {{name: string, legend: string, hue: number, saturation: number}} Kind
 * @typedef {{scale: number, isNormalized: boolean, noiseInStandardErrors: number}} Comparison
 * @typedef {Record<"nodes" | "threads" | "times_ns" | "weights" | "counts", Planes>} PackedCells
 *
 * @typedef {object} Clock Times are in ns since 1970.
 * @property {number} bucketShift
 * @property {[number, number]} span
 * @property {[number, number][]} pauses The start and length of each.
 * @property {boolean} hasAllPauses If not, it has the longest.
 *
 * @typedef {object} TracedCall
 * @property {number} start
 * @property {number} ns
 * @property {string} method
 * @property {string} thread
 * @property {string} outcome Empty if it was not recorded.
 *
 * @typedef {object} Shaping The command line's options.
 * @property {boolean} threads
 * @property {boolean} processes
 * @property {boolean} reverse
 * @property {boolean} inverted
 * @property {number} minwidth
 * @property {string} opens_at
 *
 * @typedef {object} About
 * @property {string} name
 * @property {string} unit
 * @property {string[]} facts
 * @property {string[]} notes
 * @property {Clock | null} clock
 *
 * @typedef {object} Payload
 * @property {Shaping} view
 * @property {TracedCall[]} calls The slowest.
 * @property {Kind[]} kinds
 * @property {string[]} frameNames
 * @property {number[]} frameKinds
 * @property {[string, string][]} sourceFiles The name of a frame, and its file.
 * @property {[string, string][]} threads
 * @property {Planes} parentDistances How far back each node's parent is, which is mostly 1.
 * @property {Planes} labels
 * @property {(About & {cells: PackedCells})[]} profiles
 * @property {Comparison} [comparison]
 *
 * @typedef {object} Cells Columns, with a row for each node, thread and time bucket.
 * @property {Int32Array} nodes
 * @property {Int32Array} threads
 * @property {Float64Array} times
 * @property {Float64Array} weights
 * @property {Float64Array} counts
 *
 * @typedef {About & Cells & {total: number}} Profile
 * @typedef {{label: string, frame: number, processFrame: number}} Thread
 *
 * @typedef {object} Recording
 * @property {Kind[]} kinds
 * @property {string[]} names Distinct and sorted. Elsewhere a name is a position in these.
 * @property {Int32Array} nameOfFrame
 * @property {number[]} kindOfFrame
 * @property {Map<string, string>} sourceFiles
 * @property {TracedCall[]} calls
 * @property {number} rootFrame
 * @property {Thread[]} threads
 * @property {Int32Array} parents Of the tree that all profiles share. Node 0 is the root.
 * @property {Int32Array} frames
 * @property {Profile[]} profiles
 */

/**
 * @param {Payload} payload
 * @param {string[]} words Deflated planes, in base64.
 * @returns {Promise<Recording>}
 */
export async function unpackRecording(payload, words) {
  const frameNames = [...payload.frameNames];
  const kindOfFrame = [...payload.frameKinds];
  const marker = payload.kinds.findIndex((kind) => kind.name === "marker");
  const addMarker = (/** @type {string} */ name) => {
    kindOfFrame.push(marker);
    return frameNames.push(name) - 1;
  };
  const rootFrame = addMarker("all");
  const processes = [...new Set(payload.threads.map(([, process]) => process))];
  const processFrames = new Map(processes.map((process) => [process, addMarker(process)]));
  const threads = payload.threads.map(([thread, process]) => ({
    label: thread.slice(1, -1) + (processes.length > 1 ? ` ${process}` : ""),
    frame: addMarker(thread),
    processFrame: processFrames.get(process) ?? rootFrame,
  }));
  const names = [...new Set(frameNames)].sort();
  const positions = new Map(names.map((name, position) => [name, position]));
  const nameOfFrame = Int32Array.from(frameNames, (name) => positions.get(name) ?? 0);

  const [parents, frames, profiles] = await Promise.all([
    unpackIndexes(payload.parentDistances, words),
    unpackIndexes(payload.labels, words),
    Promise.all(payload.profiles.map((profile) => unpackProfile(profile, words))),
  ]);
  for (let node = 0; node < parents.length; node++) parents[node] = node - parents[node];
  frames[0] = rootFrame;
  const { kinds, calls } = payload;
  const naming = { names, nameOfFrame, kindOfFrame, sourceFiles: new Map(payload.sourceFiles) };
  return { kinds, calls, ...naming, rootFrame, threads, parents, frames, profiles };
}

/**
 * @param {About & {cells: PackedCells}} profile
 * @param {string[]} words
 */
async function unpackProfile({ cells, ...about }, words) {
  const [nodes, threads, times, weights, counts] = await Promise.all([
    unpackIndexes(cells.nodes, words),
    unpackIndexes(cells.threads, words),
    unpackColumn(cells.times_ns, words),
    unpackColumn(cells.weights, words),
    unpackColumn(cells.counts, words),
  ]);
  return { ...about, nodes, threads, times, weights, counts, total: sum(weights) };
}

/**
 * @param {Planes} column
 * @param {string[]} words
 */
async function unpackIndexes(column, words) {
  return new Int32Array(await unpackColumn(column, words));
}

/**
 * @param {Planes} column
 * @param {string[]} words
 */
async function unpackColumn({ length, planes }, words) {
  const values = new Float64Array(length);
  for (const [position, plane] of planes.entries()) {
    if (plane === 0) continue;
    const bytes =
      typeof plane === "number"
        ? new Uint8Array(length).fill(plane)
        : await inflate(words[plane.word]);
    addPlane(values, bytes, 256 ** position);
  }
  return values;
}

/**
 * @param {Float64Array} values
 * @param {Uint8Array} bytes
 * @param {number} worth
 */
function addPlane(values, bytes, worth) {
  for (let row = 0; row < values.length; row++) values[row] += bytes[row] * worth;
}

/** @param {string} base64 */
async function inflate(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const inflated = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(inflated).arrayBuffer());
}
