import { h, uniqueId } from "../lib/dom.js";

/**
 * A choice among a few, side by side. They are radio buttons, so the arrow keys move between them.
 * @param {string} label
 * @param {Ui.Options} options
 * @param {string} chosen
 * @param {(value: string) => unknown} onChoice
 */
export function segments(label, options, chosen, onChoice) {
  const name = uniqueId();
  return h("div.segments", { role: "radiogroup", "aria-label": label }, options.map(([value, text]) => {
    const radio = { type: "radio", name, value, checked: value === chosen, "data-keep-focus": `${label}:${value}` };
    return h("label", h("input", radio, { oninput: () => onChoice(value) }), text);
  }));
}
