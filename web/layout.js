// Where a graph's boxes go, row by row, as far as has been asked for.

/** @import { Box, BoxTree } from "./boxes.js" */

/**
 * @typedef {object} Cell
 * @property {Box} box
 * @property {number} x
 * @property {number} width
 * @property {number} crowd If it isn't 0, the cell stands for that many neighbours, each too narrow to draw, and
 *   `box` is the first of them.
 */

const NARROWEST = 1.5;

export class Layout {
  isComplete = false;
  #tree;
  #scale;

  /**
   * @param {BoxTree} tree
   * @param {Box} zoomed
   * @param {number} width
   */
  constructor(tree, zoomed, width) {
    this.#tree = tree;
    this.#scale = width / zoomed.span;
    /** @type {Cell[][]} By depth, and then from left to right. */
    this.rows = [];
    if (!zoomed.size) this.isComplete = true;
    else for (const box of zoomed.lineage) this.rows.push([{ box, x: 0, width: zoomed.size * this.#scale, crowd: 0 }]);
  }

  /** @param {number} rowCount */
  extend(rowCount) {
    while (!this.isComplete && this.rows.length < rowCount) {
      /** @type {Cell[]} */
      const row = [];
      for (const cell of this.rows[this.rows.length - 1]) if (!cell.crowd) this.#placeChildren(cell, row);
      if (row.length) this.rows.push(row);
      else this.isComplete = true;
    }
  }

  /**
   * @param {Cell} parent
   * @param {Cell[]} row
   */
  #placeChildren({ box: parent, x }, row) {
    /** @type {Cell | undefined} */
    let crowded;
    for (const box of this.#tree.childrenOf(parent)) {
      const width = box.size * this.#scale;
      if (width >= NARROWEST) {
        row.push({ box, x, width, crowd: 0 });
        crowded = undefined;
      } else {
        if (!crowded) row.push((crowded = { box, x, width: 0, crowd: 0 }));
        crowded.width += width;
        crowded.crowd++;
      }
      x += width;
    }
  }

  /**
   * @param {number} x
   * @param {number} depth
   */
  cellAt(x, depth) {
    return this.rows[depth]?.find((cell) => x >= cell.x && x < cell.x + cell.width);
  }

  /** @param {Box} box */
  cellOf(box) {
    this.extend(box.depth + 2);
    return this.rows[box.depth]?.find((cell) => cell.box === box && !cell.crowd);
  }
}
