// Notifications that recur.

import { input, nameField, select, toggle } from "../forms/fields.js";
import { nested, row } from "../forms/groups.js";
import { loadChoices, notificationFields } from "../forms/notification.js";
import { TIME_ZONES } from "../forms/rules.js";
import { call, create, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { time } from "../lib/format.js";
import { refresh } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { audience, subject } from "../lib/words.js";
import { addButton, rowButton } from "../ui/button.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { linkTo } from "../ui/links.js";
import { empty, pageHead, statusBadge, twoLines } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

const COMMON_TIMES = ["0 9 * * MON-FRI", "0 9 * * *", "0 9 * * MON", "0 9 1 * *", "0 * * * *"];

/** @param {Api.Schedule} [schedule] */
async function edit(schedule) {
  ask({
    title: schedule ? "Edit the schedule" : "New schedule",
    wide: true,
    fields: [
      row(nameField(schedule, "standup"), select("missed", "Runs missed in an outage", [["once", "One stands for all"], ["skip", "Are dropped"]])),
      row(
        input("cron", "When", { required: true, class: "code", placeholder: COMMON_TIMES[0], hint: "Cron: minute, hour, day, month and weekday." }, COMMON_TIMES),
        input("timezone", "Time zone", { required: true, hint: "Or “recipient”, for each person’s own." }, ["recipient", ...TIME_ZONES]),
      ),
      nested("notification", ...notificationFields(await loadChoices())),
      toggle("paused", "Paused"),
    ],
    values: schedule ?? { timezone: new Intl.DateTimeFormat().resolvedOptions().timeZone },
    verb: "Save",
    async submit({ name, ...settings }) {
      const url = path`v1/schedules/${name}`;
      await (schedule ? call("PUT", url, settings) : create(url, settings)).catch((error) => {
        // An unknown user, list or template is named as a publish would name it.
        if (/^(to|template|data)\b/.test(error.field)) error.field = `notification.${error.field}`;
        throw error;
      });
    },
    done: "Schedule saved",
  });
}

/** @param {Api.Schedule} schedule */
function togglePause({ name, cron, timezone, missed, paused, notification }) {
  return call("PUT", path`v1/schedules/${name}`, { cron, timezone, missed, notification, paused: !paused }).then(refresh);
}

/** @type {Ui.Column<Api.Schedule>[]} */
const COLUMNS = [
  ["Schedule", ({ name, notification }) => twoLines(h("strong", name), `${subject(notification)}, to ${audience(notification.to)}`), "clipped"],
  ["When", ({ cron, timezone }) => twoLines(h("code", cron), timezone === "recipient" ? "In each person’s zone" : timezone)],
  ["Next run", ({ paused, next_run_at }) => (paused ? statusBadge("paused") : (time(next_run_at) ?? "Never again"))],
  ["Last run", ({ last_run_at, last_notification, last_error }) => {
    if (last_error) return twoLines([statusBadge("failed"), " ", time(last_run_at)], last_error);
    return last_notification ? linkTo("notifications", last_notification, time(last_run_at)) : h("span.muted", "Not yet");
  }],
  ["", (it) => ifAdmin([
    rowButton(it.paused ? "Resume" : "Pause", it.name, () => togglePause(it)),
    rowButton("Edit", it.name, () => edit(it)),
    rowButton("Delete", it.name, () => confirmDelete("Delete", it.name, "It does not run again.", path`v1/schedules/${it.name}`)),
  ])],
];

/** @type {Ui.Page} */
export async function page() {
  const nothing = empty("clock", "No schedules yet", "Send a reminder every weekday, or a report each month, in one time zone or in each person’s own.");
  return [
    pageHead("Schedules", "Notifications that recur.", ifAdmin(addButton("New schedule", () => edit()))),
    h("div.card", await pagedTable("v1/schedules", COLUMNS, nothing)),
  ];
}
