// The app's traffic, and the health of the whole installation.

import { get, withQuery } from "../lib/api.js";
import { fill, h, sized } from "../lib/dom.js";
import { clock, count, percent, utcDay } from "../lib/format.js";
import { watch } from "../lib/poll.js";
import { go } from "../lib/router.js";
import { ifAdmin, isSandbox, state } from "../lib/session.js";
import { CHANNELS } from "../lib/words.js";
import { barChart, legend } from "../ui/chart.js";
import { card, notice, padded, pageHead, tiles } from "../ui/parts.js";
import { segments } from "../ui/segments.js";
import { health } from "./overview-health.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
const TODAY = { id: "24h", label: "24 hours", by: "hour", stepMs: HOUR_MS, steps: 25 };
const RANGES = [TODAY, ...[7, 30, 90].map((steps) => ({ id: `${steps}d`, label: `${steps} days`, by: "day", stepMs: DAY_MS, steps }))];

/** @type {Ui.Page} */
export async function page({ query, signal }) {
  const range = RANGES.find(({ id }) => id === query.get("range")) ?? TODAY;
  const [traffic, vitals] = [h("div.stack"), h("div.stack")];
  const since = () => new Date((Math.floor(Date.now() / range.stepMs) - range.steps + 1) * range.stepMs).toISOString();
  await Promise.all([
    watch(signal, 10_000, () => get(withQuery("v1/stats", { since: since(), group_by: `${range.by},channel` })), (stats) => fill(traffic, figures(stats, range))),
    watch(signal, 5000, () => get("console/api/vitals"), (now) => fill(vitals, health(now))),
  ]);
  return [
    pageHead("Overview", `What the app “${state.app?.name}” has sent, and what came of it.`,
      segments("Period", RANGES.map(({ id, label }) => [id, label]), range.id, (id) => go(`#/overview?range=${id}`))),
    traffic,
    h("div.divider", h("h2", "The whole installation"), h("span.muted.small", "All apps, over the last three hours")),
    vitals,
  ];
}

/**
 * @param {Api.Stats} stats
 * @param {typeof TODAY} range
 */
function figures({ since, total, items }, { by, stepMs, steps }) {
  const starts = Array.from({ length: steps }, (_, index) => Date.parse(since) + index * stepMs);
  const sent = new Map(items.map((item) => [`${Date.parse(item.time)} ${item.channel}`, item.sent + item.captured]));
  const series = CHANNELS.map(([channel, label]) => ({ label, tone: channel, values: starts.map((start) => sent.get(`${start} ${channel}`) ?? 0) }));
  const labels = starts.map((start) => (by === "hour" ? clock(start) : utcDay(start)));
  const deliveries = (/** @type {string} */ status) => h("a", { href: `#/deliveries?status=${status}` }, "See why");
  return [
    total.accepted === 0 && notice("info", "Nothing was sent in this period. ", ifAdmin(h("a", { href: "#/start" }, "Send a first notification to this browser."))),
    tiles([
      ["Accepted", count(total.accepted), "recipients"],
      ["Sent", count(total.sent), isSandbox() ? `and ${count(total.captured)} captured` : "on all channels"],
      ["Skipped", count(total.skipped), total.skipped > 0 ? deliveries("skipped") : "not needed or not possible"],
      ["Failed", count(total.failed), total.failed > 0 ? deliveries("failed") : "none"],
    ]),
    h("div.columns.wide-first",
      card("Traffic", padded(barChart({ title: `Messages sent each ${by}`, labels, series, whenEmpty: "No messages in this period" })), legend(series)),
      card("Funnel", padded(funnel(total)))),
  ];
}

/** @param {Api.Figures} total */
function funnel({ sent, delivered, opened, clicked }) {
  const stages = Object.entries({ Sent: sent, Delivered: delivered, Opened: opened, Clicked: clicked });
  return h("ol.funnel", stages.map(([label, value]) =>
    h("li", h("span", label), h("strong", count(value)), h("span.muted.small", percent(value, sent)), h("div.meter", sized(h("span"), value / (sent || 1))))));
}
