// The bar above a table. Its values live in the address, so a filtered view can be linked to.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go } from "../lib/router.js";

/**
 * @param {string} base The page's hash.
 * @param {URLSearchParams} query
 * @param {[name: string, label: string, kind?: Ui.Options | "date"][]} filters A choice's label stands for "any".
 */
export function filterBar(base, query, filters) {
  const values = Object.fromEntries(filters.map(([name]) => [name, query.get(name) ?? ""]));
  const isFiltered = Object.values(values).some(Boolean);
  const controls = filters.map(([name, label, kind]) => {
    const common = { name, "aria-label": label, "data-keep-focus": `filter:${name}` };
    if (Array.isArray(kind)) {
      return h("select", common, [["", label], ...kind].map(([value, text]) => h("option", { value, selected: value === values[name] }, text)));
    }
    const control = h("input", common, { type: kind ?? "text", value: values[name], placeholder: label, autocomplete: "off" });
    return kind ? h("label.muted.small", label, control) : control;
  });
  const apply = () => go(withQuery(base, Object.fromEntries(new FormData(element))));
  const element = h("form.filters", controls, h("button.button", { "data-keep-focus": "filter" }, "Filter"), isFiltered && h("a.button.quiet", { href: base }, "Clear"));
  element.addEventListener("change", ({ target }) => target instanceof HTMLSelectElement && apply());
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    apply();
  });
  return { element, values, isFiltered };
}

/**
 * The start of a day on the browser's clock, as the API takes it.
 * @param {string | undefined} date
 */
export function startOf(date, daysLater = 0) {
  const start = new Date(`${date}T00:00`);
  start.setDate(start.getDate() + daysLater);
  return Number.isNaN(start.getTime()) ? undefined : start.toISOString();
}
