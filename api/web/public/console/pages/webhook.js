// One webhook, with its messages and their attempts.

import { call, get, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, plural, time } from "../lib/format.js";
import { href, refresh } from "../lib/router.js";
import { button, rowButton, toast } from "../ui/button.js";
import { ask, confirmDelete, dialog } from "../ui/dialog.js";
import { card, empty, facts, notice, padded, pageHead, statusBadge, tabs, twoLines } from "../ui/parts.js";
import { pagedTable, table } from "../ui/table.js";
import { editWebhook, revealSecret, webhookState } from "./webhooks.js";

/** @type {Ui.Options} */
const VIEWS = [["all", "All messages"], ["pending", "Pending"], ["delivered", "Delivered"], ["failed", "Failed"]];

/** @param {Api.WebhookMessage["attempts"][0]} attempt */
const answer = ({ status, detail }) => twoLines(status ? `HTTP ${status}` : "No answer", detail);

/** @param {Api.WebhookMessage} message */
function showAttempts({ type, attempts }) {
  dialog(`Attempts for ${type}`, () => h("div.card", table([
    ["When", ({ at }) => time(at, { seconds: true })],
    ["Answer", answer],
    ["Took", ({ milliseconds }) => `${count(milliseconds)} ms`, "number"],
  ], attempts)), { wide: true });
}

/** @type {Ui.Page} */
export async function page({ name, query, signal }) {
  const [url, tab] = [path`v1/webhooks/${name}`, query.get("tab") ?? "all"];

  /** @param {string} [id] Without one, all that have failed. */
  async function replay(id) {
    toast(`${plural((await call("POST", `${url}/replay`, { id })).replayed, "message")} queued again`);
    await refresh();
  }

  /** @type {Ui.Column<Api.WebhookMessage>[]} */
  const columns = [
    ["Event", ({ id, type }) => twoLines(h("code", type), `Entry ${id}`)],
    ["Status", ({ status, next_attempt_at }) => twoLines(statusBadge(status), next_attempt_at && ["Again at ", time(next_attempt_at)])],
    ["Last answer", ({ attempts }) => attempts.slice(-1).map(answer), "clipped"],
    ["When", ({ attempts }) => time(attempts.at(-1)?.at), "muted"],
    ["", (it) => [it.attempts.length > 0 && rowButton("Attempts", `for entry ${it.id}`, () => showAttempts(it)), rowButton("Replay", `entry ${it.id}`, () => replay(it.id))]],
  ];
  const nothing = empty("webhook", "No messages", "Each event that it is sent shows here, with the endpoint’s answers.");
  /** @type {[Api.Webhook, HTMLElement]} */
  const [webhook, messages] = await Promise.all([get(url), pagedTable(withQuery(`${url}/messages`, { status: tab !== "all" && tab }), columns, nothing, signal)]);
  const rotate = () => ask({ title: "Make a new secret?", lead: "For 24 hours, requests are signed with the old one too.", verb: "Rotate", submit: () => call("POST", `${url}/rotate`), after: revealSecret });
  const actions = [
    button("Delete", () => confirmDelete("Delete", name, "Its endpoint is sent nothing more, including what waits.", url, "#/webhooks")),
    button("Rotate secret", rotate),
    button("Edit", () => editWebhook(webhook)),
    button("Replay failed", () => replay(), { icon: "replay" }),
  ];
  return [
    pageHead(name, webhook.url, actions, ["Webhooks", "#/webhooks"]),
    webhook.disabled && notice("bad", `It is turned off: ${webhook.disabled}. Saving it turns it on again.`),
    card(["State", webhookState(webhook)], padded(facts([
      ["Events", webhook.types.join(", ") || "All"],
      ["Behind", plural(webhook.behind, "entry", "entries")],
      ["Failing", webhook.failures_in_a_row > 0 && `${plural(webhook.failures_in_a_row, "call")} in a row`],
    ]))),
    tabs(href("webhooks", name), VIEWS, tab),
    h("div.card", messages),
  ];
}
