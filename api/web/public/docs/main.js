// The API reference: the server's OpenAPI document, by subject and searchable.

import { fill, h } from "../console/lib/dom.js";
import { capital, explain } from "../console/lib/format.js";
import { icon } from "../console/ui/icons.js";
import { closeMenu, menuButton } from "../console/ui/menu-button.js";
import { themeSwitch } from "../console/ui/theme.js";
import { operationView } from "./operation.js";
import { prose, Schemas } from "./schemas.js";

/** What a newcomer needs comes first, and the rest follows by name. */
const FIRST_TAGS = ["notifications", "users", "devices", "templates"];
const TITLES = new Map([["me", "For devices"], ["senders", "Alert hooks"]]);

const root = document.getElementById("root") ?? document.body;
const titleOf = (/** @type {string} */ tag) => TITLES.get(tag) ?? capital(tag);
const tagOf = (/** @type {OpenApi.Operation} */ operation) => operation.tags?.[0] ?? "other";

/** @param {OpenApi.Document} api */
function show(api) {
  const schemas = new Schemas(api.components.schemas);
  const operations = Object.entries(api.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, method: method.toUpperCase() })));
  const tags = [...new Set([...FIRST_TAGS, ...operations.map(tagOf).sort()])];
  const views = operations.map((operation) => ({
    operation,
    element: operationView(operation, schemas),
    words: [operation.method, operation.path, operation.summary, operation.description, tagOf(operation)].join(" ").toLowerCase(),
  }));
  const sections = tags.map((tag) => {
    const own = views.filter(({ operation }) => tagOf(operation) === tag);
    const element = h("section", { id: `tag-${tag}` }, h("h2", titleOf(tag)), h("div.card", own.map((view) => view.element)));
    return { own, element, link: h("a", { href: `#tag-${tag}`, onclick: closeMenu }, titleOf(tag)) };
  });
  const found = h("p.muted", { role: "status" });
  const query = h("input", { id: "search", type: "search", placeholder: "Search the API", "aria-label": "Search", oninput: filter });
  const about = introduction(api);

  function filter() {
    const terms = query.value.toLowerCase().split(/\s+/).filter(Boolean);
    for (const { element, words } of views) element.hidden = !terms.every((term) => words.includes(term));
    for (const { own, element, link } of sections) element.hidden = link.hidden = own.every((view) => view.element.hidden);
    about.hidden = terms.length > 0;
    found.textContent = terms.length > 0 ? `${views.filter(({ element }) => !element.hidden).length} of ${views.length} operations match.` : "";
  }

  fill(root,
    h("header.topbar", menuButton,
      h("a.brand", { href: "docs" }, h("img", { src: "inbox/icon.svg", alt: "Noroshi", width: 26, height: 26 }), h("span", "API reference")),
      h("div.search", { role: "search" }, icon("search"), query),
      h("a.button.quiet.wide-only", { href: "openapi.json" }, "openapi.json"),
      h("a.button.quiet", { href: "console" }, "Console"),
      h("div.wide-only", themeSwitch())),
    h("aside.sidebar", h("nav", { "aria-label": "Subjects" }, sections.map(({ link }) => link))),
    h("main", h("h1", `${api.info.title} API `, h("span.badge", api.info.version)), about, found, sections.map(({ element }) => element)));
  openLinked();
}

/** @param {OpenApi.Document} api */
function introduction({ info }) {
  const topics = [
    ["Keys", "Services use HTTP Basic with an app’s key and secret. The examples expect `KEY=key:secret`. Devices send `Authorization: Bearer TOKEN`."],
    ["Lists", "They take `limit` and `after`, and answer with `items` and `next`. Pass `next` as `after` until it is `null`."],
    ["Errors", "Each is a problem document, with a stable `code`, a `detail` for people, and the `field` at fault if there is one."],
  ];
  return h("div.about", h("p.muted", prose(info.description)), h("div", topics.map(([title, text]) => h("div.card", h("strong", title), h("p.muted", prose(text))))));
}

function openLinked() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
  target?.scrollIntoView();
}

addEventListener("hashchange", openLinked);
try {
  const response = await fetch("openapi.json");
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  show(await response.json());
} catch (error) {
  fill(root, h("main.door", h("div.card", h("h1", "The reference could not be loaded"), h("p.muted", explain(error)))));
}
