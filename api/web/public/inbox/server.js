// Calls to the HTTP API, for the page and the service worker.

/** This file is at `PREFIX/inbox/`, whatever prefix a proxy adds. */
export const ROOT = new URL("..", import.meta.url);
const DEADLINE_MS = 20_000;

/** The token or the link is not valid, and trying again cannot help. */
export class Unauthorized extends Error {}

/**
 * Rejects with an error whose message is fit to show.
 * @param {string | undefined} token
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function call(token, method, path, body) {
  const response = await fetch(new URL(path, ROOT), {
    method,
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(DEADLINE_MS),
  }).catch((cause) => {
    throw new Error("The server cannot be reached.", { cause });
  });
  if (response.ok) return response.status === 204 ? undefined : response.json();
  const problem = await response.json().catch(() => ({}));
  // A proxy in front may answer 401 for reasons of its own, which must not sign anyone out.
  if (problem.code === "unauthorized") throw new Unauthorized(problem.detail);
  throw new Error(`The server answered ${response.status}${problem.detail ? `: ${problem.detail}` : ""}.`);
}

/**
 * The server refuses other schemes too. This holds even for a row that was changed by hand.
 * @param {string | undefined} url
 */
export function webLink(url) {
  return url && /^https?:\/\//i.test(url) ? url : undefined;
}
