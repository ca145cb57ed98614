// The inbox of a signed-in browser: it joins the connection, the list and the buttons.

import { Connection } from "./connection.js";
import { Inbox, PAGE_SIZE } from "./inbox.js";
import { List, summary } from "./list.js";
import * as push from "./push.js";
import { Acks, Engagements } from "./reports.js";
import { announce, explain, find, notice, show, showCount, showLink } from "./screen.js";
import { Unauthorized, call } from "./server.js";
import { forget } from "./session.js";

/** @import { Engagement, Frame, Item, Me } from "../../inbox.js" */
/** @import { Session } from "./session.js" */

const MAX_PAGE = 1000;
const RENDER_DELAY_MS = 30;
const CLOCK_MS = 60_000;
/** A page cannot see pings. After this long hidden, the machine may have slept on a dead socket. */
const STALE_AFTER_MS = 60_000;

export class InboxPage {
  #inbox = new Inbox();
  #list = new List((engagement) => this.#engage(engagement));
  #ended = new AbortController();
  /** The inbox takes one page at a time. */
  #loading = Promise.resolve();
  #refreshWaiting = false;
  /** @type {number | undefined} */
  #renderTimer;
  /**
   * Not yet announced.
   * @type {Item[]}
   */
  #arrivals = [];
  /**
   * Read or recalled, and maybe still among the system's notifications.
   * @type {Set<string>}
   */
  #settled = new Set();
  #hiddenAt = Date.now();
  #session;
  #me;
  #connection;
  #acks;
  #engagements;

