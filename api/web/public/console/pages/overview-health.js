// The overview's lower half: backlog, connections, providers and nodes.

import { h, sized } from "../lib/dom.js";
import { clock, count, duration, percent, plural } from "../lib/format.js";
import { isSandbox } from "../lib/session.js";
import { named } from "../lib/words.js";
import { areaChart } from "../ui/chart.js";
import { card, channelLabel, empty, padded, statusBadge } from "../ui/parts.js";
import { table } from "../ui/table.js";

const MINUTE_MS = 60_000;
const MINUTES = 181;
/** A provider's strip has one mark for this many minutes, and its state is judged by the last. */
const MINUTES_PER_MARK = 6;

/** @param {number[]} values */
const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {Api.Vitals} vitals */
export function health({ nodes, backlog, providers, minutes }) {
  const measured = new Map(minutes.map((minute) => [Math.floor(Date.parse(minute.at) / MINUTE_MS), minute]));
  // By the server's clock, which the browser's may not agree with.
  const last = minutes.length > 0 ? Math.max(...measured.keys()) : Math.floor(Date.now() / MINUTE_MS);
  const numbers = Array.from({ length: MINUTES }, (_, index) => last - MINUTES + 1 + index);
  const [labels, history] = [numbers.map((number) => clock(number * MINUTE_MS)), numbers.map((number) => measured.get(number))];

  /**
   * @param {"backlog" | "connections"} figure
   * @param {string} tone
   * @param {number} now
   * @param {string} note
   */
  function gauge(figure, tone, now, note) {
    const [title, values] = [named(figure), history.map((minute) => minute?.[figure] ?? null)];
    return card(title, padded(h("p.gauge", h("span.figure", count(now)), h("span.muted.small", note)), areaChart({ title, labels, series: [{ label: title, tone, values }] })));
  }

  const waiting = backlog.filter(({ rows }) => rows > 0);
  const waits = waiting.map(({ channel, rows, oldest_seconds }) => `${named(channel)} ${count(rows)}, the oldest for ${duration(oldest_seconds)}`);
  const gateways = nodes.filter(({ roles }) => roles.includes("gateway"));
  return [
    h("div.columns",
      gauge("backlog", "desktop", sum(waiting.map(({ rows }) => rows)), waits.join(" · ") || "Nothing waits for a provider"),
      gauge("connections", "email", sum(nodes.map(({ connections }) => connections)), `on ${plural(gateways.length, "gateway")}`)),
    card("Providers", providers.length > 0 ? providerTable(providers, history) : noProviders()),
    card("Nodes", table([
      ["Node", ({ id }) => h("code", JSON.stringify(id).replaceAll('"', ""))],
      ["Roles", ({ roles }) => roles.join(", ")],
      ["Connections", ({ connections }) => count(connections), "number"],
    ], nodes)),
  ];
}

function noProviders() {
  const until = isSandbox() ? "Here, push, SMS and email are captured instead." : "Until then, push, SMS and email are skipped.";
  return empty("webhook", "No providers", ["Add a ", h("code", "[[providers]]"), ` table to the configuration file. ${until}`]);
}

/** @param {(Api.Calls | undefined)[]} minutes */
function tally(minutes) {
  const total = (/** @type {keyof Api.Calls} */ key) => sum(minutes.map((calls) => calls?.[key] ?? 0));
  const troubled = total("deferred") + total("unknown");
  return { accepted: total("accepted"), troubled, calls: total("accepted") + total("refused") + troubled, millis: total("millis") };
}

/**
 * @param {Api.Vitals["providers"]} providers
 * @param {(Api.Vitals["minutes"][0] | undefined)[]} history
 */
function providerTable(providers, history) {
  const rows = providers.map((provider) => {
    const minutes = history.slice(1).map((minute) => minute?.providers[provider.name]);
    const marks = Array.from({ length: minutes.length / MINUTES_PER_MARK }, (_, index) => tally(minutes.slice(index * MINUTES_PER_MARK, (index + 1) * MINUTES_PER_MARK)));
    return { ...provider, ...tally(minutes), marks };
  });
  const isStruggling = (/** @type {ReturnType<typeof tally> | undefined} */ mark) => Boolean(mark && mark.troubled > mark.calls / 10);
  return table([
    ["Provider", ({ name }) => h("strong", name)],
    ["Channel", ({ channel }) => channelLabel(channel)],
    ["State", ({ breaker_open, calls, marks }) => statusBadge(breaker_open ? "down" : isStruggling(marks.at(-1)) ? "struggling" : calls > 0 ? "healthy" : "idle")],
    ["Calls over time", ({ marks }) => {
      const peak = Math.max(1, ...marks.map(({ calls }) => calls));
      return h("div.strip", { "aria-hidden": "true" }, marks.map((mark) => sized(h("span", { class: isStruggling(mark) ? "bad" : mark.calls > 0 && "good" }), mark.calls / peak)));
    }],
    ["Calls", ({ calls }) => count(calls), "number"],
    ["Accepted", ({ accepted, calls }) => percent(accepted, calls), "number"],
    ["Mean time", ({ millis, calls }) => (calls > 0 ? `${count(Math.round(millis / calls))} ms` : "–"), "number"],
  ], rows);
}
