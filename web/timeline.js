// Tracks along a time axis. Dragging over them chooses a range, and a click on a name chooses that thread.

import { make, makeSwatch } from "./dom.js";
import { momentText } from "./numbers.js";
import { Surface } from "./surface.js";
import { hideTooltip, showTooltip } from "./tooltip.js";

/** @import { Activity, Layer } from "./activity.js" */
/** @import { Range, ThreadChoice } from "./profile.js" */
/** @import { Theme } from "./theme.js" */

/**
 * @typedef {object} TimeScene
 * @property {Activity} activity
 * @property {ThreadChoice[]} tracks
 * @property {Layer[]} layers
 * @property {boolean} showsStates
 * @property {string} subject It changes whenever the layers' amounts do.
 * @property {Range} shown
 * @property {Range | undefined} range To mark.
 * @property {ThreadChoice | undefined} chosen The other tracks fade.
 * @property {Theme} theme
 */

const AXIS = 18;
const NARROW_NAMES = 84;
const WIDE_NAMES = 168;
const COLUMN = 2;
const LEAST_DRAG = 4;
const TICK_ROOM = 80;

export class Timeline {
  /** @type {TimeScene | undefined} */
  #scene;
  /** @type {{from: number, to: number} | undefined} */
  #drag;
  /** @type {Map<string, Float64Array[]>} By track. */
  #amounts = new Map();
  #amountsKey = "";
  #drawn = "";
  #holder;
  #surface;
  #trackHeight;
  #hasKey;
  #actions;

