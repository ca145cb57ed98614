import { h } from "../lib/dom.js";

const STEPS = ["Upload a file", "Check its columns", "Preview and test", "Send and watch"];

/**
 * Where one is on the way from a CSV file to a broadcast.
 * @param {number} current
 */
export function fileSteps(current) {
  return h("ol.steps", { "aria-label": "Steps" }, STEPS.map((step, index) => h("li", { class: index < current && "past", "aria-current": index === current && "step" }, step)));
}
