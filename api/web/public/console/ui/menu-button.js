// Only a narrow window hides the sidebar. The style sheet shows it while this button is expanded.

import { h } from "../lib/dom.js";
import { icon } from "./icons.js";

export const menuButton = h("button.button.quiet.opener", { "aria-label": "Menu", "aria-expanded": "false" }, icon("menu"));

export function closeMenu() {
  menuButton.ariaExpanded = "false";
}

menuButton.addEventListener("click", () => (menuButton.ariaExpanded = String(menuButton.ariaExpanded !== "true")));
addEventListener("keydown", ({ key }) => key === "Escape" && closeMenu());
