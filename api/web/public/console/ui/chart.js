// Charts over time. The SVG stretches to its box, and the labels around it are HTML, so they stay sharp.

import { fill, h, sized, svg } from "../lib/dom.js";
import { compact, count } from "../lib/format.js";

/** @typedef {{ title: string, labels: string[], series: Ui.Series[], whenEmpty?: string }} Plot */

/** @param {Plot} plot Its series are stacked. */
export function barChart(plot) {
  return chart(plot, (top) => plot.labels.map((_, index) => {
    let base = 0;
    return plot.series.map(({ tone, values }) => {
      const height = (values[index] ?? 0) / top;
      base += height;
      return height > 0 && svg("rect", { class: tone, x: index + 0.16, width: 0.68, y: 1 - base, height });
    });
  }));
}

/** @param {Plot} plot */
export function areaChart(plot) {
  return chart(plot, (top) => plot.series.map(({ tone, values }) => {
    // The line breaks where nothing was measured.
    let [line, area] = ["", ""];
    values.forEach((value, index) => {
      if (value === null) return;
      const [y, starts, ends] = [1 - value / top, (values[index - 1] ?? null) === null, (values[index + 1] ?? null) === null];
      const points = `${starts ? `${index},${y} ` : ""}${index + 0.5},${y} ${ends ? `${index + 1},${y} ` : ""}`;
      line += `${starts ? "M" : ""}${points}`;
      area += `${starts ? `M${index},1 ` : ""}${points}${ends ? `${index + 1},1Z` : ""}`;
    });
    return [svg("path.area", { class: tone, d: area }), svg("path.line", { class: tone, d: line })];
  }));
}

/** @param {Ui.Series[]} series */
export function legend(series) {
  return h("ul.legend", series.map(({ label, tone }) => h("li", { class: tone }, label)));
}

/**
 * The least round number that is no lower, and whose half is whole.
 * @param {number} peak
 */
function ceiling(peak) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return [2, 4, 6, 8, 10].map((step) => step * unit).find((top) => top >= peak) ?? peak;
}

/**
 * @param {Plot} plot
 * @param {(top: number) => Ui.Child} marks In a box of one unit for each label, and one unit high.
 */
function chart(plot, marks) {
  const { title, labels, series, whenEmpty } = plot;
  const peak = Math.max(...labels.map((_, index) => series.reduce((sum, { values }) => sum + (values[index] ?? 0), 0)));
  const top = ceiling(peak);
  const picture = svg("svg", { viewBox: `0 0 ${labels.length} 1`, preserveAspectRatio: "none", "aria-hidden": "true" }, marks(top));
  const area = h("div.plot", { tabindex: 0, role: "group", "aria-label": `${title}. The peak is ${count(peak)}. The arrow keys read its values.` },
    picture, peak === 0 && whenEmpty && h("p.plot-note", whenEmpty));
  addReadout(area, plot);
  const ticks = [labels[0], labels.length % 2 === 1 && labels[(labels.length - 1) / 2], labels.at(-1)];
  return h("div.chart",
    h("div.y-axis", { "aria-hidden": "true" }, [top, top / 2, 0].map((value) => h("span", compact(value)))),
    area,
    h("div.x-axis", { "aria-hidden": "true" }, ticks.map((label) => h("span", label))));
}

/**
 * Shows the values under the pointer, or where the arrow keys have moved to.
 * @param {HTMLElement} area
 * @param {Plot} plot
 */
function addReadout(area, { labels, series }) {
  const box = h("div.readout", { "aria-live": "polite" });
  const cursor = h("div.cursor", box);
  let at = labels.length - 1;

  /** @param {number} index */
  function point(index) {
    at = Math.min(Math.max(index, 0), labels.length - 1);
    sized(cursor, (at + 0.5) / labels.length).classList.toggle("flipped", at > labels.length / 2);
    fill(box, h("strong", labels[at]), h("ul.legend", series.map(({ label, tone, values }) => {
      const value = values[at] ?? null;
      return h("li", { class: tone }, label, h("b", value === null ? "–" : count(value)));
    })));
  }

  area.append(cursor);
  area.addEventListener("focus", () => point(at));
  area.addEventListener("keydown", ({ key }) => point(at + Number(key === "ArrowRight") - Number(key === "ArrowLeft")));
  area.addEventListener("pointermove", ({ clientX }) => {
    const { left, width } = area.getBoundingClientRect();
    point(Math.floor(((clientX - left) / width) * labels.length));
  });
}