  /**
   * @param {Session} session
   * @param {Me} me
   */
  constructor(session, me) {
    this.#session = session;
    this.#me = me;
    this.#connection = new Connection(session.token, {
      gateways: async () => (await this.#readMe()).gateways,
      onFrame: (frame) => this.#receive(frame),
      onState: showLink,
      onRevoked: () => this.#end(),
    });
    this.#acks = new Acks(this.#connection);
    this.#engagements = new Engagements(session, this.#connection);
  }

  async open() {
    await this.#load("first");
    await this.#showMe();
    this.#listen();
    this.#render();
    showLink("connecting");
    show("inbox");
    await this.#connection.open();
  }

  #listen() {
    const { signal } = this.#ended;
    this.#onPress("#read-all", "Nothing was marked read.", () => this.#readAll());
    this.#onPress("#older", "Older notifications did not load.", () => this.#showOlder());
    this.#onPress("#push", "Push was not changed.", () => this.#togglePush());
    this.#onPress("#sign-out", "You are still signed in.", () => this.#signOut());
    find("#reconnect").addEventListener("click", () => this.#connection.open(), { signal });
    addEventListener("online", () => this.#connection.open(), { signal });
    addEventListener("offline", () => this.#connection.open(), { signal });
    document.addEventListener("visibilitychange", () => this.#visibilityChanged(), { signal });
    push.onPush(() => this.#refresh());
    const clock = setInterval(() => document.hidden || this.#render(), CLOCK_MS);
    signal.addEventListener("abort", () => clearInterval(clock));
  }

  /**
   * Runs one press at a time, and says so if it fails.
   * @param {string} selector
   * @param {string} failure
   * @param {() => Promise<void>} work
   */
  #onPress(selector, failure, work) {
    const button = find(selector);
    const press = async () => {
      if (button.ariaDisabled === "true" || button.ariaBusy === "true") return;
      button.ariaBusy = "true";
      notice("");
      try {
        await work();
      } catch (error) {
        if (error instanceof Unauthorized) await this.#end();
        else notice(`${failure} ${explain(error)}`);
      } finally {
        button.ariaBusy = null;
      }
    };
    button.addEventListener("click", press, { signal: this.#ended.signal });
  }

  /** @param {Frame} frame */
  #receive(frame) {
    switch (frame.type) {
      case "welcome":
        return this.#engagements.resend();
      case "recorded":
        return this.#engagements.recorded(frame);
      case "notification":
        if (this.#inbox.add(frame)) this.#arrivals.push(frame);
        this.#acks.add(frame);
        break;
      case "update":
        if (frame.state === "read") this.#inbox.read(frame.id);
        if (frame.state === "recalled") this.#inbox.recall(frame.id);
        this.#settled.add(frame.id);
        break;
      case "synced":
        this.#inbox.synced(frame.unread);
        // It does not say whether the others were read, recalled or replaced.
        this.#refresh();
        break;
    }
    this.#renderTimer ??= setTimeout(() => this.#render(), RENDER_DELAY_MS);
  }

  /** @param {Engagement} engagement */
  #engage(engagement) {
    this.#engagements.add(engagement);
    this.#inbox.read(engagement.id);
    this.#settled.add(engagement.id);
    this.#render();
  }

  #visibilityChanged() {
    if (document.hidden) {
      this.#hiddenAt = Date.now();
      return;
    }
    this.#acks.flush();
    this.#render();
    if (this.#connection.state === "live" && Date.now() - this.#hiddenAt < STALE_AFTER_MS) this.#refresh();
    else this.#connection.open();
  }

  /** @param {"first" | "older"} which */
  #load(which) {
    const load = async () => {
      const { horizon, items } = this.#inbox;
      if (which === "first") this.#refreshWaiting = false;
      else if (horizon === null) return;
      const shown = Math.min(Math.max(items.length, PAGE_SIZE), MAX_PAGE);
      const query = which === "first" ? `limit=${shown}` : `limit=${PAGE_SIZE}&after=${horizon}`;
      // The server may record these, and so clear them, after it has read the page.
      const unrecorded = this.#engagements.pending;
      const fresh = await this.#inbox.take(which, call(this.#session.token, "GET", `v1/me/inbox?${query}`));
      // What is there when the page opens has not just arrived.
      if (!find("#inbox").hidden) this.#arrivals.push(...fresh);
      for (const { id } of unrecorded) this.#inbox.read(id);
      this.#render();
    };
    return (this.#loading = this.#loading.then(load, load));
  }

  #refresh() {
    if (this.#refreshWaiting || this.#ended.signal.aborted) return;
    this.#refreshWaiting = true;
    this.#load("first").then(
      () => this.#connection.succeeded(),
      // The list may now be wrong, so the page is not live until a new connection has synced.
      () => this.#ended.signal.aborted || this.#connection.retry(),
    );
  }

  async #showOlder() {
    const shown = this.#inbox.items.length;
    await this.#load("older");
    this.#list.focus(this.#inbox.items[shown]?.id ?? "");
  }

  async #readAll() {
    // One that arrives during the call has not been seen.
    const through = this.#inbox.items[0]?.id ?? this.#inbox.horizon ?? "";
    await call(this.#session.token, "POST", "v1/me/inbox/read", { through });
    this.#inbox.readThrough(through);
    push.withdraw((id) => id <= through);
    this.#render();
    announce("All marked read.");
  }

  async #togglePush() {
    if (find("#push").ariaChecked === "true") await push.turnOff(this.#session.token);
    else await push.turnOn(this.#session.token, this.#me);
    await this.#readMe();
  }

  async #readMe() {
    this.#me = await call(this.#session.token, "GET", "v1/me");
    await this.#showMe();
    return this.#me;
  }

  async #showMe() {
    find("#user").textContent = this.#me.user_name ?? this.#me.user;
    find("#app").textContent = this.#me.app;
    find("#push").hidden = !push.isAvailable(this.#me);
    find("#push").ariaChecked = String(await push.isOn(this.#me).catch(() => false));
  }

  #render() {
    clearTimeout(this.#renderTimer);
    this.#renderTimer = undefined;
    if (this.#ended.signal.aborted) return;
    const { items, horizon, unreadCount } = this.#inbox;
    this.#list.render(items);
    showCount(unreadCount);
    find("#empty").hidden = items.length > 0 || horizon !== null;
    find("#older").hidden = horizon === null;

    const [arrivals, settled] = [this.#arrivals, this.#settled];
    [this.#arrivals, this.#settled] = [[], new Set()];
    if (arrivals.length > 1) announce(`${arrivals.length} new notifications`);
    else if (arrivals[0]) announce(`New: ${summary(arrivals[0])}`);
    if (settled.size > 0) push.withdraw((id) => settled.has(id));
  }

  async #signOut() {
    await call(this.#session.token, "DELETE", "v1/me");
    await this.#end();
  }

  async #end() {
    if (this.#ended.signal.aborted) return;
    this.#ended.abort();
    this.#connection.close();
    this.#engagements.pending = [];
    this.#list.render([]);
    showCount(0);
    announce("");
    await leave(this.#session);
  }
}

/**
 * Clears up after a session that the server no longer knows.
 * @param {Session} session
 */
export async function leave(session) {
  // Another tab may have signed in as someone else.
  if (!(await forget(session))) return location.reload();
  await push.removeWorker().catch(() => {});
  show("signed-out");
}
