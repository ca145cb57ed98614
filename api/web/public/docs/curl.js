// A curl command for an operation.

import { shellQuoted } from "../console/ui/copyable.js";

const HELLO = { to: "alice", title: "Hello", body: "Noroshi works" };

/**
 * For operations where what the schema requires makes no useful request.
 * @type {Record<string, object>}
 */
const BODIES = {
  publish: HELLO,
  publish_batch: { notifications: [HELLO] },
  put_user: { email: "alice@example.com", locale: "en" },
  patch_user: { name: "Alice" },
  put_template: { title: "Order {{ data.order }} has shipped", body: "It is on its way." },
  preview_template: { data: { order: 88 } },
  put_category: { title: "Product news", channels: ["email"], unsubscribe: true },
  put_schedule: { cron: "0 9 * * MON-FRI", timezone: "UTC", notification: HELLO },
  put_webhook: { url: "https://crm.example.com/hooks", types: ["delivery.failed"] },
  put_source: { table: "public.customers", columns: { id: "id", mail: "email" } },
  patch_preferences: { channels: { sms: false } },
  patch_own_preferences: { channels: { sms: false } },
  change_broadcast: { rate: "50/s" },
  log_in: { code: "CODE" },
};

/**
 * @param {OpenApi.Operation} operation
 * @param {import("./schemas.js").Schemas} schemas
 */
export function curl({ method, path, operationId, parameters = [], requestBody, security }, schemas) {
  const scheme = security ? Object.keys(security[0] ?? {})[0] : "app_key";
  const credentials = scheme === "app_key" ? '-u "$KEY"' : scheme && '-H "Authorization: Bearer $TOKEN"';
  const query = parameters.filter((it) => it.in === "query" && it.required).map((it) => `${it.name}=${schemas.example(it.schema, it.name)}`).join("&");
  const address = new URL(`.${path.replace(/\{\*?(\w+)\}/g, (_, name) => name.toUpperCase())}`, location.href).href;
  const [type, content] = Object.entries(requestBody?.content ?? {})[0] ?? [];
  const json = () => `-d ${shellQuoted(JSON.stringify(BODIES[operationId] ?? schemas.example(content?.schema), null, 2).replaceAll("\n", "\n  "))}`;
  const body = type && (type.endsWith("json") ? json() : `--data-binary @${type === "text/csv" ? "people.csv" : "FILE"}`);
  const isImplied = method === (body ? "POST" : "GET");
  const start = ["curl", credentials, !isImplied && `-X ${method}`].filter(Boolean).join(" ");
  return [start, query ? shellQuoted(`${address}?${query}`) : address, body].filter(Boolean).join(" \\\n  ");
}
