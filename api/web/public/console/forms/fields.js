// Fields that hold one member of a request.

import { Problem } from "../lib/api.js";
import { h, uniqueId } from "../lib/dom.js";
import { parseExactly, pretty } from "../lib/json.js";

/**
 * Whether a problem's `field` is this member or something inside it.
 * @param {string} name
 * @param {string} path
 */
export function owns(name, path) {
  return path === name || path.startsWith(`${name}.`) || path.startsWith(`${name}[`);
}

/**
 * Puts a label, a hint and a place for errors around a control.
 * @param {string} name
 * @param {string} label
 * @param {Ui.Child} hint
 * @param {HTMLElement} control
 * @param {() => unknown} read
 * @returns {Ui.Control}
 */
export function labelled(name, label, hint, control, read) {
  const id = (control.id = uniqueId());
  const error = h("p.field-error", { id: `${id}-error` });
  control.setAttribute("aria-labelledby", `${id}-label`);
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  return {
    element: h("div.field", h("label.label", { for: id, id: `${id}-label` }, label), control, h("p.hint", { id: `${id}-hint` }, hint), error),
    write: (into) => void (into[name] = read()),
    blame(path, message) {
      if (owns(name, path)) [error.textContent, control.ariaInvalid] = [message, "true"];
      return owns(name, path);
    },
  };
}

/**
 * @param {string} name
 * @param {string} label
 * @param {Ui.Attributes & { hint?: string }} [attributes]
 * @param {string[]} [suggestions]
 * @returns {Ui.Field}
 */
export function input(name, label, { hint, ...attributes } = {}, suggestions = []) {
  return (values) => {
    const list = suggestions.length > 0 && h("datalist", { id: uniqueId() }, suggestions.map((value) => h("option", { value })));
    const control = h("input", { name, value: values[name], autocomplete: "off", list: list && list.id }, attributes);
    const field = labelled(name, label, hint, control, () => {
      if (control.type === "file") return control.files?.[0];
      // A name that cannot be edited must keep its spaces, or it would name something else.
      const text = control.type === "password" || control.readOnly ? control.value : control.value.trim();
      if (text && control.type === "number") return Number(text);
      return (text && control.type === "datetime-local" ? new Date(text).toISOString() : text) || undefined;
    });
    if (list) field.element.append(list);
    return field;
  };
}

/**
 * @param {string} name
 * @param {string} label
 * @param {Ui.Attributes & { hint?: string }} [attributes]
 * @returns {Ui.Field}
 */
export function textarea(name, label, { hint, ...attributes } = {}) {
  return (values) => {
    const control = h("textarea", { name, rows: 3 }, attributes, values[name]);
    return labelled(name, label, hint, control, () => control.value || undefined);
  };
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string} [hint]
 * @returns {Ui.Field}
 */
export function json(name, label, hint) {
  return (values) => {
    const control = h("textarea.code", { name, rows: 3, spellcheck: "false", placeholder: "{}" }, values[name] && pretty(values[name]));
    return labelled(name, label, hint, control, () => {
      try {
        return control.value.trim() ? parseExactly(control.value) : undefined;
      } catch {
        throw new Problem('is not JSON, such as {"order": 88}', name);
      }
    });
  };
}

/**
 * @param {string} name
 * @param {string} label
 * @param {Ui.Options} options An empty value leaves the member out.
 * @param {Ui.Attributes & { hint?: string }} [attributes]
 * @returns {Ui.Field}
 */
export function select(name, label, options, { hint, ...attributes } = {}) {
  return (values) => {
    const chosen = values[name];
    // Saving must not change a value just because it is not on offer.
    const all = !chosen || options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
    const control = h("select", { name }, attributes, all.map(([value, text]) => h("option", { value, selected: value === chosen }, text)));
    return labelled(name, label, hint, control, () => control.value || undefined);
  };
}

/**
 * @param {string} name
 * @param {string} label
 * @param {string} [hint]
 * @returns {Ui.Field}
 */
export function toggle(name, label, hint) {
  return (values) => {
    const control = h("input.switch", { name, type: "checkbox", role: "switch", checked: Boolean(values[name]) });
    const field = labelled(name, label, hint, control, () => control.checked);
    field.element.classList.add("toggle");
    return field;
  };
}

/**
 * Any of the options, as a list. None leaves the member out, unless it was an empty list before.
 * @param {string} name
 * @param {string} label
 * @param {Ui.Options} options
 * @param {string} [hint]
 * @returns {Ui.Field}
 */
export function checks(name, label, options, hint) {
  return (values) => {
    /** @type {string[]} */
    const chosen = values[name] ?? [];
    const others = chosen.filter((value) => !options.some(([known]) => known === value)).map((value) => [value, value]);
    const control = h("div.checks", { role: "group", tabindex: -1 }, [...options, ...others].map(([value = "", text]) =>
      h("label", h("input", { type: "checkbox", name, value, checked: chosen.includes(value) }), text)));
    return labelled(name, label, hint, control, () => {
      const ticked = [...control.querySelectorAll("input")].filter((box) => box.checked).map((box) => box.value);
      return ticked.length > 0 || values[name]?.length === 0 ? ticked : undefined;
    });
  };
}

/**
 * The name of a thing, which is fixed once it exists.
 * @param {unknown} existing
 * @param {string} placeholder
 */
export function nameField(existing, placeholder) {
  return input("name", "Name", { required: true, readonly: Boolean(existing), placeholder });
}

/** @param {{ name: string }[]} things */
export function byName(things) {
  return things.map(({ name }) => /** @type {[string, string]} */ ([name, name]));
}
