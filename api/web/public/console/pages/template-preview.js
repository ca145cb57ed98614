// Renders what the editor holds, saved or not, for a sample recipient.

import { byName, input, json, select } from "../forms/fields.js";
import { form } from "../forms/form.js";
import { row } from "../forms/groups.js";
import { call, get, path, Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { guessValues, SAMPLE_USER } from "../lib/samples.js";
import { isAdmin } from "../lib/session.js";
import { card, padded } from "../ui/parts.js";
import { livePreview } from "../ui/preview.js";

/**
 * A layout cannot be rendered alone, so it gets something to wrap.
 * @param {Api.Template} layout
 */
function withContent(layout) {
  const given = '{% set content = "The message goes here." %}{% set title = "A title" %}{% set url = "https://example.com/" %}';
  const filled = (/** @type {Api.Rendered} */ part) => ({ ...part, body: "The message goes here.", html: part.html && given + part.html });
  return { ...filled(layout), title: "A title", variants: layout.variants?.map(filled) };
}

/**
 * @param {AbortSignal} signal
 * @param {string} name Empty for a new template.
 * @param {ReturnType<typeof form>} editor
 * @param {Api.List[]} lists
 * @param {string | null} list The one whose first row to start with.
 */
export function templatePreview(signal, name, editor, lists, list) {
  const sample = form({
    fields: [
      row(input("locale", "Locale", { placeholder: "Default", list: "locales" }), input("id", "As the user", { placeholder: "A sample" })),
      ...(lists.length > 0 ? [select("list", "With the first row of", [["", "No list"], ...byName(lists)])] : []),
      json("data", "Sample data"),
    ],
    values: { list },
  });
  const [locales, dataBox] = [h("datalist", { id: "locales" }), sample.element.querySelector("textarea")];
  let guessed = "";

  /** @param {Api.Channel} channel */
  async function render(channel) {
    /** @type {Api.Json} */
    const draft = { ...editor.read(), name: undefined };
    const source = JSON.stringify(draft);
    const used = new Set(draft.variants?.map((/** @type {Api.Json} */ variant) => variant.locale));
    locales.replaceChildren(...[...used].filter(Boolean).map((locale) => h("option", { value: String(locale) })));
    // The guess follows the template until someone writes data of their own.
    if (dataBox?.value === guessed) dataBox.value = guessed = pretty(guessValues(source, "data")) ?? "";
    if (!draft.body && !draft.html) return undefined;
    const { locale, id, data, list } = sample.read();
    const row = list ? (await get(path`v1/lists/${list}/rows?limit=1`)).items[0]?.row : { data: guessValues(source, "row") };
    const person = id ? { id } : list ? row : { ...SAMPLE_USER, data: guessValues(source, "user.data") };
    // Only an admin may render a draft. A viewer cannot edit, so the saved template is the same.
    if (!isAdmin() && !draft.body) throw new Problem("to see a layout, preview a template that uses it");
    const template = !isAdmin() ? undefined : draft.body ? draft : withContent(draft);
    const request = { template, channel, data, row, user: { ...person, ...(locale && { locale }) } };
    editor.clear();
    try {
      return (await call("POST", path`v1/templates/${name || "new"}/preview`, request))[channel];
    } catch (error) {
      editor.blame(error);
      throw error;
    }
  }

  const { html, layout } = editor.read();
  const preview = livePreview(signal, html || layout ? "email" : "desktop", render);
  for (const { element } of [editor, sample]) element.addEventListener("input", preview.soon);
  return h("div.sticky.preview", card("Preview", [preview.stage, padded(sample.element, locales)], preview.chooser));
}
