// One import: its progress, how its columns were read, and the rows that it refused.

import { input } from "../forms/fields.js";
import { download, find, get, path, withQuery } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { poll } from "../lib/poll.js";
import { go, href, refresh } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { button } from "../ui/button.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { card, linkButton, notice, padded, pageHead, progress, statusBadge } from "../ui/parts.js";
import { pagedTable, table } from "../ui/table.js";
import { isUnfinished } from "./exports.js";
import { fileSteps } from "./file-steps.js";
import { cell, rowColumns } from "./list.js";
import { latest, upload } from "./upload.js";

/** @type {Record<string, string>} */
const MEANINGS = { id: "User id", email: "Email address", phone: "Phone number", name: "Name", locale: "Locale", timezone: "Time zone", data: "Data, as JSON", skip: "Skipped" };

/** @type {Ui.Column<{ line: number, reason: string, row: string }>[]} */
const REJECTED = [["Line", ({ line }) => line], ["Why", ({ reason }) => reason], ["Row", ({ row }) => h("code", row), "clipped"]];

/** @type {Ui.Page} */
export async function page({ name, signal }) {
  const url = path`v1/imports/${name}`;
  /** @type {Api.Import} */
  const job = await get(url);
  const standing = h("div", summary(job));
  if (isUnfinished(job)) {
    poll(signal, 500, async () => {
      const now = await get(url);
      if (signal.aborted) return;
      if (isUnfinished(now)) fill(standing, summary(now));
      else await refresh();
    });
  }
  // A later import may have replaced the list.
  const isCurrent = job.list && (await find(path`v1/lists/${job.list}`))?.import === job.id;
  /** @type {Api.ListRow[]} */
  const rows = isCurrent ? (await get(path`v1/lists/${job.list ?? ""}/rows?limit=5`)).items : [];
  const stop = () => confirmDelete("Stop", "this import", "Users that it has merged stay. A list stays as it was before.", url);
  const onward = job.list
    ? isCurrent && ifAdmin(linkButton("Write the message", withQuery("#/compose", { list: job.list }), { kind: "primary", icon: "send" }))
    : linkButton(job.topic ? "See the topic" : "See the users", job.topic ? href("topics", job.topic) : "#/users");
  const downloadRejected = button("Download to mend", () => download(`${url}/errors.csv`, `${name}-errors.csv`), { kind: "small", icon: "download" });
  return [
    pageHead(job.list ? `Import of the list ${job.list}` : "Import of users", h("code", name), isUnfinished(job) ? ifAdmin(button("Stop", stop)) : onward, ["Lists and files", "#/files?tab=imports"]),
    job.list && ifAdmin(fileSteps(1)),
    standing,
    columnCard(job, rows[0]?.row),
    job.rejected > 0 && card("Rejected rows", await pagedTable(`${url}/errors`, REJECTED, undefined), downloadRejected),
    rows.length > 0 && card("The first rows", table(rowColumns(job.columns), rows)),
  ];
}

/** @param {Api.Import} job */
function summary({ status, imported, rejected, progress: share, error }) {
  return card(["Progress", statusBadge(status)],
    padded(progress(share, "Read so far"), h("p.muted.reach", `${plural(imported, "row")} imported, ${count(rejected)} rejected`), error && notice("bad", error)));
}

/**
 * @param {Api.Import} job
 * @param {Api.Profile | undefined} sample
 */
function columnCard({ id, list, columns }, sample) {
  const variable = (/** @type {string} */ field) => (list ? `row.${field.replace(/^data\./, "")}` : `user.${field}`);
  /** @type {Ui.Column<Api.Column>[]} */
  const shown = [
    ["In the file", ({ header }) => h("strong", header), "clipped"],
    ["Read as", ({ field }) => MEANINGS[field] ?? "A value of your own"],
    ["In a template", ({ field }) => field !== "skip" && field !== "data" && h("code", `{{ ${variable(field)} }}`)],
  ];
  if (sample) shown.push(["For example", ({ field }) => cell(sample, field), "clipped muted"]);
  const kept = latest?.id === id && latest;
  return card("How the columns were read", table(shown, columns), kept && button("Change", () => remap(kept, columns), { kind: "small", about: "the columns" }));
}

/**
 * @param {{ file: File, options: Api.Json }} uploaded
 * @param {Api.Column[]} columns
 */
function remap({ file, options }, columns) {
  const named = columns.filter(({ header }) => /[\p{L}\d]/u.test(header));
  ask({
    title: "Read the columns another way",
    lead: `Each is id, email, phone, name, locale, timezone, data.KEY or skip. The file is imported again${options.list ? ", and replaces the list" : ""}.`,
    fields: named.map(({ header }, index) => input(`column-${index}`, header, { required: true, class: "code" }, Object.keys(MEANINGS))),
    values: Object.fromEntries(named.map(({ field }, index) => [`column-${index}`, field])),
    verb: "Import again",
    // Headers match whatever their punctuation, and a comma would end the pair.
    submit: (values) => upload(file, { ...options, columns: named.map(({ header }, index) => `${header.replaceAll(",", " ")}:${values[`column-${index}`]}`).join(",") }),
    after: (id) => go(href("imports", id)),
  });
}
