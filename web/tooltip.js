// The one tooltip.

import { byId } from "./dom.js";

const TOOLTIP_GAP = 14;
const TOOLTIP_MARGIN = 6;

/**
 * Below the point and to its right, as far as the window allows.
 * @param {Node[]} content
 * @param {number} x
 * @param {number} y
 */
export function showTooltip(content, x, y) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...content);
  tooltip.hidden = false;
  const { offsetWidth: width, offsetHeight: height } = tooltip;
  const left = Math.min(x + TOOLTIP_GAP, innerWidth - width - TOOLTIP_MARGIN);
  const top = y + TOOLTIP_GAP + height < innerHeight ? y + TOOLTIP_GAP : y - TOOLTIP_GAP - height;
  tooltip.style.translate = `${Math.round(Math.max(left, TOOLTIP_MARGIN))}px ${Math.round(Math.max(top, TOOLTIP_MARGIN))}px`;
}

export function hideTooltip() {
  byId("tooltip").hidden = true;
}
