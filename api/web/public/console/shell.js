// What surrounds every page: the menu, the app switch, search and the account.

import { call, withQuery } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { currentSection, go, mayLeave } from "./lib/router.js";
import { chooseApp, ifAdmin, isAdmin, isSandbox, session, state } from "./lib/session.js";
import { SECTIONS } from "./sections.js";
import { button } from "./ui/button.js";
import { icon } from "./ui/icons.js";
import { closeMenu, menuButton } from "./ui/menu-button.js";
import { badge } from "./ui/parts.js";
import { themeSwitch } from "./ui/theme.js";

const menu = h("nav", { "aria-label": "Pages" });
const apps = h("select", { id: "app", name: "app", "aria-label": "App", onchange: switchApp });
const mode = h("span.mode");
const query = h("input", { id: "search", type: "search", placeholder: "Find a user, address or notification", "aria-label": "Search", autocomplete: "off" });

addEventListener("keydown", (event) => {
  if (event.key !== "/" || document.activeElement?.matches("input, textarea, select")) return;
  event.preventDefault();
  query.focus();
});

/** @param {() => void} onSignedOut */
export function shell(onSignedOut) {
  const main = h("main", { tabindex: -1 });
  return [
    h("button.button.skip", { onclick: () => main.focus() }, "Skip to the page"),
    h("header.topbar", menuButton,
      h("a.brand", { href: "#/", "aria-label": "Noroshi" }, h("img", { src: "inbox/icon.svg", alt: "", width: 26, height: 26 }), h("span", "Noroshi")),
      h("form.search", { role: "search", onsubmit: search }, icon("search"), query, h("kbd", { "aria-hidden": "true" }, "/")),
      mode,
      ifAdmin(h("a.button.quiet.wide-only", { href: "#/start" }, "Get started")),
      h("a.button.quiet.wide-only", { href: "docs" }, "API reference"),
      account(onSignedOut)),
    h("aside.sidebar", apps, menu),
    main,
  ];
}

export function updateShell() {
  if (!state.session) return;
  closeMenu();
  fill(apps, state.apps.map((app) => h("option", { value: app.id, selected: app === state.app }, app.name)));
  fill(mode, isSandbox() && badge("Sandbox", "warn"), !isAdmin() && badge("Read-only"));
  const here = currentSection();
  const shown = SECTIONS.filter(({ id, admin }) => (isAdmin() || !admin) && (id !== "captured" || isSandbox()));
  let lastGroup = "";
  fill(menu, shown.map(({ id, menu: entry }) => {
    if (!entry) return undefined;
    const [group, label, picture] = entry;
    const heading = group !== lastGroup && h("p", (lastGroup = group));
    return [heading, h("a", { href: `#/${id}`, "aria-current": id === (here?.under ?? here?.id) && "page" }, icon(picture), label)];
  }));
}

function switchApp() {
  if (!mayLeave()) return updateShell();
  chooseApp(apps.value);
  // The user or template on show belongs to the other app.
  const here = currentSection();
  go(`#/${here?.under ?? here?.id ?? ""}`);
}

/** @param {Event} event */
function search(event) {
  event.preventDefault();
  if (query.value.trim()) go(withQuery("#/search", { q: query.value.trim() }));
  query.value = "";
}

/** @param {() => void} onSignedOut */
function account(onSignedOut) {
  const { name, version } = session();
  const panel = h("div.card.account", { id: "account", popover: "auto" },
    h("div", h("strong", name), h("p.muted.small", `${isAdmin() ? "Admin" : "Read-only"} · Noroshi ${version}`)),
    themeSwitch(),
    ifAdmin(h("a.button.quiet.narrow-only", { href: "#/start" }, "Get started")),
    h("a.button.quiet.narrow-only", { href: "docs" }, "API reference"),
    button("Change password", async () => (await import("./forms/password.js")).changePassword(), { kind: "quiet" }),
    button("Sign out", async () => {
      await call("DELETE", "console/api/session");
      onSignedOut();
    }, { kind: "quiet" }));
  panel.addEventListener("click", ({ target }) => target instanceof Element && target.matches(".button") && panel.hidePopover());
  return [h("button.avatar", { popovertarget: "account", "aria-label": "Account" }, [...name][0]?.toUpperCase()), panel];
}
