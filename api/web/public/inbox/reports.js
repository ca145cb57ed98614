// What the page tells the server: that it has a notification, and what the person did with it.

import { call } from "./server.js";
import { STORAGE_NAME } from "./session.js";

/** @import { Engagement, Item } from "../../inbox.js" */
/** @import { Connection } from "./connection.js" */
/** @import { Session } from "./session.js" */

/** The protocol's limit for one frame, and ours for what waits. */
const MAX_IDS = 1000;
const ACK_DELAY_MS = 20;

/** A hidden tab does not show that anyone is there, so its acks are idle and leave the fallback running. */
export class Acks {
  /** @type {Set<string>} */
  #unsent = new Set();
  /**
   * Not yet confirmed by a plain ack.
   * @type {Set<string>}
   */
  #unseen = new Set();
  /** @type {number | undefined} */
  #timer;
  #connection;

  /** @param {Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** @param {Item} item */
  add({ id, sensitive }) {
    this.#unseen.add(id);
    // Even an idle ack can let the server erase it, and a hidden tab may be discarded unseen.
    if (!sensitive) this.#unsent.add(id);
    // The delay lets a replay's frames share an ack.
    if (this.#unsent.size >= MAX_IDS) this.flush();
    else this.#timer ??= setTimeout(() => this.flush(), ACK_DELAY_MS);
  }

  flush() {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const idle = document.hidden;
    const ids = [...(idle ? this.#unsent : this.#unseen)].slice(-MAX_IDS);
    const sent = ids.length > 0 && this.#connection.send({ type: "ack", ids, idle });
    // What could not be sent comes again with the next replay.
    this.#unsent.clear();
    this.#unseen = new Set(sent && !idle ? [] : [...this.#unseen].slice(-MAX_IDS));
  }
}

/** Each is stored until the server has recorded it, so one made offline outlives the tab. */
export class Engagements {
  /** @type {Engagement[]} */
  #pending = [];
  #key;
  #token;
  #connection;

  /**
   * @param {Session} session
   * @param {Connection} connection
   */
  constructor(session, connection) {
    this.#key = `${STORAGE_NAME} ${session.device}`;
    this.#token = session.token;
    this.#connection = connection;
  }

  /** Those of every tab. */
  get pending() {
    try {
      this.#pending = JSON.parse(localStorage.getItem(this.#key) ?? "[]");
    } catch {
      // Storage is blocked or damaged, and this tab's own copy has to do.
    }
    return this.#pending;
  }

  set pending(engagements) {
    this.#pending = engagements.slice(-MAX_IDS);
    try {
      if (engagements.length > 0) localStorage.setItem(this.#key, JSON.stringify(this.#pending));
      else localStorage.removeItem(this.#key);
    } catch {
      // As above.
    }
  }

  /** @param {Engagement} engagement */
  add(engagement) {
    this.pending = [...this.pending, engagement];
    this.#send(engagement);
  }

  /** @param {Engagement} done */
  recorded(done) {
    this.pending = this.pending.filter(({ id, event }) => id !== done.id || event !== done.event);
  }

  resend() {
    for (const engagement of this.pending) this.#send(engagement);
  }

  /** @param {Engagement} engagement */
  #send(engagement) {
    if (this.#connection.send({ type: "event", ...engagement })) return;
    // Some networks pass HTTP and no WebSocket. If this fails too, the next connection sends it.
    call(this.#token, "POST", "v1/me/events", engagement).then(() => this.recorded(engagement), () => {});
  }
}
