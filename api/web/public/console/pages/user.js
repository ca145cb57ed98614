// One user: their profile, what they were sent, their devices and their preferences.

import { input } from "../forms/fields.js";
import { call, find, get, items, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { pretty } from "../lib/json.js";
import { href } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { outcome } from "../lib/words.js";
import { button } from "../ui/button.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { linkTo, notificationLink } from "../ui/links.js";
import { card, channelLabel, empty, facts, linkButton, notice, padded, pageHead, statusBadge, tabs } from "../ui/parts.js";
import { paged } from "../ui/table.js";
import { timeline } from "../ui/timeline.js";
import { devices } from "./user-devices.js";
import { preferences } from "./user-preferences.js";
import { editUser } from "./users.js";

/** @type {Ui.Page} */
export async function page({ name: id, query }) {
  const [url, tab] = [path`v1/users/${id}`, query.get("tab") ?? "activity"];
  const view = tab === "devices" ? devices : tab === "preferences" ? preferences : activity;
  /** @type {[Api.User, { name: string }[], Ui.Child]} */
  const [user, topics, content] = await Promise.all([get(url), items(`${url}/topics`), view(id)]);
  /** @type {(Api.Suppression | undefined)[]} */
  const suppressed = await Promise.all([user.email, user.phone].map((address) => (address ? find(path`v1/suppressions/${address}`) : undefined)));
  const remove = () => confirmDelete("Delete", id, "Their profile, devices and messages are erased, and what is on its way to them stops. Their opt-outs are kept.", url, "#/users");
  const actions = ifAdmin([button("Delete", remove), button("Edit", () => editUser(user)), linkButton("Send", withQuery("#/compose", { user: id }), { kind: "primary", icon: "send" })]);
  return [
    pageHead(id, user.name, actions, ["Users", "#/users"]),
    suppressed.map((it) => it && notice("warn", `Nothing is sent to ${it.address}. `, h("a", { href: withQuery("#/suppressions", { address: it.address }) }, "See why it is suppressed."))),
    tabs(href("users", id), [["activity", "Activity"], ["devices", "Devices"], ["preferences", "Preferences"]], tab),
    h("div.columns.wide-first", h("div.stack", content), h("div.stack", profile(user), topicCard(id, topics))),
  ];
}

/** @param {Api.User} user */
function profile({ email, phone, locale, timezone, data, created_at }) {
  const none = () => h("span.muted", "None");
  return card("Profile", padded(facts([
    ["Email", email ?? none()],
    ["Phone", phone ?? none()],
    ["Locale", locale ?? none()],
    ["Time zone", timezone ?? none()],
    ["Added", time(created_at)],
    ["Data", data && h("pre.block", pretty(data))],
  ])));
}

/**
 * @param {string} id
 * @param {{ name: string }[]} topics
 */
function topicCard(id, topics) {
  const join = () => ask({
    title: `Add ${id} to a topic`,
    fields: [input("topic", "Topic", { required: true })],
    verb: "Add",
    submit: ({ topic }) => call("PUT", path`v1/topics/${topic}/members/${id}`),
  });
  const list = topics.length > 0 ? h("div.chips", topics.map(({ name }) => linkTo("topics", name))) : h("p.muted", "None");
  return card("Topics", padded(list), ifAdmin(button("Add", join, { kind: "small", about: "to a topic" })));
}

/** @param {string} user */
async function activity(user) {
  const nothing = empty("activity", "Nothing sent yet", "What this user is sent shows here, with what became of it on each channel.");
  return h("div.card", await paged(withQuery("v1/deliveries", { user }), byNotification, nothing));
}

/** @param {Api.Delivery[]} deliveries */
function byNotification(deliveries) {
  return deliveries.map((delivery, index) => [
    delivery.notification !== deliveries[index - 1]?.notification &&
      h("h3.activity-head", notificationLink(delivery.notification, delivery.summary), time(delivery.accepted_at)),
    h("details.activity", h("summary", channelLabel(delivery.channel), h("span", statusBadge(delivery.status)), h("span.muted", outcome(delivery))), timeline(delivery)),
  ]);
}
