// The API's codes in plain words.

import { capital, moment, plural } from "./format.js";

/** @type {[Api.Channel, string][]} */
export const CHANNELS = [["desktop", "Desktop"], ["push", "Push"], ["email", "Email"], ["sms", "SMS"]];

const NAMES = new Map([...CHANNELS, ["ios", "iOS"], ["web", "Browser"]]);

/** @param {string} code A channel, a platform, a status or the like. */
export function named(code) {
  return NAMES.get(code) ?? capital(code.replaceAll("_", " "));
}

const REASONS = new Map([
  ["opted_out", "the person has opted out"],
  ["suppressed", "the address is on the suppression list"],
  ["frequency_cap", "the person has had as many as the cap allows"],
  ["digested", "it went out in a digest"],
  ["no_address", "the person has no address or device for this channel"],
  ["no_provider", "no provider is set up for this channel"],
  ["confirmed_elsewhere", "it had already reached them another way"],
  ["user_deleted", "the user was deleted"],
  ["canceled", "the sender took it back"],
  ["replaced", "a later notification replaced it"],
  ["ttl_elapsed", "its time ran out"],
  ["template_error", "the template could not be filled in for this person"],
  ["dead_address", "the address does not exist"],
  ["rejected", "the provider refused the message"],
  ["undelivered", "the provider could not deliver it"],
  ["attempts_exhausted", "every attempt failed"],
  ["outcome_unknown", "the provider never answered, so it may have arrived"],
]);

const CAUSES = new Map([
  ["no_such_user", "there is no such mailbox"],
  ["mailbox_full", "the mailbox is full"],
  ["spam", "it was taken for spam"],
  ["blocklisted", "the sender is on a blocklist"],
  ["throttled", "the mail server wants less mail"],
  ["authentication", "the sender failed authentication"],
]);

/** @param {string} reason */
export function because(reason) {
  return REASONS.get(reason) ?? reason.replaceAll("_", " ");
}

/**
 * Where a delivery stands, in a sentence.
 * @param {Api.Delivery} delivery
 */
export function outcome({ status, reason, channel, provider, due_at, opened_at, clicked_at, timeline }) {
  if (reason) return capital(because(reason));
  if (clicked_at) return "The person clicked it";
  if (opened_at) return "The person opened it";
  if (status === "scheduled") return due_at ? `Waits until ${moment(due_at)}` : "Waits for its turn";
  if (status === "captured") return "The sandbox kept it, and nothing was sent";
  if (status === "sent") return `${provider ?? "The provider"} took it`;
  if (status === "delivered") return arrival(channel);
  if (channel === "desktop") return "Waits for one of the person’s devices";
  return due_at && timeline.length > 1 ? `Will be tried again at ${moment(due_at)}` : "Waits for a provider";
}

/** @param {Api.Channel} channel */
function arrival(channel) {
  return { desktop: "A device confirmed it", push: "The device confirmed it", email: "The person’s mail server took it", sms: "It reached the phone" }[channel];
}

/**
 * One event of a timeline, and whatever a provider said about it.
 * @param {Api.Entry} entry
 * @param {Api.Channel} channel
 * @returns {{ text: string, quote?: string }}
 */
export function happening({ event, provider = "The provider", detail = "", cause = "" }, channel) {
  if (detail === "quiet_hours") return { text: "Held until the person’s quiet hours end" };
  if (detail === "digest") return { text: "Gathered for a digest" };
  const why = REASONS.get(detail) ?? CAUSES.get(cause);
  const text = new Map([
    ["queued", channel === "desktop" ? "Queued for the person’s devices" : "Queued for a provider"],
    ["deferred", `${provider} could not take it yet`],
    ["outcome_unknown", `${provider} did not answer, and may have taken it`],
    ["sent", `${provider} took it`],
    ["delivered", arrival(channel)],
    ["captured", "Captured by the sandbox"],
    ["replayed", "Replayed, with all its attempts again"],
    ["complained", "The person marked it as spam"],
    ["unsubscribed", "The person unsubscribed"],
    ["opened", "The person opened it"],
    ["clicked", "The person clicked it"],
    ["dismissed", "The person dismissed it"],
  ]).get(event) ?? named(event);
  return { text: why ? `${text}: ${why}` : text, quote: REASONS.has(detail) ? undefined : detail };
}

/**
 * @param {Api.Channel[] | null} channels
 * @param {Api.Step[] | null} fallback
 */
export function route(channels, fallback) {
  if (!channels && !fallback) return "The default route";
  const first = (channels ?? ["desktop", "push"]).map(named).join(" and ");
  const later = (fallback ?? []).map((step) => `${named(step.channel)} after ${step.after} unless ${step.unless}`);
  return [first, ...later].filter(Boolean).join(", then ");
}

/** @param {any} to A publish's `to`. */
export function audience(to) {
  if (typeof to === "string") return to;
  if (Array.isArray(to)) return plural(to.length, "user");
  if (to.topic) return `the topic ${to.topic}`;
  if (to.list) return `the list ${to.list}`;
  return String(to.id ?? to.email ?? to.phone ?? "everyone");
}

/** @param {Api.Json} notification */
export function subject({ title, body, template, sensitive }) {
  if (sensitive) return "A sensitive notification";
  return String(title || body?.slice(0, 80) || (template ? `Template ${template}` : "A notification"));
}

/** @param {string} span The server gives a week as `168h`. */
function inDays(span) {
  const hours = Number(span.match(/^(\d+)h$/)?.[1]);
  return hours % 24 === 0 ? `${hours / 24}d` : span;
}

/** @param {Api.Cap} cap */
export function capped({ limit, per, channels }) {
  return `${limit} per ${inDays(per)}${channels ? ` on ${channels.map(named).join(", ")}` : ""}`;
}
