// Uploading a CSV file, as a list to send to or as users.

import { input, select } from "../forms/fields.js";
import { form } from "../forms/form.js";
import { either, fold, row } from "../forms/groups.js";
import { call, find, path, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { plural } from "../lib/format.js";
import { go, href } from "../lib/router.js";
import { ask } from "../ui/dialog.js";
import { card, padded, pageHead } from "../ui/parts.js";
import { fileSteps } from "./file-steps.js";

/**
 * The latest upload, so that its columns can be read another way without choosing the file again.
 * @type {{ id: string, file: File, options: Api.Json } | undefined}
 */
export let latest;

/**
 * @param {File} file
 * @param {Api.Json} options
 */
export async function upload(file, options) {
  const { id } = await call("POST", withQuery("v1/imports", options), file);
  latest = { id, file, options };
  return /** @type {string} */ (id);
}

/** @param {Api.Json} values */
async function submit({ file, ...options }) {
  const show = (/** @type {string} */ id) => go(href("imports", id));
  const existing = options.list && (await find(path`v1/lists/${options.list}`));
  if (!existing) return show(await upload(file, options));
  const lead = `It has ${plural(existing.rows, "row")} now. Broadcasts that have begun keep the old rows.`;
  ask({ title: `Replace the list ${options.list}?`, lead, verb: "Replace", danger: true, submit: () => upload(file, options), after: show });
}

/** @type {Ui.Page} */
export async function page({ query }) {
  const asUsers = query.get("as") === "users";
  const { element } = form({
    fields: [
      input("file", "CSV file", { type: "file", required: true, accept: ".csv,.tsv,.txt,text/csv" }),
      either("purpose", "Its rows are", [
        ["list", "A list to send to", input("list", "Name of the list", { required: true })],
        ["users", "Users to add or update", input("topic", "Also add them to the topic", { placeholder: "None" })],
      ], () => (asUsers ? "users" : "list")),
      row(
        input("region", "Country of phone numbers", { placeholder: "US, JP…", maxlength: 2, hint: "For those without a +." }),
        select("encoding", "Encoding", [["", "UTF-8 or UTF-16"], ["windows-1252", "Western (Windows-1252)"], ["shift_jis", "Japanese (Shift JIS)"], ["gbk", "Chinese (GBK)"], ["euc-kr", "Korean (EUC-KR)"], ["windows-1251", "Cyrillic (Windows-1251)"]]),
      ),
      fold("Say what columns hold", input("columns", "Headers and their fields", { class: "code", placeholder: "Customer:id, Tariff:data.plan, Notes:skip", hint: "Only for headers that are not recognised." })),
    ],
    values: { topic: query.get("topic") },
    verb: "Upload",
    submit,
  });
  element.addEventListener("change", ({ target }) => {
    const [file, name] = [target instanceof HTMLInputElement && target.files?.[0], element.elements.namedItem("list")];
    if (file && name instanceof HTMLInputElement) name.value ||= file.name.replace(/\.\w+$/, "");
  });
  return [
    pageHead("Upload a CSV file", "Nothing is sent until you have seen how it was read.", undefined, ["Lists and files", "#/files"]),
    !asUsers && fileSteps(0),
    h("div.columns.wide-first", h("div.card", padded(element)), card("What it needs", padded(
      h("p", "A header, with a column for the id, the email address or the phone number. Users need the id."),
      h("pre.block", "Email,Name,Coupon Code\ncarol@example.com,Carol,SPRING-1"),
      h("p.muted", "Other columns become values for a template. A spreadsheet’s export needs no tidying, and a bad row is set aside with its reason.")))),
  ];
}
