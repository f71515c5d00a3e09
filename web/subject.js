// What the views need to know of whatever is shown, be it a profile or a comparison; and parts that both use.

import { BoxTree } from "./boxes.js";
import { make, makeSwatch } from "./dom.js";
import { baseName, placeText, shortName } from "./names.js";
import { countText } from "./numbers.js";

/** @import { Direction } from "./boxes.js" */
/** @import { Calls, Func } from "./calls.js" */
/** @import { Weights } from "./costs.js" */
/** @import { PageData } from "./data.js" */
/** @import { Findings } from "./findings.js" */
/** @import { Looks } from "./graph.js" */
/** @import { Search } from "./search.js" */
/** @import { Navigation, State } from "./state.js" */
/** @import { Column, Listing } from "./table.js" */

/**
 * @typedef {object} Subject
 * @property {PageData} data
 * @property {Calls} calls
 * @property {string} headline
 * @property {string[]} views
 * @property {number[]} kinds Those of the legend that occur.
 * @property {(state: State) => Weights} weigh
 * @property {(state: State, direction: Direction) => Looks} looks
 * @property {(state: State) => Listing} listing
 * @property {(state: State, search: Search) => string} matchedText
 * @property {(state: State, func: number) => {colour: string, self: Node, total: Node} | undefined} summary
 * @property {(navigation: Navigation) => Findings | undefined} findings
 */

const LONGEST_NAME = 600;
const CANDIDATES = 200;

/** @param {string[]} figures An amount, a share and a margin. */
export function makeFigures([amount, share, margin]) {
  const figures = make("span", "figures", make("span", "amount", amount), " ", make("b", "share", share));
  if (margin) figures.append(" ", make("small", "margin", margin));
  return figures;
}

/**
 * The top of a tooltip.
 * @param {Func} func
 * @param {string} colour
 * @param {string[]} remarks
 */
export function makeIntroduction({ name, file, line, module }, colour, remarks) {
  const place = [file && line ? `${file}:${line}` : file, baseName(module)].filter(Boolean).join(" in ");
  return [
    make("b", "", name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name),
    ...(place ? [make("p", "faint", place)] : []),
    make("p", "faint", makeSwatch(colour), remarks.filter(Boolean).join(" · ")),
  ];
}

/** @param {(Node | string)[][]} rows Each starts with its heading. */
export function makeGrid(rows) {
  const made = rows.map(([heading, ...cells]) =>
    make("tr", "", make("th", "", heading), ...cells.map((cell) => make("td", "", cell))),
  );
  return make("table", "", ...made);
}

/**
 * @param {number} count
 * @returns {Node[]}
 */
export function describeCrowd(count) {
  const words = count === 1 ? "A function" : `${countText(count)} functions`;
  return [make("b", "", `${words} too narrow to draw`), make("p", "faint", "Click to zoom to the first.")];
}

/**
 * The columns that say which function a row is.
 * @param {Func[]} functions
 * @param {(func: number) => string} colourOf
 * @param {(func: number) => string} remarkOf
 * @returns {Column[]}
 */
export function nameColumns(functions, colourOf, remarkOf = () => "") {
  /** @type {(text: string, title: string) => HTMLElement} */
  const titled = (text, title) => Object.assign(make("span", "", text), { title });
  const nameLength = () => (innerWidth > 600 ? 110 : 24);
  const placeOf = (/** @type {number} */ func) => placeText(functions[func]);
  return [
    {
      key: "name",
      heading: "Function",
      classes: "name",
      cell: (func) => [
        makeSwatch(colourOf(func)),
        make("small", "remark", remarkOf(func)),
        titled(shortName(functions[func].name, nameLength()), functions[func].name),
      ],
      rank: (func) => functions[func].name.toLowerCase(),
    },
    {
      key: "place",
      heading: "Place",
      classes: "place",
      cell: (func) => [titled(placeOf(func), functions[func].file || functions[func].module)],
      rank: placeOf,
    },
  ];
}

/**
 * The path to a function's widest box, and its size.
 * @param {Calls} calls
 * @param {Weights} weights
 * @param {number} func
 * @param {(step: number) => boolean} isPreferred
 */
export function widestBox(calls, weights, func, isPreferred = () => true) {
  const steps = [];
  for (let step = 1; step < calls.count; step++) if (calls.func[step] === func && weights.size[step]) steps.push(step);
  const candidates = steps.sort((a, b) => weights.size[b] - weights.size[a]).slice(0, CANDIDATES);
  const preferred = candidates.filter(isPreferred);
  // A box joins the steps of all the lines along its path, so the widest step needn't be in the widest box.
  const tree = new BoxTree(calls, weights, "callees", 0, "heaviest");
  const paths = (preferred.length ? preferred : candidates).map((step) => calls.pathTo(step));
  const sizes = paths.map((path) => tree.follow(path).size);
  const size = Math.max(0, ...sizes);
  return { path: paths[sizes.indexOf(size)] ?? [], size };
}
