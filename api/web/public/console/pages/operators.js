// The accounts that can use this console.

import { input, select } from "../forms/fields.js";
import { call, get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { session } from "../lib/session.js";
import { addButton, rowButton } from "../ui/button.js";
import { ask, confirmDelete, reveal } from "../ui/dialog.js";
import { badge, pageHead, statusBadge } from "../ui/parts.js";
import { table } from "../ui/table.js";

const roleField = select("role", "Role", [["viewer", "Read-only"], ["admin", "Admin"]], { hint: "Both roles cover every app, and see users’ details." });

/** @param {{ link: string }} reply */
async function revealLink({ link }) {
  await refresh();
  reveal("Pass this link on", "It works once, within a day. Whoever opens it chooses the account’s password.", [["One-time link", link]]);
}

function invite() {
  ask({
    title: "Invite an operator",
    fields: [input("name", "Name", { required: true, hint: "They sign in with it." }), roleField],
    verb: "Make a link",
    submit: (operator) => call("POST", "console/api/operators", operator),
    after: revealLink,
  });
}

/** @param {Api.Operator} operator */
function actions({ name, role }) {
  if (name === session().name) return h("span.muted.small", "You");
  const url = () => path`console/api/operators/${name}`;
  return [
    rowButton("Change role", `of ${name}`, () => ask({ title: `The role of ${name}`, fields: [roleField], values: { role }, verb: "Save", submit: (values) => call("PATCH", url(), values), done: "Role changed" })),
    rowButton("New link", `for ${name}`, () => ask({ title: `Make a link for ${name}?`, lead: "It lets them set a new password.", verb: "Make a link", submit: () => call("POST", `${url()}/link`), after: revealLink })),
    rowButton("Remove", name, () => confirmDelete("Remove", name, "They are signed out. What they did stays in the audit log.", url())),
  ];
}

/** @type {Ui.Column<Api.Operator>[]} */
const COLUMNS = [
  ["Operator", ({ name }) => h("strong", name), "clipped"],
  ["Role", ({ role }) => (role === "admin" ? badge("Admin", "info") : badge("Read-only"))],
  ["State", ({ joined }) => statusBadge(joined ? "active" : "invited")],
  ["Added", ({ created_at }) => time(created_at), "muted"],
  ["", actions],
];

/** @type {Ui.Page} */
export async function page() {
  const { items } = await get("console/api/operators");
  return [pageHead("Operators", "The people who can use this console.", addButton("Invite an operator", invite)), h("div.card", table(COLUMNS, items))];
}
