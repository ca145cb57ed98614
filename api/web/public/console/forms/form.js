// A form gathers its fields into a request, and shows a refusal beside the field that it names.

import { Problem } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { explain } from "../lib/format.js";
import { whileBusy } from "../ui/button.js";
import { stack } from "./groups.js";

/**
 * @param {object} spec
 * @param {Ui.Field[]} spec.fields
 * @param {Api.Json} [spec.values]
 * @param {string} [spec.verb] Without it, the form has no button.
 * @param {boolean} [spec.danger]
 * @param {Ui.Child} [spec.beside] Other buttons.
 * @param {(values: Api.Json) => unknown} [spec.submit]
 */
export function form({ fields, values = {}, verb, danger, beside, submit }) {
  const all = stack(...fields)(values);
  const general = h("p.notice.bad", { role: "alert", hidden: true });
  const send = h("button.button", { type: "submit", class: danger ? "danger" : "primary" }, verb);
  const element = h("form.form", fields.length > 0 && all.element, general, verb && h("footer.form-end", beside, send));

  /** Throws a `Problem` if a field cannot be read. */
  function read() {
    /** @type {Api.Json} */
    const request = {};
    all.write(request);
    return request;
  }

  function clear() {
    general.hidden = true;
    for (const message of element.querySelectorAll(".field-error")) message.textContent = "";
    for (const control of element.querySelectorAll("[aria-invalid]")) control.ariaInvalid = null;
  }

  /**
   * False if no field owns the fault.
   * @param {unknown} error
   */
  function blame(error) {
    if (!(error instanceof Problem) || !error.field) return false;
    return all.blame(error.field, explain(error.message.replace(`${error.field}: `, "")));
  }

  /** @param {unknown} error */
  function refuse(error) {
    if (!blame(error)) [general.textContent, general.hidden] = [explain(error), false];
    const culprit = element.querySelector("[aria-invalid]") ?? general;
    unfold(culprit);
    culprit.scrollIntoView({ block: "center" });
    if (culprit instanceof HTMLElement) culprit.focus();
  }

  element.addEventListener("invalid", ({ target }) => target instanceof Element && unfold(target), { capture: true });
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    whileBusy(send, async () => {
      clear();
      await submit?.(read());
    }).catch(refuse);
  });
  return { element, read, clear, blame };
}

/** @param {Element} control */
function unfold(control) {
  for (let fold = control.closest("details"); fold; fold = fold.parentElement?.closest("details") ?? null) fold.open = true;
}
