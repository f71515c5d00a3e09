// Functions, their lines, and the tree of every path of calls. Nothing here depends on a metric or a filter.

/** @import { Columns, PageData } from "./data.js" */

/**
 * @typedef {object} Func
 * @property {string} name
 * @property {string} module
 * @property {string} file
 * @property {number} line
 * @property {number} kind In a profile, its colour's index in the legend.
 * @property {boolean} isReason It is no function, but what a thread waited for, as in "[lock: futex]".
 */

/** @typedef {{func: number, file: string, number: number}} Line */

/**
 * A step is a line of a function, reached by one path. Steps are numbered depth first from the root, so each one's
 * descendants follow it directly. The root is step 0, line 0 and function 0.
 */
export class Calls {
  /**
   * @param {PageData} data
   * @param {Columns} columns
   */
  constructor({ texts, legend }, columns) {
    const kindOf = (/** @type {string} */ key) => legend.findIndex((swatch) => swatch.key === key);
    const waiting = kindOf("waiting");
    /** @type {Func[]} */
    this.functions = [{ name: "all", module: "", file: "", line: 0, kind: kindOf("other"), isReason: false }];
    for (let numbers = columns.get("functions"), at = 0; at < numbers.length; at += 5) {
      const [name, module, file] = [texts[numbers[at]], texts[numbers[at + 1]], texts[numbers[at + 2]]];
      const kind = numbers[at + 4];
      this.functions.push({ name, module, file, line: numbers[at + 3], kind, isReason: kind === waiting });
    }
    /** @type {Line[]} */
    this.lines = [{ func: 0, file: "", number: 0 }];
    for (let numbers = columns.get("lines"), at = 0; at < numbers.length; at += 3) {
      this.lines.push({ func: numbers[at], file: texts[numbers[at + 1]], number: numbers[at + 2] });
    }

    const steps = columns.get("steps");
    this.count = steps.length / 2 + 1;
    this.line = new Int32Array(this.count);
    this.func = new Int32Array(this.count);
    this.parent = new Int32Array(this.count);
    this.inlined = new Uint8Array(this.count);
    /** The first step that isn't a descendant, which is the next sibling if there is one. */
    this.end = new Int32Array(this.count).fill(this.count);
    this.#link(steps);
  }

  /** @param {Float64Array} steps Two numbers each, as pl_page_add_step() writes them. */
  #link(steps) {
    const { count, line, func, parent, inlined, end } = this;
    const funcOfLine = Int32Array.from(this.lines, (each) => each.func);
    for (let step = 1, at = 0; step < count; step++, at += 2) {
      let caller = step - 1;
      for (let rise = steps[at] >> 1; rise > 0; rise--, caller = parent[caller]) end[caller] = step;
      parent[step] = caller;
      inlined[step] = steps[at] & 1;
      line[step] = steps[at + 1];
      func[step] = funcOfLine[line[step]];
    }
  }

  /**
   * The steps in such functions that are under no other, so that their totals count no sample twice.
   * @param {(func: number) => boolean} isWanted
   */
  outermost(isWanted) {
    const { count, func, end } = this;
    const steps = [];
    for (let step = 1; step < count;) {
      if (isWanted(func[step])) {
        steps.push(step);
        step = end[step];
      } else {
        step++;
      }
    }
    return steps;
  }

  /**
   * The functions from the root's child down to this step.
   * @param {number} step
   */
  pathTo(step) {
    const path = [];
    for (; step; step = this.parent[step]) path.push(this.func[step]);
    return path.reverse();
  }
}
