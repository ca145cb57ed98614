import { call, Problem } from "../lib/api.js";
import { ask } from "../ui/dialog.js";
import { input } from "./fields.js";

const SHORTEST = 10;

/**
 * @param {string} name
 * @param {string} label
 */
export function newPassword(name, label) {
  const common = { type: "password", required: true, autocomplete: "new-password" };
  return [input(name, label, { ...common, minlength: SHORTEST, hint: `At least ${SHORTEST} characters.` }), input("repeated", `${label} again`, common)];
}

/**
 * @param {string} password
 * @param {string} repeated
 */
export function checkRepeated(password, repeated) {
  if (password !== repeated) throw new Problem("the two passwords differ", "repeated");
}

export function changePassword() {
  ask({
    title: "Change your password",
    lead: "This signs you out everywhere else.",
    fields: [input("current", "Current password", { type: "password", required: true, autocomplete: "current-password" }), ...newPassword("new", "New password")],
    verb: "Change",
    submit({ repeated, ...passwords }) {
      checkRepeated(passwords.new, repeated);
      return call("PUT", "console/api/password", passwords);
    },
    done: "Password changed",
    after() {},
  });
}
