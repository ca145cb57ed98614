// The page around the list: which screen shows, and what it has to say.

/** @typedef {"loading" | "signed-out" | "expired" | "unreachable" | "inbox"} Screen */

const TITLE = document.title;

/**
 * @param {string} selector
 * @param {ParentNode} within
 */
export function find(selector, within = document) {
  const found = within.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/** @param {Screen} name */
export function show(name) {
  for (const screen of document.querySelectorAll(".screen")) screen.toggleAttribute("hidden", screen.id !== name);
  find("#account").hidden = name !== "inbox";
  // A screen reader then says where the person is.
  find(`#${name} h1`).focus({ preventScroll: true });
}

/** @param {number} unread */
export function showCount(unread) {
  // The server names at most 1,000 unread ids.
  const count = unread > 999 ? "999+" : unread;
  document.title = unread > 0 ? `(${count}) ${TITLE}` : TITLE;
  find("#count").textContent = unread > 0 ? `${count} unread` : "Nothing unread";
  find("#read-all").ariaDisabled = String(unread === 0);
}

/** @param {import("./connection.js").LinkState} state */
export function showLink(state) {
  const link = find("#link");
  if (link.dataset.state === state) return;
  link.dataset.state = state;
  link.textContent = { connecting: "Connecting…", live: "Live", offline: "Offline" }[state];
  find("#offline").hidden = state !== "offline";
}

/** @param {string} text Empty to take the notice away. */
export function notice(text) {
  find("#notice").hidden = !text;
  find("#notice-text").textContent = text;
  if (text) find("#notice").scrollIntoView({ block: "nearest" });
}

/** @param {string} text For screen readers. */
export function announce(text) {
  find("#announcer").textContent = text;
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}
