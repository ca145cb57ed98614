// Browser push, which is off until the person turns it on.

import { ROOT, call } from "./server.js";

/** @import { Me } from "../../inbox.js" */

const SCOPE = new URL("inbox/", ROOT);
/** Browsers have these only on HTTPS and on loopback. */
const SUPPORTED = "serviceWorker" in navigator && "PushManager" in window && "Notification" in window;

/** @param {Me} me */
export function isAvailable(me) {
  return SUPPORTED && me.web_push_key !== null;
}

/**
 * Whether pushes reach this browser.
 * @param {Me} me
 */
export async function isOn(me) {
  const subscription = await (await registration())?.pushManager.getSubscription();
  return subscription?.endpoint === me.push_token;
}

/**
 * @param {string} token
 * @param {Me} me
 */
export async function turnOn(token, me) {
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("Allow notifications for this site in the browser's settings, then try again.");
  }
  const worker = await navigator.serviceWorker.register(new URL("worker.js", SCOPE), { type: "module" });
  await activation(worker);
  // An old subscription may be for another key, or one that the push service has dropped.
  await (await worker.pushManager.getSubscription())?.unsubscribe();
  const subscription = await worker.pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: me.web_push_key });
  await call(token, "PUT", "v1/me/push", { subscription });
}

/** @param {string} token */
export async function turnOff(token) {
  await call(token, "PUT", "v1/me/push", {});
  await removeWorker();
}

/** Leaves nothing of push in the browser. */
export async function removeWorker() {
  await withdraw(() => true);
  const worker = await registration();
  await (await worker?.pushManager.getSubscription())?.unsubscribe();
  await worker?.unregister();
}

/**
 * Closes the system notifications whose ids match.
 * @param {(id: string) => boolean} matches
 */
export async function withdraw(matches) {
  const shown = (await (await registration())?.getNotifications()) ?? [];
  shown.filter(({ data }) => matches(data?.id)).forEach((notification) => notification.close());
}

/** @param {() => void} listener */
export function onPush(listener) {
  if (SUPPORTED) navigator.serviceWorker.onmessage = listener;
}

async function registration() {
  const found = SUPPORTED ? await navigator.serviceWorker.getRegistration(SCOPE).catch(() => undefined) : undefined;
  // The site that shares this origin may have a worker of its own, with a wider scope.
  return found?.scope === SCOPE.href ? found : undefined;
}

/**
 * `serviceWorker.ready` would wait for ever, because the page is outside the worker's scope.
 * @param {ServiceWorkerRegistration} worker
 */
async function activation(worker) {
  while (!worker.active) {
    const starting = worker.installing ?? worker.waiting;
    if (!starting) throw new Error("The browser did not start the service worker.");
    await new Promise((resolve) => starting.addEventListener("statechange", resolve, { once: true }));
  }
}
