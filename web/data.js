// What the page was written with, by src/report/flame_html.c or diff_html.c.

import { byId } from "./dom.js";

/** @typedef {[string, string]} Colour In the light theme, and in the dark one. */

/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} unit
 * @property {number} decimals Its values are multiplied by ten to this power.
 * @property {boolean} sampled
 * @property {number} [counts] The metric that says how many draws a sample stands for. Without it, each is one.
 * @property {number} waitPeriodNs A sample with neither draws nor CPU time has one for each such time, unless it is 0.
 * @property {[number, number, boolean][]} [totals] Where stacks are estimates: a function, its counted total, and
 *   whether that is only an upper bound.
 */

/**
 * @typedef {object} Finding
 * @property {string[]} words A sentence, then its details.
 * @property {number} func Where the cost is.
 * @property {number} own The user's function nearest to that, or 0.
 * @property {number} metric
 * @property {number} cost
 * @property {boolean} scattered
 */

/**
 * @typedef {object} Excerpt
 * @property {number} file A text.
 * @property {"embedded" | "missing" | "changed" | "unproven"} outcome
 * @property {boolean} sure It is known to be the text that was built.
 * @property {[number, string][]} lines
 */

/**
 * @typedef {object} PageData
 * @property {string} title
 * @property {string[]} cautions
 * @property {Record<string, Colour>} colours
 * @property {{key: string, words: string, fill: Colour}[]} legend
 * @property {string[]} texts Columns refer to them by index.
 * @property {string[]} [comparison] The verdict and the lines after it. Only a comparison has this.
 */

/**
 * @typedef {object} ProfileFields
 * @property {string} headline
 * @property {Metric[]} metrics
 * @property {number} metric The one to open with.
 * @property {number} heapInterval 0 unless heap mode recorded it.
 * @property {{name: string, tid: number}[]} threads
 * @property {{opening: string[], metric: number, findings: Finding[]}} [diagnosis]
 * @property {Excerpt[]} [excerpts]
 */

/** @typedef {PageData & ProfileFields} ProfileData */

/** Lists of whole numbers, by name. Each is decoded when it is first asked for. */
export class Columns {
  /** @type {Map<string, Uint8Array>} */
  #packed = new Map();
  /** @type {Map<string, Float64Array>} */
  #decoded = new Map();

  /** @param {ArrayBuffer} buffer */
  constructor(buffer) {
    const view = new DataView(buffer);
    let at = 0;
    const take = () => {
      const bytes = new Uint8Array(buffer, at + 4, view.getUint32(at, true));
      at += 4 + bytes.length;
      return bytes;
    };
    while (at < buffer.byteLength) this.#packed.set(new TextDecoder().decode(take()), take());
  }

  /** @param {string} name */
  isAllZero(name) {
    return !this.#packed.get(name)?.some(Boolean);
  }

  /** @param {string} name */
  get(name) {
    const numbers = this.#decoded.get(name) ?? decodeVarints(this.#packed.get(name) ?? new Uint8Array());
    this.#decoded.set(name, numbers);
    return numbers;
  }
}

/**
 * Zigzag varints, by arithmetic, since JavaScript's shifts stop at 32 bits.
 * @param {Uint8Array} bytes
 */
function decodeVarints(bytes) {
  let count = 0;
  for (let at = 0; at < bytes.length; at++) count += 1 - (bytes[at] >> 7);
  const numbers = new Float64Array(count);
  for (let i = 0, at = 0; i < count; i++) {
    const first = bytes[at];
    let size = (first & 127) >> 1;
    for (let scale = 64; bytes[at++] > 127; scale *= 128) size += (bytes[at] & 127) * scale;
    numbers[i] = first & 1 ? -size - 1 : size;
  }
  return numbers;
}

/** @param {string} text */
function decodeBase64(text) {
  if ("fromBase64" in Uint8Array) {
    return /** @type {(text: string) => Uint8Array<ArrayBuffer>} */ (Uint8Array.fromBase64)(text);
  }
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

/** @returns {Promise<{data: PageData, columns: Columns}>} */
export async function loadPage() {
  const inflater = new DecompressionStream("gzip");
  const writer = inflater.writable.getWriter();
  const [buffer] = await Promise.all([
    new Response(inflater.readable).arrayBuffer(),
    writer.write(decodeBase64(byId("columns").textContent)),
    writer.close(),
  ]);
  return { data: JSON.parse(byId("data").textContent), columns: new Columns(buffer) };
}
