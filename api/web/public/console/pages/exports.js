// Starting an export, and the table of their files.

import { select } from "../forms/fields.js";
import { call, download, path } from "../lib/api.js";
import { count, time } from "../lib/format.js";
import { go } from "../lib/router.js";
import { ifAdmin } from "../lib/session.js";
import { named } from "../lib/words.js";
import { button, rowButton } from "../ui/button.js";
import { ask, confirmDelete } from "../ui/dialog.js";
import { empty, statusBadge, twoLines } from "../ui/parts.js";
import { pagedTable } from "../ui/table.js";

/** @param {Api.Job} job */
export function isUnfinished({ status }) {
  return status === "queued" || status === "running";
}

/**
 * @param {"users" | "deliveries"} of
 * @param {Api.Json} filter
 */
export function exportButton(of, filter = {}) {
  const given = Object.fromEntries(Object.entries(filter).filter(([, value]) => value));
  return ifAdmin(button("Export", () => ask({
    title: `Export ${of}`,
    lead: `The file is written in the background, with ${Object.keys(given).length > 0 ? "those that this page covers" : "all of them"}.`,
    fields: [select("format", "Format", [["csv", "CSV, for spreadsheets"], ["jsonl", "JSON lines, for programs"]])],
    verb: "Export",
    submit: ({ format }) => call("POST", "v1/exports", { of, format, ...given }),
    after: () => go("#/files?tab=exports"),
  }), { icon: "download" }));
}

/** @param {AbortSignal} signal */
export function exportTable(signal) {
  /** @type {Ui.Column<Api.Export>[]} */
  const columns = [
    ["Export", ({ of, format }) => `${named(of)} as ${format.toUpperCase()}`],
    ["Status", ({ status, error }) => twoLines(statusBadge(status), error)],
    ["Rows", ({ rows }) => count(rows), "number"],
    ["Started", ({ created_at }) => time(created_at), "muted"],
    ["", (job) => [
      job.status === "done" && rowButton("Download", job.id, () => download(path`v1/exports/${job.id}/file`, `${job.of}-${job.id}.${job.format}`)),
      isUnfinished(job) && ifAdmin(rowButton("Stop", job.id, () => confirmDelete("Stop", "this export", "It will have no file.", path`v1/exports/${job.id}`))),
    ]],
  ];
  return pagedTable("v1/exports", columns, empty("download", "No exports", "Start one from Users or Deliveries. Its file is kept for 7 days by default."), signal);
}
