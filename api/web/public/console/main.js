// Starts the console: a one-time link, the sign-in form, or the pages.

import { get, loadApps, Problem } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { explain } from "./lib/format.js";
import { navigate, stop } from "./lib/router.js";
import { changes, state } from "./lib/session.js";
import { warmUp } from "./sections.js";
import { shell, updateShell } from "./shell.js";
import { button } from "./ui/button.js";
import { empty } from "./ui/parts.js";

const root = document.getElementById("root") ?? document.body;

/** @param {Api.Session} session */
async function enter(session) {
  state.session = session;
  await loadApps();
  fill(root, shell(() => signIn()));
  updateShell();
  await navigate();
  warmUp();
}

/** @param {(door: typeof import("./door.js")) => Promise<HTMLElement> | HTMLElement} screen */
async function showDoor(screen) {
  state.session = undefined;
  stop();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  fill(root, await screen(await import("./door.js")));
  [...root.querySelectorAll("input")].find((input) => !input.readOnly)?.focus();
}

/** @param {string} [notice] */
function signIn(notice) {
  return showDoor((door) => door.signIn(enter, notice));
}

async function start() {
  const code = location.hash.match(/^#\/join\/(.+)$/)?.[1];
  try {
    if (code) {
      // The code is a credential, and must not stay in the history.
      history.replaceState(null, "", "#/");
      await showDoor((door) => door.join(code, enter));
    } else {
      await enter(await get("console/api/session"));
    }
  } catch (error) {
    if (error instanceof Problem && error.status === 401) return signIn();
    const heading = h("h1", "The console could not start");
    fill(root, h("main.door", empty("alert", heading, explain(error), button("Try again", () => location.reload()))));
  }
}

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#/join/")) return start();
  if (!state.session) return;
  navigate();
  updateShell();
});
changes.addEventListener("apps", updateShell);
changes.addEventListener("ended", () => signIn("Your session has ended. Sign in to go on."));
start();
