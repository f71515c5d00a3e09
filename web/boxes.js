// The trees that graphs show. A box's children are found when they are first drawn: an inverted tree can have
// millions of boxes, of which a screen holds thousands.

/** @import { Calls } from "./calls.js" */
/** @import { Weights } from "./costs.js" */

export class Box {
  /** @type {number[]} The steps that it stands for. */
  steps = [];
  /** @type {number[]} In a tree of callers: for each step, the one whose cost has been traced to it. */
  origins = [];
  total = 0;
  size = 0;
  span = 0;
  /** @type {Box[] | undefined} */
  children;

  /**
   * @param {number} func
   * @param {Box | undefined} parent
   */
  constructor(func, parent) {
    this.func = func;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
  }

  /** The boxes from the root to this one. */
  get lineage() {
    const boxes = [];
    for (let box = /** @type {Box | undefined} */ (this); box; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }
}

/** @typedef {"callees" | "callers"} Direction */

export class BoxTree {
  #calls;
  #weights;
  #compare;
  /** The cost of an origin. */
  #traced;
  /** @type {(Box | undefined)[]} While children are being gathered. */
  #boxOf;

  /**
   * @param {Calls} calls
   * @param {Weights} weights
   * @param {Direction} direction
   * @param {number} func The root. The callers of function 0 are the inverted graph.
   * @param {string} order "name", or else the heaviest come first.
   */
  constructor(calls, weights, direction, func, order) {
    this.#calls = calls;
    this.#weights = weights;
    this.direction = direction;
    this.#boxOf = new Array(calls.functions.length).fill(undefined);
    const nameOf = (/** @type {Box} */ box) => calls.functions[box.func].name;
    /** @type {(a: Box, b: Box) => number} */
    const byName = (a, b) => (nameOf(a) < nameOf(b) ? -1 : nameOf(a) > nameOf(b) ? 1 : a.func - b.func);
    /** @type {typeof byName} */
    const byWeight = (a, b) => b.span - a.span || byName(a, b);
    this.#compare = order === "name" ? byName : byWeight;
    this.#traced = func ? weights.total : weights.self;

    this.root = new Box(func, undefined);
    for (const step of func ? calls.outermost((each) => each === func) : [0]) this.#addStep(this.root, step);
    this.root.origins = this.root.steps;
  }

  /**
   * @param {Box} box
   * @param {number} step
   */
  #addStep(box, step) {
    box.steps.push(step);
    box.total += this.#weights.total[step];
    box.size += this.#weights.size[step];
    box.span += this.#weights.span[step];
  }

  /**
   * @param {Box} parent
   * @param {Box[]} children
   * @param {number} step
   */
  #childFor(parent, children, step) {
    const func = this.#calls.func[step];
    let child = this.#boxOf[func];
    if (!child) children.push((child = this.#boxOf[func] = new Box(func, parent)));
    return child;
  }

  /**
   * @param {Box} box
   * @param {Box[]} children
   */
  #gatherCallees(box, children) {
    const { end } = this.#calls;
    const { size } = this.#weights;
    for (const caller of box.steps) {
      for (let step = caller + 1; step < end[caller]; step = end[step]) {
        if (size[step]) this.#addStep(this.#childFor(box, children, step), step);
      }
    }
  }

  /**
   * @param {Box} box
   * @param {Box[]} children
   */
  #gatherCallers(box, children) {
    const { count, parent } = this.#calls;
    const isInvertedRoot = !box.func;
    for (let i = 0, last = isInvertedRoot ? count : box.steps.length; i < last; i++) {
      const step = isInvertedRoot ? i : parent[box.steps[i]];
      const origin = isInvertedRoot ? i : box.origins[i];
      const cost = this.#traced[origin];
      if (!step || !cost) continue;
      const child = this.#childFor(box, children, step);
      child.steps.push(step);
      child.origins.push(origin);
      child.total += cost;
      child.span = child.size += this.root.func ? this.#weights.size[origin] : Math.abs(cost);
    }
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (!box.children) {
      box.children = [];
      if (this.direction === "callees") this.#gatherCallees(box, box.children);
      else this.#gatherCallers(box, box.children);
      for (const child of box.children) this.#boxOf[child.func] = undefined;
      if (box.children.length > 1) box.children.sort(this.#compare);
    }
    return box.children;
  }

  /**
   * The box at the end of a path of functions, or as far along it as there are boxes.
   * @param {number[]} path
   */
  follow(path) {
    let box = this.root;
    for (const func of path) {
      const next = this.childrenOf(box).find((child) => child.func === func);
      if (!next) break;
      box = next;
    }
    return box;
  }
}
