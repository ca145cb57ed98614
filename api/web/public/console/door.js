// The screens before a session: signing in, and joining by a one-time link.

import { input } from "./forms/fields.js";
import { form } from "./forms/form.js";
import { checkRepeated, newPassword } from "./forms/password.js";
import { call, Problem } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { notice } from "./ui/parts.js";

/** @typedef {(session: Api.Session) => Promise<void>} Enter */

/**
 * @param {string} title
 * @param {Ui.Child[]} content
 */
function door(title, ...content) {
  document.title = `${title} · Noroshi`;
  return h("main.door", h("div.card", h("img", { src: "inbox/icon.svg", alt: "", width: 44, height: 44 }), h("h1", title), content));
}

/**
 * @param {Enter} enter
 * @param {string} [why]
 */
export function signIn(enter, why) {
  const { element } = form({
    fields: [
      input("name", "Name", { required: true, autocomplete: "username" }),
      input("password", "Password", { required: true, type: "password", autocomplete: "current-password" }),
    ],
    verb: "Sign in",
    submit: async (values) => enter(await call("POST", "console/api/session", values)),
  });
  const help = h("p.muted.small", "No account, or no password? Ask an admin for a link, or run ", h("code", "noroshi operator invite NAME"), " on the server.");
  return door("Sign in to Noroshi", why && notice("warn", why), element, help);
}

/**
 * @param {string} code
 * @param {Enter} enter
 */
export async function join(code, enter) {
  const link = await call("POST", "console/api/link", { code }).catch((error) => {
    if (!(error instanceof Problem && error.status === 401)) throw error;
  });
  if (!link) return signIn(enter, "That link has been used, or has expired.");
  const isFirst = link.name === null;
  const { element } = form({
    fields: [input("name", "Name", { required: true, readonly: !isFirst, autocomplete: "username" }), ...newPassword("password", "Password")],
    values: link,
    verb: isFirst ? "Create the account" : "Set the password",
    async submit({ name, password, repeated }) {
      checkRepeated(password, repeated);
      const session = await call("POST", "console/api/join", { code, password, name: isFirst ? name : undefined });
      if (isFirst) history.replaceState(null, "", "#/start");
      await enter(session);
    },
  });
  const lead = isFirst ? "Make the first admin account. You can invite others later." : "Choose the password that you will sign in with.";
  return door("Welcome to Noroshi", h("p.muted", lead), element);
}
