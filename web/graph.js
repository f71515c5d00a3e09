// A flame graph or icicle on a canvas: drawing it, pointing at it, and moving through it by key.

import { Layout } from "./layout.js";
import { Surface } from "./surface.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Box, BoxTree } from "./boxes.js" */
/** @import { Func } from "./calls.js" */
/** @import { Cell } from "./layout.js" */
/** @import { Theme } from "./theme.js" */

/**
 * @typedef {object} Looks
 * @property {(box: Box) => number} fillOf An index in the legend.
 * @property {(box: Box) => string} badgeOf A word to set before the name, or "".
 * @property {(box: Box) => string} figureOf What to set at the far end, if there is room.
 * @property {(cell: Cell) => Node[]} describe
 */

/**
 * @typedef {object} Scene
 * @property {BoxTree} tree
 * @property {Func[]} functions
 * @property {Box} zoomed
 * @property {boolean} growsUp
 * @property {Theme} theme
 * @property {number} selected A function, or 0.
 * @property {Uint8Array | undefined} matches By function, during a search.
 * @property {Looks} looks
 */

const ROW = 20;
const PADDING = 5;
const NARROWEST_LABEL = 26;
const NARROWEST_FIGURE = 120;

export class Graph {
  /** @type {Box | undefined} Where the keys are. */
  cursor;
  /** @type {Scene | undefined} */
  #scene;
  /** @type {Layout | undefined} */
  #layout;
  /** @type {Cell | undefined} */
  #pointed;
  #surface;
  #actions;
  #completion = 0;

