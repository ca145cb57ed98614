// Signs the browser in, by its link or by what it has stored, and opens the inbox.

import { InboxPage, leave } from "./page.js";
import * as push from "./push.js";
import { explain, find, notice, show } from "./screen.js";
import { Unauthorized, call } from "./server.js";
import { redeem, storedSession } from "./session.js";

/** A page that is younger than this has a current list of gateways, and reloading would loop. */
const POLICY_FRESH_MS = 30_000;

let code = location.hash.slice(1);
// The code is a secret until it is spent, and so stays out of the history and of bookmarks.
history.replaceState(null, "", location.pathname);
let session = await storedSession();

// A link that is opened in this tab changes only the fragment.
addEventListener("hashchange", () => location.reload());
// The page may connect only to the gateways that ran when it was served.
document.addEventListener("securitypolicyviolation", ({ effectiveDirective, blockedURI }) => {
  const isGateway = effectiveDirective === "connect-src" && blockedURI.startsWith("ws");
  if (isGateway && performance.now() > POLICY_FRESH_MS) location.reload();
});
find("#dismiss").onclick = () => notice("");
find("#try-again").onclick = start;
await start();

async function start() {
  show("loading");
  try {
    const linkWorked = !code || (await useLink());
    if (!session) return show(linkWorked ? "signed-out" : "expired");
    try {
      await new InboxPage(session, await call(session.token, "GET", "v1/me")).open();
      if (!linkWorked) notice("That link no longer works. This browser was signed in already, and still is.");
    } catch (error) {
      if (!(error instanceof Unauthorized)) throw error;
      await leave(session);
      if (!linkWorked) show("expired");
    }
  } catch (error) {
    find("#cause").textContent = explain(error);
    show("unreachable");
  }
}

/** False if it was used or has expired. If the server cannot be reached, it is kept for another try. */
async function useLink() {
  const earlier = session;
  try {
    session = await redeem(code, earlier);
  } catch (error) {
    if (!(error instanceof Unauthorized)) throw error;
    return false;
  }
  code = "";
  if (earlier && earlier.token !== session.token) {
    // A browser holds one user's inbox, and the one before must get no more pushes here.
    const [signedOut] = await Promise.allSettled([call(earlier.token, "DELETE", "v1/me"), push.removeWorker()]);
    if (signedOut.status === "fulfilled") notice("This link is for another account, so the earlier one was signed out.");
  }
  return true;
}
