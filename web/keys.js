// The keys, and the help that lists them.

import { byId, make } from "./dom.js";

/** @import { Viewer } from "./viewer.js" */

/**
 * @typedef {object} Binding
 * @property {string[]} keys
 * @property {string} words
 * @property {(key: string) => void} act
 * @property {"profile" | "comparison"} [only]
 */

const KEY_SIGNS = new Map([
  ["ArrowLeft", "←"],
  ["ArrowRight", "→"],
  ["ArrowUp", "↑"],
  ["ArrowDown", "↓"],
  ["Escape", "Esc"],
]);
const SOURCE_LINE = 20;

/**
 * @param {Viewer} viewer
 * @param {string} key
 */
function moveBy(viewer, key) {
  const down = Number(key === "ArrowDown") - Number(key === "ArrowUp");
  const across = Number(key === "ArrowRight") - Number(key === "ArrowLeft");
  const { activePane, panes, view } = viewer;
  if (view === "table") viewer.table.move(down);
  else if (view === "source") byId("source").scrollBy(across * SOURCE_LINE, down * SOURCE_LINE);
  if (!activePane) return;
  // The halves of a sandwich share their root, so the keys pass through it from one to the other.
  const crosses = view === "sandwich" && down && !activePane.graph.cursor?.parent;
  const { graph } = (crosses && (down < 0 ? panes?.callers : panes?.callees)) || activePane;
  graph.sheet.focus();
  graph.move(key);
}

/**
 * Undoes the zoom a step at a time, and then each of the other things that narrow the view.
 * @param {Viewer} viewer
 */
function widen({ activePane, navigation, state }) {
  if (activePane?.zoomOut()) return;
  if (state.search) navigation.go({ search: "" });
  else if (state.since || state.until) navigation.go({ since: "", until: "" });
  else navigation.go(state.thread ? { thread: "" } : { func: "" });
}

/**
 * @param {Viewer} viewer
 * @returns {Record<string, Binding[]>} By heading.
 */
function bindingsOf(viewer) {
  const { navigation, panes, subject } = viewer;
  /** @type {(field: "shape" | "order" | "inverted" | "side", values: string[]) => () => void} */
  const cycle = (field, values) => () =>
    viewer.choose(field, values[(values.indexOf(viewer.state[field]) + 1) % values.length]);
  const signOf = (/** @type {string} */ key) => (key === key.toLowerCase() ? 1 : -1);
  const only = "profile";
  return {
    Move: [
      {
        keys: ["ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"],
        words: "select a box or a row",
        act: (key) => moveBy(viewer, key),
      },
      {
        keys: ["Enter"],
        words: "zoom to it, or open it",
        act: () =>
          viewer.activePane ? viewer.activePane.zoomTo(viewer.activePane.graph.cursor) : viewer.open(viewer.selected),
      },
      { keys: ["Escape"], words: "zoom out; then clear the filters", act: () => widen(viewer) },
      { keys: ["0"], words: "reset the zoom", act: () => navigation.go({ zoom: "", callers: "", callees: "" }) },
      { keys: ["/"], words: "search, by text or regex", act: () => viewer.controls.searchBox.select() },
      {
        keys: ["n", "N"],
        words: "next and previous match",
        act: (key) => viewer.activePane?.graph.moveToMatch(signOf(key)),
      },
    ],
    View: [
      {
        keys: subject.views.map((_, index) => String(index + 1)),
        words: "the views, in order",
        act: (key) => viewer.choose("view", subject.views[Number(key) - 1]),
      },
      { keys: ["g"], words: "the selection in the graph", act: () => viewer.open(viewer.selected, "graph") },
      { keys: ["c"], words: "its callers and callees", act: () => viewer.choose("view", "sandwich"), only },
      { keys: ["s"], words: "its source", act: () => viewer.choose("view", "source"), only },
      { keys: ["f"], words: "flame or icicle", act: cycle("shape", ["icicle", "flame"]) },
      { keys: ["i"], words: "invert: leaves first", act: cycle("inverted", ["", "1"]), only },
      { keys: ["o"], words: "heaviest first, or by name", act: cycle("order", ["heaviest", "name"]) },
    ],
    Choose: [
      {
        keys: ["b"],
        words: "before, after, or both",
        act: cycle("side", ["both", "before", "after"]),
        only: "comparison",
      },
      { keys: ["m", "M"], words: "next and previous metric", act: (key) => panes?.cycle("metric", signOf(key)), only },
      { keys: ["t", "T"], words: "next and previous thread", act: (key) => panes?.cycle("thread", signOf(key)), only },
      {
        keys: ["+", "-"],
        words: "a shorter or longer range of time",
        act: (key) => panes?.adjustRange(0, key === "+" ? 0.5 : 2),
        only,
      },
      {
        keys: ["[", "]"],
        words: "an earlier or later range",
        act: (key) => panes?.adjustRange(key === "[" ? -0.5 : 0.5, 1),
        only,
      },
    ],
    Page: [
      { keys: ["e"], words: "show or hide the findings", act: () => viewer.toggleFindings() },
      { keys: ["d"], words: "dark or light", act: () => viewer.toggleTheme() },
      { keys: ["?"], words: "this help", act: () => helpDialog().showModal() },
    ],
  };
}

