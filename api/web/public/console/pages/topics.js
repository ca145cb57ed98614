// The app's topics.

import { input } from "../forms/fields.js";
import { call, path, Problem, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, href } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { addButton } from "../ui/button.js";
import { ask } from "../ui/dialog.js";
import { linkTo } from "../ui/links.js";
import { empty, linkButton, pageHead } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

/** @param {string} [topic] Without one, this makes a topic, which exists while it has members. */
export function addMember(topic) {
  ask({
    title: topic ? "Add a member" : "New topic",
    fields: [input("topic", "Topic", { required: true, readonly: Boolean(topic), placeholder: "ops" }), input("user", topic ? "User id" : "Its first member’s user id", { required: true })],
    values: { topic },
    verb: "Add",
    async submit({ topic, user }) {
      await call("PUT", path`v1/topics/${topic}/members/${user}`).catch((error) => {
        throw error.status === 404 ? new Problem(error.message, "user") : error;
      });
      return topic;
    },
    done: "Member added",
    after: (name) => go(href("topics", name)),
  });
}

/** @type {Ui.Column<{ name: string }>[]} */
const COLUMNS = [
  ["Topic", ({ name }) => linkTo("topics", name), "clipped"],
  ["", ({ name }) => [linkButton("Members", href("topics", name), { kind: "quiet small" }), ifAdmin(linkButton("Send", withQuery("#/compose", { topic: name }), { kind: "quiet small" }))]],
];

/** @type {Ui.Page} */
export async function page() {
  const nothing = empty("hash", "No topics yet", "A topic exists while it has members. One publish reaches them all.");
  return [
    pageHead("Topics", "Named sets of users to send to.", ifAdmin(addButton("New topic", () => addMember()))),
    h("div.card", await pagedTable("v1/topics", COLUMNS, nothing)),
  ];
}
