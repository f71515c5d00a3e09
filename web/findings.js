// The panel with the diagnosis, or a comparison's verdict.

import { make, makeButton } from "./dom.js";

/**
 * @typedef {object} Card
 * @property {string} figure
 * @property {string} margin
 * @property {string} words
 * @property {string[]} details
 * @property {string} colour A key of the legend.
 * @property {() => void} go
 * @property {(() => void) | undefined} [showSource]
 */

/** @typedef {{verdict: string, notes: string[], cards: Card[]}} Findings */

/** @param {Card} card */
function makeCard({ figure, margin, words, details, colour, go, showSource }) {
  const heading = make("span", "heading", make("b", "", figure), " ", make("small", "", margin), " ", words);
  const item = make(
    "li",
    "",
    makeButton("finding", go, heading, ...details.map((line) => make("span", "detail", line))),
  );
  item.style.borderColor = `var(--${colour})`;
  if (showSource) item.append(makeButton("link", showSource, "Show the line"));
  return item;
}

/**
 * @param {HTMLElement} holder
 * @param {Findings} findings
 */
export function showFindings(holder, { verdict, notes, cards }) {
  holder.replaceChildren(
    make("h2", "", verdict),
    make("ol", "", ...cards.map(makeCard)),
    ...notes.map((note) => make("p", "faint", note)),
  );
}
