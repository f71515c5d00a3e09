// Zoom and search for the SVG flame graph, which is complete without them. src/report/svg/picture.c writes the boxes,
// and has the same measures.
"use strict";
(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const LEAST_WIDTH = 1200;
  const MARGIN = 12;
  const PADDING = 3;
  const LABEL_SIZE = 11;
  const ADVANCE = 0.605 * LABEL_SIZE;
  const CUT_LEAST = 4;
  /** A package or a namespace; but not a name before what compilers add to a part or a copy of it. */
  const OUTER_PART = /^[^(<[ :./]+[./](?!$|\d|cold|(part|isra|constprop|lto_priv|llvm)\.)|\b\w+::/;

  /**
   * @typedef {object} Box
   * @property {SVGGElement} group
   * @property {SVGRectElement} rect
   * @property {SVGTextElement | null} label
   * @property {string} name
   * @property {number} call The same in both graphs of a diff.
   * @property {number} row
   * @property {number} start As a part of the picture's width.
   * @property {number} width Likewise.
   * @property {Box | undefined} parent
   */

  /** @param {Element} graph @returns {Box[]} In depth-first order. */
  function readBoxes(graph) {
    /** @type {Box[]} */
    const way = [];
    return Array.from(graph.querySelectorAll("g"), (group) => {
      const [call, row, start, width] = (group.dataset.box ?? "").split(" ").map(Number);
      const [title, rect, label = null] = /** @type {[Element, SVGRectElement, SVGTextElement?]} */ (
        /** @type {unknown} */ (Array.from(group.children))
      );
      const [name] = (title.textContent ?? "").split("\n", 1);
      return (way[row] = { group, rect, label, name, call, row, start, width, parent: way[row - 1] });
    });
  }

  const picture = /** @type {SVGSVGElement} */ (document.querySelector("svg"));
  const height = picture.viewBox.baseVal.height;
  const graphs = Array.from(document.querySelectorAll(".graph"), readBoxes);
  const ruler = /** @type {CanvasRenderingContext2D} */ (
    /** @type {HTMLCanvasElement} */ (html("canvas")).getContext("2d")
  );
  let pictureWidth = LEAST_WIDTH;
  /** @type {Box | undefined} */
  let zoomed;

  /** @param {string} tag @param {object} fields @returns {HTMLElement} */
  function html(tag, fields = {}) {
    return Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", tag), fields);
  }

  /** @param {string} text */
  function widthOf(text) {
    return /^[ -~…]*$/.test(text) ? text.length * ADVANCE : ruler.measureText(text).width;
  }

  /** Ever shorter forms of a name: without templates' arguments, then without its outer parts. @param {string} name */
  function* shortForms(name) {
    yield name;
    // Innermost first; the brackets are hidden meanwhile, so that the next ones out become the innermost.
    for (let before = ""; before !== name; ) {
      before = name;
      name = name.replace(/(?<=\w)(?<!operator)<[^<>]*>/g, "\0");
    }
    name = name.replaceAll("\0", "<…>");
    const outerPart = /\+0x[\da-f]*$/.test(name) ? /$/ : OUTER_PART;
    for (let before = ""; before !== name; name = name.replace(outerPart, "")) {
      before = name;
      yield name;
    }
  }

  /** @param {string} name @param {number} room */
  function fitted(name, room) {
    if (room < CUT_LEAST * ADVANCE) return name.length < CUT_LEAST && widthOf(name) <= room ? name : "";
    let shortest = name;
    for (shortest of shortForms(name)) if (widthOf(shortest) <= room) return shortest;
    const characters = Array.from(shortest).slice(0, Math.floor(room / ADVANCE));
    while (characters.length && widthOf(`${characters.join("")}…`) > room) characters.pop();
    return `${characters.join("")}…`;
  }

  /** @param {Box} box @param {number} start @param {number} size Both are parts of the picture's width. */
  function place(box, start, size) {
    const x = MARGIN + start * (pictureWidth - 2 * MARGIN);
    const width = size * (pictureWidth - 2 * MARGIN);
    box.rect.x.baseVal.value = x;
    box.rect.width.baseVal.value = width - Math.min(width / 4, 1);
    const text = fitted(box.name, width - 2 * PADDING);
    if (!text) {
      box.label?.remove();
      box.label = null;
      return;
    }
    box.label ??= box.group.appendChild(document.createElementNS(SVG, "text"));
    box.label.removeAttribute("textLength");
    box.label.setAttribute("x", `${x + PADDING}`);
    box.label.setAttribute("y", `${box.rect.y.baseVal.value + LABEL_SIZE + 1}`);
    box.label.textContent = text;
  }

  function draw() {
    const callers = new Set();
    for (let box = zoomed?.parent; box; box = box.parent) callers.add(box.call);
    const focuses = graphs.map((boxes) => boxes.find((box) => box.call === (zoomed?.call ?? 0)));
    const fullWidth = Math.max(...focuses.map((focus) => focus?.width ?? 0));
    graphs.forEach((boxes, index) => {
      const focus = focuses[index];
      let isInside = false;
      for (const box of boxes) {
        isInside = box === focus || (isInside && box.row > (focus?.row ?? 0));
        const isAbove = callers.has(box.call);
        box.group.classList.toggle("above", isAbove);
        box.group.style.display = isInside || isAbove ? "" : "none";
        if (isAbove) place(box, 0, 1);
        else if (isInside && focus) place(box, (box.start - focus.start) / fullWidth, box.width / fullWidth);
      }
    });
    reset.disabled = !zoomed?.parent;
  }

  /** @param {Box | undefined} box */
  function zoom(box) {
    zoomed = box;
    draw();
  }

  /** A query that is no regular expression is taken as it stands. @param {string} query */
  function matcherOf(query) {
    try {
      const pattern = new RegExp(query, "i");
      return (/** @type {string} */ name) => pattern.test(name) || name === query;
    } catch {
      return (/** @type {string} */ name) => name.toLowerCase().includes(query.toLowerCase());
    }
  }

  /** Marks the matches, and returns their share, in which one beneath another counts once.
   * @param {Box[]} boxes @param {(name: string) => boolean} matches */
  function mark(boxes, matches) {
    let sum = 0;
    let outerRow = Infinity;
    for (const box of boxes) {
      if (box.row <= outerRow) outerRow = Infinity;
      const isMatch = box.row > 0 && !box.group.classList.contains("fold") && matches(box.name);
      box.group.classList.toggle("match", isMatch);
      if (isMatch && outerRow === Infinity) [sum, outerRow] = [sum + box.width, box.row];
    }
    return sum && sum / boxes[0].width;
  }

  function search() {
    const matches = query.value ? matcherOf(query.value) : () => false;
    const [share, baseShare] = graphs.map((boxes) => `${(100 * mark(boxes, matches)).toFixed(1)}%`);
    const bound = document.querySelector(".omission") ? "at least " : "";
    picture.classList.toggle("searching", query.value !== "");
    matched.textContent = query.value && `${bound}${baseShare ? `${baseShare} → ` : ""}${share} matched`;
  }

  /** A wide window gets wider boxes, and a narrow one a smaller picture. */
  function fillWindow() {
    const shownWidth = picture.getBoundingClientRect().width;
    const width = Math.max(shownWidth, LEAST_WIDTH);
    picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
    picture.setAttribute("height", `${(height * shownWidth) / width}`);
    bar.setAttribute("width", `${width - MARGIN}`);
    if (width === pictureWidth) return;
    pictureWidth = width;
    draw();
  }

  const matched = html("span", { id: "matched" });
  const query = /** @type {HTMLInputElement} */ (
    html("input", { id: "search", type: "search", placeholder: "Search (/)", oninput: search })
  );
  const reset = /** @type {HTMLButtonElement} */ (
    html("button", { id: "reset", textContent: "Zoom out", disabled: true, onclick: () => zoom(undefined) })
  );
  const bar = document.createElementNS(SVG, "foreignObject");
  bar.setAttribute("y", `${Number(document.getElementById("legend")?.dataset.y) - 5}`);
  bar.setAttribute("height", "28");
  bar.appendChild(html("div", { id: "controls" })).append(matched, query, reset);
  picture.append(bar);
  picture.classList.add("live");
  picture.setAttribute("width", "100%");
  ruler.font = `${LABEL_SIZE}px ${getComputedStyle(document.querySelector("text") ?? picture).fontFamily}`;

  const boxOfRect = new Map(graphs.flat().map((box) => [/** @type {EventTarget | null} */ (box.rect), box]));
  picture.addEventListener("click", (event) => {
    if (boxOfRect.has(event.target)) zoom(boxOfRect.get(event.target));
  });
  addEventListener("keydown", (event) => {
    if (event.key === "/" && event.target !== query) {
      event.preventDefault();
      query.focus();
    } else if (event.key === "Escape" && query.value) {
      query.value = "";
      search();
    } else if (event.key === "Escape") {
      zoom(undefined);
    }
  });
  new ResizeObserver(() => requestAnimationFrame(fillWindow)).observe(picture);
  fillWindow();
})();