function helpDialog() {
  return /** @type {HTMLDialogElement} */ (byId("help"));
}

/**
 * @param {string} heading
 * @param {Binding[]} bindings
 */
function makeHelp(heading, bindings) {
  const rows = bindings.flatMap(({ keys, words }) => [
    make("dt", "", ...keys.map((key) => make("kbd", "", KEY_SIGNS.get(key) ?? key))),
    make("dd", "", words),
  ]);
  return make("section", "", make("h3", "", heading), make("dl", "", ...rows));
}

/**
 * @param {Viewer} viewer
 * @param {string} key
 */
function leaveSearch(viewer, key) {
  if (key === "Escape") viewer.navigation.go({ search: "" });
  (viewer.activePane?.graph.sheet ?? byId(viewer.view)).focus();
  if (key === "Escape") return;
  if (viewer.view === "table") viewer.table.move(0);
  else viewer.activePane?.graph.moveToMatch(1);
}

/**
 * Whether the control that has the focus has its own use for a key.
 * @param {EventTarget | null} target
 * @param {string} key
 */
function isKeptBy(target, key) {
  if (target instanceof HTMLSelectElement) return key.startsWith("Arrow") || key === "Enter";
  return target instanceof HTMLInputElement || (target instanceof HTMLButtonElement && key === "Enter");
}

/** @param {Viewer} viewer */
export function bindKeys(viewer) {
  /** @type {Map<string, Binding>} */
  const byKey = new Map();
  for (const [heading, all] of Object.entries(bindingsOf(viewer))) {
    const bindings = all.filter(({ only }) => !only || only === document.body.dataset.subject);
    byId("keys").append(makeHelp(heading, bindings));
    for (const binding of bindings) for (const key of binding.keys) byKey.set(key, binding);
  }
  byId("show-help").addEventListener("click", () => helpDialog().showModal());
  for (const id of ["help", "close-help"]) {
    byId(id).addEventListener("click", (event) => event.target === byId(id) && helpDialog().close());
  }

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    // On many layouts, brackets take AltGr, which Windows reports as Ctrl and Alt.
    const isChord = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    if (isChord || event.isComposing) return;
    if (helpDialog().open) {
      if (key === "?") helpDialog().close();
    } else if (target === viewer.controls.searchBox && (key === "Enter" || key === "Escape")) {
      event.preventDefault();
      leaveSearch(viewer, key);
    } else if (byKey.has(key) && !isKeptBy(target, key)) {
      event.preventDefault();
      byKey.get(key)?.act(key);
    }
  });
}
