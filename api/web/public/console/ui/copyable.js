import { h } from "../lib/dom.js";
import { button } from "./button.js";

/**
 * A secret, a link or a command, with a button that copies it.
 * @param {string} text
 * @param {string} about
 */
export function copyable(text, about) {
  const shown = h("pre", text);
  const copy = button("Copy", async () => {
    getSelection()?.selectAllChildren(shown);
    // A page on plain HTTP has no clipboard API.
    if (navigator.clipboard) await navigator.clipboard.writeText(text);
    else if (!document.execCommand("copy")) return;
    copy.lastChild?.replaceWith("Copied");
  }, { kind: "small", icon: "copy", about });
  return h("div.copyable", shown, copy);
}

/** @param {string} text As one word of a POSIX shell. */
export function shellQuoted(text) {
  return `'${text.replaceAll("'", "'\\''")}'`;
}
