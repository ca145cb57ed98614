// The app's templates.

import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { ifAdmin } from "../lib/session.js";
import { named } from "../lib/words.js";
import { linkTo } from "../ui/links.js";
import { badge, empty, linkButton, pageHead } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

/** @type {Ui.Column<Api.SavedTemplate>[]} */
const COLUMNS = [
  ["Template", ({ name }) => linkTo("templates", name), "clipped"],
  ["Says", ({ title, body }) => title ?? body ?? badge("Layout"), "clipped muted"],
  ["Variants", ({ variants = [] }) => {
    const kinds = new Set(variants.flatMap(({ channel, locale }) => [channel && named(channel), locale]));
    return h("div.chips", [...kinds].map((kind) => kind && badge(kind)));
  }],
  ["Version", ({ version }) => version, "number"],
  ["Saved", ({ created_at }) => time(created_at), "muted"],
];

/** @type {Ui.Page} */
export async function page() {
  const nothing = empty("template", "No templates yet", "Write a message once, with variants for each channel and language, and send it by name.");
  return [
    pageHead("Templates", "Texts for each channel and language, filled in for each recipient.", ifAdmin(linkButton("New template", "#/new-template", { kind: "primary", icon: "plus" }))),
    h("div.card", await pagedTable("v1/templates", COLUMNS, nothing)),
  ];
}
