// The fields of a publish, for sending now and for schedules.

import { items } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { byName, input, json, labelled, select, textarea } from "./fields.js";
import { either, fold, nested, row, stack } from "./groups.js";
import { routeFields } from "./rules.js";

/** @typedef {{ templates: Api.SavedTemplate[], categories: Api.Category[], topics: { name: string }[], lists: Api.List[] }} Choices */

/** @returns {Promise<Choices>} */
export async function loadChoices() {
  const [templates, categories, topics, lists] = await Promise.all([items("v1/templates"), items("v1/categories"), items("v1/topics"), items("v1/lists")]);
  return { templates: templates.filter((template) => template.body), categories, topics, lists };
}

/** @param {Api.Json} publish */
export function isBroadcast({ to }) {
  return Boolean(to?.topic || to?.list || to?.everyone);
}

/** @type {Ui.Field} */
function severalUsers({ to }) {
  const ids = Array.isArray(to) ? to.map((user) => user.id ?? user) : [];
  const control = h("textarea", { name: "to", rows: 3, required: true }, ids.join("\n"));
  return labelled("to", "User ids", "One on each line.", control, () => control.value.split("\n").map((id) => id.trim()).filter(Boolean));
}

/** @type {Ui.Field} */
function everyone() {
  return { element: h("div"), write: (into) => void (into.to = { everyone: true }), blame: () => false };
}

/** @param {Choices} choices */
function recipients({ topics, lists }) {
  const required = { required: true };
  const oneUser = input("to", "User id", { ...required, placeholder: "alice" });
  return either("audience", "To", [
    ["user", "A user", ({ to }) => oneUser({ to: to?.id ?? to })],
    ["users", "Several users", severalUsers],
    ["email", "An email address", nested("to", input("email", "Address", { ...required, placeholder: "alice@example.com" }))],
    ["phone", "A phone number", nested("to", input("phone", "Number", { ...required, placeholder: "+15005550006" }))],
    ["topic", "A topic", nested("to", input("topic", "Topic", required, topics.map(({ name }) => name)))],
    ["list", "A list", nested("to", select("list", "List", [["", "Choose…"], ...byName(lists)], required))],
    ["everyone", "Everyone", everyone],
  ], ({ to }) => (Array.isArray(to) ? "users" : (!to?.id && ["topic", "list", "everyone", "email", "phone"].find((kind) => to?.[kind])) || "user"));
}

/**
 * @param {Choices} choices
 * @returns {Ui.Field}
 */
function content({ templates }) {
  const choice = either("content", "Message", [
    ["text", "Write it here", stack(input("title", "Title"), textarea("body", "Body", { required: true, rows: 4 }))],
    ["template", "Use a template", select("template", "Template", [["", "Choose…"], ...byName(templates)], { required: true })],
  ], (values) => ("template" in values ? "template" : "text"), stack);
  return (values) => {
    const control = choice(values);
    // A schedule that changes from one to the other must lose what it had.
    return { ...control, write: (into) => control.write(Object.assign(into, { title: undefined, body: undefined, template: undefined })) };
  };
}

/**
 * @param {Choices} choices
 * @param {Ui.Field[]} timing More fields for when and how fast.
 */
export function notificationFields(choices, ...timing) {
  return [
    recipients(choices),
    content(choices),
    json("data", "Data", "A JSON object, for the template and for devices."),
    row(
      input("category", "Category", { placeholder: "None" }, choices.categories.map(({ name }) => name)),
      select("priority", "Priority", [["", "Normal"], ["low", "Low"], ["high", "High"], ["critical", "Critical"]]),
    ),
    input("url", "Link", { placeholder: "https://" }),
    fold("Route", ...routeFields("With nothing here, the category’s route applies, or else the default one.")),
    fold("Timing", ...timing, row(
      input("ttl", "Keep trying for", { placeholder: "7d" }),
      input("rate", "Pace", { placeholder: "600/m", hint: "Only for a topic, a list or everyone." }),
    )),
  ];
}
