// What is being shown. It lives in the address's fragment, so Back undoes a step, and a link shows the same view.

const DEFAULTS = {
  view: "graph",
  metric: "",
  thread: "",
  /** Seconds, as for --since and --until. */
  since: "",
  until: "",
  /** Paths of functions: in the flame graph, and in the two halves of the sandwich. */
  zoom: "",
  callers: "",
  callees: "",
  /** The function that the sandwich and the source are of. */
  of: "",
  /** The function that is selected. */
  func: "",
  search: "",
  shape: "icicle",
  order: "heaviest",
  inverted: "",
  /** A column of the table, with "-" in front if it is reversed. */
  sort: "",
  side: "both",
  findings: "",
  theme: "",
};

/** @typedef {typeof DEFAULTS} State */

/** @type {Partial<Record<keyof State, string[]>>} */
const CHOICES = {
  view: ["graph", "timeline", "table", "sandwich", "source"],
  shape: ["icicle", "flame"],
  order: ["heaviest", "name"],
  side: ["before", "both", "after"],
  findings: ["shown", "hidden"],
  theme: ["light", "dark"],
};

const STATE_KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS));
/** Browsers refuse to change the address as fast as a held key repeats. */
const AMEND_DELAY_MS = 150;

/** @param {number[]} path */
export function pathText(path) {
  return path.join(".");
}

/** @param {string} text */
export function pathOfText(text) {
  return text ? text.split(".").map(Number) : [];
}

function stateOfAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const state = { ...DEFAULTS };
  for (const key of STATE_KEYS) {
    const value = given.get(key);
    if (value !== null && (CHOICES[key]?.includes(value) ?? true)) state[key] = value;
  }
  return state;
}

/** @param {State} state */
function fragmentOf(state) {
  const pairs = STATE_KEYS.filter((key) => state[key] !== DEFAULTS[key]).map((key) => [key, state[key]]);
  return `#${new URLSearchParams(pairs)}`;
}

export class Navigation {
  state = stateOfAddress();
  #show;
  #amendment = 0;

  /** @param {() => void} show Called after every change. */
  constructor(show) {
    this.#show = show;
    addEventListener("popstate", () => {
      clearTimeout(this.#amendment);
      this.#amendment = 0;
      this.state = stateOfAddress();
      show();
    });
  }

  #writeAmendment() {
    clearTimeout(this.#amendment);
    this.#amendment = 0;
    history.replaceState(null, "", fragmentOf(this.state));
  }

  /**
   * A step that Back undoes.
   * @param {Partial<State>} change
   */
  go(change) {
    if (this.#amendment) this.#writeAmendment();
    const before = fragmentOf(this.state);
    this.state = { ...this.state, ...change };
    if (fragmentOf(this.state) !== before) history.pushState(null, "", fragmentOf(this.state));
    this.#show();
  }

  /**
   * A change too small to be a step.
   * @param {Partial<State>} change
   */
  amend(change) {
    this.state = { ...this.state, ...change };
    this.#amendment ||= setTimeout(() => this.#writeAmendment(), AMEND_DELAY_MS);
    this.#show();
  }
}
