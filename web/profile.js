// The call tree that the page was written with.

/**
 * @typedef {object} PageData
 * @property {string} title
 * @property {string} headline
 * @property {string} metric
 * @property {string} unit
 * @property {[string, string, string, number, number][]} functions Name, module, file, line, and 1 for the kernel.
 * @property {number[]} nodes Depth first, three numbers each: how many levels above the first child of the node
 *   before it this one is; its function's index times two, plus one if it was inlined; and its self value.
 */

/**
 * @typedef {object} Func
 * @property {string} name
 * @property {string} module
 * @property {string} file
 * @property {number} line
 * @property {boolean} kernel
 */

/** Nodes are numbered depth first from the root, 0, so each one's descendants follow it directly. */
export class CallTree {
  /** @param {PageData} data */
  constructor(data) {
    /** @type {Func[]} */
    this.functions = data.functions.map(([name, module, file, line, kernel]) => ({
      name,
      module,
      file,
      line,
      kernel: kernel === 1,
    }));
    const all = this.functions.push({ name: "all", module: "", file: "", line: 0, kernel: false }) - 1;

    this.count = data.nodes.length / 3 + 1;
    this.func = new Uint32Array(this.count).fill(all);
    this.inlined = new Uint8Array(this.count);
    this.depth = new Uint32Array(this.count);
    this.parent = new Uint32Array(this.count);
    /** The first node that isn't a descendant. */
    this.end = new Uint32Array(this.count).map((_, node) => node + 1);
    this.self = new Float64Array(this.count);
    this.total = new Float64Array(this.count);
    /** The total of all that is drawn to its left. */
    this.start = new Float64Array(this.count);
    this.#decode(data.nodes);
    this.#addUp();
  }

  /** @param {number[]} nodes */
  #decode(nodes) {
    const path = [0];
    for (let node = 1, at = 0; node < this.count; node++, at += 3) {
      path.length -= nodes[at];
      this.depth[node] = path.length;
      this.parent[node] = path[path.length - 1];
      this.func[node] = nodes[at + 1] >>> 1;
      this.inlined[node] = nodes[at + 1] & 1;
      this.self[node] = this.total[node] = nodes[at + 2];
      path.push(node);
    }
  }

  #addUp() {
    for (let node = this.count - 1; node > 0; node--) {
      const parent = this.parent[node];
      this.total[parent] += this.total[node];
      this.end[parent] = Math.max(this.end[parent], this.end[node]);
    }
    const filled = new Float64Array(this.count);
    for (let node = 1; node < this.count; node++) {
      const parent = this.parent[node];
      this.start[node] = this.start[parent] + filled[parent];
      filled[parent] += this.total[node];
    }
  }

  /**
   * Marks the functions whose names hold `query`, as text or else as a regular expression.
   * @param {string} query
   * @returns {{matches: boolean[], total: number}} A sample counts once in the total, however many frames match.
   */
  search(query) {
    const names = this.functions.slice(0, -1).map((func) => func.name);
    const text = query.toLowerCase();
    let matches = names.map((name) => name.toLowerCase().includes(text));
    if (!matches.includes(true)) {
      const pattern = compiled(query);
      matches = names.map((name) => pattern?.test(name) ?? false);
    }
    let total = 0;
    for (let node = 1; node < this.count; ) {
      const found = matches[this.func[node]];
      total += found ? this.total[node] : 0;
      node = found ? this.end[node] : node + 1;
    }
    return { matches, total };
  }
}

/**
 * @param {string} source
 * @returns {RegExp | null} Null while it is half typed.
 */
function compiled(source) {
  try {
    return new RegExp(source, "i");
  } catch {
    return null;
  }
}
