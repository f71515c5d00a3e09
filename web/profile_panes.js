// The parts of the page that only a profile has: the choice of metric and thread, timelines, sandwich and source.

import { Activity } from "./activity.js";
import { byId, make, makeSwatch } from "./dom.js";
import { GraphPane } from "./graph_pane.js";
import { shortName } from "./names.js";
import { SourceListing } from "./source.js";
import { rangeText, Timeline } from "./timeline.js";

/** @import { Range, ThreadChoice } from "./profile.js" */
/** @import { ProfileSubject } from "./profile_subject.js" */
/** @import { Viewer } from "./viewer.js" */

const METRIC_WORDS = new Map([
  ["cpu", "running"],
  ["wait", "waiting"],
  ["wall", "running and waiting"],
  ["held", "waits, by lock holder"],
  ["idle", "idle threads"],
]);
const OVERVIEW_STYLE = { trackHeight: 34, hasKey: true };
const THREADS_STYLE = { trackHeight: 22, hasKey: false };
const FUNCTIONS_OFFERED = 150;
const OFFERED_LENGTH = 70;

/** @param {string} id */
function menuOf(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

export class ProfilePanes {
  /** @type {Activity | undefined} */
  #activity;
  /** @type {ThreadChoice[] | undefined} */
  #tracks;
  /** @type {unknown[]} What the source and the menu of functions were made for. */
  #listed = [];
  #viewer;
  #subject;
  #profile;
  #overview;
  #threads;

  /**
   * @param {Viewer} viewer
   * @param {ProfileSubject} subject
   */
  constructor(viewer, subject) {
    this.#viewer = viewer;
    this.#subject = subject;
    this.#profile = subject.profile;
    const { navigation } = viewer;
    const range = (/** @type {Range} */ chosen) => this.#chooseRange(chosen);
    this.#overview = new Timeline(byId("overview"), OVERVIEW_STYLE, {
      range,
      click: (_, onName) =>
        navigation.go(onName ? { view: viewer.view === "timeline" ? "graph" : "timeline" } : { since: "", until: "" }),
    });
    this.#threads = new Timeline(byId("tracks"), THREADS_STYLE, {
      range,
      click: ({ key }) => navigation.go({ thread: key === navigation.state.thread ? "" : key }),
    });
    this.callers = new GraphPane(viewer, "callers", byId("callers"), byId("callers-crumbs"));
    this.callees = new GraphPane(viewer, "callees", byId("callees"), byId("callees-crumbs"));
    this.#fillMenus();
    byId("overview").hidden = !this.#profile.hasTimes;
    byId("range").addEventListener("click", () => navigation.go({ since: "", until: "" }));
  }

  #fillMenus() {
    const { metrics, threads, threadGroups, hasWaits } = this.#profile;
    const { navigation } = this.#viewer;
    const wordsFor = (/** @type {string} */ name) =>
      hasWaits && METRIC_WORDS.has(name) ? `${name}: ${METRIC_WORDS.get(name)}` : name;
    menuOf("metric").append(...metrics.map(({ name }) => new Option(wordsFor(name), name)));
    menuOf("metric").disabled = metrics.length < 2;
    menuOf("thread").append(new Option("all threads", ""));
    for (const { name, detail, key } of [...threadGroups, ...threads]) {
      menuOf("thread").append(new Option(detail ? `${name} (${detail})` : name, key));
    }
    menuOf("thread").hidden = threads.length < 2;
    for (const field of ["metric", "thread"]) {
      menuOf(field).addEventListener("change", () => navigation.go({ [field]: menuOf(field).value }));
    }
    menuOf("of").addEventListener("change", () => this.#viewer.open(Number(menuOf("of").value), this.#viewer.view));
  }

  /**
   * @param {"metric" | "thread"} field
   * @param {number} direction 1 or -1.
   */
  cycle(field, direction) {
    const { options, selectedIndex } = menuOf(field);
    this.#viewer.navigation.go({
      [field]: options[(selectedIndex + direction + options.length) % options.length].value,
    });
  }

  /** @param {Range} range */
  #chooseRange({ sinceNs, untilNs }) {
    const { extent } = this.#profile;
    const isAll = sinceNs <= extent.sinceNs && untilNs >= extent.untilNs;
    const seconds = (/** @type {number} */ ns) => (isAll ? "" : String(Math.round(ns) / 1e9));
    this.#viewer.navigation.go({ since: seconds(sinceNs), until: seconds(untilNs) });
  }

  /**
   * For the keys.
   * @param {number} shift In lengths of the range.
   * @param {number} scale
   */
  adjustRange(shift, scale) {
    const { extent, hasTimes } = this.#profile;
    const { sinceNs, untilNs } = this.#profile.rangeOf(this.#viewer.state) ?? extent;
    const lengthNs = Math.min(Math.max((untilNs - sinceNs) * scale, 1), extent.untilNs - extent.sinceNs);
    const wantedNs = (sinceNs + untilNs - lengthNs) / 2 + shift * lengthNs;
    const startNs = Math.min(Math.max(wantedNs, extent.sinceNs), extent.untilNs - lengthNs);
    if (hasTimes) this.#chooseRange({ sinceNs: startNs, untilNs: startNs + lengthNs });
  }

  /** The function of the sandwich or the source. Until one is chosen: the first finding's, or the costliest. */
  get of() {
    const { state } = this.#viewer;
    const [first] = this.#profile.data.diagnosis?.findings ?? [];
    const found = this.#viewer.view === "source" ? first?.own : first?.func;
    return this.#viewer.funcOf(state.of) || found || (this.#subject.listing(state).funcs[0] ?? 0);
  }

  show() {
    const { state, view } = this.#viewer;
    const profile = this.#profile;
    const range = profile.rangeOf(state);
    menuOf("metric").value = profile.metricOf(state).name;
    menuOf("thread").value = profile.threadsOf(state)?.key ?? "";
    byId("range").hidden = !range;
    byId("range").textContent = range ? rangeText(range) : "";
    if (profile.hasTimes) this.#showTimelines(range);
    if (view === "sandwich" || view === "source") this.#showFunction(this.of);
  }

  /** @param {Range | undefined} range */
  #showTimelines(range) {
    const { state, view, theme } = this.#viewer;
    const profile = this.#profile;
    const activity = (this.#activity ??= new Activity(profile));
    const [metric, chosen] = [profile.metricOf(state), profile.threadsOf(state)];
    const layers = activity.layersFor(metric);
    const common = { activity, showsStates: activity.showsStates(metric), subject: layers[0].words, theme };
    const all = activity.threads.flatMap(({ threads }) => threads);
    const everyone = { key: "", name: all.length > 1 ? `${all.length} threads` : "1 thread", detail: "", threads: all };
    // Many idle threads would flatten the rest.
    const busyLayers = layers.filter(({ key }) => key !== "idle");
    this.#overview.show({
      ...common,
      tracks: [chosen ?? everyone],
      layers: busyLayers,
      shown: profile.extent,
      range,
      chosen: undefined,
    });
    if (view !== "timeline") return;
    const tracks = (this.#tracks ??= activity.tracks);
    this.#threads.show({ ...common, tracks, layers, shown: range ?? profile.extent, range: undefined, chosen });
    byId("states").replaceChildren(...layers.map(({ key, words }) => make("li", "", makeSwatch(key), words)));
  }

  /** @param {number} func */
  #showFunction(func) {
    const { state, view } = this.#viewer;
    const costs = this.#subject.weigh(state);
    if (view === "sandwich") {
      this.callers.show("callers", func, true);
      this.callees.show("callees", func, false);
    }
    const listed = [costs, func, view];
    if (listed.every((part, index) => part === this.#listed[index])) return;
    this.#listed = listed;
    this.#offerFunctions(func);
    if (view !== "source") return;
    const listing = new SourceListing(this.#profile, costs, func, (callee) => this.#viewer.open(callee, "source"));
    byId("source").replaceChildren(...listing.elements);
    byId("source").scrollTo(0, 0);
    const { hottest } = listing;
    const [top, { clientHeight }] = [
      (hottest?.getBoundingClientRect().top ?? 0) - byId("source").getBoundingClientRect().top,
      byId("source"),
    ];
    if (top > 0.8 * clientHeight) byId("source").scrollTop = top - clientHeight / 2;
  }

  /** @param {number} shown */
  #offerFunctions(shown) {
    const { state, view } = this.#viewer;
    const costs = this.#subject.weigh(state);
    const { functions, lines } = this.#profile.calls;
    const { total } = costs.byFunction;
    const withLines = new Set(lines.filter(({ number }) => number).map(({ func }) => func));
    const funcs = this.#subject.listing(state).funcs.filter((func) => view !== "source" || withLines.has(func));
    const offered = funcs.sort((a, b) => total[b] - total[a]).slice(0, FUNCTIONS_OFFERED);
    if (!offered.includes(shown)) offered.push(shown);
    const wordsFor = (/** @type {number} */ func) =>
      `${shortName(functions[func].name, OFFERED_LENGTH)} · ${costs.totalFigures(func)[1]}`;
    menuOf("of").replaceChildren(...offered.map((func) => new Option(wordsFor(func), String(func))));
    menuOf("of").value = String(shown);
  }
}
