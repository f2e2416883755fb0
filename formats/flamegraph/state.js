// All that the reader has chosen. It is kept in the URL's fragment, so links and Back work.

/** @import { Span } from "./buckets.js" */
/** @import { Recording, Shaping } from "./payload.js" */

/**
 * @typedef {object} State
 * @property {string} profile
 * @property {string} view
 * @property {boolean} reverse
 * @property {boolean} inverted
 * @property {boolean} fit Whether rows shrink until all are in the window.
 * @property {boolean} alphabetical
 * @property {boolean} byThread
 * @property {boolean} byProcess
 * @property {Span | null} range
 * @property {number[] | null} threads
 * @property {number[]} zoom A path of names.
 * @property {string} search
 * @property {string} function
 * @property {string} sort A column's heading; after a `-`, in the opposite order.
 *
 * @typedef {(change: Partial<State>, options?: {replace?: boolean}) => void} Update
 */

export const VIEWS = ["flame", "tree", "flat"];

/**
 * @param {Recording} recording
 * @param {Shaping} shaping
 * @returns {State}
 */
export function initialState(recording, shaping) {
  return {
    profile: recording.profiles[0].name,
    view: shaping.opens_at,
    reverse: shaping.reverse,
    inverted: shaping.inverted,
    fit: false,
    alphabetical: false,
    byThread: shaping.threads,
    byProcess: shaping.processes,
    range: null,
    threads: null,
    zoom: [],
    search: "",
    function: "",
    sort: "",
  };
}

/**
 * @param {State} state
 * @param {State} initial What goes without saying.
 */
export function toFragment(state, initial) {
  const spell = (/** @type {State[keyof State]} */ value) =>
    Array.isArray(value) ? value.join("_") : String(value);
  const keys = /** @type {(keyof State)[]} */ (Object.keys(state));
  const changed = keys.filter((key) => spell(state[key]) !== spell(initial[key]));
  return `#${new URLSearchParams(changed.map((key) => [key, spell(state[key])]))}`;
}

/**
 * Anyone can write a fragment, so what makes no sense is passed over.
 * @param {string} fragment
 * @param {State} initial
 * @param {Recording} recording
 * @returns {State}
 */
export function fromFragment(fragment, initial, recording) {
  const given = new URLSearchParams(fragment.slice(1));
  const flag = (/** @type {keyof State} */ key) => (given.get(key) ?? `${initial[key]}`) === "true";
  const list = (/** @type {keyof State} */ key) => {
    const values = given.get(key)?.split("_").filter(Boolean).map(Number);
    return values?.every(Number.isFinite) ? values : null;
  };
  const range = list("range");
  const threads = list("threads");
  return {
    profile:
      recording.profiles.find((each) => each.name === given.get("profile"))?.name ??
      initial.profile,
    view: VIEWS.find((each) => each === given.get("view")) ?? initial.view,
    reverse: flag("reverse"),
    inverted: flag("inverted"),
    fit: flag("fit"),
    alphabetical: flag("alphabetical"),
    byThread: flag("byThread"),
    byProcess: flag("byProcess"),
    range: range?.length === 2 ? [range[0], range[1]] : null,
    threads: threads && [...new Set(threads)].filter((each) => each in recording.threads),
    zoom: list("zoom") ?? [],
    search: given.get("search") ?? "",
    function: given.get("function") ?? "",
    sort: given.get("sort") ?? "",
  };
}
