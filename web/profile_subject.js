// A profile, in the colours, figures and words that the views show.

import { make } from "./dom.js";
import { baseName } from "./names.js";
import { shareText } from "./numbers.js";
import { pathText } from "./state.js";
import { describeCrowd, makeFigures, makeGrid, makeIntroduction, nameColumns, widestBox } from "./subject.js";

/** @import { Box, Direction } from "./boxes.js" */
/** @import { Costs } from "./costs.js" */
/** @import { Finding } from "./data.js" */
/** @import { Card } from "./findings.js" */
/** @import { Looks } from "./graph.js" */
/** @import { Profile } from "./profile.js" */
/** @import { Search } from "./search.js" */
/** @import { Navigation, State } from "./state.js" */
/** @import { Subject } from "./subject.js" */
/** @import { Column, Listing } from "./table.js" */

/** A box with less of a finding's cost would misrepresent it. */
const LEAST_OF_FINDING = 1 / 3;

/** @implements {Subject} */
export class ProfileSubject {
  /** @type {Listing | undefined} */
  #listing;

  /** @param {Profile} profile */
  constructor(profile) {
    this.profile = profile;
    this.data = profile.data;
    this.calls = profile.calls;
    this.headline = profile.data.headline;
    const hasLines = this.calls.lines.some(({ number }) => number);
    this.views = [
      "graph",
      ...(profile.hasTimes ? ["timeline"] : []),
      "table",
      "sandwich",
      ...(hasLines ? ["source"] : []),
    ];
    this.kinds = [...new Set(this.calls.functions.slice(1).map(({ kind }) => kind))].sort();
  }

  /** @param {State} state */
  weigh(state) {
    return this.profile.weigh(state);
  }