  /**
   * @param {HTMLElement} holder
   * @param {{trackHeight: number, hasKey: boolean}} style
   * @param {{range: (range: Range) => void, click: (track: ThreadChoice, onName: boolean) => void}} actions
   */
  constructor(holder, { trackHeight, hasKey }, actions) {
    this.#holder = holder;
    this.#trackHeight = trackHeight;
    this.#hasKey = hasKey;
    this.#actions = actions;
    this.#surface = new Surface(holder, () => this.#draw());
    const { sheet } = this.#surface;
    sheet.addEventListener("pointerdown", (event) => this.#press(event));
    sheet.addEventListener("pointermove", (event) => this.#move(event));
    sheet.addEventListener("pointerup", (event) => this.#release(event));
    sheet.addEventListener("pointerleave", hideTooltip);
    sheet.addEventListener("pointercancel", () => {
      this.#drag = undefined;
      this.#draw();
    });
  }

  /** @param {TimeScene} scene */
  show(scene) {
    this.#scene = scene;
    const { subject, tracks, shown, range, chosen, theme } = scene;
    const drawn = JSON.stringify([subject, tracks[0]?.key, shown, range, chosen?.key, theme.isDark]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    const height = AXIS + scene.tracks.length * this.#trackHeight;
    this.#holder.style.height = `${height}px`;
    this.#surface.setExtent(height);
    this.#draw();
  }

  /** Where the names end. */
  get #left() {
    return this.#surface.width < 600 ? NARROW_NAMES : WIDE_NAMES;
  }

  get #columnCount() {
    return Math.max(Math.floor((this.#surface.width - this.#left) / COLUMN), 1);
  }

  /** @param {Range} shown */
  #nsPerPixel({ sinceNs, untilNs }) {
    return (untilNs - sinceNs) / (this.#columnCount * COLUMN);
  }

  /**
   * @param {Range} shown
   * @param {number} ns
   */
  #xOf(shown, ns) {
    return (
      this.#left + Math.min(Math.max((ns - shown.sinceNs) / this.#nsPerPixel(shown), 0), this.#columnCount * COLUMN)
    );
  }

  /**
   * Rounded as far as a pixel allows, to keep the address short.
   * @param {Range} shown
   * @param {number} x
   */
  #timeAt(shown, x) {
    const grain = 10 ** Math.max(Math.floor(Math.log10(this.#nsPerPixel(shown))), 0);
    const ns = shown.sinceNs + (x - this.#left) * this.#nsPerPixel(shown);
    return Math.min(Math.max(Math.round(ns / grain) * grain, shown.sinceNs), shown.untilNs);
  }

  /**
   * @param {TimeScene} scene
   * @param {ThreadChoice} track
   */
  #amountsOf({ activity, layers, shown, subject }, track) {
    const key = JSON.stringify([subject, shown, this.#columnCount]);
    if (key !== this.#amountsKey) this.#amounts.clear();
    this.#amountsKey = key;
    const amounts =
      this.#amounts.get(track.key) ??
      layers.map((layer) => activity.columns(layer, track.threads, shown, this.#columnCount));
    this.#amounts.set(track.key, amounts);
    return amounts;
  }

  /**
   * What fills a track's height in one column. All the tracks have one scale.
   * @param {TimeScene} scene
   */
  #fullAmount(scene) {
    const columnNs = COLUMN * this.#nsPerPixel(scene.shown);
    if (scene.showsStates && scene.tracks[0].threads.length === 1) return columnNs;
    let most = scene.showsStates ? columnNs : 0;
    for (const track of scene.tracks) {
      const layers = this.#amountsOf(scene, track);
      const sums = layers[0].map((_, column) => layers.reduce((sum, amounts) => sum + amounts[column], 0));
      // A spike or two mustn't flatten the rest.
      most = Math.max(most, sums.sort()[Math.floor(0.99 * sums.length)] || sums[sums.length - 1]);
    }
    return most || 1;
  }

  #draw() {
    const [scene, surface] = [this.#scene, this.#surface];
    if (!scene || !surface.measure()) return;
    const context = surface.begin(scene.theme.font);
    const full = this.#fullAmount(scene);
    const first = Math.floor(surface.offset / this.#trackHeight);
    scene.tracks.slice(first, first + surface.height / this.#trackHeight + 2).forEach((track, index) => {
      this.#drawTrack(context, scene, track, AXIS + (first + index) * this.#trackHeight - surface.offset, full);
    });
    context.globalAlpha = 1;
    this.#drawAxis(context, scene);
    this.#drawRange(context, scene);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimeScene} scene
   * @param {ThreadChoice} track
   * @param {number} top
   * @param {number} full
   */
  #drawTrack(context, scene, track, top, full) {
    const { colours } = scene.theme;
    const { labels } = this.#surface;
    const [left, height] = [this.#left, this.#trackHeight - 3];
    context.globalAlpha = !scene.chosen || scene.chosen.threads.includes(track.threads[0]) ? 1 : 0.3;
    const detailWidth = left > NARROW_NAMES ? labels.measure(track.detail) : 0;
    context.fillStyle = colours.ink;
    context.fillText(labels.cut(track.name, left - detailWidth - 14), 0, top + height / 2 + 1);
    context.fillStyle = colours.faint;
    if (detailWidth) context.fillText(track.detail, left - detailWidth - 8, top + height / 2 + 1);
    context.fillStyle = colours.rule;
    context.fillRect(left, top + height, this.#columnCount * COLUMN, 1);

    const filled = new Float64Array(this.#columnCount);
    this.#amountsOf(scene, track).forEach((amounts, layer) => {
      context.fillStyle = colours[scene.layers[layer].key];
      context.beginPath();
      for (let column = 0; column < amounts.length; column++) {
        if (!amounts[column]) continue;
        // The least running must show.
        const part = Math.min(Math.max((height * amounts[column]) / full, layer ? 0 : 1), height - filled[column]);
        filled[column] += part;
        context.rect(left + column * COLUMN, top + height - filled[column], COLUMN, part);
      }
      context.fill();
    });
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimeScene} scene
   */
  #drawAxis(context, { shown, theme, layers }) {
    const leastNs = Math.max(TICK_ROOM * this.#nsPerPixel(shown), 1);
    const power = 10 ** Math.floor(Math.log10(leastNs));
    const stepNs = power * ([1, 2, 5].find((factor) => factor * power >= leastNs) ?? 10);
    context.clearRect(0, 0, this.#surface.width, AXIS);
    if (this.#hasKey && this.#left > NARROW_NAMES) this.#drawKey(context, theme, layers);
    context.fillStyle = theme.colours.faint;
    const first = Math.ceil(shown.sinceNs / stepNs);
    for (let tick = 0; tick < this.#surface.width / TICK_ROOM && (first + tick) * stepNs < shown.untilNs; tick++) {
      const x = Math.round(this.#xOf(shown, (first + tick) * stepNs));
      const text = momentText((first + tick) * stepNs, stepNs);
      context.fillRect(x, 4, 1, AXIS - 6);
      if (x + 4 + this.#surface.labels.measure(text) < this.#surface.width) context.fillText(text, x + 4, AXIS / 2);
    }
  }

  /**
   * The main colours, in the corner above the names.
   * @param {CanvasRenderingContext2D} context
   * @param {Theme} theme
   * @param {Layer[]} layers
   */
  #drawKey(context, { colours }, layers) {
    let x = 0;
    for (const { key, words } of layers.filter((layer) => layer.key === "running" || layer.key === "blocked")) {
      context.fillStyle = colours[key];
      context.fillRect(x, AXIS / 2 - 5, 9, 9);
      context.fillStyle = colours.faint;
      context.fillText(this.#surface.labels.cut(words, this.#left - x - 16), x + 13, AXIS / 2);
      x += this.#surface.labels.measure(words) + 24;
    }
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {TimeScene} scene
   */
  #drawRange(context, { shown, range, theme }) {
    const marked = this.#draggedRange(shown) ?? range;
    if (!marked) return;
    const [from, to] = [marked.sinceNs, marked.untilNs].map((ns) => Math.round(this.#xOf(shown, ns)));
    const { width, height } = this.#surface;
    context.fillStyle = theme.colours.page;
    context.globalAlpha = 0.7;
    context.fillRect(this.#left, AXIS, from - this.#left, height);
    context.fillRect(to, AXIS, width - to, height);
    context.globalAlpha = 1;
    context.strokeStyle = theme.colours.accent;
    context.lineWidth = 2;
    context.strokeRect(from, AXIS - 1, Math.min(to, width - 1) - from, height - AXIS);
  }

  /**
   * @param {Range} shown
   * @returns {Range | undefined}
   */
  #draggedRange(shown) {
    if (!this.#drag || Math.abs(this.#drag.to - this.#drag.from) < LEAST_DRAG) return undefined;
    const ends = [this.#timeAt(shown, this.#drag.from), this.#timeAt(shown, this.#drag.to)];
    return ends[0] === ends[1] ? undefined : { sinceNs: Math.min(...ends), untilNs: Math.max(...ends) };
  }

  /** @param {number} y */
  #trackAt(y) {
    return this.#scene?.tracks[Math.floor((Math.max(y - AXIS, 0) + this.#surface.offset) / this.#trackHeight)];
  }

  /** @param {PointerEvent} event */
  #press(event) {
    const { x } = this.#surface.pointOf(event);
    if (event.button || x >= this.#surface.width) return;
    this.#drag = { from: x, to: x };
    this.#surface.sheet.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const { x, y } = this.#surface.pointOf(event);
    const [scene, track] = [this.#scene, this.#trackAt(y)];
    this.#surface.sheet.style.cursor = x < this.#left && !this.#drag ? "pointer" : "col-resize";
    if (this.#drag) {
      this.#drag.to = x;
      this.#draw();
    }
    const dragged = scene && this.#draggedRange(scene.shown);
    if (dragged) showTooltip([make("b", "", rangeText(dragged))], event.clientX, event.clientY);
    else if (scene && track) showTooltip(this.#describe(scene, track, x), event.clientX, event.clientY);
    else hideTooltip();
  }

  /**
   * @param {TimeScene} scene
   * @param {ThreadChoice} track
   * @param {number} x
   */
  #describe(scene, track, x) {
    const heading = make("b", "", `${track.name} ${track.detail}`);
    const column = Math.min(Math.floor((x - this.#left) / COLUMN), this.#columnCount - 1);
    const [sinceNs, untilNs] = [column, column + 1].map((each) =>
      this.#timeAt(scene.shown, this.#left + each * COLUMN),
    );
    const lines = this.#amountsOf(scene, track).flatMap((amounts, index) => {
      const { key, words, text, lies } = scene.layers[index];
      const isLevel = lies === "ever after";
      const whole = () => amounts.reduce((sum, each) => (isLevel ? Math.max(sum, each) : sum + each), 0);
      const amount = column < 0 ? whole() : amounts[column];
      const bound = column < 0 && isLevel ? "up to " : "";
      return amount ? [make("p", "", makeSwatch(key), `${bound}${text(amount)} ${words}`)] : [];
    });
    const hint = column < 0 ? "" : " · drag to choose a range";
    return [heading, ...lines, make("p", "faint", rangeText(column < 0 ? scene.shown : { sinceNs, untilNs }) + hint)];
  }

  /** @param {PointerEvent} event */
  #release(event) {
    if (!this.#drag || !this.#scene) return;
    const { x, y } = this.#surface.pointOf(event);
    const [range, track] = [this.#draggedRange(this.#scene.shown), this.#trackAt(y)];
    this.#drag = undefined;
    this.#draw();
    hideTooltip();
    if (range) this.#actions.range(range);
    else if (track) this.#actions.click(track, x < this.#left);
  }
}

/** @param {Range} range */
export function rangeText({ sinceNs, untilNs }) {
  const stepNs = Math.max((untilNs - sinceNs) / 20, 1);
  return `${momentText(sinceNs, stepNs)} to ${momentText(untilNs, stepNs)}`;
}
