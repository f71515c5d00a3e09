// The page: its controls, wired to the graph.

import { FlameGraph } from "./graph.js";
import { amountText, describe, shareText } from "./labels.js";
import { CallTree } from "./profile.js";

/** @import { PageData } from "./profile.js" */

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {PageData} */
const data = JSON.parse(element("data").textContent ?? "");
const tree = new CallTree(data);
const canvas = /** @type {HTMLCanvasElement} */ (element("graph"));
const search = /** @type {HTMLInputElement} */ (element("search"));
const reset = /** @type {HTMLButtonElement} */ (element("reset"));
const tooltip = element("tooltip");
const graph = new FlameGraph(tree, canvas);

/** @param {number} node */
function zoomTo(node) {
  graph.focus = node;
  reset.disabled = node === 0;
  graph.layOut();
}

function applySearch() {
  const found = search.value ? tree.search(search.value) : null;
  graph.matches = found?.matches ?? null;
  element("matched").textContent = found
    ? `${shareText(found.total, tree.total[0])} matched (${amountText(found.total, data)})`
    : "";
  graph.draw();
}

/** @param {MouseEvent} event */
function showTooltip(event) {
  const node = graph.nodeAt(event.offsetX, event.offsetY);
  tooltip.hidden = node === undefined;
  canvas.style.cursor = node === undefined ? "" : "pointer";
  if (node === undefined) return;
  const lines = describe(tree, node, data);
  tooltip.replaceChildren(...lines.map((textContent) => Object.assign(document.createElement("div"), { textContent })));
  tooltip.style.left = "0";
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const below = event.clientY + 18;
  tooltip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - width - 8))}px`;
  tooltip.style.top = `${below + height > innerHeight ? Math.max(0, event.clientY - height - 8) : below}px`;
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const searching = document.activeElement === search;
  if (event.key === "Escape" && search.value) {
    search.value = "";
    applySearch();
  } else if (event.key === "Escape") {
    search.blur();
    zoomTo(0);
  } else if ((event.key === "/" && !searching) || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
    event.preventDefault();
    search.select();
    search.focus();
  }
}

document.title = `${data.title} – plateau`;
element("title").textContent = element("title").title = data.title;
element("headline").textContent = data.headline;
canvas.addEventListener("mousemove", showTooltip);
canvas.addEventListener("mouseleave", () => (tooltip.hidden = true));
canvas.addEventListener("click", (event) => zoomTo(graph.nodeAt(event.offsetX, event.offsetY) ?? graph.focus));
reset.addEventListener("click", () => zoomTo(0));
search.addEventListener("input", applySearch);
document.addEventListener("keydown", handleKey);
graph.scroller.addEventListener("scroll", () => graph.draw());
new ResizeObserver(() => graph.layOut()).observe(graph.scroller, { box: "border-box" });
graph.layOut();
