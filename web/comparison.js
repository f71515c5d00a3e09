// Two sets of runs as one tree. What is significant, and the wording of each figure, come from plateau itself.

import { Calls } from "./calls.js";

/** @import { Weights } from "./costs.js" */
/** @import { Columns, PageData } from "./data.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {object} Change
 * @property {number} before In the same parts as the widths.
 * @property {number} after
 * @property {boolean} significant
 * @property {string[]} figures Before, after, the change, and its margin.
 */

/** @typedef {{trend: number, self: Change, total: Change}} Changes The trend is an index in the legend. */
/** @typedef {Changes & {func: number, presence: string}} FunctionChanges */

const NUMBERS_IN_CHANGE = 7;
const NUMBERS_IN_CHANGES = 1 + 2 * NUMBERS_IN_CHANGE;

export class Comparison {
  #ofSteps;
  /** @type {Record<string, Weights>} */
  #sides;

  /**
   * @param {PageData} data
   * @param {Columns} columns
   */
  constructor(data, columns) {
    this.data = data;
    this.calls = new Calls(data, columns);
    this.#ofSteps = columns.get("step changes");
    /** @type {FunctionChanges[]} In the order of the text report. */
    this.rows = [];
    for (let numbers = columns.get("function changes"), at = 0; at < numbers.length; at += 2 + NUMBERS_IN_CHANGES) {
      this.rows.push({ func: numbers[at], presence: data.texts[numbers[at + 1]], ...this.#read(numbers, at + 2) });
    }
    this.rowOf = new Map(this.rows.map((row) => [row.func, row]));

    const before = (this.before = columns.get("before"));
    const after = (this.after = columns.get("after"));
    const both = before.map((width, step) => width + after[step]);
    // One scale and one order for both sides, so that only what changed moves.
    const wider = before.map((width, step) => Math.max(width, after[step]));
    const self = new Float64Array(both.length);
    this.#sides = {
      before: { self, total: before, size: before, span: wider },
      after: { self, total: after, size: after, span: wider },
      both: { self, total: both, size: both, span: both },
    };
  }

  /**
   * @param {Float64Array} numbers
   * @param {number} at
   * @returns {Changes}
   */
  #read(numbers, at) {
    const change = (/** @type {number} */ from) => ({
      before: numbers[from],
      after: numbers[from + 1],
      significant: numbers[from + 2] === 1,
      figures: Array.from(numbers.subarray(from + 3, from + NUMBERS_IN_CHANGE), (text) => this.data.texts[text]),
    });
    return { trend: numbers[at], self: change(at + 1), total: change(at + 1 + NUMBERS_IN_CHANGE) };
  }

  /** @param {number} step */
  changesAt(step) {
    return this.#read(this.#ofSteps, step * NUMBERS_IN_CHANGES);
  }

  /** @param {number} step */
  trendAt(step) {
    return this.#ofSteps[step * NUMBERS_IN_CHANGES];
  }

  /**
   * "new" or "removed", unless a side may lack this path by chance.
   * @param {number} step
   */
  presenceAt(step) {
    if ((this.before[step] && this.after[step]) || !this.changesAt(step).total.significant) return "";
    return this.before[step] ? "removed" : "new";
  }

  /** @param {State} state */
  weigh({ side }) {
    return this.#sides[side];
  }
}
