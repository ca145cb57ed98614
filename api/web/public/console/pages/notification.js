// One notification: what it said, and each delivery's timeline.

import { call, get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, time } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { watch } from "../lib/poll.js";
import { refresh } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { audience, named, outcome, route, subject } from "../lib/words.js";
import { button, rowButton, toast } from "../ui/button.js";
import { confirmDelete, dialog } from "../ui/dialog.js";
import { linkTo, notificationLink, recipient } from "../ui/links.js";
import { card, channelLabel, empty, facts, notice, padded, pageHead, statusBadge, tiles } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";
import { timeline } from "../ui/timeline.js";
import { broadcastCard } from "./broadcasts.js";
import { exportButton } from "./exports.js";

/** More recipients than this are a table, with each timeline a click away. */
const MOST_TIMELINES = 2;

/** @type {Ui.Page} */
export async function page({ name, signal }) {
  const url = path`v1/notifications/${name}`;
  const [standing, timelines, steering] = [h("div.stack"), h("div.stack"), broadcastCard(name)];
  const recall = button("Recall", () => confirmDelete("Recall", "this notification", "What is unsent is canceled, and it leaves the desktops that show it. What a provider has taken cannot be called back.", url));
  const first = await watch(signal, 1000, () => get(url), (/** @type {Api.Notification} */ now) => {
    recall.hidden = Boolean(now.canceled_at || now.broadcast);
    if (now.broadcast) steering.show(now.broadcast, now.counts);
    fill(standing, now.canceled_at && notice("warn", "It was canceled at ", time(now.canceled_at), "."), isLarge(now) && totals(now));
    fill(timelines, !isLarge(now) && now.deliveries.map(deliveryCard));
  });
  const nobody = empty("activity", "No deliveries", "No recipient has been taken up.");
  const deliveries = isLarge(first) ? card("Deliveries", await pagedTable(`${url}/deliveries`, COLUMNS, nobody, signal)) : timelines;
  const actions = [isLarge(first) && exportButton("deliveries", { notification: name }), ifAdmin(recall)];
  return [
    pageHead(subject(first), h("code", name), actions, first.broadcast ? ["Broadcasts", "#/broadcasts"] : ["Deliveries", "#/deliveries"]),
    first.broadcast && steering.element,
    standing,
    h("div.columns.wide-first", deliveries, details(first)),
  ];
}

/** @param {Api.Notification} notification */
function isLarge({ broadcast, counts }) {
  return Boolean(broadcast) || (counts.recipients ?? 0) > MOST_TIMELINES;
}

/** @type {Ui.Column<Api.Delivery>[]} */
const COLUMNS = [
  ["To", recipient, "clipped"],
  ["Channel", ({ channel }) => channelLabel(channel)],
  ["Status", (delivery) => h("span", { title: outcome(delivery) }, statusBadge(delivery.status))],
  ["", (delivery) => rowButton("Timeline", `of ${delivery.user ?? delivery.address}`, () => dialog("Timeline", () => deliveryCard(delivery)))],
];

/** @param {Api.Notification} notification */
function totals({ counts }) {
  const of = (/** @type {string[]} */ ...keys) => count(keys.reduce((sum, key) => sum + (counts[key] ?? 0), 0));
  return tiles([
    ["Waiting", of("scheduled", "queued")],
    counts.captured ? ["Captured", of("captured"), `and ${of("sent", "delivered")} sent`] : ["Sent", of("sent", "delivered"), `${of("delivered")} delivered`],
    ["Opened", of("opened"), `${of("clicked")} clicked`],
    ["Skipped", of("skipped", "canceled", "expired"), "or canceled, or expired"],
    ["Failed", of("failed")],
  ]);
}

/** @param {Api.Delivery} delivery */
function deliveryCard(delivery) {
  const { id, channel, status, digest } = delivery;
  const replay = status === "failed" && id && ifAdmin(button("Replay", async () => {
    await call("POST", path`v1/dead-letters/${id}/replay`);
    toast("Queued again");
    document.querySelector("dialog")?.close();
    await refresh();
  }, { kind: "small", icon: "replay" }));
  const element = card([channelLabel(channel), h("span.muted", "to"), recipient(delivery)],
    padded(timeline(delivery), digest && h("p.small", notificationLink(digest, "See the digest"))), [replay, statusBadge(status)]);
  element.dataset.channel = channel;
  return element;
}

/** @param {Api.Notification} it */
function details(it) {
  return card("Notification", padded(
    it.sensitive && notice("info", "Its content is sensitive, so only its recipients can see it."),
    facts([
      ["Body", it.body && h("p.text", it.body)],
      ["Link", it.url],
      ["Template", it.template && [linkTo("templates", it.template), `, version ${it.template_version}`]],
      ["To", it.broadcast && audience({ topic: it.topic, list: it.list })],
      ["Route", route(it.channels, it.fallback)],
      ["Category", it.category],
      ["Priority", named(it.priority)],
      ["Accepted", time(it.created_at, { seconds: true })],
      ["Starts", it.send_at !== it.created_at && time(it.send_at, { seconds: true })],
      ["Expires", time(it.expires_at)],
      ["Data", it.data && h("pre.block", pretty(it.data))],
    ])));
}
