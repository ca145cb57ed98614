// Links to the things that many pages mention.

import { h } from "../lib/dom.js";
import { href } from "../lib/router.js";

/**
 * @param {string} section
 * @param {string} name
 * @param {Ui.Child} [label]
 */
export function linkTo(section, name, label = name) {
  return h("a", { href: href(section, name) }, label);
}

/** @param {{ user: string | null, address?: string }} delivery */
export function recipient({ user, address }) {
  return user ? linkTo("users", user) : (address ?? h("span.muted", "No user"));
}

/**
 * @param {string} id
 * @param {string | null} [summary]
 */
export function notificationLink(id, summary) {
  return linkTo("notifications", id, summary || h("code", id));
}
