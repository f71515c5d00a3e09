// The header, the switches, the search box and the footer.

import { byId, make, makeButton, makeSwatch } from "./dom.js";
import { placeText } from "./names.js";

/** @import { State } from "./state.js" */
/** @import { Viewer } from "./viewer.js" */

const OPENERS = [
  ["graph", "Show in graph"],
  ["sandwich", "Callers and callees"],
  ["source", "Source"],
];

export class Controls {
  /** Each sets `data-field` to its value. */
  #switches = [.../** @type {NodeListOf<HTMLButtonElement>} */ (document.querySelectorAll("button[data-field]"))];
  searchBox = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {unknown[]} What the footer was made for. */
  #summarised = [];
  #viewer;

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.#viewer = viewer;
    const { subject, navigation } = viewer;
    const { title, cautions, legend } = subject.data;
    document.title = title ? `${title} · plateau` : "plateau";
    byId("title").textContent = byId("title").title = title || "Profile";
    byId("headline").textContent = byId("headline").title = subject.headline;
    byId("cautions").append(...cautions.map((caution) => make("p", "", caution)));
    byId("legend").append(
      ...subject.kinds.map((kind) => make("li", "", makeSwatch(legend[kind].key), legend[kind].words)),
    );

    for (const button of this.#switches) {
      const field = String(button.dataset.field);
      button.hidden = field === "view" && !subject.views.includes(button.value);
      button.addEventListener("click", () => viewer.choose(field, button.value));
    }
    byId("theme").addEventListener("click", () => viewer.toggleTheme());
    byId("toggle-findings").addEventListener("click", () => viewer.toggleFindings());
    this.searchBox.addEventListener("input", () => {
      const change = { search: this.searchBox.value };
      if (change.search && navigation.state.search) navigation.amend(change);
      else navigation.go(change);
    });
  }

  show() {
    const { state, view, search, subject } = this.#viewer;
    for (const button of this.#switches) {
      const field = /** @type {keyof State} */ (button.dataset.field);
      button.ariaPressed = String(button.value === (field === "view" ? view : state[field]));
    }
    byId("toggle-findings").ariaPressed = String(this.#viewer.showsFindings);
    if (this.searchBox.value !== state.search) this.searchBox.value = state.search;
    const matched = search.isMalformed
      ? "incomplete pattern"
      : search.matches
        ? subject.matchedText(state, search)
        : "";
    byId("matched").textContent = matched;
    this.#showSelection();
  }

  #showSelection() {
    const { state, view, subject, selected } = this.#viewer;
    const key = [subject.weigh(state), selected, view, state.of];
    if (key.every((part, index) => part === this.#summarised[index])) return;
    this.#summarised = key;
    const summary = selected ? subject.summary(state, selected) : undefined;
    byId("hint").hidden = Boolean(summary);
    byId("selection").hidden = !summary;
    if (!summary) return;
    const func = subject.calls.functions[selected];
    const isShown = (/** @type {string} */ other) => other === view && (view === "graph" || state.of === state.func);
    const openers = OPENERS.filter(([other]) => subject.views.includes(other) && !isShown(other));
    byId("selection").replaceChildren(
      make(
        "span",
        "name",
        makeSwatch(summary.colour),
        make("b", "", func.name),
        " ",
        make("span", "faint", placeText(func)),
      ),
      make("span", "cost", make("span", "faint", "total "), summary.total),
      make("span", "cost", make("span", "faint", "self "), summary.self),
      ...openers.map(([other, words]) => makeButton("link", () => this.#viewer.open(selected, other), words)),
    );
  }
}
