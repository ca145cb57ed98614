// A live preview, with a switch between channels.

import { fill, h } from "../lib/dom.js";
import { explain } from "../lib/format.js";
import { CHANNELS } from "../lib/words.js";
import { mailFrame } from "./mail-frame.js";
import { banner, bubble, letter } from "./message.js";
import { segments } from "./segments.js";

const TYPING_PAUSE_MS = 200;

/**
 * @param {AbortSignal} signal
 * @param {Api.Channel} channel The first to show.
 * @param {(channel: Api.Channel) => Promise<Api.Rendered | undefined>} render `undefined` while there is nothing to show.
 */
export function livePreview(signal, channel, render) {
  const [frame, subject, plain] = [mailFrame(""), h("strong"), h("p.text.padded")];
  // The mail stays in the page, since a frame that is put back loads again and flickers.
  const mail = letter([["Subject", subject]], [frame.element, plain]);
  const [other, fault] = [h("div"), h("p.notice.warn", { role: "status", hidden: true })];
  const stage = h("div.stage", fault, mail, other);
  let [turns, timer] = [0, 0];
  mail.hidden = true;

  /** @param {Api.Rendered | undefined} text */
  function show(text) {
    mail.hidden = !text || channel !== "email";
    if (!text) return fill(other, h("p.muted.centered", "The message shows here as you write."));
    const lines = (/** @type {unknown[]} */ ...parts) => parts.filter(Boolean).join("\n");
    fill(other, channel === "sms" ? bubble(lines(text.title, text.body, text.url)) : channel !== "email" && banner(text));
    [subject.textContent, plain.textContent] = [text.title ?? "", lines(text.body, text.url)];
    [frame.element.hidden, plain.hidden] = [!text.html, Boolean(text.html)];
    frame.show(text.html ?? "");
  }

  async function update() {
    const turn = ++turns;
    if (signal.aborted) return;
    const [text, error] = await render(channel).then((text) => [text], (error) => [undefined, error]);
    if (turn !== turns) return;
    // After a fault the last good text stays, dimmed, so that the page does not jump while one types.
    [fault.hidden, fault.textContent] = [!error, error ? explain(error) : ""];
    if (!error) show(text);
  }

  const chooser = segments("Channel", CHANNELS, channel, (choice) => {
    channel = /** @type {Api.Channel} */ (choice);
    update();
  });
  update();
  return {
    chooser,
    stage,
    channel: () => channel,
    soon() {
      clearTimeout(timer);
      timer = setTimeout(update, TYPING_PAUSE_MS);
    },
  };
}
