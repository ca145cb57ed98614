// Finds a notification by its id, or users by an address or the start of their id.

import { find, get, path, Problem, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { go, href } from "../lib/router.js";
import { state } from "../lib/session.js";
import { empty, notice, pageHead } from "../ui/parts.js";
import { table } from "../ui/table.js";
import { lookUp, USER_COLUMNS } from "./users.js";

/**
 * Text that is no valid address or id matches nothing.
 * @param {unknown} error
 */
function noMatch(error) {
  if (!(error instanceof Problem && (error.status === 422 || error.status === 400))) throw error;
}

/** @type {Ui.Page} */
export async function page({ query }) {
  const text = query.get("q") ?? "";
  const wanted = lookUp(text);
  const users = (/** @type {Api.Json} */ filter) => get(withQuery("v1/users", { ...filter, limit: 50 })).catch(noMatch);
  const [notification, byId, byAddress, suppression] = await Promise.all([
    text.startsWith("ntf_") && find(path`v1/notifications/${text}`),
    users({ prefix: text }),
    !wanted.prefix && users(wanted),
    !wanted.prefix && text && find(path`v1/suppressions/${text}`).catch(noMatch),
  ]);
  /** @type {Api.User[]} */
  const found = [...new Map([...(byAddress?.items ?? []), ...(byId?.items ?? [])].map((user) => [user.id, user])).values()];
  const only = found.length === 1 && !suppression && found[0];
  if (notification) go(href("notifications", text), { replace: true });
  else if (only) go(href("users", only.id), { replace: true });
  const nothing = empty("search", "Nothing found", "Search takes the start of a user’s id, a whole email address or phone number, or a notification’s id.");
  return [
    pageHead("Search", `For “${text}” in the app “${state.app?.name}”.`),
    suppression && notice("warn", "Nothing is sent to this address. ", h("a", { href: withQuery("#/suppressions", { address: text }) }, "See why it is suppressed.")),
    h("div.card", found.length > 0 ? table(USER_COLUMNS, found) : nothing),
    byId?.next && h("a", { href: withQuery("#/users", { q: text }) }, "See all the users that match"),
  ];
}
