// Fields that are made of other fields.

import { Problem } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { button } from "../ui/button.js";
import { owns, select } from "./fields.js";

/**
 * @param {Ui.Field[]} fields
 * @param {(elements: HTMLElement[]) => HTMLElement} arrange
 * @returns {Ui.Field}
 */
function together(fields, arrange) {
  return (values) => {
    const controls = fields.map((field) => field(values));
    return {
      element: arrange(controls.map((control) => control.element)),
      write: (into) => controls.forEach((control) => control.write(into)),
      blame: (path, message) => controls.some((control) => control.blame(path, message)),
    };
  };
}

/** @param {Ui.Field[]} fields */
export function stack(...fields) {
  return together(fields, (elements) => h("div.stack", elements));
}

/** @param {Ui.Field[]} fields */
export function row(...fields) {
  return together(fields, (elements) => h("div.row", elements));
}

/**
 * Folded away, unless it starts with something filled in.
 * @param {string} title
 * @param {Ui.Field[]} fields
 */
export function fold(title, ...fields) {
  return together(fields, (elements) => {
    const element = h("details.fold", h("summary", title), h("div.stack", elements));
    element.open = Boolean(element.querySelector('input[value]:not([type="checkbox"]), [checked], textarea:not(:empty), [selected]:not([value=""])'));
    return element;
  });
}

/**
 * An object inside the request, left out if all its fields are empty. Members that it has no field for are kept.
 * @param {string} name
 * @param {Ui.Field[]} fields
 * @returns {Ui.Field}
 */
export function nested(name, ...fields) {
  return (values) => {
    const inner = stack(...fields)(values[name] ?? {});
    return {
      element: inner.element,
      write(into) {
        const object = { ...values[name] };
        try {
          inner.write(object);
        } catch (error) {
          throw error instanceof Problem ? new Problem(error.message, `${name}.${error.field}`) : error;
        }
        into[name] = Object.values(object).some((value) => value !== undefined) ? object : undefined;
      },
      blame: (path, message) => owns(name, path) && inner.blame(path.slice(name.length + 1), message),
    };
  };
}

/**
 * A list of objects that have the same fields.
 * @param {string} name
 * @param {{ label: string, one: string, hint?: string, fresh?: Api.Json }} words
 * @param {Ui.Field[]} fields
 * @returns {Ui.Field}
 */
export function repeated(name, { label, one, hint, fresh = {} }, ...fields) {
  return (values) => {
    /** @type {Ui.Control[]} */
    const entries = [];
    const [list, error] = [h("div.stack"), h("p.field-error")];
    const changed = () => list.dispatchEvent(new Event("input", { bubbles: true }));

    /** @param {Api.Json} start */
    function add(start) {
      const entry = stack(...fields)(start);
      const box = h("div.entry", entry.element, button("Remove", () => {
        entries.splice(entries.indexOf(entry), 1);
        box.remove();
        adder.focus();
        changed();
      }, { kind: "quiet small", about: `this ${one}` }));
      entries.push(entry);
      list.append(box);
      return box;
    }

    const adder = button(`Add a ${one}`, () => {
      add(fresh).querySelector("select")?.focus();
      changed();
    }, { kind: "small", icon: "plus" });
    for (const start of values[name] ?? []) add(start);
    return {
      element: h("fieldset.field", h("legend.label", label), h("p.hint", hint), list, error, h("div", adder)),
      write(into) {
        const objects = entries.map((entry) => {
          const object = {};
          entry.write(object);
          return object;
        });
        into[name] = objects.length > 0 || values[name]?.length === 0 ? objects : undefined;
      },
      blame(path, message) {
        if (!owns(name, path)) return false;
        const [, index = "0", rest = ""] = path.slice(name.length).match(/^(?:\[(\d+)\])?\.?(.*)/) ?? [];
        if (!entries[Number(index)]?.blame(rest, message)) error.textContent = message;
        return true;
      },
    };
  };
}

/**
 * A choice that decides which fields follow it. The choice itself is not part of the request.
 * @param {string} name
 * @param {string} label
 * @param {[value: string, label: string, field?: Ui.Field][]} cases
 * @param {(values: Api.Json) => string} initial
 * @param {typeof row} [arrange]
 * @returns {Ui.Field}
 */
export function either(name, label, cases, initial, arrange = row) {
  return (values) => {
    const first = initial(values);
    const chooser = select(name, label, cases.map(([value, text]) => [value, text]))({ [name]: first });
    const controls = new Map(cases.map(([value, , field]) => [value, field?.(value === first ? values : {})]));
    const slot = h("div", controls.get(first)?.element);
    const current = () => controls.get(chooser.element.querySelector("select")?.value ?? first);
    chooser.element.addEventListener("input", () => fill(slot, current()?.element));
    /** @type {Ui.Control} */
    const rest = { element: slot, write: (into) => current()?.write(into), blame: (path, message) => current()?.blame(path, message) ?? false };
    return arrange(() => ({ ...chooser, write() {} }), () => rest)(values);
  };
}
