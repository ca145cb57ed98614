// A user's opt-outs and quiet hours, and the history of their consent.

import { input } from "../forms/fields.js";
import { nested, row } from "../forms/groups.js";
import { call, get, items, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { explain, time } from "../lib/format.js";
import { ifAdmin, isAdmin } from "../lib/session.js";
import { CHANNELS, named } from "../lib/words.js";
import { button, toast } from "../ui/button.js";
import { ask, reveal } from "../ui/dialog.js";
import { card, padded } from "../ui/parts.js";
import { pagedTable, table } from "../ui/table.js";

const FIRST_CATEGORIES = 25;

/** @type {Record<string, string>} */
const SOURCES = { api: "The API or this console", device: "One of their devices", page: "Their preference page", unsubscribe: "An unsubscribe link" };

/** @type {Ui.Column<Api.ConsentChange>[]} */
const HISTORY = [
  ["Change", ({ channel, category, on }) => `${named(channel)} turned ${on ? "on" : "off"}${category ? ` for ${category}` : ""}`],
  ["Through", ({ source }) => SOURCES[source] ?? source],
  ["When", ({ at }) => time(at), "muted"],
];

/** @param {string} user */
export async function preferences(user) {
  const [url, history] = [path`v1/users/${user}/preferences`, h("div")];
  const loadHistory = async () => fill(history, await pagedTable(`${url}/history`, HISTORY, padded(h("p.muted", "Nothing has been changed."))));
  /** @type {[Api.Preferences, Api.Category[], void]} */
  const [current, declared] = await Promise.all([get(url), items("v1/categories"), loadHistory()]);
  const titles = new Map(Object.keys(current.categories).map((name) => [name, name]));
  for (const { name, title, required } of declared) {
    if (required) titles.delete(name);
    else titles.set(name, title ?? name);
  }

  /**
   * @param {string | undefined} category
   * @param {Api.Channel} channel
   */
  function toggle(category, channel) {
    const switches = category ? current.categories[category]?.channels : current.channels;
    const label = `${named(channel)} for ${category ?? "everything"}`;
    const control = h("input.switch", { type: "checkbox", role: "switch", "aria-label": label, checked: switches?.[channel] !== false, disabled: !isAdmin() });
    control.addEventListener("change", () => {
      const [on, channels] = [control.checked, { [channel]: control.checked }];
      const saved = (/** @type {Api.Preferences} */ fresh) => Object.assign(current, fresh) && loadHistory();
      call("PATCH", url, category ? { categories: { [category]: { channels } } } : { channels }).then(saved, (error) => {
        control.checked = !on;
        toast(explain(error), "bad");
      });
    });
    return control;
  }

  /** @type {Ui.Column<string | undefined>[]} */
  const columns = [["Category", (category) => (category ? titles.get(category) : h("strong", "Everything")), "clipped"]];
  for (const [channel, label] of CHANNELS) columns.push([label, (category) => toggle(category, channel)]);
  const grid = h("div");
  /** @param {number} count */
  const show = (count) => {
    const more = titles.size > count && padded(button(`Show all ${titles.size} categories`, () => show(titles.size), { kind: "small" }));
    fill(grid, table(columns, [undefined, ...[...titles.keys()].slice(0, count)]), more);
  };
  show(FIRST_CATEGORIES);
  const link = async () => reveal("Their preference page", "Whoever has this link can change these settings.", [["Link", (await call("POST", `${url}-link`)).url]]);
  return [
    card("Channels", [grid, h("p.footnote", "Off at either level wins. Required categories cannot be turned off.")], ifAdmin(button("Get their link", link, { kind: "small" }))),
    quietHours(url, current),
    card("History", history),
  ];
}

/**
 * @param {string} url
 * @param {Api.Preferences} current
 */
function quietHours(url, { quiet_hours }) {
  const edit = () => ask({
    title: "Quiet hours",
    lead: "On the clock of the user’s time zone. Clear both to have none.",
    fields: [nested("quiet_hours", row(input("start", "From", { type: "time" }), input("end", "Until", { type: "time" })))],
    values: { quiet_hours },
    verb: "Save",
    submit: (values) => call("PATCH", url, { quiet_hours: values.quiet_hours ?? null }),
  });
  const text = quiet_hours ? h("p", `Messages wait from ${quiet_hours.start} until ${quiet_hours.end}.`) : h("p.muted", "None");
  return card("Quiet hours", padded(text), ifAdmin(button("Change", edit, { kind: "small", about: "quiet hours" })));
}
