// The box that follows the pointer.

import { byId, element } from "./dom.js";
import { clamp } from "./numbers.js";

const TOOLTIP_GAP = 14;
const LONGEST_HEADING = 600;

/**
 * @param {MouseEvent} pointer
 * @param {string} heading
 * @param {[string, string][]} figures
 */
export function showTooltip({ clientX, clientY }, heading, figures) {
  const tooltip = byId("tooltip");
  const text = heading.length > LONGEST_HEADING ? `${heading.slice(0, LONGEST_HEADING)}…` : heading;
  const rows = figures.flatMap(([term, value]) => [
    element("dt", {}, term),
    element("dd", {}, value),
  ]);
  tooltip.replaceChildren(element("strong", {}, text), element("dl", {}, ...rows));
  tooltip.hidden = false;
  const { offsetWidth, offsetHeight } = tooltip;
  const x = clamp(clientX + TOOLTIP_GAP, 0, innerWidth - offsetWidth - 8);
  const fitsBelow = clientY + TOOLTIP_GAP + offsetHeight < innerHeight;
  const y = fitsBelow ? clientY + TOOLTIP_GAP : Math.max(clientY - TOOLTIP_GAP - offsetHeight, 0);
  tooltip.style.translate = `${Math.round(x)}px ${Math.round(y)}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
