// Lists, imports and exports.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, time } from "../lib/format.js";
import { ifAdmin } from "../lib/session.js";
import { linkTo } from "../ui/links.js";
import { empty, linkButton, pageHead, statusBadge, tabs } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";
import { exportTable } from "./exports.js";

/** @type {Ui.Column<Api.List>[]} */
const LISTS = [
  ["List", ({ name }) => linkTo("lists", name), "clipped"],
  ["Columns", ({ columns }) => columns.map(({ header }) => header).join(", "), "clipped muted"],
  ["Rows", ({ rows }) => count(rows), "number"],
  ["", ({ name }) => ifAdmin(linkButton("Send", withQuery("#/compose", { list: name }), { kind: "quiet small" }))],
];

/** @type {Ui.Column<Api.Import>[]} */
const IMPORTS = [
  ["Import", ({ id, list, topic }) => linkTo("imports", id, list ? `The list ${list}` : topic ? `Users, into ${topic}` : "Users"), "clipped"],
  ["Status", ({ status }) => statusBadge(status)],
  ["Imported", ({ imported }) => count(imported), "number"],
  ["Rejected", ({ rejected }) => count(rejected), "number"],
  ["Started", ({ created_at }) => time(created_at), "muted"],
];

/** @type {Ui.Page} */
export async function page({ query, signal }) {
  const tab = query.get("tab") ?? "lists";
  const content = tab === "exports" ? exportTable(signal)
    : tab === "imports" ? pagedTable("v1/imports", IMPORTS, empty("upload", "No imports", "Each upload shows here for 7 days by default, with the rows that it refused."), signal)
    : pagedTable("v1/lists", LISTS, empty("file", "No lists yet", "Upload a CSV file of recipients, and send each row a message of its own. They need not be users."));
  return [
    pageHead("Lists and files", "Recipients from CSV files, and the jobs that read and write them.", ifAdmin(linkButton("Upload a CSV file", "#/upload", { kind: "primary", icon: "upload" }))),
    tabs("#/files", [["lists", "Lists"], ["imports", "Imports"], ["exports", "Exports"]], tab),
    h("div.card", await content),
  ];
}