  /** @param {number} func */
  #swatchOf(func) {
    return this.data.legend[this.calls.functions[func].kind];
  }

  /**
   * @param {State} state
   * @param {Direction} direction
   * @returns {Looks}
   */
  looks(state, direction) {
    const costs = this.weigh(state);
    return {
      fillOf: (box) => this.calls.functions[box.func].kind,
      badgeOf: () => "",
      figureOf: (box) => shareText(costs.share(box.total)),
      describe: ({ box, crowd }) => (crowd ? describeCrowd(crowd) : this.#describe(costs, direction, box)),
    };
  }

  /**
   * With the reasons of its waits, which are boxes of their own.
   * @param {Costs} costs
   * @param {Box} box
   */
  #selfOf(costs, box) {
    const { end, func, functions } = this.calls;
    let self = 0;
    for (const caller of box.steps) {
      self += costs.self[caller];
      for (let step = caller + 1; step < end[caller]; step = end[step]) {
        if (functions[func[step]].isReason) self += costs.self[step];
      }
    }
    return self;
  }

  /**
   * @param {Costs} costs
   * @param {Direction} direction
   * @param {Box} box
   */
  #describe(costs, direction, box) {
    const { functions, lines, line, parent, inlined } = this.calls;
    const figures = (/** @type {number} */ value) => makeFigures(costs.figures(value));
    if (!box.func) return [make("b", "", "all"), makeGrid([["Total", figures(box.total)]])];

    const isDown = direction === "callees";
    const widest = box.steps.reduce((a, b) => (costs.size[b] > costs.size[a] ? b : a));
    const { file, number } = lines[line[isDown ? parent[widest] : widest]];
    const hasCall = number && (isDown ? box.depth : box.parent?.func);
    const { key, words } = this.#swatchOf(box.func);
    const remarks = [
      words,
      box.steps.every((step) => inlined[step]) ? "inlined" : "",
      hasCall ? `${isDown ? "called" : "calls"} at ${baseName(file)}:${number}` : "",
    ];
    const rows = [[isDown ? "Total" : "By this path", figures(box.total)]];
    if (isDown) rows.push(["Self", figures(this.#selfOf(costs, box))]);
    if (!isDown || costs.byFunction.total[box.func] !== box.total) {
      rows.push(["Total, all paths", makeFigures(costs.totalFigures(box.func))]);
      rows.push(["Self, all paths", figures(costs.byFunction.self[box.func])]);
    }
    return [...makeIntroduction(functions[box.func], key, remarks), makeGrid(rows)];
  }

  /** @param {State} state */
  listing(state) {
    const costs = this.weigh(state);
    if (this.#listing?.key === costs) return this.#listing;
    const { functions } = this.calls;
    const { self, total } = costs.byFunction;
    const funcs = [...functions.keys()].filter(
      (func) => func && !functions[func].isReason && (total[func] || self[func]),
    );
    funcs.sort((a, b) => self[b] - self[a] || total[b] - total[a] || (functions[a].name < functions[b].name ? -1 : 1));
    /** @type {(key: string, heading: string, values: Float64Array) => Column} */
    const costColumn = (key, heading, values) => ({
      key,
      heading,
      classes: "cost",
      rank: (func) => values[func],
      cell: (func) => {
        const figures = makeFigures(values === total ? costs.totalFigures(func) : costs.figures(values[func]));
        figures.style.setProperty("--bar", shareText(Math.abs(costs.share(values[func]))));
        figures.classList.toggle("faint", !values[func]);
        return [figures];
      },
    });
    const columns = [costColumn("self", "Self", self), costColumn("total", "Total", total)];
    columns.push(...nameColumns(functions, (func) => this.#swatchOf(func).key));
    return (this.#listing = { key: costs, funcs, columns, usualSort: "self" });
  }

  /**
   * @param {State} state
   * @param {Search} search
   */
  matchedText(state, search) {
    return `${shareText(search.shareOf(this.weigh(state).total))} matched`;
  }

  /**
   * @param {State} state
   * @param {number} func
   */
  summary(state, func) {
    const costs = this.weigh(state);
    const self = makeFigures(costs.figures(costs.byFunction.self[func]));
    return { colour: this.#swatchOf(func).key, self, total: makeFigures(costs.totalFigures(func)) };
  }

  /**
   * The innermost of the user's functions on the path to a step, or 0.
   * @param {number} step
   */
  #ownFunctionAt(step) {
    while (step && this.#swatchOf(this.calls.func[step]).key !== "own") step = this.calls.parent[step];
    return this.calls.func[step];
  }

  /**
   * A finding is of the whole profile under one metric, so going to it lifts the filters.
   * @param {Navigation} navigation
   * @param {Finding} finding
   * @returns {Card}
   */
  #cardOf(navigation, { words: [sentence, ...details], func, own, cost, scattered, metric }) {
    const [, figure, margin = "", words] = /^(\S+)(?: (±\S+))? (.*)/.exec(sentence) ?? [];
    const name = metric === this.data.metric ? "" : this.data.metrics[metric].name;
    const whole = { metric: name, thread: "", since: "", until: "", search: "" };
    const go = () => {
      const costs = this.weigh({ ...navigation.state, ...whole });
      const { path, size } = widestBox(this.calls, costs, func, (step) => this.#ownFunctionAt(step) === own);
      const place =
        scattered || size < LEAST_OF_FINDING * cost
          ? { view: "sandwich", of: String(func), callers: "", callees: "" }
          : { view: "graph", inverted: "", zoom: pathText(path) };
      navigation.go({ ...whole, ...place, func: String(func) });
    };
    const hasLines = own && this.calls.lines.some((line) => line.func === own && line.number);
    const showSource = () => navigation.go({ ...whole, view: "source", of: String(own), func: String(own) });
    const isWait = /^goes to (waiting|sleep)/.test(words);
    const colour = isWait ? "waiting" : this.#swatchOf(func).key;
    return { figure, margin, words, details, colour, go, showSource: hasLines ? showSource : undefined };
  }

  /** @param {Navigation} navigation */
  findings(navigation) {
    if (!this.data.diagnosis) return undefined;
    const { opening, findings, metric } = this.data.diagnosis;
    const [verdict, , ...notes] = opening; // The second line is the page's headline.
    if (this.data.metrics[metric].name === "wall" && findings.length) {
      notes.push(
        "Findings are of the whole profile, without waits that only repeat other time, so their shares can differ from the graph's.",
      );
    }
    return { verdict, notes, cards: findings.map((finding) => this.#cardOf(navigation, finding)) };
  }
}
