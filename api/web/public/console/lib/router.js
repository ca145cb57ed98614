// Draws the page that the address's hash names.

import { empty, linkButton } from "../ui/parts.js";
import { button } from "../ui/button.js";
import { SECTIONS } from "../sections.js";
import { Problem } from "./api.js";
import { fill, h } from "./dom.js";
import { explain } from "./format.js";
import { chooseApp, isAdmin, state } from "./session.js";

/** Ends the page that shows, with its polls and sockets. */
let showing = new AbortController();
let draws = 0;
let shownHash = "";
let hasUnsaved = () => false;

addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());

/**
 * @param {string} section
 * @param {string} name
 */
export function href(section, name) {
  return `#/${section}/${encodeURIComponent(name)}`;
}

/** @param {string} hash */
export function go(hash, { replace = false } = {}) {
  if (hash === location.hash) refresh();
  else if (replace) location.replace(hash);
  else location.hash = hash;
}

/**
 * Asks before this page is left while the check holds.
 * @param {AbortSignal} signal
 * @param {() => boolean} check
 */
export function guardUnsaved(signal, check) {
  hasUnsaved = () => !signal.aborted && check();
}

export function mayLeave() {
  if (hasUnsaved() && !confirm("Leave this page and lose your changes?")) return false;
  hasUnsaved = () => false;
  return true;
}

export function currentSection() {
  const id = location.hash.split(/[/?]/)[1] || "overview";
  return SECTIONS.find((section) => section.id === id);
}

export async function navigate() {
  if (!mayLeave()) return history.replaceState(null, "", shownHash || "#/");
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  const isNewPage = location.hash.split("?")[0] !== shownHash.split("?")[0];
  await draw(isNewPage);
}

/** Draws the same page from fresh data. */
export function refresh() {
  return draw(false);
}

export function stop() {
  draws += 1;
  shownHash = "";
  showing.abort();
}

/** @param {boolean} isNewPage */
async function draw(isNewPage) {
  const [main, turn, next] = [document.querySelector("main"), ++draws, new AbortController()];
  if (!main || !state.session) return;
  main.ariaBusy = "true";
  const content = await load(next.signal).catch(failure);
  if (turn !== draws) return next.abort();
  showing.abort();
  [showing, shownHash] = [next, location.hash];
  const focused = document.activeElement?.getAttribute("data-keep-focus");
  fill(main, content);
  main.ariaBusy = "false";
  const heading = main.querySelector("h1");
  document.title = `${heading?.textContent ?? "Console"} · Noroshi`;
  if (isNewPage) scrollTo(0, 0);
  // A screen reader then says where the person is, and Tab goes on from there.
  const again = focused && main.querySelector(`[data-keep-focus="${CSS.escape(focused)}"]`);
  if (again instanceof HTMLElement) again.focus();
  else if (isNewPage || document.activeElement === document.body) heading?.focus({ preventScroll: true });
}

/** @param {AbortSignal} signal */
async function load(signal) {
  const [place = "", ...search] = location.hash.split("?");
  const [query, name] = [new URLSearchParams(search.join("?")), decodeURIComponent(place.split("/")[2] ?? "")];
  if (query.has("app")) {
    chooseApp(query.get("app"));
    query.delete("app");
    history.replaceState(null, "", query.size > 0 ? `${place}?${query}` : place);
  }
  const section = currentSection();
  const module = name ? section?.one : section?.all;
  if (!module) throw new Problem("there is no such page", undefined, 404);
  if (section?.admin && !isAdmin()) throw new Problem("your account is read-only", undefined, 403);
  return (await module()).page({ name, query, signal });
}

/** @param {unknown} error */
function failure(error) {
  const status = error instanceof Problem ? error.status : undefined;
  // A browser remembers a module that failed to load, until the document is loaded again.
  const retry = error instanceof Problem ? refresh : () => location.reload();
  const title = { 403: "Only for admins", 404: "Not found" }[status ?? 0];
  const way = title ? linkButton("Go to the overview", "#/") : button("Try again", retry);
  const heading = h("h1", { tabindex: -1 }, title ?? "This page could not be loaded");
  return h("div.card.failure", empty("alert", heading, explain(error), way));
}
