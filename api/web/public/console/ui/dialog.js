// Modal dialogs: a form, a confirmation, and secrets that show once.

import { form } from "../forms/form.js";
import { call } from "../lib/api.js";
import { h, uniqueId } from "../lib/dom.js";
import { go, refresh } from "../lib/router.js";
import { button, toast } from "./button.js";
import { copyable } from "./copyable.js";
import { icon } from "./icons.js";

/**
 * @param {string} title
 * @param {(close: () => void) => Ui.Child} content
 */
export function dialog(title, content, { wide = false } = {}) {
  const id = uniqueId();
  const element = h("dialog", { "aria-labelledby": id, class: wide && "wide" });
  const close = () => element.close();
  element.addEventListener("close", () => element.remove());
  element.append(
    h("header", h("h2", { id }, title), h("button.button.quiet.small", { "aria-label": "Close", onclick: close }, icon("close"))),
    h("div.dialog-body", content(close)),
  );
  document.body.append(element);
  element.showModal();
  const first = element.querySelector(".dialog-body :is(input:not([readonly]), select, textarea, button)");
  if (first instanceof HTMLElement) first.focus({ preventScroll: true });
}

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {Ui.Child} [lead]
 * @property {Ui.Field[]} [fields]
 * @property {Api.Json} [values]
 * @property {string} verb
 * @property {boolean} [danger]
 * @property {boolean} [wide]
 * @property {(values: Api.Json) => Promise<any>} submit
 * @property {string} [done] The toast.
 * @property {(result: any) => unknown} [after] Once it has closed. By default the page is drawn again.
 */

/** @param {Question} question Without fields, it is a confirmation. */
export function ask({ title, lead, fields = [], wide, submit, done, after = refresh, ...rest }) {
  dialog(title, (close) => [
    lead && h("p.muted", lead),
    form({
      ...rest,
      fields,
      beside: button("Cancel", close),
      async submit(values) {
        const result = await submit(values);
        close();
        if (done) toast(done);
        await after(result);
      },
    }).element,
  ], { wide });
}

/**
 * @param {string} verb
 * @param {string} what
 * @param {string} consequence
 * @param {string} url
 * @param {string} [then] Where to go, if the page was about it.
 */
export function confirmDelete(verb, what, consequence, url, then) {
  const after = then ? () => go(then) : refresh;
  ask({ title: `${verb} ${what}?`, lead: consequence, verb, danger: true, submit: () => call("DELETE", url), done: "Done", after });
}

/**
 * @param {string} title
 * @param {string} lead
 * @param {[label: string, value: string | undefined][]} secrets
 */
export function reveal(title, lead, secrets) {
  dialog(title, (close) => [
    h("p.muted", lead),
    secrets.map(([label, value]) => value && h("div.field", h("span.label", label), copyable(value, label))),
    h("footer.form-end", button("Done", close, { kind: "primary" })),
  ]);
}
