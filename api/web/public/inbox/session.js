// The browser's sign-in. It is kept in IndexedDB, which a service worker can read too.

import { ROOT, call } from "./server.js";

/** @typedef {{ device: string, token: string }} Session */

/** Two servers may share an origin under different prefixes. */
export const STORAGE_NAME = `noroshi ${ROOT.pathname}`;
const TABLE = "session";
const KEY = "current";

/**
 * Gives the stored session, after letting `change` write in the same transaction. Where the browser
 * allows no storage there is none, and a sign-in lasts as long as its page.
 * @param {(table: IDBObjectStore, stored: Session | undefined) => void} [change]
 * @returns {Promise<Session | undefined>}
 */
export function storedSession(change) {
  return new Promise((resolve, reject) => {
    const opening = indexedDB.open(STORAGE_NAME);
    opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE);
    opening.onerror = reject;
    opening.onsuccess = () => {
      const transaction = opening.result.transaction(TABLE, change ? "readwrite" : "readonly");
      const table = transaction.objectStore(TABLE);
      const reading = table.get(KEY);
      reading.onsuccess = () => change?.(table, reading.result);
      transaction.oncomplete = () => resolve(reading.result);
      transaction.onabort = reject;
      opening.result.close();
    };
  }).catch(() => undefined);
}

/**
 * Trades a link's code for a session. For the same user, the server hands `current` back.
 * @param {string} code
 * @param {Session | undefined} current
 * @returns {Promise<Session>}
 */
export async function redeem(code, current) {
  const { device, token } = await call(current?.token, "POST", "v1/login", { code });
  await storedSession((table) => table.put({ device, token }, KEY));
  return { device, token };
}

/**
 * False if another tab has signed in anew, whose session then stays.
 * @param {Session} session
 */
export async function forget({ token }) {
  const stored = await storedSession((table, stored) => stored?.token === token && table.delete(KEY));
  return !stored || stored.token === token;
}
