// Fits a name into a frame: whole, or without its package, or cut short.

// Markers, threads and libraries, whose dots part nothing.
const UNQUALIFIED = /^\[|\+0x[\da-f]+$|\.so\b/;
// Parameters, or the suffix that a compiler gives its copy of a function, as in `sort.part.0`.
const END_OF_QUALIFIERS = /[( ]|(?<!\.)<|\.(?:[a-z_]+\.)?\d|\.cold$/;

/** @type {Map<string, number>} Measuring each label afresh would take most of a zoom's time. */
const characterWidths = new Map();
/** @type {Map<string, string[]>} */
const formsOfName = new Map();

/**
 * @param {string} name
 * @param {number} room
 * @param {CanvasRenderingContext2D} context
 */
export function fitLabel(name, room, context) {
  const forms = formsOfName.get(name) ?? [
    name,
    withoutQualifiers(name, 2),
    withoutQualifiers(name, 1),
  ];
  formsOfName.set(name, forms);
  let fitted = "";
  for (const text of forms) {
    fitted = fittingStart(text, room, context);
    if (fitted.length === text.length) return text;
  }
  return fitted.length > 3 ? `${[...fitted].slice(0, -2).join("")}…` : "";
}

/**
 * `java.util.HashMap.get(int)` becomes `HashMap.get(int)` or `get(int)`; likewise with `::`.
 * @param {string} name
 * @param {number} kept
 */
export function withoutQualifiers(name, kept) {
  if (UNQUALIFIED.test(name)) return name;
  const head = name.split(END_OF_QUALIFIERS, 1)[0];
  const starts = [...head.matchAll(/\.|::/g)].map((at) => at.index + at[0].length);
  return name.slice(starts.at(-kept) ?? 0);
}

/**
 * @param {string} text
 * @param {number} room
 * @param {CanvasRenderingContext2D} context
 */
function fittingStart(text, room, context) {
  let length = 0;
  for (const character of text) {
    let width = characterWidths.get(character);
    if (width === undefined)
      characterWidths.set(character, (width = context.measureText(character).width));
    if ((room -= width) < 0) break;
    length += character.length;
  }
  return text.slice(0, length);
}
