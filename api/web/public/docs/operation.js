// One operation: its parameters, its body, its answers and a command to try it with.

import { h } from "../console/lib/dom.js";
import { copyable } from "../console/ui/copyable.js";
import { curl } from "./curl.js";
import { lazily, prose } from "./schemas.js";

/** @import { Schemas } from "./schemas.js" */

/** @type {Record<string, string>} */
const TONES = { GET: "info", POST: "good", PUT: "warn", PATCH: "warn", DELETE: "bad" };

/**
 * @param {OpenApi.Operation} operation
 * @param {Schemas} schemas
 */
export function operationView(operation, schemas) {
  const { method, path, operationId, summary, description, parameters = [], requestBody, responses } = operation;
  const head = h("summary", h("span.badge.method", { class: TONES[method] }, method), h("code", path), h("span.muted", prose(summary)));
  const bodies = (/** @type {OpenApi.Content} */ content = {}) =>
    Object.entries(content).map(([type, { schema }]) => (/[/+]json$/.test(type) ? schemas.view(schema) : h("p.muted.small", type)));
  return lazily(h("details.operation", { id: operationId }, head), () => [
    h("div",
      description && h("p", prose(description)),
      parameters.length > 0 && [h("h3", "Parameters"), h("ul.members", parameters.map((it) => schemas.member(it.in === "header" ? `${it.name}:` : it.name, it.schema, it.required, it.description)))],
      requestBody && [h("h3", "Body"), bodies(requestBody.content)]),
    h("div",
      h("h3", "Example", h("a.small", { href: `#${operationId}` }, "Link")),
      copyable(curl(operation, schemas), "the command"),
      h("h3", "Answers"),
      Object.entries(responses).map(([status, { description, content }]) => {
        const line = [h("span.badge", { class: status.startsWith("2") ? "good" : "bad" }, status === "default" ? "Error" : status), " ", prose(description)];
        return content ? lazily(h("details.answer", h("summary", line)), () => bodies(content)) : h("p.answer", line);
      })),
  ]);
}
