// The addresses that nothing is sent to.

import { input } from "../forms/fields.js";
import { call, find, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { ifAdmin } from "../lib/session.js";
import { addButton, rowButton } from "../ui/button.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { filterBar } from "../ui/filters.js";
import { channelLabel, empty, pageHead, twoLines } from "../ui/parts.js";
import { pagedTable, table } from "../ui/table.js";

/** @type {Record<string, string>} */
const REASONS = {
  bounce: "It does not exist",
  complaint: "They marked a mail as spam",
  unsubscribe: "They unsubscribed at the provider",
  stop: "They texted STOP",
  manual: "Added by hand",
};

/** @type {Ui.Column<Api.Suppression>[]} */
const COLUMNS = [
  ["Address", ({ address }) => address, "clipped"],
  ["Channel", ({ channel }) => channelLabel(channel)],
  ["Why", ({ reason, provider, detail }) => twoLines(REASONS[reason] ?? reason, [provider, detail].filter(Boolean).join(": ")), "clipped"],
  ["Since", ({ created_at }) => time(created_at), "muted"],
  ["", ({ address }) => ifAdmin(rowButton("Lift", address, () => confirmDelete("Lift", `the suppression of ${address}`, "Messages go to it again.", path`v1/suppressions/${address}`)))],
];

function add() {
  ask({
    title: "Suppress an address",
    lead: "This also stops what is already queued for it, at every priority.",
    fields: [input("address", "Email address or phone number", { required: true }), input("detail", "Note")],
    verb: "Suppress",
    submit: ({ address, detail }) => call("PUT", path`v1/suppressions/${address}`, { detail }),
    done: "Address suppressed",
  });
}

/** @param {string} address */
async function only(address) {
  const found = await find(path`v1/suppressions/${address}`).catch((error) => {
    if (error.status !== 422) throw error;
  });
  return found ? table(COLUMNS, [found]) : empty("search", "Not suppressed", "The address must be given in full.");
}

/** @type {Ui.Page} */
export async function page({ query }) {
  const { element, values } = filterBar("#/suppressions", query, [["address", "A whole address or number"]]);
  const nothing = empty("ban", "No suppressed addresses", "Bounces, spam complaints and STOP replies are added here on their own.");
  return [
    pageHead("Suppressions", "Nothing is sent to these addresses, at any priority.", ifAdmin(addButton("Suppress an address", add))),
    h("div.card", element, await (values.address ? only(values.address.trim()) : pagedTable("v1/suppressions", COLUMNS, nothing))),
  ];
}
