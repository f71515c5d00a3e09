// A comparison, in the colours, figures and words that the views show.

import { make } from "./dom.js";
import { placeText, shortName } from "./names.js";
import { shareText } from "./numbers.js";
import { pathText } from "./state.js";
import { describeCrowd, makeGrid, makeIntroduction, nameColumns, widestBox } from "./subject.js";

/** @import { Box } from "./boxes.js" */
/** @import { Change, Comparison, FunctionChanges } from "./comparison.js" */
/** @import { Card } from "./findings.js" */
/** @import { Looks } from "./graph.js" */
/** @import { Search } from "./search.js" */
/** @import { Navigation, State } from "./state.js" */
/** @import { Subject } from "./subject.js" */
/** @import { Column } from "./table.js" */

const CARDS = 6;
const CARD_NAME_LENGTH = 60;

/** @param {Change} change */
function makeChange({ figures, significant, before, after }) {
  const trend = !significant ? "noise" : after > before ? "grew" : "shrank";
  const difference = make("b", "difference", figures[2], make("span", "star", significant ? "*" : ""));
  return make("span", `figures ${trend}`, difference, " ", make("small", "margin", figures[3]));
}

/** @param {Change} change */
function makeSides(change) {
  return make("span", "sides", `${change.figures[0]} → ${change.figures[1]} `, makeChange(change));
}

/** @implements {Subject} */
export class ComparisonSubject {
  views = ["graph", "table"];
  #comparison;
  #listing;

  /** @param {Comparison} comparison */
  constructor(comparison) {
    this.#comparison = comparison;
    this.data = comparison.data;
    this.calls = comparison.calls;
    this.kinds = [...this.data.legend.keys()];
    this.headline = (this.data.comparison ?? []).filter((line) => /^(Base|New):/.test(line)).join(" ");
    const rowOf = (/** @type {number} */ func) => comparison.rowOf.get(func);
    const columns = [...this.#changeColumns("self", "Self"), ...this.#changeColumns("total", "Total")];
    columns.push(
      ...nameColumns(
        this.calls.functions,
        (func) => this.data.legend[rowOf(func)?.trend ?? 0].key,
        (func) => rowOf(func)?.presence ?? "",
      ),
    );
    this.#listing = { key: comparison, funcs: comparison.rows.map(({ func }) => func), columns, usualSort: "" };
  }

  /**
   * @param {"self" | "total"} cost
   * @param {string} heading
   * @returns {Column[]}
   */
  #changeColumns(cost, heading) {
    const changeOf = (/** @type {number} */ func) =>
      (this.#comparison.rowOf.get(func) ?? this.#comparison.changesAt(0))[cost];
    /** @type {(side: "before" | "after", index: number) => Column} */
    const sideColumn = (side, index) => ({
      key: `${cost}_${side}`,
      heading: index ? "after" : `${heading} before`,
      classes: `side ${side}`,
      cell: (func) => [changeOf(func).figures[index]],
      rank: (func) => changeOf(func)[side],
    });
    return [
      sideColumn("before", 0),
      sideColumn("after", 1),
      {
        key: cost,
        heading: `${heading} change`,
        classes: "change",
        cell: (func) => [makeChange(changeOf(func))],
        rank: (func) => changeOf(func).after - changeOf(func).before,
      },
    ];
  }

  /** @param {State} state */
  weigh(state) {
    return this.#comparison.weigh(state);
  }

  /** @returns {Looks} */
  looks() {
    const comparison = this.#comparison;
    return {
      fillOf: ({ steps }) => comparison.trendAt(steps[0]),
      badgeOf: ({ steps }) => comparison.presenceAt(steps[0]),
      figureOf: ({ steps }) => {
        const { significant, figures } = comparison.changesAt(steps[0]).total;
        return significant ? figures[2] : "";
      },
      describe: ({ box, crowd }) => (crowd ? describeCrowd(crowd) : this.#describe(box)),
    };
  }

  /** @param {Box} box */
  #describe({ func, steps: [step] }) {
    const { trend, self, total } = this.#comparison.changesAt(step);
    const { key, words } = this.data.legend[trend];
    /** @type {(heading: string, change: Change) => (Node | string)[]} */
    const row = (heading, change) => [heading, change.figures[0], "→", change.figures[1], makeChange(change)];
    return [
      ...makeIntroduction(this.calls.functions[func], key, [words, this.#comparison.presenceAt(step)]),
      makeGrid([row("Total", total), ...(func ? [row("Self", self)] : [])]),
    ];
  }

  listing() {
    return this.#listing;
  }

  /**
   * @param {State} _state
   * @param {Search} search
   */
  matchedText(_state, search) {
    const { before, after } = this.#comparison;
    return `${shareText(search.shareOf(before))} → ${shareText(search.shareOf(after))} matched`;
  }

  /**
   * @param {State} _state
   * @param {number} func
   */
  summary(_state, func) {
    const row = this.#comparison.rowOf.get(func);
    return row && { colour: this.data.legend[row.trend].key, self: makeSides(row.self), total: makeSides(row.total) };
  }

  /**
   * @param {Navigation} navigation
   * @param {FunctionChanges} row
   * @param {boolean} isOfSelf
   * @returns {Card}
   */
  #cardOf(navigation, { func, presence, trend, self, total }, isOfSelf) {
    const { figures } = isOfSelf ? self : total;
    const place = placeText(this.calls.functions[func]);
    const name = shortName(this.calls.functions[func].name, CARD_NAME_LENGTH);
    const go = () => {
      const side = presence ? "both" : navigation.state.side;
      const hasChanged = (/** @type {number} */ step) => this.#comparison.trendAt(step) === trend;
      const { path } = widestBox(this.calls, this.weigh({ ...navigation.state, side }), func, hasChanged);
      navigation.go({ view: "graph", side, search: "", zoom: pathText(path), func: String(func) });
    };
    return {
      figure: figures[2],
      margin: figures[3],
      words: `${isOfSelf ? "in" : "under"} ${name}${place && ` (${place})`}${presence && `, which is ${presence}`}.`,
      details: [`From ${figures[0]} to ${figures[1]}.`],
      colour: this.data.legend[trend].key,
      go,
    };
  }

  /** @param {Navigation} navigation */
  findings(navigation) {
    const [verdict, ...rest] = this.data.comparison ?? [];
    const notes = rest.filter((line) => !this.headline.includes(line));
    notes.push("A star marks a change beyond chance, allowing for the number compared. ± is one change's 95% margin.");
    const { rows } = this.#comparison;
    const sizeOf = (/** @type {FunctionChanges} */ { total }) => Math.abs(total.after - total.before);
    const inSelf = rows.filter(({ self }) => self.significant);
    const inTotal = rows
      .filter(({ self, total }) => total.significant && !self.significant)
      .sort((a, b) => sizeOf(b) - sizeOf(a));
    // A call that came or went explains the changes under it.
    const leads = inSelf.length
      ? ["new", "removed"].flatMap((word) => inTotal.find(({ presence }) => presence === word) ?? [])
      : inTotal;
    const cards = [...leads, ...inSelf]
      .slice(0, CARDS)
      .map((row) => this.#cardOf(navigation, row, row.self.significant));
    return { verdict, notes, cards };
  }
}
