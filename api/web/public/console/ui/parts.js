// The small pieces that pages are made of.

import { h, sized } from "../lib/dom.js";
import { named } from "../lib/words.js";
import { icon } from "./icons.js";

/**
 * @param {string} title
 * @param {Ui.Child} lead
 * @param {Ui.Child} [actions]
 * @param {[label: string, href: string]} [parent]
 */
export function pageHead(title, lead, actions, parent) {
  return h("header.page-head",
    h("div", parent && h("a.parent", { href: parent[1] }, parent[0]), h("h1", { tabindex: -1 }, title), h("p.lead", lead)),
    h("div.actions", actions));
}

/**
 * @param {Ui.Child} title
 * @param {Ui.Child} content
 * @param {Ui.Child} [aside] At the other end of its heading.
 */
export function card(title, content, aside) {
  return h("section.card", h("header", h("h2", title), aside && h("div.actions", aside)), content);
}

/** @param {Ui.Child[]} content For a card, whose tables run from edge to edge. */
export function padded(...content) {
  return h("div.padded", content);
}

/**
 * @param {string} picture
 * @param {string | HTMLElement} title
 * @param {Ui.Child} text
 * @param {Ui.Child} [action]
 */
export function empty(picture, title, text, action) {
  return h("div.empty", h("span.emblem", icon(picture)), typeof title === "string" ? h("strong", title) : title, h("p", text), action);
}

/**
 * @param {"info" | "warn" | "bad" | "good"} tone
 * @param {Ui.Child[]} content
 */
export function notice(tone, ...content) {
  return h("p.notice", { class: tone }, content);
}

/**
 * @param {string} label
 * @param {string} href
 * @param {{ kind?: string, icon?: string }} [looks]
 */
export function linkButton(label, href, { kind, icon: picture } = {}) {
  return h("a.button", { href, class: kind }, picture && icon(picture), label);
}

/**
 * @param {string} text
 * @param {string} [tone]
 */
export function badge(text, tone) {
  return h("span.badge", { class: tone }, text);
}

const TONES = Object.entries({
  good: ["delivered", "done", "active", "connected", "healthy", "opened", "clicked"],
  info: ["sent", "running", "captured", "replayed"],
  warn: ["queued", "scheduled", "pending", "paused", "invited", "deferred", "outcome_unknown", "struggling"],
  bad: ["failed", "disabled", "failing", "down", "complained"],
});

/** @param {string} status */
export function toneOf(status) {
  return TONES.find(([, statuses]) => statuses.includes(status))?.[0];
}

/** @param {string} status */
export function statusBadge(status) {
  return h("span.badge.status", { class: toneOf(status) }, named(status));
}

/** @param {string} channel */
export function channelLabel(channel) {
  return h("span.channel", icon(["ios", "android", "web"].includes(channel) ? "push" : channel), named(channel));
}

/** @param {[string, Ui.Child][]} pairs Those without a value are left out. */
export function facts(pairs) {
  return h("dl.facts", pairs.map(([term, value]) => (value || value === 0) && h("div", h("dt", term), h("dd", value))));
}

/** @param {[label: string, figure: string, note?: Ui.Child][]} all */
export function tiles(all) {
  return h("dl.tiles", all.map(([label, figure, note]) => h("div.card", h("dt", label), h("dd.figure", figure), note && h("dd.muted.small", note))));
}

/**
 * @param {number} share From 0 to 1.
 * @param {string} label
 */
export function progress(share, label) {
  return h("div.meter", { role: "progressbar", "aria-label": label, "aria-valuenow": Math.round(share * 100) }, sized(h("span"), share));
}

/**
 * Links between the views of one page, which its `tab` parameter chooses.
 * @param {string} base
 * @param {Ui.Options} views
 * @param {string} current
 */
export function tabs(base, views, current) {
  return h("nav.tabs", { "aria-label": "Views" }, views.map(([id, label]) =>
    h("a", { href: `${base}?tab=${id}`, "aria-current": id === current && "page", "data-keep-focus": `tab:${id}` }, label)));
}

/**
 * @param {Ui.Child} main
 * @param {Ui.Child} below
 */
export function twoLines(main, below) {
  return [h("div", main), below && h("div.muted.small", below)];
}
