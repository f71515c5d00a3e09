// A graph with its breadcrumbs, zoomed as one field of the state says.

import { BoxTree } from "./boxes.js";
import { make, makeButton } from "./dom.js";
import { Graph } from "./graph.js";
import { shortName } from "./names.js";
import { pathOfText, pathText } from "./state.js";

/** @import { Box, Direction } from "./boxes.js" */
/** @import { Viewer } from "./viewer.js" */

const CRUMBS_SHOWN = 4;
const CRUMB_LENGTH = 28;

export class GraphPane {
  /** @type {{key: unknown[], tree: BoxTree} | undefined} */
  #built;
  /** @type {Box | undefined} */
  #zoomed;
  #viewer;
  #field;
  #crumbs;

  /**
   * @param {Viewer} viewer
   * @param {"zoom" | "callers" | "callees"} field
   * @param {HTMLElement} holder
   * @param {HTMLElement} crumbs
   */
  constructor(viewer, field, holder, crumbs) {
    this.#viewer = viewer;
    this.#field = field;
    this.#crumbs = crumbs;
    this.graph = new Graph(holder, {
      zoom: (box) => this.zoomTo(box),
      select: (box) => viewer.navigation.amend({ func: String(box.func || "") }),
    });
  }

  /** @param {Box | undefined} box */
  zoomTo(box) {
    if (!box) return;
    const path = box.lineage.slice(1).map(({ func }) => func);
    this.#viewer.navigation.go({ [this.#field]: pathText(path), func: String(box.func || "") });
  }

  /** To the nearest box that is wider, since any other would look the same. Returns false at the root. */
  zoomOut() {
    const zoomed = this.#zoomed;
    let box = zoomed?.parent;
    while (box?.parent && box.span === zoomed?.span) box = box.parent;
    this.zoomTo(box);
    return Boolean(box);
  }

  /**
   * @param {Direction} direction
   * @param {number} func
   * @param {boolean} growsUp
   */
  show(direction, func, growsUp) {
    const { subject, theme, state, search, selected } = this.#viewer;
    const weights = subject.weigh(state);
    const key = [weights, direction, func, state.order];
    if (!this.#built?.key.every((part, index) => part === key[index])) {
      this.#built = { key, tree: new BoxTree(subject.calls, weights, direction, func, state.order) };
    }
    const { tree } = this.#built;
    const zoomed = tree.follow(pathOfText(state[this.#field]));
    if (zoomed !== this.#zoomed) this.#showCrumbs(zoomed);
    this.#zoomed = zoomed;
    const { functions } = subject.calls;
    const looks = subject.looks(state, direction);
    this.graph.show({ tree, functions, zoomed, growsUp, theme, selected, matches: search.matches, looks });
  }

  /** @param {Box} zoomed */
  #showCrumbs(zoomed) {
    const boxes = zoomed.lineage;
    const left = boxes.splice(1, Math.max(boxes.length - 1 - CRUMBS_SHOWN, 0));
    const crumbs = boxes.map((box) => {
      const { name } = this.#viewer.subject.calls.functions[box.func];
      const crumb = makeButton("crumb", () => this.zoomTo(box), make("span", "", shortName(name, CRUMB_LENGTH)));
      crumb.title = name;
      return crumb;
    });
    crumbs[crumbs.length - 1].ariaCurrent = "location";
    if (left.length)
      crumbs.splice(
        1,
        0,
        makeButton("crumb gap", () => this.zoomTo(left.at(-1)), `${left.length} more`),
      );
    const hadFocus = this.#crumbs.contains(document.activeElement);
    this.#crumbs.replaceChildren(...crumbs);
    if (hadFocus) this.graph.sheet.focus();
  }
}
