// The app's webhooks.

import { checks, input, nameField, select, toggle } from "../forms/fields.js";
import { fold } from "../forms/groups.js";
import { call, create, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { addButton } from "../ui/button.js";
import { ask, reveal } from "../ui/dialog.js";
import { linkTo } from "../ui/links.js";
import { empty, pageHead, statusBadge, twoLines } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

const TYPES = Object.entries({
  delivery: "* sent delivered opened clicked unsubscribed failed skipped canceled expired captured replayed",
  notification: "accepted",
  user: "* created updated deleted",
  device: "* created updated deleted",
  member: "* added removed",
  preferences: "updated",
}).flatMap(([family, events]) => events.split(" ").map((event) => `${family}.${event}`));

/** @param {Api.Webhook} webhook */
export function webhookState({ disabled, paused, failures_in_a_row }) {
  return statusBadge(disabled ? "disabled" : paused ? "paused" : failures_in_a_row > 0 ? "failing" : "active");
}

/** @param {Api.Webhook} webhook */
export async function revealSecret({ secret }) {
  await refresh();
  reveal("The signing secret", "Your endpoint checks each request’s Standard Webhooks signature with it.", [["Secret", secret]]);
}

/** @param {Api.Webhook} [webhook] */
export function editWebhook(webhook) {
  ask({
    title: webhook ? "Edit the webhook" : "New webhook",
    wide: true,
    fields: [
      nameField(webhook, "crm"),
      input("url", "URL", { required: true, placeholder: "https://crm.example.com/hooks" }),
      fold("Only some events", checks("types", "Events", TYPES.map((type) => [type, type]), "With none ticked, it gets all.")),
      select("start", "Start", [["", webhook ? "Where it is" : "From now"], ["oldest", "From the oldest event kept"], ...(webhook ? /** @type {Ui.Options} */ ([["now", "From now, dropping what waits"]]) : [])]),
      toggle("paused", "Paused", "It keeps its place, and is sent nothing."),
    ],
    values: webhook,
    verb: "Save",
    submit: ({ name, ...settings }) => (webhook ? call("PUT", path`v1/webhooks/${name}`, settings) : create(path`v1/webhooks/${name}`, settings)),
    done: "Webhook saved",
    after: webhook ? refresh : revealSecret,
  });
}

/** @type {Ui.Column<Api.Webhook>[]} */
const COLUMNS = [
  ["Webhook", ({ name, url }) => twoLines(linkTo("webhooks", name), url), "clipped"],
  ["Events", ({ types }) => types.join(", ") || "All", "clipped muted"],
  ["State", webhookState],
  ["Behind", ({ behind }) => count(behind), "number"],
];

/** @type {Ui.Page} */
export async function page() {
  const nothing = empty("webhook", "No webhooks yet", "Have your service told when a message is delivered, opened or fails, or when a user changes.");
  return [
    pageHead("Webhooks", "Signed calls to your services as things happen.", addButton("New webhook", () => editWebhook())),
    h("div.card", await pagedTable("v1/webhooks", COLUMNS, nothing)),
  ];
}
