// One list's rows.

import { get, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { ifAdmin } from "../lib/session.js";
import { button } from "../ui/button.js";
import { confirmDelete } from "../ui/dialog.js";
import { empty, linkButton, pageHead } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

/**
 * @param {Api.Json} row
 * @param {string} field
 */
export function cell(row, field) {
  const value = field.startsWith("data.") ? row.data?.[field.slice("data.".length)] : row[field];
  return typeof value === "string" ? value : value !== null && JSON.stringify(value);
}

/**
 * @param {Api.Column[]} columns
 * @returns {Ui.Column<Api.ListRow>[]}
 */
export function rowColumns(columns) {
  const read = columns.filter(({ field }) => field !== "skip");
  return [["Line", ({ line }) => line, "muted"], ...read.map(({ header, field }) => /** @type {Ui.Column<Api.ListRow>} */ ([header, ({ row }) => cell(row, field), "clipped"]))];
}

/** @type {Ui.Page} */
export async function page({ name }) {
  const url = path`v1/lists/${name}`;
  /** @type {Api.List} */
  const list = await get(url);
  const actions = ifAdmin([
    button("Delete", () => confirmDelete("Delete", `the list ${name}`, "Broadcasts to it go on, and its rows are erased after them.", url, "#/files")),
    linkButton("Send", withQuery("#/compose", { list: name }), { kind: "primary", icon: "send" }),
  ]);
  return [
    pageHead(name, plural(list.rows, "row"), actions, ["Lists and files", "#/files"]),
    h("div.card", await pagedTable(`${url}/rows`, rowColumns(list.columns), empty("file", "No rows", "Its file had none that could be used."))),
  ];
}
