// What threads were doing when, in columns of equal time.

import { amountText, durationText } from "./numbers.js";

/** @import { Metric } from "./data.js" */
/** @import { Profile, Range } from "./profile.js" */

/**
 * @typedef {object} Layer
 * @property {string} key Its colour.
 * @property {string} words
 * @property {(amount: number) => string} text
 * @property {(sample: number) => number} amountOf
 * @property {"before" | "after" | "at" | "ever after"} lies Where a sample's amount is, from its time.
 */

export class Activity {
  #profile;
  /** @type {number[][]} */
  #samplesOf;

  /** @param {Profile} profile */
  constructor(profile) {
    this.#profile = profile;
    this.#samplesOf = profile.threads.map(() => []);
    for (let threads = profile.thread, i = 0; i < threads.length; i++) this.#samplesOf[threads[i]].push(i);
    // Time that no sample saw is booked to no thread, at the end.
    const named = profile.threads.filter(
      (_, index) => profile.data.threads[index].tid || profile.data.threads[index].name,
    );
    /** Those that have a place in time. */
    this.threads = named.length ? named : profile.threads;
  }

  /** In the order in which they began, but with those that hardly ran last. */
  get tracks() {
    const { data, timeNs } = this.#profile;
    const values = this.#profile.values(this.#profile.hasWaits ? "cpu" : data.metrics[data.metric].name);
    const tracks = this.threads.map((choice) => {
      const samples = this.#samplesOf[choice.threads[0]];
      return {
        choice,
        work: samples.reduce((sum, sample) => sum + values[sample], 0),
        startNs: samples.reduce((least, sample) => Math.min(least, timeNs[sample]), Infinity),
      };
    });
    const little = tracks.reduce((most, { work }) => Math.max(most, work), 0) / 100;
    tracks.sort((a, b) => Number(a.work < little) - Number(b.work < little) || a.startNs - b.startNs);
    return tracks.map(({ choice }) => choice);
  }

  /**
   * Whether the layers are running and waiting, of which a thread has at most a second a second.
   * @param {Metric} metric
   */
  showsStates(metric) {
    return this.#profile.hasWaits && (metric.unit === "nanoseconds" || metric.name === "samples");
  }

  /**
   * From the bottom up.
   * @param {Metric} metric
   * @returns {Layer[]}
   */
  layersFor(metric) {
    const profile = this.#profile;
    if (!this.showsStates(metric)) {
      const values = profile.values(metric.name);
      const text = (/** @type {number} */ amount) => amountText(Math.round(amount), metric);
      const measure = profile.heapMeasure(metric.name);
      if (measure && measure !== "alloc") {
        const changes = profile.values(metric.name.replace(measure, "net"));
        const words = metric.unit === "bytes" ? "in use" : "blocks in use";
        return [{ key: "running", words, text, amountOf: (i) => changes[i], lies: "ever after" }];
      }
      const lies = metric.name === "cpu" && metric.unit === "nanoseconds" ? "before" : "at";
      return [{ key: "running", words: metric.name, text, amountOf: (i) => Math.abs(values[i]), lies }];
    }
    const [cpu, wait, idle] = ["cpu", "wait", "idle"].map((name) => profile.values(name));
    const { queued } = profile;
    /** @type {(key: string, words: string, amountOf: Layer["amountOf"]) => Layer} */
    const state = (key, words, amountOf) => {
      return { key, words, amountOf, text: durationText, lies: key === "running" ? "before" : "after" };
    };
    return [
      state("running", "running", (i) => cpu[i]),
      state("queued", "waiting for a CPU", (i) => wait[i] * queued[i]),
      state("blocked", "waiting", (i) => wait[i] * (1 - queued[i])),
      state("idle", "idle", (i) => (wait[i] ? 0 : idle[i])),
    ];
  }

  /**
   * @param {Layer} layer
   * @param {number[]} threads
   * @param {Range} range
   * @param {number} count Of columns.
   */
  columns({ amountOf, lies }, threads, { sinceNs, untilNs }, count) {
    const { timeNs } = this.#profile;
    const amounts = new Float64Array(count);
    const widthNs = (untilNs - sinceNs) / count;
    for (const thread of threads) {
      const samples = this.#samplesOf[thread];
      for (let i = 0; i < samples.length; i++) {
        const amount = amountOf(samples[i]);
        if (lies === "ever after") {
          const column = Math.max(Math.floor((timeNs[samples[i]] - sinceNs) / widthNs), 0);
          if (column < count) amounts[column] += amount;
          continue;
        }
        if (!(amount > 0)) continue;
        const from = (timeNs[samples[i]] - (lies === "before" ? amount : 0) - sinceNs) / widthNs;
        if (lies === "at") {
          if (from >= 0 && from < count) amounts[Math.floor(from)] += amount;
          continue;
        }
        const to = Math.min(from + amount / widthNs, count);
        for (let column = Math.max(Math.floor(from), 0); column < to; column++) {
          amounts[column] += (Math.min(column + 1, to) - Math.max(column, from)) * widthNs;
        }
      }
    }
    for (let column = 1; lies === "ever after" && column < count; column++) amounts[column] += amounts[column - 1];
    return amounts;
  }
}
