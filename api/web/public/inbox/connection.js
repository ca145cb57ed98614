// The WebSocket to a gateway, made again whenever it ends.

import { Unauthorized } from "./server.js";

/** @import { Frame } from "../../inbox.js" */
/** @typedef {"connecting" | "live" | "offline"} LinkState */
/**
 * @typedef {object} Listener
 * @property {() => Promise<string[]>} gateways Asked before each try, since gateways come and go.
 * @property {(frame: Frame) => void} onFrame
 * @property {(state: LinkState) => void} onState
 * @property {() => void} onRevoked
 */

const FIRST_WAIT_MS = 500;
/** Well within the grace that the server gives its clients after an outage. */
const LONGEST_WAIT_MS = 10_000;
const WELCOME_WITHIN_MS = 15_000;

export class Connection {
  /** @type {LinkState} */
  state = "connecting";
  /** @type {WebSocket | undefined} */
  #socket;
  /** Ends the current try, with its timers and listeners. */
  #attempt = new AbortController();
  #failures = 0;
  /** Browsers start at different gateways, and move on from one that fails. */
  #turn = Math.floor(Math.random() * 1000);
  #token;
  #listener;

  /**
   * @param {string} token
   * @param {Listener} listener
   */
  constructor(token, listener) {
    this.#token = token;
    this.#listener = listener;
  }

  /** Drops the socket or the wait that there is, and connects now. */
  async open() {
    const signal = this.close();
    if (this.state === "live") this.#enter("connecting");
    this.#after(WELCOME_WITHIN_MS, () => this.state === "live" || this.retry());
    try {
      const gateways = await this.#listener.gateways();
      if (!signal.aborted) this.#dial(`${gateways[this.#turn % gateways.length]}/v1/connect`, signal);
    } catch (error) {
      if (signal.aborted) return;
      if (error instanceof Unauthorized) this.#listener.onRevoked();
      else this.retry();
    }
  }

  close() {
    this.#attempt.abort();
    this.#socket?.close();
    this.#socket = undefined;
    this.#attempt = new AbortController();
    return this.#attempt.signal;
  }

  /**
   * False if there is no connection to send it on.
   * @param {object} frame
   */
  send(frame) {
    const socket = this.state === "live" ? this.#socket : undefined;
    socket?.send(JSON.stringify(frame));
    return socket !== undefined;
  }

  /**
   * @param {string} url
   * @param {AbortSignal} signal
   */
  #dial(url, signal) {
    const socket = (this.#socket = new WebSocket(url.replace(/^http/, "ws")));
    const hello = JSON.stringify({ type: "hello", token: this.#token });
    socket.addEventListener("open", () => socket.send(hello), { signal });
    socket.addEventListener("message", ({ data }) => this.#receive(JSON.parse(data)), { signal });
    socket.addEventListener("close", ({ code }) => this.#closed(code), { signal });
  }

  /** @param {Frame} frame */
  #receive(frame) {
    if (frame.type === "welcome") this.#enter("live");
    this.#listener.onFrame(frame);
  }

  /** @param {number} code 4000 to 4099 is final, and 4100 to 4199 asks for the longest wait. */
  #closed(code) {
    if (code >= 4000 && code < 4100) return this.#listener.onRevoked();
    if (code >= 4100 && code < 4200) this.#failures = Infinity;
    this.retry();
  }

  /** The page has caught up, so the waits start from the shortest again. */
  succeeded() {
    this.#failures = 0;
  }

  /** Gives this try up, and makes the next after a wait. */
  retry() {
    this.close();
    // One lost socket is usually a gateway restarting, and not worth a warning.
    this.#enter(this.#failures === 0 ? "connecting" : "offline");
    const wait = Math.min(FIRST_WAIT_MS * 2 ** this.#failures, LONGEST_WAIT_MS);
    this.#failures += 1;
    this.#turn += 1;
    this.#after(wait * (0.5 + Math.random() / 2), () => this.open());
  }

  /**
   * @param {number} wait
   * @param {() => void} act Not called if the current try ends first.
   */
  #after(wait, act) {
    const timer = setTimeout(act, wait);
    this.#attempt.signal.addEventListener("abort", () => clearTimeout(timer));
  }

  /** @param {LinkState} state */
  #enter(state) {
    this.state = state;
    this.#listener.onState(state);
  }
}
