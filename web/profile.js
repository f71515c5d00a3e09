// A profile's samples, and choosing among them by metric, thread and time.

import { Calls } from "./calls.js";
import { Costs } from "./costs.js";
import { heapDraws, heapMeasureOf } from "./heap.js";

/** @import { Columns, Metric, ProfileData } from "./data.js" */
/** @import { State } from "./state.js" */

/** @typedef {{sinceNs: number, untilNs: number}} Range */

/**
 * One thread, or all that have one name.
 * @typedef {object} ThreadChoice
 * @property {string} key For the address.
 * @property {string} name
 * @property {string} detail
 * @property {number[]} threads
 */

export class Profile {
  #columns;
  /** @type {{key: string, costs: Costs} | undefined} */
  #last;

  /**
   * @param {ProfileData} data
   * @param {Columns} columns
   */
  constructor(data, columns) {
    this.data = data;
    this.#columns = columns;
    this.calls = new Calls(data, columns);
    this.metrics = data.metrics.filter(({ name }, index) => {
      const measure = this.heapMeasure(name);
      const isOffered = measure ? measure !== "net" : !columns.isAllZero(`metric ${index}`);
      return index === data.metric || isOffered;
    });
    this.hasWaits = ["cpu", "wait", "wall"].every((name) => data.metrics.some((metric) => metric.name === name));
    this.hasTimes = !columns.isAllZero("time");

    this.step = columns.get("step");
    this.timeNs = new Float64Array(this.hasTimes ? this.step.length : 0);
    for (let gaps = columns.get("time"), i = 0, ns = 0; i < this.timeNs.length; i++) this.timeNs[i] = ns += gaps[i];
    /** How long each sample lasts if it is a wait. */
    this.lengthNs = this.hasWaits ? longerOf(this.values("wait"), this.values("idle")) : undefined;
    this.extent = this.#findExtent();

    /** @type {ThreadChoice[]} */
    this.threads = data.threads.map(({ name, tid }, index) => ({
      key: String(index),
      name: name || (tid ? "thread" : "[no thread]"),
      detail: tid ? String(tid) : "",
      threads: [index],
    }));
    this.threadGroups = groupByName(this.threads);
  }

  get thread() {
    return this.#columns.get("thread");
  }

  /** Whether each sample is of waiting for a CPU. */
  get queued() {
    return this.#columns.get("queued");
  }

