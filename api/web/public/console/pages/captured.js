// What a sandbox kept instead of sending.

import { fill, h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { ifAdmin, isSandbox } from "../lib/session.js";
import { notificationLink } from "../ui/links.js";
import { captured } from "../ui/message.js";
import { card, channelLabel, empty, linkButton, pageHead } from "../ui/parts.js";
import { paged } from "../ui/table.js";

/** @param {Api.Capture} capture */
function headline({ message }) {
  const shown = message.aps?.alert ?? message.notification ?? message.message?.notification ?? message;
  return String(shown.subject ?? shown.text ?? shown.title ?? shown.body ?? "A push");
}

/** @type {Ui.Page} */
export async function page({ signal }) {
  const reader = h("div.sticky");
  let openId = "";

  /**
   * @param {Api.Capture} capture
   * @param {HTMLElement} row
   */
  function open(capture, row) {
    for (const other of row.parentElement?.children ?? []) other.ariaCurrent = String(other === row);
    if (openId === capture.id) return;
    openId = capture.id;
    fill(reader, card(channelLabel(capture.channel), h("div.stage", captured(capture)), notificationLink(capture.notification, "See its timeline")));
  }

  /** @param {Api.Capture[]} captures */
  function list(captures) {
    const rows = captures.map((capture) => {
      const row = h("button.pick", h("span.muted.small", channelLabel(capture.channel), time(capture.created_at)), h("strong", headline(capture)), h("span.muted", capture.address));
      row.addEventListener("click", () => {
        open(capture, row);
        reader.scrollIntoView({ block: "nearest" });
      });
      return { capture, row };
    });
    const element = h("div.picks", rows.map(({ row }) => row));
    const shown = rows.find(({ capture }) => capture.id === openId) ?? rows[0];
    if (shown) open(shown.capture, shown.row);
    return element;
  }

  const nothing = isSandbox()
    ? empty("inbox", "Nothing captured yet", "Email, SMS and push messages of this app stay here for 7 days, and reach nobody.", ifAdmin(linkButton("Send one", "#/compose")))
    : empty("inbox", "This app is not a sandbox", ["Its messages are really sent. Choose a sandbox app, or start the server with ", h("code", "--sandbox"), "."]);
  return [
    pageHead("Captured", "What would have been sent, as it would have looked."),
    h("div.columns.wide-last", h("div.card", await paged("v1/captured", list, nothing, signal)), reader),
  ];
}
