// The log of deliveries, newest first.

import { withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { ifAdmin } from "../lib/session.js";
import { CHANNELS, named, outcome } from "../lib/words.js";
import { filterBar, startOf } from "../ui/filters.js";
import { notificationLink, recipient } from "../ui/links.js";
import { channelLabel, empty, linkButton, pageHead, statusBadge } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";
import { exportButton } from "./exports.js";

const STATUSES = ["scheduled", "queued", "sent", "delivered", "captured", "skipped", "canceled", "expired", "failed"];

/** @type {Ui.Column<Api.Delivery>[]} */
const DELIVERY_COLUMNS = [
  ["Notification", ({ notification, summary }) => notificationLink(notification, summary), "clipped"],
  ["To", recipient, "clipped"],
  ["Channel", ({ channel }) => channelLabel(channel)],
  ["Status", ({ status }) => statusBadge(status)],
  ["What happened", outcome, "muted"],
  ["Accepted", ({ accepted_at }) => time(accepted_at), "muted"],
];

/** @type {Ui.Page} */
export async function page({ query }) {
  const { element, values, isFiltered } = filterBar("#/deliveries", query, [
    ["user", "User id"],
    ["category", "Category"],
    ["channel", "Any channel", CHANNELS],
    ["status", "Any status", STATUSES.map((status) => [status, named(status)])],
    ["since", "From", "date"],
    ["until", "To", "date"],
  ]);
  const filter = { ...values, since: startOf(values.since), until: startOf(values.until, 1) };
  const nothing = isFiltered
    ? empty("search", "No deliveries match", "Try fewer filters. The log reaches back as far as it is kept, 30 days by default.")
    : empty("activity", "No deliveries yet", "Each notification shows here, once for each recipient and channel.", ifAdmin(linkButton("Send one", "#/compose")));
  return [
    pageHead("Deliveries", "Every message to every recipient, and what became of it.", exportButton("deliveries", filter)),
    h("div.card", element, await pagedTable(withQuery("v1/deliveries", filter), DELIVERY_COLUMNS, nothing)),
  ];
}
