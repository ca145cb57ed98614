// The list of notifications. Their text only ever becomes text nodes.

import { announce, find } from "./screen.js";
import { webLink } from "./server.js";

/** @import { Engagement, Item } from "../../inbox.js" */

const FOLD_OVER = { characters: 480, lines: 6 };
const SUMMARY_CHARACTERS = 80;
const PRIORITIES = { low: "", normal: "", high: "High", critical: "Critical" };
const MINUTE_MS = 60_000;
const MIDDLE_BUTTON = 1;
const relative = new Intl.RelativeTimeFormat("en");
const absolute = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export class List {
  /**
   * Rows are kept from one render to the next, and with them focus and selection.
   * @type {Map<string, HTMLElement>}
   */
  #rows = new Map();
  #element = find("#items");
  #onEngagement;

  /** @param {(engagement: Engagement) => void} onEngagement */
  constructor(onEngagement) {
    this.#onEngagement = onEngagement;
  }

  /** @param {Item[]} items */
  render(items) {
    const wanted = new Set(items.map(({ id }) => id));
    for (const [id, row] of this.#rows) {
      if (wanted.has(id)) continue;
      const neighbour = row.nextElementSibling ?? row.previousElementSibling ?? find("#inbox h1");
      if (row.contains(document.activeElement) && neighbour instanceof HTMLElement) neighbour.focus();
      row.remove();
      this.#rows.delete(id);
    }
    let place = this.#element.firstElementChild;
    for (const item of items) {
      const row = this.#rows.get(item.id) ?? this.#create(item);
      if (row === place) place = row.nextElementSibling;
      else this.#element.insertBefore(row, place);
      // The button is about to go, and would take the keyboard's place with it.
      if (item.read && find(".mark", row) === document.activeElement) row.focus();
      row.classList.toggle("unread", !item.read);
      const [time, text] = [find("time", row), age(new Date(item.created_at))];
      if (time.textContent !== text) time.textContent = text;
    }
  }

  /** @param {string} id */
  focus(id) {
    this.#rows.get(id)?.focus();
  }

  /** @param {Item} item */
  #create(item) {
    const { id, title, url } = item;
    const template = /** @type {HTMLTemplateElement} */ (find("#item"));
    const row = document.importNode(find(".item", template.content), true);
    const opened = () => this.#onEngagement({ id, event: "opened" });
    row.dataset.id = id;

    if (title) find(".title", row).append(webLink(url) ? control(title, url, opened) : title);
    else if (webLink(url)) find(".actions", row).append(control("Open", url, opened));
    fillBody(row, item.body);
    fillFacts(row, item);
    for (const action of item.actions ?? []) {
      const button = control(action.label, action.url, () => {
        this.#onEngagement({ id, event: "clicked", action: action.id });
        button.classList.add("chosen");
        announce(`Chosen: ${action.label}`);
      });
      find(".actions", row).append(button);
    }
    Object.assign(find(".mark", row), { ariaLabel: `Mark read: ${summary(item)}`, onclick: opened });
    this.#rows.set(id, row);
    return row;
  }
}

/** @param {Item} item */
export function summary({ title, body }) {
  return [...(title ?? body).slice(0, 2 * SUMMARY_CHARACTERS)].slice(0, SUMMARY_CHARACTERS).join("");
}

/**
 * A link if there is somewhere to go, and otherwise a button.
 * @param {string} label
 * @param {string | undefined} url
 * @param {() => void} onUse
 */
function control(label, url, onUse) {
  const href = webLink(url);
  /** @type {HTMLElement} */
  const element = href
    ? Object.assign(document.createElement("a"), { href, title: href, target: "_blank", rel: "noopener noreferrer" })
    : Object.assign(document.createElement("button"), { type: "button" });
  element.textContent = label;
  element.onclick = onUse;
  if (href) element.onauxclick = ({ button }) => button === MIDDLE_BUTTON && onUse();
  return element;
}

/**
 * @param {HTMLElement} row
 * @param {string} text
 */
function fillBody(row, text) {
  const [body, more] = [find(".body", row), find(".more", row)];
  const isLong = text.length > FOLD_OVER.characters || text.trim().split("\n").length > FOLD_OVER.lines;
  body.textContent = text;
  body.classList.toggle("folded", isLong);
  more.hidden = !isLong;
  more.onclick = () => {
    const folded = body.classList.toggle("folded");
    more.ariaExpanded = String(!folded);
    more.textContent = folded ? "Show more" : "Show less";
  };
}

/**
 * @param {HTMLElement} row
 * @param {Item} item
 */
function fillFacts(row, { priority, category, created_at }) {
  find(".priority", row).textContent = PRIORITIES[priority];
  find(".priority", row).classList.toggle("critical", priority === "critical");
  find(".category", row).textContent = category ?? "";
  Object.assign(find("time", row), { dateTime: created_at, title: absolute.format(new Date(created_at)) });
}

/** @param {Date} date */
function age(date) {
  const minutes = Math.floor((Date.now() - date.getTime()) / MINUTE_MS);
  if (minutes < 1) return "Just now";
  if (minutes < 60) return relative.format(-minutes, "minute");
  return minutes < 24 * 60 ? relative.format(-Math.floor(minutes / 60), "hour") : absolute.format(date);
}
