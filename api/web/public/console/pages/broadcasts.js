// Notifications to a topic, a list or everyone: their progress, and steering them.

import { input } from "../forms/fields.js";
import { call, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { capital, count, plural, time } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { audience, subject } from "../lib/words.js";
import { button } from "../ui/button.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { notificationLink } from "../ui/links.js";
import { card, empty, linkButton, notice, padded, pageHead, progress, statusBadge, twoLines } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

/** @param {Api.Broadcast} broadcast */
function bar({ status, reached, total }) {
  return progress(status === "done" ? 1 : Math.min(reached / (total || Infinity), 1), "Recipients taken up");
}

/** @param {Api.Broadcast} broadcast */
function reach({ reached, total }) {
  return total === null ? plural(reached, "recipient") : `${count(reached)} of ${plural(total, "recipient")}`;
}

/** @type {Ui.Column<Api.Notification & { broadcast: Api.Broadcast }>[]} */
const COLUMNS = [
  ["Broadcast", (it) => twoLines(notificationLink(it.id, subject(it)), capital(audience({ topic: it.topic, list: it.list }))), "clipped"],
  ["Status", ({ broadcast }) => statusBadge(broadcast.status)],
  ["Progress", ({ broadcast }) => twoLines(bar(broadcast), reach(broadcast))],
  ["Sent", ({ counts }) => count((counts.sent ?? 0) + (counts.delivered ?? 0) + (counts.captured ?? 0)), "number"],
  ["Failed", ({ counts }) => count(counts.failed ?? 0), "number"],
  ["Starts", ({ send_at }) => time(send_at), "muted"],
];

/** @type {Ui.Page} */
export async function page({ signal }) {
  const actions = ifAdmin([linkButton("Send to a CSV file", "#/upload", { icon: "upload" }), linkButton("New broadcast", "#/compose?everyone=1", { kind: "primary", icon: "plus" })]);
  const nothing = empty("broadcast", "No broadcasts yet", "A notification to a topic, a list or everyone shows here, where you can pace, pause and cancel it.");
  return [pageHead("Broadcasts", "Notifications to a topic, a list or everyone.", actions), h("div.card", await pagedTable("v1/broadcasts", COLUMNS, nothing, signal))];
}

/**
 * A broadcast's progress and controls. The buttons stay put while the figures move, so that no press is lost.
 * @param {string} id
 */
export function broadcastCard(id) {
  const url = path`v1/broadcasts/${id}`;
  const [state, figures, small] = [h("span"), padded(), { kind: "small" }];
  /** @type {Api.Broadcast | undefined} */
  let latest;
  const steer = (/** @type {string} */ how) => () => call("POST", `${url}/${how}`).then(refresh);
  const [pause, resume] = [button("Pause", steer("pause"), small), button("Resume", steer("resume"), small)];
  const pace = button("Change pace", () => ask({
    title: "Change the pace",
    fields: [input("rate", "Recipients taken up", { placeholder: "600/m", hint: "A number per s, m, h or d. Empty is as fast as the providers go." })],
    values: latest,
    verb: "Save",
    submit: ({ rate = null }) => call("PATCH", url, { rate }),
  }), small);
  const cancel = button("Cancel", () => confirmDelete("Stop", "this broadcast for good", "Nobody more gets it, and what is unsent is canceled.", path`v1/notifications/${id}`), small);
  return {
    element: card(["Progress", state], figures, ifAdmin([pause, resume, pace, cancel])),
    /**
     * @param {Api.Broadcast} broadcast
     * @param {Api.Notification["counts"]} counts
     */
    show(broadcast, counts) {
      const { status, rate, error } = (latest = broadcast);
      // Once all are taken up, some may still wait for a provider, and can be held or canceled.
      const isOver = status === "canceled" || status === "failed" || (status === "done" && !counts.queued && !counts.scheduled);
      [pause.hidden, resume.hidden, pace.hidden, cancel.hidden] = [isOver || status === "paused", status !== "paused", isOver || status === "done", isOver];
      fill(state, statusBadge(status));
      fill(figures, bar(broadcast), h("p.muted.reach", `${reach(broadcast)} taken up${rate ? `, at ${rate}` : ""}`), error && notice("bad", error));
    },
  };
}
