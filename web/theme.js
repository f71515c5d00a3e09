// Light or dark. The colours come with the data, so that they are those of the SVG and the terminal.

/** @import { PageData } from "./data.js" */

export const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");
/** Those of style.css that canvases need. */
const STYLE_COLOURS = ["accent", "running", "blocked", "queued", "idle"];

export class Theme {
  isDark = false;
  /** @type {Record<string, string>} Each is a CSS variable too. */
  colours = {};
  /** @type {string[]} In the order of the legend. */
  fills = [];
  font = `12px ${getComputedStyle(document.body).fontFamily}`;
  #data;

  /** @param {PageData} data */
  constructor(data) {
    this.#data = data;
  }

  /** @param {string} choice "light", "dark", or "" for the system's. */
  apply(choice) {
    const isDark = choice ? choice === "dark" : PREFERS_DARK.matches;
    if (this.fills.length && isDark === this.isDark) return;
    this.isDark = isDark;
    const { colours, legend } = this.#data;
    const root = document.documentElement;
    root.dataset.theme = isDark ? "dark" : "light";
    this.fills = legend.map(({ fill }) => fill[Number(isDark)]);
    this.colours = Object.fromEntries(Object.entries(colours).map(([key, pair]) => [key, pair[Number(isDark)]]));
    legend.forEach(({ key }, index) => (this.colours[key] = this.fills[index]));
    for (const [key, colour] of Object.entries(this.colours)) root.style.setProperty(`--${key}`, colour);
    const style = getComputedStyle(root);
    for (const key of STYLE_COLOURS) this.colours[key] = style.getPropertyValue(`--${key}`);
  }
}
