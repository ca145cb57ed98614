// Tables, and paging through the API's lists.

import { get, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { poll } from "../lib/poll.js";
import { button } from "./button.js";

const PAGE_SIZE = 25;
/** A search may answer with empty pages while it goes through the log. */
const EMPTY_PAGES_PASSED = 4;
const LIVE_EVERY_MS = 2000;

/**
 * @template T
 * @param {Ui.Column<T>[]} columns One without a heading holds a row's buttons.
 * @param {T[]} rows
 */
export function table(columns, rows) {
  const heads = columns.map(([label, , kind]) => h("th", { scope: "col", class: kind }, label || h("span.unseen", "Actions")));
  const cells = (/** @type {T} */ row) => columns.map(([label, cell, kind]) => h("td", { class: label ? kind : "row-actions" }, cell(row)));
  return h("div.table", h("table", h("thead", h("tr", heads)), h("tbody", rows.map((row) => h("tr", cells(row))))));
}

/**
 * @template T
 * @param {string} url
 * @param {(items: T[]) => Ui.Child} draw
 * @param {Ui.Child} whenEmpty
 * @param {AbortSignal} [live] Keeps the first page current until this aborts.
 */
export async function paged(url, draw, whenEmpty, live) {
  const [content, position] = [h("div"), h("span.muted.small", { "aria-live": "polite" })];
  /** The cursor of each page up to the one on show. */
  let trail = [""];
  /** @type {Api.Page<T>} */
  let page = await load(url, "");
  const previous = button("Previous", () => turnTo(trail.slice(0, -1)), { kind: "small" });
  const next = button("Next", () => turnTo([...trail, page.next ?? ""]), { kind: "small" });
  const pager = h("footer.pager", position, previous, next);

  function show() {
    const isAll = trail.length === 1 && !page.next;
    const nothingHere = h("p.padded.muted", page.next ? "Nothing so far. Next looks further." : "There is no more.");
    fill(content, page.items.length > 0 ? draw(page.items) : isAll ? whenEmpty : nothingHere);
    [pager.hidden, previous.disabled, next.disabled] = [isAll, trail.length === 1, !page.next];
    position.textContent = `Page ${trail.length}`;
  }

  /** @param {string[]} cursors */
  async function turnTo(cursors) {
    page = await load(url, cursors.at(-1) ?? "");
    trail = cursors;
    show();
    if (content.getBoundingClientRect().top < 0) content.scrollIntoView();
  }

  show();
  const isInUse = () => trail.length > 1 || content.contains(document.activeElement);
  if (live) {
    poll(live, LIVE_EVERY_MS, async () => {
      const fresh = isInUse() ? page : await load(url, "");
      if (isInUse() || JSON.stringify(fresh) === JSON.stringify(page)) return;
      page = fresh;
      show();
    });
  }
  return h("div", content, pager);
}

/**
 * @template T
 * @param {string} url
 * @param {Ui.Column<T>[]} columns
 * @param {Ui.Child} whenEmpty
 * @param {AbortSignal} [live]
 */
export function pagedTable(url, columns, whenEmpty, live) {
  return paged(url, (/** @type {T[]} */ rows) => table(columns, rows), whenEmpty, live);
}

/**
 * @param {string} url
 * @param {string} after
 */
async function load(url, after) {
  for (let passed = 0; ; passed += 1) {
    const page = await get(withQuery(url, { after, limit: PAGE_SIZE }));
    if (page.items.length > 0 || !page.next || passed === EMPTY_PAGES_PASSED) return page;
    after = page.next;
  }
}
