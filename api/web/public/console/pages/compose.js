// Writing a notification, previewing it, testing it and sending it.

import { input, select } from "../forms/fields.js";
import { form } from "../forms/form.js";
import { isBroadcast, loadChoices, notificationFields } from "../forms/notification.js";
import { call, get, path, Problem, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { go, href } from "../lib/router.js";
import { SAMPLE_USER } from "../lib/samples.js";
import { isSandbox, state } from "../lib/session.js";
import { audience, CHANNELS } from "../lib/words.js";
import { button, toast } from "../ui/button.js";
import { ask } from "../ui/dialog.js";
import { notificationLink } from "../ui/links.js";
import { card, notice, padded, pageHead } from "../ui/parts.js";
import { livePreview } from "../ui/preview.js";
import { fileSteps } from "./file-steps.js";
import { lookUp } from "./users.js";

const ROWS_TO_PREVIEW = 20;

/** @param {URLSearchParams} query */
function startingValues(query) {
  const [topic, list, template] = [query.get("topic"), query.get("list"), query.get("template")];
  const to = (topic && { topic }) || (list && { list }) || (query.has("everyone") && { everyone: true }) || query.get("user");
  return { to, ...(template && { template }) };
}

/** @type {Ui.Page} */
export async function page({ query, signal }) {
  const choices = await loadChoices();
  const [rowChoice, tested] = [rowChooser(), h("div", { role: "status" })];
  // A publish that failed with a 5xx may have been stored, and pressing Send again must not double it.
  const pageKey = crypto.getRandomValues(new Uint32Array(4)).join("-");
  let edits = 0;

  /** @param {Api.Json} publish */
  async function send(publish) {
    const post = () => call("POST", "v1/notifications", publish, { headers: { "idempotency-key": `${pageKey}-${edits}` } });
    const show = (/** @type {{ id: string }} */ { id }) => go(href("notifications", id));
    if (!isBroadcast(publish)) return show(await post());
    await call("POST", "v1/notifications", { ...publish, dry_run: true });
    const rows = choices.lists.find(({ name }) => name === publish.to.list)?.rows;
    const size = rows === undefined ? "" : `It has ${plural(rows, "recipient")}. `;
    const stakes = isSandbox() ? "This is a sandbox, so email, SMS and push are only captured." : "You can pause or cancel it, but what has gone out stays out.";
    ask({ title: `Send to ${audience(publish.to)}?`, lead: size + stakes, verb: "Send", submit: post, after: show });
  }

  /**
   * @param {Api.Channel} channel
   * @returns {Promise<Api.Rendered | undefined>}
   */
  async function render(channel) {
    const { to, template, title, body, url, data } = editor.read();
    const row = await rowChoice.of(to?.list);
    if (!template) return body && { title, body, url };
    const id = Array.isArray(to) ? to[0] : typeof to === "string" && to;
    const user = row ?? (id ? { id } : to?.email || to?.phone ? to : SAMPLE_USER);
    const rendered = (await call("POST", path`v1/templates/${template}/preview`, { channel, user, data, row }))[channel];
    return { ...rendered, url: url ?? rendered.url };
  }

  function test() {
    ask({
      title: "Send a test",
      lead: "One recipient gets the text of the preview, outside any category.",
      fields: [input("to", "User id, email address or phone number", { required: true }), select("channel", "Channel", CHANNELS)],
      values: { channel: preview.channel() },
      verb: "Send the test",
      async submit({ to, channel }) {
        const [{ prefix, ...address }, text] = [lookUp(to), await render(channel)];
        if (!text) throw new Problem("write the message first");
        const { html, ...plain } = text;
        return call("POST", "v1/notifications", { to: prefix ?? address, channels: [channel], ...plain, email: html ? { html } : undefined });
      },
      after({ id }) {
        toast("Test sent");
        const link = notificationLink(id, "See what became of it.");
        // In another tab, so that the message being written is not lost.
        Object.assign(link, { target: "_blank", href: withQuery(href("notifications", id), { app: String(state.app?.id) }) });
        fill(tested, notice("good", "The test is on its way. ", link));
      },
    });
  }

  const editor = form({
    fields: notificationFields(choices, input("send_at", "Start at", { type: "datetime-local", hint: "On this browser’s clock. Empty is now." })),
    values: startingValues(query),
    verb: "Send",
    beside: button("Send a test", test),
    submit: send,
  });
  const preview = livePreview(signal, query.has("list") ? "email" : "desktop", render);
  editor.element.addEventListener("input", () => (edits += 1));
  for (const { element } of [editor, rowChoice]) element.addEventListener("input", preview.soon);
  return [
    pageHead("Compose", "Send to one person or to many, now or later."),
    query.has("list") && fileSteps(2),
    h("div.columns", h("div.card.editor", padded(editor.element)),
      h("div.sticky.stack.preview", card("Preview", [preview.stage, rowChoice.element], preview.chooser), tested)),
  ];
}

/** Offers a list's first rows to preview with. */
function rowChooser() {
  const element = h("div");
  /** @type {{ list?: string, rows: Promise<Api.ListRow[]> }} */
  let loaded = { rows: Promise.resolve([]) };

  /** @param {string} list */
  async function load(list) {
    /** @type {Api.Page<Api.ListRow>} */
    const { items } = await get(path`v1/lists/${list}/rows?limit=${ROWS_TO_PREVIEW}`);
    const options = select("row", "Preview for", items.map(({ line, row }, index) => [String(index), `Line ${line}: ${row.email ?? row.phone ?? row.id}`]));
    const write = h("a", { href: withQuery("#/new-template", { list }) }, "Write a template for this list.");
    if (loaded.list === list) fill(element, padded(options({}).element, h("p.muted.small", "Only a template can use a row’s values. ", write)));
    return items;
  }

  return {
    element,
    /** @param {string | undefined} list */
    async of(list) {
      if (list !== loaded.list) {
        fill(element);
        loaded = { list, rows: list ? load(list) : Promise.resolve([]) };
      }
      return (await loaded.rows)[Number(element.querySelector("select")?.value)]?.row;
    },
  };
}
