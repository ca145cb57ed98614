// The app's categories.

import { byName, checks, input, nameField, select, toggle } from "../forms/fields.js";
import { fold, repeated, row } from "../forms/groups.js";
import { capFields, routeFields, TIME_ZONES } from "../forms/rules.js";
import { call, create, items, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ifAdmin } from "../lib/session.js";
import { capped, CHANNELS, route } from "../lib/words.js";
import { addButton, rowButton } from "../ui/button.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { badge, empty, pageHead, twoLines } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

/** @param {Api.Category} [category] */
async function edit(category) {
  const templates = await items("v1/templates");
  ask({
    title: category ? "Edit the category" : "New category",
    wide: true,
    fields: [
      row(nameField(category, "billing"), input("title", "Title", { hint: "What people see on their preference page." })),
      ...routeFields("For a publish that gives no route. With nothing here, it is desktop and push, then email after a minute."),
      row(toggle("required", "Required", "Passes opt-outs and quiet hours."), toggle("unsubscribe", "Unsubscribe link", "One click turns its mail off.")),
      row(toggle("track_opens", "Track opens", "Adds a pixel to its mail."), toggle("track_clicks", "Track clicks", "Redirects its mail’s links.")),
      fold("Frequency cap", capFields),
      fold("Digests", repeated("digest", { label: "Gather notifications into one message", one: "rule", fresh: { window: "1h" } },
        checks("channels", "On", CHANNELS, "With none ticked, on all."),
        row(input("window", "Gather for", { placeholder: "1h" }), input("cron", "Or until (cron)", { placeholder: "0 9 * * *" }), input("timezone", "In the zone", { placeholder: "The user’s" }, TIME_ZONES)),
        row(select("template", "Template", [["", "A plain list"], ...byName(templates)]), input("group_by", "One for each value of", { placeholder: "A member of data" })),
        toggle("unread_only", "Leave out what was read meanwhile"))),
    ],
    values: category,
    verb: "Save",
    submit: ({ name, ...settings }) => (category ? call("PUT", path`v1/categories/${name}`, settings) : create(path`v1/categories/${name}`, settings)),
    done: "Category saved",
  });
}

/** @type {Ui.Column<Api.Category>[]} */
const COLUMNS = [
  ["Category", ({ name, title }) => twoLines(h("strong", name), title), "clipped"],
  ["Route", ({ channels, fallback }) => route(channels, fallback), "muted"],
  ["Rules", (it) => h("div.chips",
    it.required && badge("Required", "info"),
    it.unsubscribe && badge("Unsubscribe link"),
    it.cap && badge(capped(it.cap)),
    it.digest.length > 0 && badge("Digest"),
    (it.track_opens || it.track_clicks) && badge("Tracked"))],
  ["", (it) => ifAdmin([
    rowButton("Edit", it.name, () => edit(it)),
    rowButton("Delete", it.name, () => confirmDelete("Delete", it.name, "Its settings go. Users’ opt-outs from it stay.", path`v1/categories/${it.name}`)),
  ])],
];

/** @type {Ui.Page} */
export async function page() {
  const nothing = empty("tag", "No categories yet", "Declare one to give a kind of notification its own route, cap, digest or unsubscribe link.");
  return [
    pageHead("Categories", "Kinds of notification, each with its own route and rules.", ifAdmin(addButton("New category", () => edit()))),
    h("div.card", await pagedTable("v1/categories", COLUMNS, nothing)),
  ];
}
