// Deliveries that ran out of attempts, and sending them again.

import { call, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { capital, plural, time } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { because, CHANNELS, named } from "../lib/words.js";
import { button, rowButton, toast } from "../ui/button.js";
import { ask, dialog } from "../ui/dialog.js";
import { filterBar } from "../ui/filters.js";
import { notificationLink, recipient } from "../ui/links.js";
import { channelLabel, empty, pageHead, twoLines } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";
import { timeline } from "../ui/timeline.js";

const REASONS = ["attempts_exhausted", "outcome_unknown", "dead_address", "rejected", "undelivered", "template_error"];

/** @param {{ replayed: number }} reply */
function replayed({ replayed }) {
  toast(`${plural(replayed, "delivery", "deliveries")} queued again`);
  return refresh();
}

/** @type {Ui.Column<Api.DeadLetter>[]} */
const COLUMNS = [
  ["To", (letter) => twoLines(recipient(letter), notificationLink(letter.notification))],
  ["Channel", ({ channel, provider }) => twoLines(channelLabel(channel), provider)],
  ["Why", (letter) => twoLines(capital(because(letter.reason)), letter.timeline.findLast(({ provider }) => provider)?.detail), "clipped"],
  ["Failed", ({ failed_at }) => time(failed_at), "muted"],
  ["", ({ id, channel, reason, failed_at, timeline: calls }) => [
    rowButton("Timeline", `of ${id}`, () => dialog("Timeline", () => timeline({ channel, timeline: [...calls, { at: failed_at, event: "failed", detail: reason }] }))),
    ifAdmin(rowButton("Replay", id, () => call("POST", path`v1/dead-letters/${id}/replay`).then(replayed))),
  ]],
];

/** @type {Ui.Page} */
export async function page({ query }) {
  const { element, values, isFiltered } = filterBar("#/dead-letters", query, [
    ["user", "User id"],
    ["provider", "Provider"],
    ["channel", "Any channel", CHANNELS.filter(([channel]) => channel !== "desktop")],
    ["reason", "Exhausted or unanswered", REASONS.map((reason) => [reason, named(reason)])],
  ]);
  const replayAll = () => ask({
    title: isFiltered ? "Replay all that match?" : "Replay all dead letters?",
    lead: "Each gets all its attempts again, on every page of this list. Opt-outs and expiry are checked as usual.",
    verb: "Replay",
    submit: () => call("POST", "v1/dead-letters/replay", Object.fromEntries(Object.entries(values).filter(([, value]) => value))),
    after: replayed,
  });
  const nothing = empty("check", isFiltered ? "None match" : "No dead letters", "A delivery lands here when every attempt has failed, so that you can send it again.");
  const letters = await pagedTable(withQuery("v1/dead-letters", values), COLUMNS, nothing);
  const action = !letters.contains(nothing) && ifAdmin(button("Replay all", replayAll, { kind: "primary", icon: "replay" }));
  return [pageHead("Dead letters", "Deliveries that no provider would take, oldest first.", action), h("div.card", element, letters)];
}
