// The chosen app's keys and settings, and the other apps.

import { input, select, toggle } from "../forms/fields.js";
import { either, fold, nested, row } from "../forms/groups.js";
import { capFields } from "../forms/rules.js";
import { call, get, loadApps, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { ifAdmin, isAdmin, state } from "../lib/session.js";
import { audience, capped, named } from "../lib/words.js";
import { button, rowButton } from "../ui/button.js";
import { ask, confirmDelete, reveal } from "../ui/dialog.js";
import { badge, card, empty, facts, padded, pageHead, twoLines } from "../ui/parts.js";
import { pagedTable, table } from "../ui/table.js";

const SMALL = { kind: "small", icon: "plus" };

/** @param {Api.Key} made */
async function revealKey({ key, secret, token }) {
  await refresh();
  reveal("Copy the key now", "Only a hash of its secret is kept, so it cannot be shown again.", [["Key and secret, for HTTP Basic", `${key}:${secret}`], ["As one token, for Gotify, ntfy and the like", token]]);
}

function newKey() {
  ask({
    title: "New key",
    fields: [
      row(input("name", "Name", { placeholder: "billing-service" }), select("scope", "Scope", [["publish", "Publish"], ["read", "Read"], ["admin", "Admin"]])),
      fold("For SMTP, ntfy, Gotify and alert hooks",
        input("category", "Category of what it sends", { placeholder: "None" }),
        either("bound", "As a Gotify token", [
          ["", "No"],
          ["user", "For one user", input("to", "User id", { required: true })],
          ["topic", "For one topic", nested("to", input("topic", "Topic", { required: true }))],
        ], () => "")),
    ],
    verb: "Create",
    submit: (key) => call("POST", "v1/keys", key),
    after: revealKey,
  });
}

/**
 * @param {string} title
 * @param {string} lead
 * @param {Ui.Field} field
 * @param {(values: Api.Json) => Promise<Api.Key>} make
 */
function newApp(title, lead, field, make) {
  ask({ title, lead, fields: [field], verb: "Create", submit: make, after: (key) => loadApps().then(() => revealKey(key)) });
}

/** @type {Ui.Column<Api.Key>[]} */
const KEYS = [
  ["Key", ({ key, name }) => twoLines(name ?? h("span.muted", "No name"), h("code", key)), "clipped"],
  ["Scope", ({ scope, to, category }) => twoLines(badge(named(scope), scope === "admin" ? "warn" : undefined), [to && `Gotify, to ${audience(to)}`, category && `Category ${category}`].filter(Boolean).join(" · "))],
  ["Created", ({ created_at }) => time(created_at), "muted"],
  ["", ({ key, name }) => rowButton("Revoke", name ?? key, () => confirmDelete("Revoke", name ?? key, "Every service that uses it is refused within a second.", path`v1/keys/${key}`))],
];

/** @type {Ui.Column<Api.App>[]} */
const APPS = [
  ["App", ({ name, sandbox }) => [name, " ", sandbox && badge("Sandbox", "warn")]],
  ["", (app) => (app === state.app ? h("span.muted.small", "Chosen") : h("a.button.quiet.small", { href: withQuery("#/apps", { app: String(app.id) }), "aria-label": `Switch to ${app.name}` }, "Switch"))],
];

/** @param {{ email_login: boolean, cap: Api.Cap | null, web_push_key: string | null }} app */
function settings(app) {
  const edit = () => ask({
    title: "The app’s settings",
    lead: "Its frequency cap counts all of its notifications together.",
    fields: [capFields, toggle("email_login", "Sign-in by emailed code", "People can sign a desktop in with only their address.")],
    values: app,
    verb: "Save",
    submit: ({ email_login, cap }) => call("PATCH", "v1/app", { email_login, cap: cap ?? null }),
    done: "Settings saved",
  });
  return card("Settings", padded(facts([
    ["Email sign-in", app.email_login ? "On" : "Off"],
    ["Cap", app.cap ? capped(app.cap) : "None"],
    ["Web Push key", app.web_push_key && h("code", app.web_push_key)],
  ])), ifAdmin(button("Change", edit, { kind: "small", about: "the settings" })));
}

/** @type {Ui.Page} */
export async function page() {
  const noKeys = empty("key", "No keys", "A service needs one to call the API.");
  const [app, keys] = await Promise.all([get("v1/app"), isAdmin() && pagedTable("v1/keys", KEYS, noKeys), loadApps()]);
  const addApp = () => newApp("New app", "It has users, templates and keys of its own, and sees nothing of the others.", input("name", "Name", { required: true }), (values) => call("POST", "console/api/apps", values));
  const addSandbox = () => newApp("New sandbox", `A separate app beside ${app.name}, whose email, SMS and push are captured and never sent.`, input("label", "Label", { required: true, placeholder: "staging" }), ({ label }) => call("POST", path`v1/app/sandboxes/${label}`));
  return [
    pageHead("Apps and keys", `How services reach the app “${app.name}”, and the other apps on this server.`),
    keys && card("Keys", keys, button("New key", newKey, SMALL)),
    h("div.columns", settings(app), card("Apps", table(APPS, state.apps), ifAdmin([!state.app?.sandbox && button("New sandbox", addSandbox, SMALL), button("New app", addApp, SMALL)]))),
  ];
}
