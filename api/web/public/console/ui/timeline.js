// What happened to a delivery, in plain words.

import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { happening, outcome } from "../lib/words.js";
import { toneOf } from "./parts.js";

/** @param {{ channel: Api.Channel, timeline: Api.Entry[] } & Partial<Api.Delivery>} delivery */
export function timeline(delivery) {
  const { channel, status, reason } = delivery;
  const steps = delivery.timeline.map((entry) => {
    const { text, quote } = happening(entry, channel);
    return h("li", { class: entry.event !== "queued" && toneOf(entry.event) }, h("div", h("p.event", text), quote && h("p.quote", quote)), time(entry.at, { seconds: true }));
  });
  // What is yet to come has no entry, and neither has a skip whose time is not known.
  const isUntold = status === "queued" || status === "scheduled" || (status && reason && !delivery.timeline.some(({ event }) => event === status));
  const now = isUntold && h("li.untimed", h("p.event", outcome(/** @type {Api.Delivery} */ (delivery))));
  return h("ol.timeline", steps, now);
}
