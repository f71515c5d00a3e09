// Which functions a query matches.

/** @import { Calls } from "./calls.js" */

/**
 * @param {string} source
 * @returns {RegExp | undefined} Nothing while it is half typed.
 */
function compiled(source) {
  try {
    return new RegExp(source, "i");
  } catch {
    return undefined;
  }
}

export class Search {
  /** @type {Uint8Array | undefined} By function; nothing without a query. */
  matches;
  /** @type {number[]} The outermost steps that match. */
  steps = [];
  isMalformed = false;

  /**
   * It is plain text if some name holds it, as in `operator()`, and otherwise a regular expression.
   * @param {Calls} calls
   * @param {string} query
   */
  constructor(calls, query) {
    this.query = query;
    if (!query) return;
    const matching = (/** @type {(name: string) => boolean} */ test) =>
      Uint8Array.from(calls.functions, ({ name }, func) => Number(func > 0 && test(name)));
    const text = query.toLowerCase();
    let matches = matching((name) => name.toLowerCase().includes(text));
    if (!matches.includes(1)) {
      const pattern = compiled(query);
      this.isMalformed = !pattern;
      if (pattern) matches = matching((name) => pattern.test(name));
    }
    this.matches = matches;
    this.steps = calls.outermost((func) => matches[func] === 1);
  }

  /**
   * A sample counts once, however many of its frames match.
   * @param {Float64Array} totals By step.
   */
  shareOf(totals) {
    return totals[0] ? this.steps.reduce((sum, step) => sum + totals[step], 0) / totals[0] : 0;
  }
}
