// This browser as a desktop device of a sandbox app, so that the walk mails nobody and leaves the real app clean.

import { call, find, loadApps, path, Problem } from "../lib/api.js";
import { session, state } from "../lib/session.js";

const WELCOME_WITHIN_MS = 8000;

/** The chosen app, or the one that it is a sandbox of. */
export function realApp() {
  const { app, apps } = state;
  return app?.sandbox ? apps.find(({ name, sandbox }) => !sandbox && app.name.startsWith(`${name}/sandbox/`)) : app;
}

/** Makes the sandbox if need be, and in it a fresh user with one device. */
export async function enrol() {
  const real = realApp();
  const sandbox = () => state.apps.find(({ name }) => name === `${real?.name}/sandbox/first-run`);
  if (!sandbox()) {
    await call("POST", "v1/app/sandboxes/first-run", undefined, { app: real });
    await loadApps();
  }
  const [app, user] = [sandbox(), session().name];
  if (!app) throw new Problem("the sandbox app could not be made");
  /** @type {(method: string, url: string, body?: object) => Promise<any>} */
  const inSandbox = (method, url, body) => call(method, url, body, { app });
  const url = path`v1/users/${user}`;
  // An earlier walk's device and unread notifications would get in the way.
  if (await find(url, { app })) await inSandbox("DELETE", url);
  await inSandbox("PUT", url, { email: "you@example.com" });
  const { token } = await inSandbox("POST", `${url}/devices`, { platform: "desktop", name: "The console" });
  return { app, user, token: /** @type {string} */ (token), inSandbox };
}

/**
 * Tries each gateway, and gives the first socket that is welcomed. It acknowledges what arrives.
 * @param {string} token
 * @param {AbortSignal} signal
 * @param {(notification: Api.Notification) => void} onNotification
 */
export async function connect(token, signal, onNotification) {
  const { gateways } = /** @type {Api.Session} */ (await call("GET", "console/api/session"));
  for (const gateway of gateways) {
    const socket = await dial(gateway, token, signal, onNotification).catch(() => undefined);
    if (socket) return socket;
  }
  throw new Problem(gateways.length > 0 ? `this browser cannot reach a gateway at ${gateways.join(" or ")}; check public_url, and that any proxy passes WebSockets` : "no node with the gateway role is running");
}

/**
 * @param {string} gateway
 * @param {string} token
 * @param {AbortSignal} signal
 * @param {(notification: Api.Notification) => void} onNotification
 * @returns {Promise<WebSocket>}
 */
function dial(gateway, token, signal, onNotification) {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const socket = new WebSocket(`${gateway.replace(/^http/, "ws")}/v1/connect`);
    const send = (/** @type {object} */ frame) => socket.send(JSON.stringify(frame));
    const deadline = setTimeout(() => socket.close(), WELCOME_WITHIN_MS);
    signal.addEventListener("abort", () => socket.close());
    socket.addEventListener("open", () => send({ type: "hello", token }));
    socket.addEventListener("close", reject);
    socket.addEventListener("message", ({ data }) => {
      const frame = JSON.parse(data);
      if (frame.type === "welcome") {
        clearTimeout(deadline);
        resolve(socket);
      } else if (frame.type === "notification") {
        send({ type: "ack", ids: [frame.id] });
        onNotification(frame);
      }
    });
  });
}
