// Numbers, times and sentences as people read them.

import { h } from "./dom.js";

const WHOLE = new Intl.NumberFormat("en");
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });
const PERCENT = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 });
const CLOCK = /** @type {const} */ ({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const DAY = /** @type {const} */ ({ month: "short", day: "numeric" });
const THIS_YEAR = new Intl.DateTimeFormat("en", { ...DAY, ...CLOCK });
const OTHER_YEAR = new Intl.DateTimeFormat("en", { year: "numeric", ...DAY, ...CLOCK });
const TO_THE_SECOND = new Intl.DateTimeFormat("en", { ...DAY, ...CLOCK, second: "2-digit" });

export const count = WHOLE.format;
export const compact = COMPACT.format;
export const clock = new Intl.DateTimeFormat("en", CLOCK).format;
export const utcDay = new Intl.DateTimeFormat("en", { ...DAY, timeZone: "UTC" }).format;

/**
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  return whole > 0 ? PERCENT.format(part / whole) : "–";
}

/**
 * @param {number} amount
 * @param {string} one
 */
export function plural(amount, one, many = `${one}s`) {
  return `${count(amount)} ${amount === 1 ? one : many}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** @param {string} at */
export function moment(at) {
  const date = new Date(at);
  return (date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : OTHER_YEAR).format(date);
}

/**
 * On the browser's clock, with the server's own form as its tooltip.
 * @param {string | null | undefined} at
 */
export function time(at, { seconds = false } = {}) {
  return at && h("time", { datetime: at, title: at }, seconds ? TO_THE_SECOND.format(new Date(at)) : moment(at));
}

/** @param {string} text */
export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * The server's details are clauses without a capital or a full stop.
 * @param {unknown} error
 */
export function explain(error) {
  const text = error instanceof Error ? error.message : String(error);
  return capital(text) + (/[.?]$/.test(text) ? "" : ".");
}
