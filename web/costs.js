// One metric, added up over the samples that the filters leave.

import { amountText, marginText, shareText } from "./numbers.js";

/** @import { Calls } from "./calls.js" */
/** @import { Metric } from "./data.js" */

/**
 * What a graph is drawn from, by step.
 * @typedef {object} Weights
 * @property {Float64Array} self
 * @property {Float64Array} total
 * @property {Float64Array} size The total, with negative costs counted by their size. It is a box's width.
 * @property {Float64Array} span What orders boxes, and what fills the graph on zooming to one. At least the size.
 */

/** @typedef {{self: Float64Array, total: Float64Array}} Sums */

/**
 * @param {Calls} calls
 * @param {Float64Array} totals At first, each step's own part.
 */
function addUp({ count, parent }, totals) {
  for (let step = count - 1; step > 0; step--) totals[parent[step]] += totals[step];
  return totals;
}

/** @implements {Weights} */
export class Costs {
  #calls;
  #countDraws;
  /** @type {number | undefined} */
  #draws;
  /** @type {Sums | undefined} */
  #byFunction;
  /** @type {Sums | undefined} */
  #byLine;

  /**
   * @param {Calls} calls
   * @param {Metric} metric
   * @param {Float64Array} self
   * @param {() => number} countDraws How many equal, independent samples would be as sure as these.
   * @param {NonNullable<Metric["totals"]>} counted
   */
  constructor(calls, metric, self, countDraws, counted) {
    this.#calls = calls;
    this.#countDraws = countDraws;
    this.metric = metric;
    this.counted = new Map(counted.map(([func, total, atMost]) => [func, { total, atMost }]));
    this.self = self;
    this.total = addUp(calls, self.slice());
    this.size = hasNegative(self) ? addUp(calls, self.map(Math.abs)) : this.total;
    this.span = this.size;
    this.whole = this.total[0];
  }

  /**
   * A step counts in its key's total unless it is under another with that key. A wait is the self cost of the function
   * that waited, as in `top`, though graphs draw its reason as a box.
   * @param {Int32Array} keyOf
   * @param {number} keys
   * @returns {Sums}
   */
  #sum(keyOf, keys) {
    const { count, end, parent, func, functions } = this.#calls;
    const sums = { self: new Float64Array(keys), total: new Float64Array(keys) };
    const openUntil = new Int32Array(keys);
    for (let step = 0; step < count; step = this.size[step] ? step + 1 : end[step]) {
      const key = keyOf[step];
      const self = this.self[step];
      sums.self[key] += self;
      if (self && functions[func[step]].isReason) sums.self[keyOf[parent[step]]] += self;
      if (step < openUntil[key]) continue;
      sums.total[key] += this.total[step];
      openUntil[key] = end[step];
    }
    return sums;
  }

  get byFunction() {
    if (!this.#byFunction) {
      this.#byFunction = this.#sum(this.#calls.func, this.#calls.functions.length);
      for (const [func, { total }] of this.counted) this.#byFunction.total[func] = total;
    }
    return this.#byFunction;
  }

  get byLine() {
    return (this.#byLine ??= this.#sum(this.#calls.line, this.#calls.lines.length));
  }

  /** @param {number} value */
  share(value) {
    return this.whole ? value / this.whole : 0;
  }

  /**
   * @param {number} value
   * @param {boolean} atMost
   * @returns {[string, string, string]} The amount, its share, and that share's margin if it has one.
   */
  figures(value, atMost = false) {
    const share = this.share(value);
    const margin = this.metric.sampled ? marginText(share, (this.#draws ??= this.#countDraws())) : "";
    return [(atMost ? "≤ " : "") + amountText(value, this.metric), shareText(share), margin];
  }

  /** @param {number} func */
  totalFigures(func) {
    return this.figures(this.byFunction.total[func], this.counted.get(func)?.atMost);
  }
}

/** @param {Float64Array} values */
function hasNegative(values) {
  for (let i = 0; i < values.length; i++) if (values[i] < 0) return true;
  return false;
}
