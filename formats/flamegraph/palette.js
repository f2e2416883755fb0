// The colours of the light and the dark theme, for what is drawn on a canvas.

/** @import { Kind } from "./payload.js" */

const SHADE_STEPS = [0, 4, -1, 3, -2, 2, -3, 1, -4];

export class Palette {
  /** @type {Map<Kind, string[]>} */
  #shadesOfKind = new Map();

  /**
   * Also sets the theme of the whole page.
   * @param {boolean} isDark
   */
  constructor(isDark) {
    document.documentElement.classList.toggle("dark", isDark);
    const style = getComputedStyle(document.documentElement);
    const variable = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    this.isDark = isDark;
    this.paper = variable("paper");
    this.line = variable("line");
    this.ink = variable("ink");
    this.frameInk = variable("frame-ink");
    this.faint = variable("faint");
    this.accent = variable("accent");
    this.highlight = variable("highlight");
    this.bar = variable("bar");
    this.match = variable("match");
    this.pause = variable("pause");
    this.thrown = variable("thrown");
    this.matchedFrame = this.#shade(314, 90, 0);
  }

  /**
   * Neighbours of one kind differ a little, so that they can be told apart.
   * @param {Kind} kind
   * @param {number} name
   */
  ofKind(kind, name = 0) {
    let shades = this.#shadesOfKind.get(kind);
    if (!shades) {
      shades = SHADE_STEPS.map((step) =>
        this.#shade(kind.hue + step, kind.saturation, 0.75 * step),
      );
      this.#shadesOfKind.set(kind, shades);
    }
    return shades[name % shades.length];
  }

  /** @param {number} change From -1, which is deep blue, through grey to 1, which is deep red. */
  ofChange(change) {
    if (change === 0) return this.#shade(220, 8, this.isDark ? -3 : 13);
    const strength = Math.abs(change);
    return this.#shade(change > 0 ? 2 : 216, 70 + 25 * strength, 12 - 18 * strength);
  }

  /**
   * @param {number} hue
   * @param {number} saturation
   * @param {number} paleness How much lighter than a usual frame, in percent.
   */
  #shade(hue, saturation, paleness) {
    return this.isDark
      ? `hsl(${hue} ${saturation * 0.66}% ${62 + paleness}%)`
      : `hsl(${hue} ${saturation}% ${74 + paleness}%)`;
  }
}