  /** @returns {Range} */
  #findExtent() {
    const { timeNs, lengthNs } = this;
    let [sinceNs, untilNs] = [Infinity, 1];
    for (let i = 0; i < timeNs.length; i++) {
      sinceNs = Math.min(sinceNs, timeNs[i]);
      untilNs = Math.max(untilNs, timeNs[i] + (lengthNs?.[i] || 1));
    }
    return { sinceNs: sinceNs < untilNs && sinceNs > untilNs / 10 ? sinceNs : 0, untilNs };
  }

  /**
   * One for each sample; or none, if there is no such metric.
   * @param {string} name
   */
  values(name) {
    return this.#columns.get(`metric ${this.data.metrics.findIndex((metric) => metric.name === name)}`);
  }

  /**
   * "alloc", "inuse", "peak" or "net", for one of heap mode's metrics.
   * @param {string} name
   */
  heapMeasure(name) {
    return this.data.heapInterval ? heapMeasureOf(name) : undefined;
  }

  /** @param {State} state */
  metricOf(state) {
    return this.data.metrics.find(({ name }) => name === state.metric) ?? this.data.metrics[this.data.metric];
  }

  /** @param {State} state */
  threadsOf(state) {
    return state.thread ? [...this.threads, ...this.threadGroups].find(({ key }) => key === state.thread) : undefined;
  }

  /**
   * @param {State} state
   * @returns {Range | undefined}
   */
  rangeOf({ since, until }) {
    const sinceNs = Math.round(Number(since) * 1e9);
    const untilNs = until ? Math.round(Number(until) * 1e9) : this.extent.untilNs;
    const isSound = Number.isFinite(untilNs - sinceNs) && sinceNs < untilNs;
    return this.hasTimes && (since || until) && isSound ? { sinceNs, untilNs } : undefined;
  }

  /**
   * A metric's values, with 0 for the samples left out. As with --since and --until, a wait counts for the part of it
   * that is in the range, and what is in use is the sum of the range's changes.
   * @param {string} name
   * @param {ThreadChoice | undefined} choice
   * @param {Range | undefined} range
   */
  #filtered(name, choice, range) {
    if (!choice && !range) return this.values(name);
    const values = this.values(range && this.heapMeasure(name) === "inuse" ? name.replace("inuse", "net") : name).slice();
    if (choice) {
      const isChosen = new Uint8Array(this.threads.length);
      for (const thread of choice.threads) isChosen[thread] = 1;
      for (let threads = this.thread, i = 0; i < values.length; i++) values[i] *= isChosen[threads[i]];
    }
    for (let i = 0; range && i < values.length; i++) {
      const startNs = this.timeNs[i];
      const lengthNs = this.lengthNs?.[i] || 1;
      const insideNs = Math.max(Math.min(startNs + lengthNs, range.untilNs) - Math.max(startNs, range.sinceNs), 0);
      if (insideNs === lengthNs) continue;
      values[i] = values[i] === lengthNs ? insideNs : Math.trunc((values[i] * insideNs) / lengthNs);
    }
    return values;
  }

  /**
   * Kish's effective sample size.
   * @param {Metric} metric
   * @param {Float64Array} values
   */
  #drawsIn({ counts = -1, waitPeriodNs }, values) {
    const counter = this.data.metrics[counts];
    const [counted, cpu] = [counter && this.values(counter.name), this.values("cpu")];
    const countUnit = 10 ** (counter?.decimals ?? 0);
    let [sum, squares] = [0, 0];
    for (let i = 0; i < values.length; i++) {
      const value = Math.abs(values[i]);
      let draws = counted ? Math.abs(counted[i]) / countUnit : 1;
      if (!draws && waitPeriodNs && !cpu[i]) draws = value / waitPeriodNs;
      if (!draws) continue;
      sum += value;
      squares += (value * value) / draws;
    }
    return squares ? (sum * sum) / squares : 0;
  }

  /**
   * @param {State} state
   * @returns {Costs} The same object for as long as the choice is.
   */
  weigh(state) {
    const [metric, choice, range] = [this.metricOf(state), this.threadsOf(state), this.rangeOf(state)];
    const key = JSON.stringify([metric.name, choice?.key, range]);
    if (this.#last?.key !== key) {
      const values = this.#filtered(metric.name, choice, range);
      const self = new Float64Array(this.calls.count);
      for (let steps = this.step, i = 0; i < values.length; i++) self[steps[i]] += values[i];
      const counted = (!choice && !range && metric.totals) || [];
      const measure = this.heapMeasure(metric.name);
      const countDraws = () => {
        if (!measure) return this.#drawsIn(metric, values);
        const space = metric.unit === "bytes" ? undefined : this.#filtered(`${measure}_space`, choice, range);
        const lasting = measure === "inuse" ? values.map((value, i) => (self[this.step[i]] ? value : 0)) : values;
        return heapDraws(this.data.heapInterval, lasting, space);
      };
      this.#last = { key, costs: new Costs(this.calls, metric, self, countDraws, counted) };
    }
    return this.#last.costs;
  }
}

/**
 * @param {Float64Array} waits
 * @param {Float64Array} idle It may be empty.
 */
function longerOf(waits, idle) {
  return waits.map((ns, i) => Math.max(ns, idle[i] ?? 0, 0));
}

/**
 * @param {ThreadChoice[]} threads
 * @returns {ThreadChoice[]} One for each name that several have, but not all.
 */
function groupByName(threads) {
  /** @type {Map<string, number[]>} */
  const named = new Map(threads.map(({ name }) => [name, []]));
  threads.forEach(({ name }, index) => named.get(name)?.push(index));
  return [...named]
    .filter(([, members]) => members.length > 1 && members.length < threads.length)
    .map(([name, members]) => ({ key: `${members[0]}-all`, name, detail: `all ${members.length}`, threads: members }));
}
