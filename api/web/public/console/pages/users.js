// The app's users.

import { input, json } from "../forms/fields.js";
import { row } from "../forms/groups.js";
import { TIME_ZONES } from "../forms/rules.js";
import { call, create, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { go, href } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { addButton } from "../ui/button.js";
import { ask } from "../ui/dialog.js";
import { filterBar } from "../ui/filters.js";
import { linkTo } from "../ui/links.js";
import { empty, linkButton, pageHead } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";
import { exportButton } from "./exports.js";

/** @type {Ui.Column<Api.User>[]} */
export const USER_COLUMNS = [
  ["Id", ({ id }) => linkTo("users", id), "clipped"],
  ["Name", ({ name }) => name, "clipped"],
  ["Email", ({ email }) => email, "clipped"],
  ["Phone", ({ phone }) => phone],
  ["Locale", ({ locale }) => locale],
  ["Added", ({ created_at }) => time(created_at), "muted"],
];

/**
 * The filter for what someone typed.
 * @param {string} text
 * @returns {{ email?: string, phone?: string, prefix?: string }}
 */
export function lookUp(text) {
  if (/^[^@\s]+@[^@\s]+\.[^@\s.]+$/.test(text)) return { email: text };
  return /^\+[\d\s().-]{7,}$/.test(text) ? { phone: text } : { prefix: text };
}

/** @param {Api.User} [user] */
export function editUser(user) {
  ask({
    title: user ? "Edit the user" : "New user",
    fields: [
      row(input("id", "Id", { required: true, readonly: Boolean(user), placeholder: "alice" }), input("name", "Name")),
      row(input("email", "Email", { inputmode: "email" }), input("phone", "Phone", { inputmode: "tel", placeholder: "+15005550006" })),
      row(input("locale", "Locale", { placeholder: "en-US" }), input("timezone", "Time zone", { placeholder: "UTC" }, TIME_ZONES)),
      json("data", "Data", "Your own fields. Templates see them as user.data."),
    ],
    values: user,
    verb: "Save",
    submit: ({ id, ...profile }) => (user ? call("PUT", path`v1/users/${id}`, profile) : create(path`v1/users/${id}`, profile, "id")),
    done: "User saved",
    after: ({ id }) => go(href("users", id)),
  });
}

/** @type {Ui.Page} */
export async function page({ query }) {
  const { element, values, isFiltered } = filterBar("#/users", query, [["q", "Start of an id, or a whole address"]]);
  const nothing = isFiltered
    ? empty("search", "No users match", "An email address or a phone number must be given in full.")
    : empty("users", "No users yet", "Add one here, import a CSV file, or name a new one in a publish.");
  const rows = await pagedTable(withQuery("v1/users", lookUp(values.q?.trim() ?? "")), USER_COLUMNS, nothing).catch((error) => {
    if (error.status !== 422) throw error;
    return nothing;
  });
  const actions = [exportButton("users"), ifAdmin([linkButton("Import", "#/upload?as=users", { icon: "upload" }), addButton("New user", () => editUser())])];
  return [pageHead("Users", "The people whom this app notifies.", actions), h("div.card", element, rows)];
}
