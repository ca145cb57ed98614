// Fields for routes and caps, which several forms have.

import { CHANNELS } from "../lib/words.js";
import { checks, input, select } from "./fields.js";
import { nested, repeated, row } from "./groups.js";

export const TIME_ZONES = ["UTC", ...Intl.supportedValuesOf("timeZone")];

/** @param {string} whenEmpty */
export function routeFields(whenEmpty) {
  return [
    checks("channels", "Send at once on", CHANNELS, whenEmpty),
    repeated("fallback", { label: "Then fall back to", one: "step", fresh: { channel: "email", after: "1m" } },
      row(
        select("channel", "Channel", CHANNELS),
        input("after", "After", { required: true, placeholder: "2m" }),
        select("unless", "Unless it was", [["delivered", "Delivered"], ["sent", "Sent"], ["read", "Read"]]),
      )),
  ];
}

export const limitFields = row(
  input("limit", "At most", { type: "number", min: 1, placeholder: "No limit" }),
  input("per", "In any", { placeholder: "1h, 7d…" }),
);

export const capFields = nested("cap", limitFields, checks("channels", "Only on", CHANNELS, "Each user has a count for each channel. With none ticked, all are capped."));
