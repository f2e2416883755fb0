// How one profile's frames are coloured and described. `difference.js` does it for two.

import { Branch } from "./branch.js";
import { counted, formatFigure, formatShare, formatWeight } from "./numbers.js";

/** @import { Item } from "./branch.js" */
/** @import { Palette } from "./palette.js" */
/** @import { Profile } from "./payload.js" */
/** @import { Stacks } from "./stacks.js" */

/**
 * @typedef {object} Column
 * @property {string} heading
 * @property {(item: Item) => number} value What it sorts by.
 * @property {(item: Item) => string} text
 * @property {(item: Item) => string} [style] A CSS class.
 * @property {boolean} [hasBar] Whether the value is a share, to be drawn behind the text.
 * @property {boolean} [isMinor] Whether a narrow window can do without it.
 *
 * @typedef {object} Reading
 * @property {Column[]} columns
 * @property {string} usualSort
 * @property {(item: Item) => string} colour
 * @property {(item: Item) => [string, string][]} figures The most telling first.
 * @property {() => [string, string][]} legend Colours, and what they mean.
 */

/**
 * @param {Stacks} stacks
 * @param {Profile} profile
 * @param {Palette} palette
 * @returns {Reading}
 */
export function readByKind(stacks, { unit, counts }, palette) {
  const { kinds, names, sourceFiles } = stacks.recording;
  const amount = (/** @type {number} */ weight) =>
    `${formatWeight(weight, unit)} (${formatShare(weight / stacks.total)})`;

  /**
   * @param {string} heading
   * @param {(item: Item) => number} value
   * @returns {Column[]}
   */
  const withShare = (heading, value) => [
    { heading, value, text: (item) => formatFigure(value(item), unit), isMinor: true },
    {
      heading: `${heading} %`,
      value: (item) => value(item) / stacks.total,
      text: (item) => formatShare(value(item) / stacks.total),
      hasBar: true,
    },
  ];

  /** @param {Item} item */
  const describeKind = (item) => {
    const weights = item instanceof Branch ? item.weightByKind() : [];
    const mix = [...weights.entries()].filter(([, weight]) => weight > 0);
    if (mix.length < 2) return kinds[item.kind].legend;
    return mix
      .sort(([, a], [, b]) => b - a)
      .map(([kind, weight]) => `${kinds[kind].legend} ${formatShare(weight / item.weight)}`)
      .join(", ");
  };

  return {
    columns: [
      ...withShare("Total", (item) => item.weight),
      ...withShare("Self", (item) => item.self(stacks.weight)),
    ],
    usualSort: "Self %",
    colour: (item) => palette.ofKind(kinds[item.kind], item.name),
    figures(item) {
      /** @type {[string, string][]} */
      const figures = [
        ["Total", amount(item.weight)],
        ["Self", amount(item.self(stacks.weight))],
      ];
      if (unit === "bytes" || unit === "nanoseconds") {
        const events = counted(item.total(stacks.measure(counts)), "events");
        figures.push(["Exactly", `${counted(item.weight, unit)} in ${events}`]);
      }
      const file = sourceFiles.get(names[item.name]);
      if (file) figures.push(["File", file]);
      return [...figures, ["Kind", describeKind(item)]];
    },
    legend() {
      const isPresent = kinds.map(() => false);
      for (let node = stacks.firstFrameNode; node < stacks.parents.length; node++) {
        isPresent[stacks.kindOf(node)] = true;
      }
      const present = kinds.filter((_, kind) => isPresent[kind]);
      return present.map((kind) => [palette.ofKind(kind), kind.legend]);
    },
  };
}
