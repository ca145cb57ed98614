// Calls to the server. Paths are relative, so that a proxy's prefix survives.

import { parseExactly } from "./json.js";
import { changes, setApps, state } from "./session.js";

/** A refusal, with a message that is fit to show. */
export class Problem extends Error {
  /**
   * @param {string} detail
   * @param {string} [field] The path of the request's member that is at fault.
   * @param {number} [status]
   */
  constructor(detail, field, status) {
    super(detail);
    this.field = field;
    this.status = status;
  }
}

/**
 * A tag that escapes each value as one part of a path.
 * @param {TemplateStringsArray} texts
 * @param {(string | number)[]} values
 */
export function path(texts, ...values) {
  // A browser resolves these even when they are escaped, and the call would reach something else.
  const dots = values.find((value) => value === "." || value === "..");
  if (dots) throw new Problem(`A browser cannot reach something named “${dots}”. Use the API for it.`);
  return String.raw({ raw: texts }, ...values.map(encodeURIComponent));
}

/**
 * @param {string} base
 * @param {Api.Json} parameters Empty ones are left out.
 */
export function withQuery(base, parameters) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value)));
  return query ? `${base}${base.includes("?") ? "&" : "?"}${query}` : base;
}

/** @typedef {{ app?: Api.App, headers?: Record<string, string> }} Extras `app` stands in for the chosen one. */

/**
 * @param {string} method
 * @param {string} url
 * @param {object} [body] A file goes as it is, and anything else as JSON.
 * @param {Extras} [extras]
 */
async function request(method, url, body, { app = state.app, headers } = {}) {
  const { session } = state;
  const response = await fetch(url, {
    method,
    headers: {
      "content-type": body instanceof Blob ? "text/csv" : "application/json",
      "x-noroshi-csrf": session?.csrf ?? "none",
      ...(app && url.startsWith("v1/") && { "x-noroshi-app": String(app.id) }),
      ...headers,
    },
    body: body instanceof Blob ? body : JSON.stringify(body),
    cache: "no-store",
  }).catch(() => {
    throw new Problem("The server cannot be reached.");
  });
  if (response.ok) return response;
  if (response.status === 401 && session && session === state.session) changes.dispatchEvent(new Event("ended"));
  const problem = await response.json().catch(() => ({}));
  throw new Problem(problem.detail ?? `The server answered ${response.status}.`, problem.field, response.status);
}

/**
 * @param {string} method
 * @param {string} url
 * @param {object} [body]
 * @param {Extras} [extras]
 * @returns {Promise<any>}
 */
export async function call(method, url, body, extras) {
  const text = await (await request(method, url, body, extras)).text();
  return text ? parseExactly(text) : undefined;
}

/** @param {string} url */
export function get(url) {
  return call("GET", url);
}

/**
 * `undefined` if there is no such thing.
 * @param {string} url
 * @param {Extras} [extras]
 */
export function find(url, extras) {
  return call("GET", url, undefined, extras).catch((error) => {
    if (error.status !== 404) throw error;
  });
}

/**
 * As much of a list as one page can hold.
 * @param {string} url
 * @returns {Promise<any[]>}
 */
export async function items(url) {
  return (await get(withQuery(url, { limit: 1000 }))).items;
}

/**
 * A PUT replaces, so this keeps a "New…" form from overwriting what has that name already.
 * @param {string} url
 * @param {object} body
 * @param {string} [field] Where the form has the name.
 */
export async function create(url, body, field = "name") {
  if (await find(url)) throw new Problem("is already in use", field);
  return call("PUT", url, body);
}

/**
 * @param {string} url
 * @param {string} name
 */
export async function download(url, name) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await request("GET", url)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function loadApps() {
  setApps((await get("console/api/apps")).items);
}
