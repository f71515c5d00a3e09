// A function's lines, with their heat.

import { make, makeButton } from "./dom.js";
import { shortName } from "./names.js";
import { makeFigures } from "./subject.js";

/** @import { Costs } from "./costs.js" */
/** @import { Excerpt } from "./data.js" */
/** @import { Profile } from "./profile.js" */

const CONTEXT_LINES = 8;
const CALLEES_SHOWN = 2;
const CALLEE_LENGTH = 32;

const WHY_NO_TEXT = {
  missing: "The file wasn't found when this page was written. --source-path names a folder that holds a copy.",
  changed: "The file had changed since the recording, so its text was left out.",
  unproven: "The profile can't show that this file is its source, so its text was left out. --source-path admits it.",
  embedded: "The page holds the text of hot functions only.",
};

export class SourceListing {
  #profile;
  #costs;
  #func;
  #open;
  /** @type {HTMLElement | undefined} */
  hottest;
  #mostCost = 0;

  /**
   * @param {Profile} profile
   * @param {Costs} costs
   * @param {number} func
   * @param {(callee: number) => void} open
   */
  constructor(profile, costs, func, open) {
    this.#profile = profile;
    this.#costs = costs;
    this.#func = func;
    this.#open = open;
    this.elements = this.#list();
  }

  #list() {
    const { lines, functions } = this.#profile.calls;
    /** @type {Map<string, Map<number, number>>} By file, its own first, and then by number. */
    const files = new Map([[functions[this.#func].file, new Map()]]);
    let lineless = 0;
    lines.forEach(({ func, file, number }, line) => {
      if (func !== this.#func) return;
      if (!number) lineless += this.#costs.byLine.total[line];
      else files.set(file, (files.get(file) ?? new Map()).set(number, line));
    });
    const callees = this.#findCallees();
    const tables = [...files]
      .filter(([, ran]) => ran.size)
      .flatMap(([file, ran]) => this.#listFile(file, ran, callees));
    if (!tables.length)
      return [make("p", "notice", "The profile has no lines for this function. For native code, build with -g.")];
    const rest = `Another ${this.#costs.figures(lineless).slice(0, 2).join(", ")}, is on no known line.`;
    return lineless ? [...tables, make("p", "notice", rest)] : tables;
  }

  /** For each of the function's lines, what it called, and at what cost. */
  #findCallees() {
    const { count, func, line, parent } = this.#profile.calls;
    /** @type {Map<number, Map<number, number>>} */
    const callees = new Map();
    for (let step = 1; step < count; step++) {
      if (func[parent[step]] !== this.#func || !this.#costs.size[step]) continue;
      const costs = callees.get(line[parent[step]]) ?? new Map();
      callees.set(line[parent[step]], costs.set(func[step], (costs.get(func[step]) ?? 0) + this.#costs.size[step]));
    }
    return callees;
  }

  /**
   * The lines that ran, and those of the excerpt that seem to be in the same function.
   * @param {string} file
   * @param {number[]} ran In order.
   * @param {Map<number, string>} texts
   */
  #numbersToShow(file, ran, texts) {
    const func = this.#profile.calls.functions[this.#func];
    const isDeclaredAbove = file === func.file && func.line && func.line <= ran[0];
    const first = isDeclaredAbove ? func.line : ran[0] - CONTEXT_LINES;
    let last = ran[ran.length - 1];
    for (const limit = last + CONTEXT_LINES; last < limit && !texts.get(last)?.startsWith("}");) last++;
    const context = [...texts.keys()].filter((number) => number >= first && number <= last);
    return [...new Set([...ran, ...context])].sort((a, b) => a - b);
  }

  /**
   * @param {string} file
   * @param {Map<number, number>} ran
   * @param {Map<number, Map<number, number>>} callees
   */
  #listFile(file, ran, callees) {
    const { excerpts, texts: allTexts } = this.#profile.data;
    const excerpt = excerpts?.find((each) => allTexts[each.file] === file);
    const texts = new Map(excerpt?.lines);
    const numbers = this.#numbersToShow(
      file,
      [...ran.keys()].sort((a, b) => a - b),
      texts,
    );
    const headings = make(
      "tr",
      "",
      make("th", "cost", "Self"),
      make("th", "cost", "Total"),
      make("th", "number", "Line"),
      make("th", "code", make("span", "", file)),
    );
    const body = make("tbody", "");
    numbers.forEach((number, index) => {
      const line = ran.get(number);
      const row = this.#makeRow(number, texts.get(number) ?? "", line ?? 0, line ? callees.get(line) : undefined);
      row.classList.toggle("after-gap", index > 0 && numbers[index - 1] !== number - 1);
      body.append(row);
    });
    const table = make("table", "", make("thead", "", headings), body);
    const caution = cautionOf(
      excerpts,
      excerpt,
      numbers.some((number) => texts.has(number)),
    );
    return caution ? [make("p", "notice", caution), table] : [table];
  }

  /**
   * @param {number} number
   * @param {string} text
   * @param {number} line 0 if it never ran.
   * @param {Map<number, number> | undefined} callees
   */
  #makeRow(number, text, line, callees) {
    const costs = this.#costs;
    const [self, total] = line ? [costs.byLine.self[line], costs.byLine.total[line]] : [0, 0];
    const cell = (/** @type {number} */ value) =>
      make("td", "cost", ...(value ? [makeFigures(costs.figures(value))] : []));
    const { functions } = this.#profile.calls;
    const links = [...(callees ?? [])]
      .sort((a, b) => b[1] - a[1])
      .slice(0, CALLEES_SHOWN)
      .map(([func]) =>
        makeButton("link", () => this.#open(func), `→ ${shortName(functions[func].name, CALLEE_LENGTH)}`),
      );
    const code = make("td", "code", make("code", "", text), ...links);
    const row = make("tr", total ? "ran" : "", cell(self), cell(total), make("td", "number", String(number)), code);
    // The root makes small shares visible.
    row.style.setProperty("--heat", Math.sqrt(Math.abs(total / costs.byFunction.total[this.#func]) || 0).toFixed(3));
    if (total > this.#mostCost) [this.hottest, this.#mostCost] = [row, total];
    return row;
  }
}

/**
 * @param {Excerpt[] | undefined} excerpts
 * @param {Excerpt | undefined} excerpt
 * @param {boolean} hasText
 */
function cautionOf(excerpts, excerpt, hasText) {
  if (!excerpts) return "This page was written without source.";
  if (!hasText) return WHY_NO_TEXT[excerpt?.outcome ?? "embedded"];
  return excerpt?.sure ? "" : "This text may not be what was built, so costs could be beside the wrong lines.";
}
