// Fitting names into narrow places.

/** @import { Func } from "./calls.js" */

/**
 * With "…" for what is between the outermost angle brackets, and likewise for parameters.
 * @param {string} name
 */
function withoutArguments(name) {
  let kept = "";
  let depth = 0;
  for (const piece of name.split(/(operator(?:[<>=-]+|\(\))|->|[<>()])/)) {
    if (piece === ">" || piece === ")") depth--;
    if (depth < 0) return name;
    if (!depth) kept += piece;
    else if (/\w[<(]$/.test(kept)) kept += "…";
    else if (!kept.endsWith("…")) kept += piece; // As in "<lambda>" and Go's "pkg.(*T).f", where it is the name.
    if (piece === "<" || piece === "(") depth++;
  }
  return depth ? name : kept;
}

/**
 * Ever shorter forms: whole, without arguments, with one scope, and with none.
 * @param {string} name
 * @returns {string[]}
 */
export function shortForms(name) {
  const plain = withoutArguments(name);
  // "libc.so.6+0x1234", "f.constprop.0", "f (a.py:3)" and "[lock: futex]" have no scopes.
  const isScoped = !/^\[|\+0x\w+$|\.(\d+|cold)$| \(/.test(plain);
  const scopes = isScoped ? plain.split(plain.includes("::") ? /(?<=::)/ : /(?<=[./])(?=.)/) : [plain];
  return [...new Set([name, plain, scopes.slice(-2).join(""), scopes.slice(-1).join("")])];
}

/**
 * @param {string} name
 * @param {number} length
 */
export function shortName(name, length) {
  const forms = shortForms(name);
  return forms.find((form) => form.length <= length) ?? `${[...forms[forms.length - 1]].slice(0, length).join("")}…`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * "lexer.c:12", or else the module.
 * @param {Func} func
 */
export function placeText({ file, line, module }) {
  return file ? baseName(file) + (line ? `:${line}` : "") : baseName(module);
}

/** Labels for a canvas. Measuring each would take longer than drawing it, so widths are summed by character. */
export class Labels {
  /** @type {Map<string, number>} */
  #widths = new Map();
  /** @type {Map<string, [string, number][]>} */
  #forms = new Map();
  #context;

  /** @param {CanvasRenderingContext2D} context Its font must be set, and the same, at every use. */
  constructor(context) {
    this.#context = context;
  }

  /** @param {string} character */
  #widthOf(character) {
    let width = this.#widths.get(character);
    if (width === undefined) this.#widths.set(character, (width = this.#context.measureText(character).width));
    return width;
  }

  /** @param {string} text */
  measure(text) {
    let width = 0;
    for (const character of text) width += this.#widthOf(character);
    return width;
  }

  /**
   * @param {string} text
   * @param {number} room
   */
  cut(text, room) {
    if (this.measure(text) <= room) return text;
    let kept = "";
    room -= this.#widthOf("…");
    for (const character of text) {
      if ((room -= this.#widthOf(character)) < 0) break;
      kept += character;
    }
    return kept.length > 1 ? `${kept}…` : "";
  }

  /**
   * @param {string} name
   * @param {number} room
   */
  fit(name, room) {
    if (this.measure(name) <= room) return name;
    let forms = this.#forms.get(name);
    if (!forms) this.#forms.set(name, (forms = shortForms(name).map((form) => [form, this.measure(form)])));
    return forms.find(([, width]) => width <= room)?.[0] ?? this.cut(forms[forms.length - 1][0], room);
  }
}
