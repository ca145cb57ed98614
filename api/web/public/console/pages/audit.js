// What operators have done, newest first.

import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { badge, empty, pageHead, twoLines } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

/** @param {Api.AuditEntry} entry */
function result({ status }) {
  if (status === null) return badge("Not known", "warn");
  return status < 400 ? badge("Done", "good") : badge(`${status < 500 ? "Refused" : "Failed"}, ${status}`, "bad");
}

/** @type {Ui.Column<Api.AuditEntry>[]} */
const COLUMNS = [
  ["When", ({ at }) => time(at, { seconds: true }), "muted"],
  ["Operator", ({ operator, address }) => twoLines(h("strong", operator), address), "clipped"],
  ["Action", ({ action, request }) => twoLines(action, h("code", request))],
  ["App", ({ app }) => app, "clipped"],
  ["Result", result],
];

/** @type {Ui.Page} */
export async function page() {
  const nothing = empty("list", "Nothing yet", "Sign-ins and changes show here.");
  return [pageHead("Audit log", "Every sign-in, and every change that an operator asked for."), h("div.card", await pagedTable("console/api/audit", COLUMNS, nothing))];
}
