// JSON schemas as nested lists of members.

import { h } from "../console/lib/dom.js";

/**
 * The document's descriptions mark code with backticks, and use no other Markdown.
 * @param {string | undefined} text
 */
export function prose(text = "") {
  return text.replace(/\[(`[^`]+`)\]/g, "$1").split("`").map((part, index) => (index % 2 === 1 ? h("code", part) : part));
}

/**
 * Builds its content when it is first opened. That keeps the page light, and lets a schema contain itself.
 * @param {HTMLDetailsElement} details
 * @param {() => Ui.Child} content
 */
export function lazily(details, content) {
  details.addEventListener("toggle", () => details.append(h("div.content", content())), { once: true });
  return details;
}

export class Schemas {
  #named;

  /** @param {Record<string, OpenApi.Schema>} named */
  constructor(named) {
    this.#named = named;
  }

  /**
   * Follows references, merges `allOf`, and drops the `null` of a choice.
   * @param {OpenApi.Schema} schema
   * @returns {OpenApi.Schema}
   */
  resolve({ $ref, allOf, oneOf, ...own } = {}) {
    const choices = oneOf?.filter(({ type }) => type !== "null") ?? [];
    if (choices.length > 1) return { ...own, oneOf: choices };
    const parts = [...($ref ? [this.#named[$ref.split("/").at(-1) ?? ""] ?? {}] : []), ...(allOf ?? []), ...choices].map((part) => this.resolve(part));
    return [...parts, own].reduce((all, part) => ({
      ...all,
      ...part,
      properties: { ...all.properties, ...part.properties },
      required: [...(all.required ?? []), ...(part.required ?? [])],
    }), {});
  }

  /**
   * @param {OpenApi.Schema | undefined} schema
   * @returns {string}
   */
  typeName(schema, depth = 0) {
    const { type, format, items, oneOf } = this.resolve(schema);
    if (oneOf) return depth > 0 ? "these" : [...new Set(oneOf.map((choice) => this.typeName(choice, depth)))].join(" or ");
    if (items) return `list of ${this.typeName(items, depth + 1).replace(/^(string|object|integer|number)$/, "$1s")}`;
    return format === "date-time" ? "time" : [type ?? "any"].flat().filter((name) => name !== "null").join(" or ");
  }

  /**
   * What is inside a value: an object's members, a list's items' members, or the forms of a choice.
   * @param {OpenApi.Schema | undefined} schema
   * @returns {[name: string, schema: OpenApi.Schema, required?: boolean][]}
   */
  #inside(schema) {
    const { properties = {}, required = [], items, oneOf, additionalProperties: rest } = this.resolve(schema);
    if (items) return this.#inside(items);
    if (oneOf) return oneOf.map((choice, index) => [index === 0 ? "either" : "or", choice]);
    const members = Object.entries(properties).sort(([a], [b]) => Number(required.includes(b)) - Number(required.includes(a)));
    if (typeof rest === "object" && Object.keys(rest).length > 0) members.push(["any key", rest]);
    return members.map(([name, member]) => [name, member, required.includes(name)]);
  }

  /**
   * @param {OpenApi.Schema | undefined} schema
   * @returns {Ui.Child}
   */
  view(schema) {
    const inside = this.#inside(schema);
    if (inside.length === 0) return h("p.muted.small", this.typeName(schema));
    return h("ul.members", inside.map(([name, member, required]) => this.member(name, member, required)));
  }

  /**
   * @param {string} name
   * @param {OpenApi.Schema | undefined} schema
   * @param {boolean} [required]
   * @param {string} [note]
   */
  member(name, schema, required, note) {
    const resolved = this.resolve(schema);
    const values = resolved.enum ?? (resolved.items && this.resolve(resolved.items).enum);
    return h("li",
      h("p", h("code.name", name), h("span.muted.small", this.typeName(schema)), required && h("span.required.small", "required")),
      h("p.muted", prose(note ?? resolved.description)),
      values && h("p.values", values.map((value) => h("code", String(value)))),
      this.#inside(schema).length > 0 && lazily(h("details", h("summary.small", resolved.oneOf ? "Its forms" : "Its members")), () => this.view(schema)));
  }

  /**
   * The least that the schema allows.
   * @param {OpenApi.Schema | undefined} schema
   * @returns {unknown}
   */
  example(schema, name = "value") {
    const it = this.resolve(schema);
    const given = it.example ?? it.examples?.[0] ?? it.enum?.[0];
    if (given !== undefined) return given;
    if (it.oneOf) return this.example(it.oneOf[0], name);
    if (it.items) return [this.example(it.items, name)];
    const type = [it.type].flat()[0];
    if (type === "string") return it.format === "date-time" ? "2030-04-01T09:00:00Z" : name.toUpperCase();
    if (type === "boolean") return true;
    if (type === "integer" || type === "number") return 1;
    return Object.fromEntries((it.required ?? []).map((key) => [key, this.example(it.properties?.[key], key)]));
  }
}
