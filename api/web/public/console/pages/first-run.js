// The walk for a new operator: a notification to this browser, and then the email that stands in for one.

import { call, path, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { explain } from "../lib/format.js";
import { poll, watch } from "../lib/poll.js";
import { href } from "../lib/router.js";
import { session } from "../lib/session.js";
import { outcome } from "../lib/words.js";
import { button } from "../ui/button.js";
import { copyable, shellQuoted } from "../ui/copyable.js";
import { icon } from "../ui/icons.js";
import { banner, captured } from "../ui/message.js";
import { card, channelLabel, notice, padded, pageHead, statusBadge } from "../ui/parts.js";
import { connect, enrol, realApp } from "./first-run-device.js";

const FALLBACK_SECONDS = 4;

/** @type {Ui.Page} */
export async function page({ signal }) {
  const [link, stage] = [h("span", { id: "link" }, statusBadge("not_connected")), h("div.stage.arrivals", { "aria-live": "polite" })];
  const placeholder = () => fill(stage, h("p.muted.centered", "What this browser is sent shows here."));
  /** @type {Awaited<ReturnType<typeof enrol>>} */
  let device;
  /** @type {WebSocket | undefined} */
  let socket;

  /**
   * Publishes, and keeps each delivery's state on show under its step.
   * @param {HTMLElement} report
   * @param {string} title
   * @param {string} body
   */
  async function send(report, title, body) {
    const fallback = [{ channel: "email", after: `${FALLBACK_SECONDS}s` }];
    const { id } = await device.inSandbox("POST", "v1/notifications", { to: device.user, title, body, channels: ["desktop"], fallback });
    await watch(signal, 400, () => device.inSandbox("GET", path`v1/notifications/${id}`), (/** @type {Api.Notification} */ { deliveries }) => {
      fill(report,
        deliveries.map((it) => h("p.outcome", channelLabel(it.channel), h("span", statusBadge(it.status)), h("span.muted", outcome(it)))),
        h("a.small", { href: withQuery(href("notifications", id), { app: String(device.app.id) }), target: "_blank" }, "See its timeline"));
      return deliveries.some(({ channel, status }) => channel === "email" && ["scheduled", "queued"].includes(status));
    });
    return id;
  }

  /** @param {string} id */
  async function showMail(id) {
    await poll(signal, 400, async () => {
      /** @type {Api.Page<Api.Capture>} */
      const { items } = await device.inSandbox("GET", "v1/captured?limit=10");
      const mail = items.find(({ notification }) => notification === id);
      if (mail) fill(stage, captured(mail));
      return !mail;
    });
  }

  const steps = walk([
    ["Connect this browser", "It becomes a device of yours in a sandbox app, so nobody real is mailed.", "Connect", async () => {
      device = await enrol();
      socket = await connect(device.token, signal, (notification) => fill(stage, banner(notification)));
      socket.addEventListener("close", () => fill(link, statusBadge("closed")));
      fill(link, statusBadge("connected"));
    }],
    ["Send it a notification", "The browser confirms it, so the fallback email is never sent.", "Send", (report) =>
      send(report, "Hello from Noroshi", "This came over a WebSocket, as it would to the tray app.")],
    ["Close the connection", "As if you had shut your laptop.", "Close", async () => {
      socket?.close();
      placeholder();
    }],
    ["Send another", `No device answers, so the email goes out within ${FALLBACK_SECONDS} seconds.`, "Send again", async (report) =>
      showMail(await send(report, "You were away", "No device confirmed this notification, so it came by email."))],
  ]);
  placeholder();
  return [
    pageHead("Get started", "See a notification arrive, and then its fallback. It takes about a minute."),
    h("div.columns", h("div.card", steps), h("div.sticky", card("This browser", stage, link))),
    ownCode(),
    nextSteps(),
  ];
}

/** @param {[title: string, text: string, verb: string, act: (report: HTMLElement) => Promise<unknown>][]} steps */
function walk(steps) {
  const items = steps.map(([title, text, verb, act], index) => {
    const report = h("div.report");
    const press = button(verb, async () => {
      fill(report);
      await act(report).then(() => reach(index + 1), (error) => fill(report, notice("bad", explain(error))));
    }, { kind: "primary" });
    return { press, element: h("li", h("div", h("h2", title), h("p.muted", text), report), press) };
  });

  /** @param {number} current */
  function reach(current) {
    items.forEach(({ element, press }, index) => {
      element.classList.toggle("past", index < current);
      element.ariaCurrent = index === current ? "step" : null;
      press.hidden = index !== current;
    });
    items[current]?.press.focus();
  }

  reach(0);
  return h("ol.walk", items.map(({ element }) => element));
}

function ownCode() {
  const publish = JSON.stringify({ to: { id: "alice" }, title: "Hello", body: "Noroshi works" });
  const command = (/** @type {string} */ key) => copyable(`curl ${session().public_url}/v1/notifications \\\n  -u ${key} \\\n  -d ${shellQuoted(publish)}`, "the command");
  const line = h("div", command("KEY:SECRET"));
  const make = button("Make a key and fill it in", async () => {
    const { key, secret } = await call("POST", "v1/keys", { scope: "publish", name: "First steps" }, { app: realApp() });
    fill(line, command(shellQuoted(`${key}:${secret}`)));
    make.replaceWith(h("span.muted.small", "The secret shows only now"));
  }, { kind: "small", icon: "key" });
  return card("Now from your own code", padded(h("p.muted", `This creates the user alice in the app “${realApp()?.name}”. The notification waits for her first device.`), line), make);
}

function nextSteps() {
  const hasMail = session().providers.some(({ channel }) => channel === "email");
  const links = [
    ["users", "#/users", "Add users and devices", "Each desktop signs in by a link."],
    ["template", "#/new-template", "Write a template", "One text for each channel and language."],
    ["upload", "#/upload", "Send to a CSV file", "Preview, test, send and watch."],
    ["shield", "#/operators", "Invite your team", "As admins, or read-only."],
  ];
  return [
    !hasMail && notice("info", "Real mail needs a provider. Add a ", h("code", "[[providers]]"), " table to a file, and start the server with ", h("code", "--config"), "."),
    h("div.tiles", links.map(([picture = "", to, title, text]) => h("a.card.next", { href: to }, h("span.emblem", icon(picture)), h("strong", title), h("span.muted.small", text)))),
  ];
}
