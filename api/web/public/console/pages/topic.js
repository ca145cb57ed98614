// One topic's members.

import { path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { ifAdmin } from "../lib/session.js";
import { button, rowButton } from "../ui/button.js";
import { confirmDelete } from "../ui/dialog.js";
import { linkTo } from "../ui/links.js";
import { empty, linkButton, pageHead } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";
import { addMember } from "./topics.js";

/** @type {Ui.Page} */
export async function page({ name }) {
  /** @type {Ui.Column<{ id: string }>[]} */
  const columns = [
    ["Member", ({ id }) => linkTo("users", id), "clipped"],
    ["", ({ id }) => ifAdmin(rowButton("Remove", id, () => confirmDelete("Remove", `${id} from ${name}`, "They stay a user.", path`v1/topics/${name}/members/${id}`)))],
  ];
  const actions = ifAdmin([
    linkButton("Import members", withQuery("#/upload", { as: "users", topic: name }), { icon: "upload" }),
    button("Add a member", () => addMember(name), { icon: "plus" }),
    linkButton("Send", withQuery("#/compose", { topic: name }), { kind: "primary", icon: "send" }),
  ]);
  const nothing = empty("hash", "No members", "A topic without members reaches nobody, and is not listed.");
  return [pageHead(name, "It ends when its last member leaves.", actions, ["Topics", "#/topics"]), h("div.card", await pagedTable(path`v1/topics/${name}/members`, columns, nothing))];
}