  /**
   * @param {HTMLElement} holder
   * @param {{zoom: (box: Box) => void, select: (box: Box) => void}} actions
   */
  constructor(holder, actions) {
    this.#actions = actions;
    this.#surface = new Surface(holder, () => this.#draw());
    const { sheet } = this.#surface;
    this.sheet = sheet;
    sheet.tabIndex = 0;
    sheet.setAttribute("role", "application");
    sheet.setAttribute("aria-label", `${holder.dataset.label}. Arrow keys move, and Enter zooms.`);
    sheet.addEventListener("pointermove", (event) => event.pointerType !== "touch" && this.#point(event));
    for (const kind of ["pointerleave", "wheel", "blur"]) {
      sheet.addEventListener(kind, () => this.#point(undefined), { passive: true });
    }
    sheet.addEventListener("click", (event) => this.#click(event));
  }

  /** @param {Scene} scene */
  show(scene) {
    const old = this.#scene;
    this.#scene = scene;
    this.sheet.classList.toggle("grows-up", scene.growsUp);
    if (old?.tree !== scene.tree || old.zoomed !== scene.zoomed || old.growsUp !== scene.growsUp) {
      this.#layout = this.#pointed = undefined;
      this.cursor = scene.zoomed;
      hideTooltip();
      if (!this.#surface.measure()) return;
      this.#layOut(scene);
      this.#reveal(scene.zoomed.depth, true);
    }
    this.#draw();
  }

  /**
   * Scrolls if this row is out of sight.
   * @param {number} depth
   * @param {boolean} withCallees Also if too little of what follows it can be seen.
   */
  #reveal(depth, withCallees) {
    const { offset, height } = this.#surface;
    const top = depth * ROW;
    let wanted = offset;
    if (withCallees && (top < offset || top + ROW > offset + 0.6 * height)) {
      wanted = Math.max(depth - Math.floor(height / ROW / 3), 0) * ROW;
      this.#layout?.extend((wanted + height) / ROW);
      wanted = Math.min(wanted, Math.max((this.#layout?.rows.length ?? 0) * ROW - height, 0));
    } else {
      wanted = Math.min(Math.max(offset, top + ROW - height), top);
    }
    if (wanted + height > this.sheet.scrollHeight) this.#surface.setExtent(wanted + height);
    this.sheet.scrollTop = this.#scene?.growsUp ? -wanted : wanted;
  }

  /** @param {number} depth */
  #topOf(depth) {
    const { offset, height } = this.#surface;
    return this.#scene?.growsUp ? height - (depth + 1) * ROW + offset + 1 : depth * ROW - offset;
  }

  #draw() {
    const [scene, surface, oldWidth] = [this.#scene, this.#surface, this.#surface.width];
    if (!scene || !surface.measure()) return;
    if (!this.#layout || surface.width !== oldWidth) this.#layOut(scene);
    const layout = /** @type {Layout} */ (this.#layout);
    const [first, end] = [Math.floor(surface.offset / ROW), Math.ceil((surface.offset + surface.height) / ROW)];
    layout.extend(end);
    const context = surface.begin(scene.theme.font);
    for (let depth = first; depth < Math.min(end, layout.rows.length); depth++) {
      const top = Math.round(this.#topOf(depth));
      for (const cell of layout.rows[depth]) this.#drawCell(context, scene, cell, top);
    }
    context.globalAlpha = 1;
  }

  /**
   * The rows that are out of sight only set the scroll bar, so they can wait until after the paint.
   * @param {Scene} scene
   */
  #layOut({ tree, zoomed }) {
    const surface = this.#surface;
    const layout = (this.#layout = new Layout(tree, zoomed, surface.width));
    const complete = () => {
      layout.extend(Infinity);
      surface.setExtent(Math.max(layout.rows.length * ROW, surface.offset && surface.offset + surface.height));
    };
    clearTimeout(this.#completion);
    this.#completion = setTimeout(complete, 30);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Cell} cell
   * @param {number} top
   */
  #drawCell(context, scene, cell, top) {
    const { box, crowd } = cell;
    const { colours, fills } = scene.theme;
    const left = Math.round(cell.x);
    const room = Math.round(cell.x + cell.width) - left;
    const width = room > 2 ? room - 1 : room;
    if (!width) return;
    const isFaded = scene.matches ? !scene.matches[box.func] : box.depth < scene.zoomed.depth;
    context.globalAlpha = crowd ? 0.22 : !isFaded ? 1 : scene.matches ? 0.2 : 0.45;
    context.fillStyle = crowd ? colours.faint : fills[scene.looks.fillOf(box)];
    context.fillRect(left, top, width, ROW - 1);
    if (crowd) return;

    context.globalAlpha = 1;
    if (width >= NARROWEST_LABEL && scene.looks.badgeOf(box) === "removed") {
      context.strokeStyle = colours.label;
      context.lineWidth = 1;
      context.setLineDash([3, 3]);
      context.strokeRect(left + 0.5, top + 0.5, width - 1, ROW - 2);
      context.setLineDash([]);
    }
    const isCursor = box === this.cursor && box.func === scene.selected && box.func !== 0;
    if (isCursor || box.func === this.#pointed?.box.func) {
      const edge = Math.min(isCursor ? 2 : 1, width / 2);
      context.strokeStyle = colours.ink;
      context.lineWidth = edge;
      context.strokeRect(left + edge / 2, top + edge / 2, width - edge, ROW - 1 - edge);
    }
    context.fillStyle = isFaded ? colours.faint : colours.label;
    if (width >= NARROWEST_LABEL) this.#drawLabel(context, scene, box, left + PADDING, top, width - 2 * PADDING);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Scene} scene
   * @param {Box} box
   * @param {number} left
   * @param {number} top
   * @param {number} room
   */
  #drawLabel(context, scene, box, left, top, room) {
    const { labels } = this.#surface;
    const badge = scene.looks.badgeOf(box);
    const lead = badge && room > NARROWEST_FIGURE ? `(${badge}) ` : "";
    const label = lead + labels.fit(scene.functions[box.func].name, room - labels.measure(lead));
    context.fillText(label, left, top + ROW / 2);
    if (room < NARROWEST_FIGURE) return;
    const figure = scene.looks.figureOf(box);
    const figureWidth = labels.measure(figure);
    if (labels.measure(label) + 3 * PADDING + figureWidth > room) return;
    context.globalAlpha = 0.75;
    context.fillText(figure, left + room - figureWidth, top + ROW / 2);
  }

  /** @param {MouseEvent} event */
  #cellUnder(event) {
    const { x, y } = this.#surface.pointOf(event);
    const { offset, height } = this.#surface;
    return this.#layout?.cellAt(x, Math.floor(((this.#scene?.growsUp ? height - y : y) + offset) / ROW));
  }

  /** @param {MouseEvent | undefined} event */
  #point(event) {
    const cell = event && this.#cellUnder(event);
    if (event && cell && this.#scene) showTooltip(this.#scene.looks.describe(cell), event.clientX, event.clientY);
    else hideTooltip();
    this.sheet.style.cursor = cell ? "pointer" : "";
    const pointed = cell?.crowd ? undefined : cell;
    if (pointed === this.#pointed) return;
    this.#pointed = pointed;
    this.#draw();
  }

  /** @param {MouseEvent} event */
  #click(event) {
    const cell = this.#cellUnder(event);
    if (cell) this.#actions.zoom(cell.box);
  }

  /** @param {Box | undefined} box */
  #moveTo(box) {
    const cell = box && this.#layout?.cellOf(box);
    if (!box || !cell || !this.#scene) return;
    this.cursor = box;
    this.#pointed = undefined;
    this.#reveal(box.depth, false);
    this.#actions.select(box);
    const { left, top } = this.sheet.getBoundingClientRect();
    showTooltip(this.#scene.looks.describe(cell), left + cell.x, top + this.#topOf(box.depth) + ROW / 2);
  }

  /** @param {string} key An arrow. */
  move(key) {
    const { cursor } = this;
    if (!cursor || !this.#layout) return;
    this.#layout.extend(cursor.depth + 2);
    const boxesAt = (/** @type {number} */ depth) =>
      (this.#layout?.rows[depth] ?? []).filter((cell) => !cell.crowd).map((cell) => cell.box);
    if (key === "ArrowLeft" || key === "ArrowRight") {
      const row = boxesAt(cursor.depth);
      this.#moveTo(row[row.indexOf(cursor) + (key === "ArrowLeft" ? -1 : 1)]);
    } else if ((key === "ArrowUp") === this.#scene?.growsUp) {
      const children = boxesAt(cursor.depth + 1).filter((box) => box.parent === cursor);
      this.#moveTo(children.sort((a, b) => b.size - a.size)[0]);
    } else {
      this.#moveTo(cursor.parent);
    }
  }

  /**
   * To the next box that the search matches, widest first.
   * @param {number} direction 1 or -1.
   */
  moveToMatch(direction) {
    this.#layout?.extend(Infinity);
    const cells = (this.#layout?.rows ?? [])
      .flat()
      .filter((cell) => !cell.crowd && this.#scene?.matches?.[cell.box.func]);
    const boxes = cells.map((cell) => cell.box).sort((a, b) => b.size - a.size);
    const at = this.cursor ? boxes.indexOf(this.cursor) : -1;
    this.#moveTo(boxes.at(at < 0 ? 0 : (at + direction) % boxes.length));
  }
}
