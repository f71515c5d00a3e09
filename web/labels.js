// Numbers and nodes in words.

/** @import { CallTree } from "./profile.js" */

/**
 * @param {number} value
 * @param {{metric: string, unit: string}} measure
 * @returns {string}
 */
export function amountText(value, { metric, unit }) {
  if (unit !== "nanoseconds") return `${value.toLocaleString("en")} ${unit === "count" ? metric : unit}`;
  const [size, name] = value >= 1e9 ? [1e9, "s"] : value >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  return value ? `${Number((value / size).toPrecision(3))} ${name}` : "0";
}

/**
 * @param {number} value
 * @param {number} whole
 * @returns {string}
 */
export function shareText(value, whole) {
  return `${(whole ? (100 * value) / whole : 0).toFixed(1)}%`;
}

/**
 * @param {CallTree} tree
 * @param {number} node
 * @param {{metric: string, unit: string}} measure
 * @returns {string[]} The lines of its tooltip.
 */
export function describe(tree, node, measure) {
  const func = tree.functions[tree.func[node]];
  const cost = (/** @type {number} */ value) => `${amountText(value, measure)} (${shareText(value, tree.total[0])})`;
  const source = func.line ? `${func.file}:${func.line}` : func.file;
  return [
    func.name + (tree.inlined[node] ? " (inlined)" : ""),
    `total ${cost(tree.total[node])}, self ${cost(tree.self[node])}`,
    [source, func.module].filter(Boolean).join(" in "),
  ].filter(Boolean);
}
