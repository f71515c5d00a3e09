// A sortable table of functions. Rows are made as they are scrolled to.

import { make, makeButton } from "./dom.js";

/** @import { Viewer } from "./viewer.js" */

/**
 * @typedef {object} Column
 * @property {string} key
 * @property {string} heading
 * @property {string} classes
 * @property {(func: number) => (Node | string)[]} cell
 * @property {(func: number) => number | string} rank Numbers sort from the largest, and texts from A.
 */

/**
 * @typedef {object} Listing
 * @property {unknown} key It is another whenever the figures are.
 * @property {number[]} funcs In the order that settles ties.
 * @property {Column[]} columns
 * @property {string} usualSort A column's key, or "" to leave them as they come.
 */

const ROWS_AT_ONCE = 100;
const SCROLL_AHEAD = 600;

export class Table {
  /** @type {unknown[]} */
  #key = [];
  /** @type {number[]} */
  #funcs = [];
  /** @type {Column[]} */
  #columns = [];
  #body = make("tbody", "");
  /** @type {Element | undefined} */
  #marked;
  #viewer;
  #holder;

  /**
   * @param {Viewer} viewer
   * @param {HTMLElement} holder
   */
  constructor(viewer, holder) {
    this.#viewer = viewer;
    this.#holder = holder;
    holder.addEventListener("scroll", () => {
      if (holder.scrollTop + holder.clientHeight + SCROLL_AHEAD < holder.scrollHeight) return;
      this.#addRows(this.#body.rows.length + ROWS_AT_ONCE);
    });
  }

  show() {
    const { subject, state, search, selected } = this.#viewer;
    const listing = subject.listing(state);
    const key = [listing.key, search, state.sort];
    if (key.some((part, index) => part !== this.#key[index])) this.#fill(listing, state.sort || listing.usualSort);
    this.#key = key;
    this.#marked?.removeAttribute("aria-selected");
    this.#marked = this.#body.rows[this.#funcs.indexOf(selected)];
    this.#marked?.setAttribute("aria-selected", "true");
  }

  /**
   * @param {Listing} listing
   * @param {string} sort
   */
  #fill({ funcs, columns }, sort) {
    const { matches } = this.#viewer.search;
    const sign = sort.startsWith("-") ? -1 : 1;
    const sorted = columns.find(({ key }) => key === sort.replace("-", ""));
    const ranked = funcs
      .filter((func) => matches?.[func] ?? true)
      .map((func) => ({ func, rank: sorted?.rank(func) ?? 0 }));
    const direction = typeof sorted?.rank(funcs[0] ?? 0) === "string" ? sign : -sign;
    ranked.sort((a, b) => direction * (Number(a.rank > b.rank) - Number(a.rank < b.rank)));
    this.#funcs = ranked.map(({ func }) => func);
    this.#columns = columns;

    const headings = columns.map((column) => {
      const next = column.key === sort ? `-${sort}` : column.key;
      const heading = make(
        "th",
        column.classes,
        makeButton("", () => this.#viewer.navigation.go({ sort: next }), column.heading),
      );
      if (column === sorted) heading.ariaSort = direction > 0 ? "ascending" : "descending";
      return heading;
    });
    const focused = [...this.#holder.querySelectorAll("th")].findIndex((th) => th.contains(document.activeElement));
    this.#body = make("tbody", "");
    this.#addRows(ROWS_AT_ONCE);
    this.#holder.replaceChildren(make("table", "", make("thead", "", make("tr", "", ...headings)), this.#body));
    if (!ranked.length && matches) this.#holder.append(make("p", "notice", "No function matches the search."));
    this.#holder.scrollTop = 0;
    headings[focused]?.querySelector("button")?.focus();
  }

  /** @param {number} count How many there are to be. */
  #addRows(count) {
    for (const func of this.#funcs.slice(this.#body.rows.length, count)) {
      const row = make("tr", "", ...this.#columns.map(({ classes, cell }) => make("td", classes, ...cell(func))));
      row.addEventListener("click", () => this.#viewer.navigation.amend({ func: String(func) }));
      row.addEventListener("dblclick", () => this.#viewer.open(func));
      this.#body.append(row);
    }
  }

  /** @param {number} rows */
  move(rows) {
    const index = Math.min(Math.max(this.#funcs.indexOf(this.#viewer.selected) + rows, 0), this.#funcs.length - 1);
    if (index < 0) return;
    this.#addRows(index + 1);
    this.#viewer.navigation.amend({ func: String(this.#funcs[index]) });
    this.#marked?.scrollIntoView({ block: "nearest" });
  }
}
