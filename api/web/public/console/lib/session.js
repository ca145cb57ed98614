// Who is signed in, and which app they are looking at.

const APP_KEY = "noroshi.app";

/** Says `ended` when the server no longer knows the session, and `apps` when the apps or the choice change. */
export const changes = new EventTarget();

export const state = {
  /** @type {Api.Session | undefined} */
  session: undefined,
  /** @type {Api.App[]} */
  apps: [],
  /** @type {Api.App | undefined} */
  app: undefined,
};

export function session() {
  if (!state.session) throw new Error("You are signed out.");
  return state.session;
}

export function isAdmin() {
  return state.session?.role === "admin";
}

/**
 * What only an admin can use. The server refuses a viewer anyway.
 * @template T
 * @param {T} shown
 */
export function ifAdmin(shown) {
  return isAdmin() && shown;
}

export function isSandbox() {
  return Boolean(state.session?.sandbox || state.app?.sandbox);
}

/** @param {Api.App[]} apps */
export function setApps(apps) {
  state.apps = apps;
  chooseApp(state.app?.id ?? sessionStorage.getItem(APP_KEY) ?? localStorage.getItem(APP_KEY));
}

/**
 * Each tab keeps its own choice, and a new tab starts with the latest.
 * @param {Api.App["id"] | null} id
 */
export function chooseApp(id) {
  const { apps } = state;
  state.app = apps.find((app) => String(app.id) === String(id)) ?? apps.find((app) => !app.sandbox) ?? apps[0];
  for (const storage of [sessionStorage, localStorage]) storage.setItem(APP_KEY, String(state.app?.id));
  changes.dispatchEvent(new Event("apps"));
}
