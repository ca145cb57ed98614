// The service worker: it shows pushes, and reports what becomes of them.

import { ROOT, call, webLink } from "./server.js";
import { storedSession } from "./session.js";

/** @import { Push } from "../../inbox.js" */

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const INBOX = new URL("inbox", ROOT).href;

worker.addEventListener("install", () => worker.skipWaiting());
worker.addEventListener("push", (event) => event.waitUntil(receive(event.data?.json())));
worker.addEventListener("notificationclick", (event) => event.waitUntil(click(event)));
worker.addEventListener("notificationclose", (event) => {
  event.waitUntil(tell("POST", "v1/me/events", { id: event.notification.data.id, event: "dismissed" }));
});
worker.addEventListener("pushsubscriptionchange", (event) => event.waitUntil(resubscribe(event)));

/** @param {Push | undefined} push */
async function receive(push) {
  // A silent push is for an app's own code, and after sign-out nothing may be shown.
  if (!push || push.silent || !(await storedSession())) return;
  const { title, body = "", tag, noroshi: data } = push;
  const actions = data.actions?.map(({ id, label }) => ({ action: id, title: label }));
  const options = { body: title ? body : "", tag, data, actions };
  await worker.registration.showNotification(title ?? body, options);
  try {
    await tell("POST", "v1/me/events", { ids: [data.id] });
  } finally {
    // What goes only by push comes over no socket.
    for (const page of await inboxPages()) page.postMessage("push");
  }
}

/** @param {NotificationEvent} event */
function click({ notification, action }) {
  notification.close();
  /** @type {Push["noroshi"]} */
  const { id, url, actions } = notification.data;
  const link = webLink(action ? actions?.find((it) => it.id === action)?.url : url);
  // A browser lets a window open only just after the click, so that does not wait for the report.
  return Promise.allSettled([
    link ? worker.clients.openWindow(link) : action || showInbox(),
    tell("POST", "v1/me/events", action ? { id, event: "clicked", action } : { id, event: "opened" }),
  ]);
}

/** @param {PushSubscriptionChangeEvent} event */
async function resubscribe({ oldSubscription: old, newSubscription }) {
  const subscription = newSubscription ?? (old && (await worker.registration.pushManager.subscribe(old.options)));
  await tell("PUT", "v1/me/push", { subscription });
}

async function showInbox() {
  const [page] = await inboxPages();
  await (page ? page.focus() : worker.clients.openWindow(INBOX));
}

async function inboxPages() {
  const pages = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  return pages.filter(({ url }) => url.split(/[?#]/)[0] === INBOX);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {object} body
 */
async function tell(method, path, body) {
  const session = await storedSession();
  if (session) await call(session.token, method, path, body);
}
