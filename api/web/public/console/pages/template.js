// The editor of one template, beside its live preview.

import { byName, checks, input, nameField, select, textarea } from "../forms/fields.js";
import { form } from "../forms/form.js";
import { fold, nested, repeated, row } from "../forms/groups.js";
import { limitFields } from "../forms/rules.js";
import { call, create, get, items, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { go, guardUnsaved, href } from "../lib/router.js";
import { ifAdmin, isAdmin } from "../lib/session.js";
import { CHANNELS } from "../lib/words.js";
import { button, rowButton, toast } from "../ui/button.js";
import { ask, confirmDelete, dialog } from "../ui/dialog.js";
import { linkButton, padded, pageHead } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";
import { templatePreview } from "./template-preview.js";

const CODE = { class: "code", spellcheck: "false" };

/**
 * @param {Api.SavedTemplate | undefined} saved
 * @param {Api.SavedTemplate[]} layouts
 */
function fields(saved, layouts) {
  const [title, url, html] = [input("title", "Title", CODE), input("url", "Link", CODE), textarea("html", "HTML for email", { ...CODE, rows: 5 })];
  return [
    ...(saved ? [] : [nameField(saved, "order-shipped")]),
    title,
    textarea("body", "Body", { ...CODE, rows: 4, hint: "Jinja, with user, data and row: {{ user.name }}. Only a layout may have no body." }),
    url,
    fold("Email", html, select("layout", "Layout", [["", "None"], ...byName(layouts)], { hint: "A template whose HTML shows {{ content }}." })),
    repeated("variants", { label: "Variants", one: "variant", hint: "For a channel, a language or both. An empty field comes from the next best match." },
      row(select("channel", "Channel", [["", "Any"], ...CHANNELS]), input("locale", "Locale", { placeholder: "Any" })),
      title,
      textarea("body", "Body", CODE),
      fold("Link and HTML", url, html)),
    fold("Sends from client apps", nested("clients",
      checks("to", "A device may send it to", [["self", "Its own user"], ["users", "Any user"], ["topics", "Its user’s topics"]]),
      input("category", "In the category"),
      nested("rate", limitFields))),
  ];
}

/** @param {Api.SavedTemplate} saved */
function showVersions({ name, version: current }) {
  const url = path`v1/templates/${name}`;
  /** @type {Ui.Column<Api.SavedTemplate>[]} */
  const columns = [
    ["Version", ({ version }) => version],
    ["Says", ({ title, body, html }) => [title, body ?? html].filter(Boolean).join(" · "), "clipped muted"],
    ["Saved", ({ created_at }) => time(created_at), "muted"],
    ["", ({ version, title, body, html, url: link, variants, layout, clients }) => (version === current ? h("span.muted.small", "Current") : ifAdmin(rowButton("Restore", `version ${version}`, () => ask({
      title: `Restore version ${version}?`,
      lead: "It is saved as a new version, in place of what the editor holds.",
      verb: "Restore",
      async submit() {
        await call("PUT", url, { title, body, html, url: link, variants, layout, clients });
        for (const open of document.querySelectorAll("dialog")) open.close();
      },
      done: "Version restored",
    }))))],
  ];
  return pagedTable(`${url}/versions`, columns, undefined).then((versions) => dialog("Versions", () => h("div.card", versions), { wide: true }));
}

/** @type {Ui.Page} */
export async function page({ name, query, signal }) {
  const [url, list] = [path`v1/templates/${name}`, query.get("list")];
  /** @type {[Api.SavedTemplate | undefined, Api.SavedTemplate[], Api.List[]]} */
  const [saved, all, lists] = await Promise.all([name ? get(url) : undefined, items("v1/templates"), items("v1/lists")]);
  let isSettled = false;
  const editor = form({
    fields: fields(saved, all.filter((other) => other.name !== name && other.html?.includes("content"))),
    values: saved,
    verb: isAdmin() ? "Save" : undefined,
    async submit({ name: chosen, ...template }) {
      const stored = await (saved ? call("PUT", url, template) : create(path`v1/templates/${chosen}`, template));
      isSettled = true;
      toast(`Saved as version ${stored.version}`);
      // One that was begun for a list goes back to sending to it.
      go(list ? withQuery("#/compose", { list, template: stored.name }) : href("templates", stored.name));
    },
  });
  const untouched = JSON.stringify(editor.read());
  guardUnsaved(signal, () => !isSettled && JSON.stringify(editor.read()) !== untouched);
  if (!isAdmin()) {
    for (const control of editor.element.querySelectorAll("input, textarea, select")) control.setAttribute("disabled", "");
    for (const control of editor.element.querySelectorAll("button")) control.remove();
  }
  const actions = saved && [
    ifAdmin(button("Delete", () => confirmDelete("Delete", name, "What was accepted with it still goes out. New publishes that name it are refused.", url, "#/templates"))),
    button("Versions", () => showVersions(saved), { icon: "clock" }),
    saved.body && ifAdmin(linkButton("Send", withQuery("#/compose", { template: name }), { icon: "send" })),
  ];
  const lead = saved ? [`Version ${saved.version}, saved `, time(saved.created_at)] : "The preview follows as you type.";
  return [
    pageHead(name || "New template", lead, actions, ["Templates", "#/templates"]),
    h("div.columns", h("div.card.editor", padded(editor.element)), templatePreview(signal, name, editor, lists, list)),
  ];
}
