// Drawing the tree, and finding what is under the pointer. The canvas is only as tall as the window, however
// deep the stacks are: it draws the rows that are scrolled into view.

/** @import { CallTree, Func } from "./profile.js" */

export const ROW_HEIGHT = 18;
const NARROWEST_BOX = 0.5;
const CHARACTER_WIDTH = 7.25;

/**
 * A hue for each module, so that a library stands out from its caller, and a shade for each function.
 * @param {Func} func
 * @returns {string}
 */
function colourOf(func) {
  const hash = (/** @type {string} */ text) => {
    let value = 0;
    for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x9e3779b1) >>> 0;
    return value / 2 ** 32;
  };
  const shade = hash(func.name);
  if (func.kernel) return `hsl(205 55% ${70 + 10 * shade}%)`;
  if (!func.module && (func.name === "all" || func.name.startsWith("["))) return "hsl(0 0% 80%)";
  if (/\.so(\.|$)/.test(func.module)) return `hsl(${48 + 50 * hash(func.module)} 55% ${66 + 12 * shade}%)`;
  return `hsl(${14 + 22 * shade} 92% ${68 + 8 * hash(func.name + ".")}%)`;
}

export class FlameGraph {
  /**
   * @param {CallTree} tree
   * @param {HTMLCanvasElement} canvas Inside an element that takes the graph's height, inside one that scrolls.
   */
  constructor(tree, canvas) {
    this.tree = tree;
    this.canvas = canvas;
    this.extent = /** @type {HTMLElement} */ (canvas.parentElement);
    this.scroller = /** @type {HTMLElement} */ (this.extent.parentElement);
    this.colours = tree.functions.map(colourOf);
    /** The node that fills the width. */
    this.focus = 0;
    /** @type {boolean[] | null} By function, during a search. */
    this.matches = null;
    /** @type {{node: number, left: number, width: number}[]} All that are wide enough to draw. */
    this.boxes = [];
  }

  /** Call when the focus or the window's size has changed. */
  layOut() {
    // The height can bring or remove a scroll bar, which changes the width.
    for (let pass = 0, width = -1; pass < 2 && width !== this.scroller.clientWidth; pass++) {
      width = this.scroller.clientWidth;
      this.#placeBoxes(width);
      const rows = this.boxes.reduce((most, box) => Math.max(most, this.tree.depth[box.node] + 1), 0);
      this.extent.style.height = `${Math.max(rows * ROW_HEIGHT, this.scroller.clientHeight)}px`;
    }
    this.draw();
  }

  /** @param {number} fullWidth */
  #placeBoxes(fullWidth) {
    const { tree, focus } = this;
    const scale = fullWidth / tree.total[focus];
    this.boxes = [{ node: focus, left: 0, width: fullWidth }];
    for (let node = focus; node > 0; ) {
      node = tree.parent[node];
      this.boxes.push({ node, left: 0, width: fullWidth });
    }
    for (let node = focus + 1; node < tree.end[focus]; ) {
      const width = tree.total[node] * scale;
      const shown = width >= NARROWEST_BOX;
      if (shown) this.boxes.push({ node, left: (tree.start[node] - tree.start[focus]) * scale, width });
      node = shown ? node + 1 : tree.end[node];
    }
  }

  draw() {
    const { tree, canvas, scroller } = this;
    const { clientWidth: width, clientHeight: height } = scroller;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    canvas.style.width = `${width}px`;
    canvas.style.height = `${height}px`;
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px ui-monospace, Menlo, Consolas, monospace";
    context.textBaseline = "middle";

    const scrolled = scroller.scrollTop;
    for (const box of this.boxes) {
      const top = tree.depth[box.node] * ROW_HEIGHT - scrolled;
      if (top <= -ROW_HEIGHT || top >= height) continue;
      const func = tree.func[box.node];
      const matched = this.matches?.[func];
      context.globalAlpha = !matched && (this.matches || box.node < this.focus) ? 0.55 : 1;
      context.fillStyle = matched ? "hsl(290 85% 76%)" : this.colours[func];
      context.fillRect(box.left, top, box.width > 3 ? box.width - 1 : box.width, ROW_HEIGHT - 1);

      const room = Math.floor((box.width - 7) / CHARACTER_WIDTH);
      if (room < 3) continue;
      const characters = [...tree.functions[func].name.slice(0, 2 * room + 2)];
      const label = characters.length > room ? `${characters.slice(0, room - 1).join("")}…` : characters.join("");
      context.globalAlpha = 1;
      context.fillStyle = "#14100c";
      context.fillText(label, box.left + 3, top + ROW_HEIGHT / 2, box.width - 6);
    }
  }

  /**
   * @param {number} x
   * @param {number} y Both from the canvas's corner.
   * @returns {number | undefined}
   */
  nodeAt(x, y) {
    const depth = Math.floor((y + this.scroller.scrollTop) / ROW_HEIGHT);
    const holds = (/** @type {FlameGraph["boxes"][0]} */ box) =>
      this.tree.depth[box.node] === depth && x >= box.left && x < box.left + box.width;
    return this.boxes.find(holds)?.node;
  }
}
