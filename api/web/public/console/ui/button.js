// Buttons that do something, and the toasts that say how it went.

import { h } from "../lib/dom.js";
import { explain } from "../lib/format.js";
import { icon } from "./icons.js";

const TOAST_MS = { good: 4000, bad: 10_000 };

/**
 * @param {string} text
 * @param {"good" | "bad"} tone
 */
export function toast(text, tone = "good") {
  const element = h("div.toast", { class: tone }, icon(tone === "good" ? "check" : "alert"), text);
  document.getElementById("toasts")?.replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MS[tone]);
}

/**
 * Ignores a second press until the work is done. Disabling the button would lose the keyboard's place.
 * @param {HTMLElement} pressed
 * @param {() => unknown} work
 */
export async function whileBusy(pressed, work) {
  if (pressed.ariaBusy === "true") return;
  pressed.ariaBusy = "true";
  try {
    await work();
  } finally {
    pressed.ariaBusy = null;
  }
}

/**
 * @param {string} label
 * @param {() => unknown} act A failure shows as a toast.
 * @param {{ kind?: string, icon?: string, about?: string }} [looks] `about` tells a screen reader one row's button from the next.
 */
export function button(label, act, { kind, icon: picture, about } = {}) {
  const element = h("button.button", { type: "button", class: kind, "aria-label": about && `${label} ${about}` }, picture && icon(picture), label);
  element.addEventListener("click", () => whileBusy(element, act).catch((error) => toast(explain(error), "bad")));
  return element;
}

/**
 * @param {string} label
 * @param {string} about
 * @param {() => unknown} act
 */
export function rowButton(label, about, act) {
  return button(label, act, { kind: "quiet small", about });
}

/**
 * @param {string} label
 * @param {() => unknown} act
 */
export function addButton(label, act) {
  return button(label, act, { kind: "primary", icon: "plus" });
}
