// A user's devices.

import { input, select } from "../forms/fields.js";
import { call, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { named } from "../lib/words.js";
import { button, rowButton } from "../ui/button.js";
import { ask, confirmDelete, reveal } from "../ui/dialog.js";
import { card, channelLabel, empty, statusBadge, twoLines } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

/** @param {string} user */
export async function devices(user) {
  const url = path`v1/users/${user}/devices`;
  const add = () => ask({
    title: "Add a device",
    fields: [
      select("platform", "Platform", [["desktop", "Desktop"], ["ios", "iOS"], ["android", "Android"]]),
      input("name", "Name", { placeholder: "Work laptop" }),
      input("push_token", "Push token", { hint: "Only for a phone: its APNs or FCM token." }),
    ],
    verb: "Add",
    submit: (device) => call("POST", url, device),
    async after({ login_link, token }) {
      await refresh();
      reveal("The device is registered", "These show only now. A login link works once, within a day.", [["Sign the desktop in", login_link && `noroshi-desktop login ${login_link}`], ["Token", token]]);
    },
  });
  /** @type {Ui.Column<Api.Device>[]} */
  const columns = [
    ["Device", ({ id, name, platform }) => twoLines(name ?? named(platform), h("code", id)), "clipped"],
    ["Platform", ({ platform }) => channelLabel(platform)],
    ["Last seen", ({ connected, last_seen_at }) => (connected ? statusBadge("connected") : (time(last_seen_at) ?? "Never")), "muted"],
    ["", ({ id, name }) => ifAdmin(rowButton("Revoke", name ?? id, () => confirmDelete("Revoke", name ?? "this device", "It is signed out at once, and gets nothing more.", `${url}/${id}`)))],
  ];
  const nothing = empty("desktop", "No devices", "Without one, desktop notifications wait, and the fallback goes out at once.");
  return card("Devices", await pagedTable(url, columns, nothing), ifAdmin(button("Add a device", add, { kind: "small", icon: "plus" })));
}
