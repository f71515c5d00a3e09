// Making and finding elements. Text from a profile only ever becomes a text node, never markup.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...(Node | string)} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function make(tag, classes, ...children) {
  const made = document.createElement(tag);
  if (classes) made.className = classes;
  made.append(...children);
  return made;
}

/**
 * @param {string} classes
 * @param {() => void} act
 * @param {...(Node | string)} children
 * @returns {HTMLButtonElement}
 */
export function makeButton(classes, act, ...children) {
  const button = make("button", classes, ...children);
  button.addEventListener("click", act);
  return button;
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} key Of a colour in the legend.
 * @returns {HTMLElement}
 */
export function makeSwatch(key) {
  const swatch = make("i", "swatch");
  swatch.style.background = `var(--${key})`;
  return swatch;
}
