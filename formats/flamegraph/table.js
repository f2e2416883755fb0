// Rows of figures and a name. Only those in the window exist as elements.

import { element, swatch } from "./dom.js";
import { withoutQualifiers } from "./labels.js";
import { clamp } from "./numbers.js";

/** @import { Item } from "./branch.js" */
/** @import { Column } from "./reading.js" */
/** @import { Scene } from "./scene.js" */

/**
 * @template {Item} Row
 * @typedef {object} TableListener
 * @property {(row: Row, click?: MouseEvent) => void} onSelect
 * @property {(heading: string) => void} [onSort]
 * @property {(row: Row) => {depth: number, isOpen: boolean | null}} [nesting]
 */

export const NAME_HEADING = "Function";
const ROW_HEIGHT = 22; // as `--row` in the style sheet
const INDENT = 12;

/** @template {Item} Row */
export class Table {
  #head = element("div", { className: "row head", role: "row" });
  #body = element("div", { role: "rowgroup" });
  /** @type {Row[]} */
  #rows = [];
  /** @type {Row | undefined} */
  #selected;
  /** @type {Scene | undefined} */
  #scene;
  #host;
  #listener;

  /**
   * @param {HTMLElement} host
   * @param {TableListener<Row>} listener
   */
  constructor(host, listener) {
    this.#host = host;
    this.#listener = listener;
    host.append(this.#head, this.#body);
    host.addEventListener("scroll", () => this.#draw());
    host.addEventListener("keydown", (event) => this.#onKey(event));
    this.#body.addEventListener("click", (event) => {
      const at = Math.floor((event.clientY - this.#body.getBoundingClientRect().top) / ROW_HEIGHT);
      if (at in this.#rows) listener.onSelect(this.#rows[at], event);
    });
    new ResizeObserver(() => this.#draw()).observe(host);
  }

  /**
   * @param {Scene} scene
   * @param {Row[]} rows
   * @param {Row | undefined} selected
   * @param {{heading: string, isAscending: boolean}} [order]
   */
  show(scene, rows, selected, order) {
    const isNewlySelected = selected !== this.#selected;
    this.#scene = scene;
    this.#rows = rows;
    this.#selected = selected;
    const heading = (/** @type {string} */ text, /** @type {string} */ className) => {
      const direction = order?.isAscending ? "ascending" : "descending";
      const ariaSort = order ? (text === order.heading ? direction : "none") : null;
      const onclick = () => {
        this.#listener.onSort?.(text);
        this.#host.scrollTop = 0;
      };
      return element("span", { className, role: "columnheader", ariaSort, onclick }, text);
    };
    this.#head.replaceChildren(
      ...scene.reading.columns.map((column) => heading(column.heading, figureClass(column))),
      heading(NAME_HEADING, "label"),
    );
    this.#body.style.height = `${rows.length * ROW_HEIGHT}px`;
    if (selected && isNewlySelected) this.#reveal(rows.indexOf(selected) * ROW_HEIGHT);
    this.#draw();
  }

  /**
   * Scrolls just enough for a row that is near, and brings one that is far to the middle.
   * @param {number} top
   */
  #reveal(top) {
    const { scrollTop, clientHeight } = this.#host;
    const nearest = clamp(scrollTop, top + 2 * ROW_HEIGHT - clientHeight, top);
    const isNear = Math.abs(nearest - scrollTop) <= ROW_HEIGHT;
    this.#host.scrollTop = isNear ? nearest : top - clientHeight / 2;
  }

  get #rowsInWindow() {
    return Math.ceil(this.#host.clientHeight / ROW_HEIGHT);
  }

  #draw() {
    const scene = this.#scene;
    if (!scene) return;
    const first = Math.floor(this.#host.scrollTop / ROW_HEIGHT);
    const rows = this.#rows.slice(first, first + this.#rowsInWindow);
    // Indents count from the shallowest row in sight, and shrink to leave room for the names.
    const depths = rows.map((row) => this.#listener.nesting?.(row).depth ?? 0);
    const [least, most] = [Math.min(...depths), Math.max(...depths)];
    const step = Math.min(INDENT, (0.3 * this.#host.clientWidth) / (most - least));
    this.#body.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.#body.replaceChildren(
      ...rows.map((row, at) => this.#makeRow(row, (depths[at] - least) * step, scene)),
    );
  }

  /**
   * @param {Row} row
   * @param {number} indent
   * @param {Scene} scene
   */
  #makeRow(row, indent, { reading, recording, search }) {
    const nesting = this.#listener.nesting?.(row);
    const name = recording.names[row.name];
    const tail = withoutQualifiers(name, 2);
    const className = search?.isMatch[row.name] && nesting?.depth !== 0 ? "name match" : "name";
    const label = element(
      "span",
      { className: "label", role: "gridcell", title: name },
      nesting ? element("span", { className: "twisty" }) : "",
      swatch(reading.colour(row)),
      element("span", { className: "qualifier" }, name.slice(0, name.length - tail.length)),
      element("span", { className }, tail),
    );
    label.style.paddingLeft = `${indent}px`;
    const figures = reading.columns.map((column) => {
      const className = `${figureClass(column)} ${column.style?.(row) ?? ""}`;
      const cell = element("span", { className, role: "gridcell" }, column.text(row));
      if (column.hasBar) cell.style.setProperty("--fill", `${100 * column.value(row)}%`);
      return cell;
    });
    const ariaSelected = String(row === this.#selected);
    const ariaExpanded = nesting?.isOpen?.toString() ?? null;
    const ariaLevel = nesting ? String(nesting.depth + 1) : null;
    const properties = { className: "row", role: "row", ariaSelected, ariaExpanded, ariaLevel };
    return element("div", properties, ...figures, label);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const [page, all] = [this.#rowsInWindow - 2, this.#rows.length];
    /** @type {Record<string, number | undefined>} */
    const steps = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -page,
      PageDown: page,
      Home: -all,
      End: all,
    };
    const step = steps[event.key];
    if (!step || all === 0) return;
    event.preventDefault();
    const at = this.#selected ? this.#rows.indexOf(this.#selected) : -1;
    this.#listener.onSelect(this.#rows[clamp(at + step, 0, all - 1)]);
  }
}

/** @param {Column} column */
function figureClass(column) {
  return column.isMinor ? "figure minor" : "figure";
}
