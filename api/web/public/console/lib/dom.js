// Builds elements. A string only ever becomes a text node or an attribute's value, never markup.

/**
 * @template {string} S
 * @param {S} selector A tag and its classes, as in `a.button.primary`.
 * @param {(Ui.Attributes | Ui.Child)[]} parts Attributes, listeners named `on…`, and children.
 * @returns {Ui.ElementOf<S>}
 */
export function h(selector, ...parts) {
  const [tag = "", ...classes] = selector.split(".");
  return /** @type {any} */ (build(document.createElement(tag), classes, parts));
}

/**
 * @param {string} selector
 * @param {(Ui.Attributes | Ui.Child)[]} parts
 */
export function svg(selector, ...parts) {
  const [tag = "", ...classes] = selector.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {string[]} classes
 * @param {(Ui.Attributes | Ui.Child)[]} parts
 */
function build(element, classes, parts) {
  for (const part of parts) {
    if (!part || typeof part !== "object" || part instanceof Node || Array.isArray(part)) {
      element.append(...nodes(part));
      continue;
    }
    for (const [name, value] of Object.entries(part)) {
      if (typeof value === "function") element.addEventListener(name.slice(2), value);
      else if (value === true) element.setAttribute(name, "");
      else if (value || value === 0 || value === "") element.setAttribute(name, String(value));
    }
  }
  if (classes.length > 0) element.classList.add(...classes);
  return element;
}

/**
 * @param {Ui.Child} child
 * @returns {(Node | string)[]}
 */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [String(child)] : [];
}

/**
 * @param {Element} element
 * @param {Ui.Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
}

/**
 * The content policy allows no `style` attribute, so sizes reach the style sheets as a variable.
 * @template {HTMLElement} E
 * @param {E} element
 * @param {number} share From 0 to 1.
 */
export function sized(element, share) {
  element.style.setProperty("--share", `${Math.min(Math.max(share, 0), 1) * 100}%`);
  return element;
}

let ids = 0;

export function uniqueId() {
  return `id-${++ids}`;
}
