// A message, drawn much as its channel would show it.

import { h } from "../lib/dom.js";
import { pretty } from "../lib/json.js";
import { mailFrame } from "./mail-frame.js";
import { facts } from "./parts.js";

/** @param {Api.Rendered} text */
export function banner({ title, body, url }) {
  return h("div.banner", h("img", { src: "inbox/icon.svg", alt: "", width: 32, height: 32 }),
    h("div", title && h("strong", title), h("p.text", body), url && h("p.muted.small", url)));
}

/** @param {string} text */
export function bubble(text) {
  return h("p.bubble.text", text);
}

/**
 * @param {[string, Ui.Child][]} headers
 * @param {Ui.Child} content
 */
export function letter(headers, content) {
  return h("div.letter", facts(headers), content);
}

/** @param {Api.Capture} capture */
export function captured({ channel, message }) {
  if (channel === "sms") return [bubble(message.text), h("p.muted.small", `${message.encoding}, in ${message.segments} ${message.segments === 1 ? "part" : "parts"}`)];
  if (channel !== "email") return h("pre.block", pretty(message));
  const plain = h("p.text.padded", message.text);
  return letter(
    [["From", message.from], ["To", message.to], ["Reply to", message.reply_to], ["Subject", h("strong", message.subject)]],
    message.html ? [mailFrame(message.html).element, h("details", h("summary", "The text part"), plain)] : plain,
  );
}
