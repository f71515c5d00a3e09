// A canvas that scrolls. It is only as tall as what is seen, and a clear sheet over it does the scrolling.

import { make } from "./dom.js";
import { Labels } from "./names.js";

export class Surface {
  canvas = make("canvas", "");
  #extent = make("div", "extent");
  /** It gets the pointer's events. */
  sheet = make("div", "sheet", this.#extent);
  context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
  labels = new Labels(this.context);
  width = 0;
  height = 0;

  /**
   * @param {HTMLElement} holder
   * @param {() => void} draw Called when it is scrolled or resized.
   */
  constructor(holder, draw) {
    holder.append(this.canvas, this.sheet);
    this.sheet.addEventListener("scroll", draw);
    new ResizeObserver(() => {
      if (this.sheet.clientWidth !== this.width || this.sheet.clientHeight !== this.height) draw();
    }).observe(this.sheet);
  }

  /** How far it is scrolled from its start, which may be at the bottom. */
  get offset() {
    return Math.abs(this.sheet.scrollTop);
  }

  /** @param {number} height */
  setExtent(height) {
    this.#extent.style.height = `${height}px`;
  }

  /** Returns false if it is hidden. */
  measure() {
    [this.width, this.height] = [this.sheet.clientWidth, this.sheet.clientHeight];
    return this.width > 0 && this.height > 0;
  }

  /**
   * Clears it, for drawing in CSS pixels.
   * @param {string} font
   */
  begin(font) {
    const { canvas, context, width, height } = this;
    const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
    if (canvas.width !== across || canvas.height !== down || !canvas.style.width) {
      [canvas.width, canvas.height] = [across, down];
      [canvas.style.width, canvas.style.height] = [`${width}px`, `${height}px`];
    }
    context.setTransform(across / width, 0, 0, down / height, 0, 0);
    context.clearRect(0, 0, width, height);
    context.font = font;
    context.textBaseline = "middle";
    return context;
  }

  /** @param {MouseEvent} event */
  pointOf(event) {
    const { left, top } = this.sheet.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }
}
