// Amounts and times as people read them, in the manner of `units.py`.

/** @param {Float64Array | number[]} values */
export function sum(values) {
  let total = 0;
  for (let at = 0; at < values.length; at++) total += values[at];
  return total;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}

const WHOLE_NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/**
 * @param {number} count
 * @param {string} plural
 */
export function counted(count, plural) {
  return `${WHOLE_NUMBERS.format(count)} ${Math.round(count) === 1 ? plural.slice(0, -1) : plural}`;
}

/**
 * Short, for a column: what is counted goes unsaid.
 * @param {number} weight
 * @param {string} unit
 */
export function formatFigure(weight, unit) {
  if (unit === "nanoseconds") return formatDuration(weight);
  if (unit === "bytes") return scaled(weight, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
  return WHOLE_NUMBERS.format(weight);
}

/**
 * @param {number} weight
 * @param {string} unit
 */
export function formatWeight(weight, unit) {
  const isScaled = unit === "nanoseconds" || unit === "bytes";
  return isScaled ? formatFigure(weight, unit) : counted(weight, unit);
}

/** @param {number} share */
export function formatShare(share) {
  return share > 0 && share < 0.00005 ? "<0.01%" : `${(100 * share).toFixed(2)}%`;
}

/** @param {number} ns */
export function formatDuration(ns) {
  if (ns < 60e9) return scaled(ns, 1000, ["ns", "us", "ms", "s"]);
  const seconds = Math.round(ns / 1e9);
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return hours ? `${hours} h ${minutes} min` : `${minutes} min ${seconds % 60} s`;
}

/**
 * A time from the start of the recording, with the digits that tell it from one a step away.
 * @param {number} ns
 * @param {number} stepNs
 */
export function formatOffset(ns, stepNs) {
  const digits = clamp(Math.ceil(-Math.log10(stepNs / 1e9) - 1e-9), 0, 6);
  const seconds = Number((Math.abs(ns) / 1e9).toFixed(digits));
  const sign = ns < 0 && seconds ? "-" : "";
  if (seconds < 60) return `${sign}${seconds} s`;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const parts = { h: hours, min: minutes, s: Number((seconds % 60).toFixed(digits)) };
  const said = Object.entries(parts).filter(([, amount]) => amount);
  return sign + said.map(([unit, amount]) => `${amount} ${unit}`).join(" ");
}

/**
 * @param {number} amount
 * @param {number} step
 * @param {string[]} units
 */
function scaled(amount, step, units) {
  let power = 0;
  for (; amount >= step && power < units.length - 1; power++) amount /= step;
  return `${Number(amount.toPrecision(amount < 999.5 ? 3 : 4))} ${units[power]}`;
}
