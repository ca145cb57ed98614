// Every page, in the order of the menu. The first page does not wait for the others' modules.

/**
 * @typedef {() => Promise<{ page: Ui.Page }>} Module
 * @typedef {object} Section
 * @property {string} id The first part of its path.
 * @property {Module} [all] At `#/ID`.
 * @property {Module} [one] At `#/ID/NAME`.
 * @property {[group: string, label: string, icon: string]} [menu]
 * @property {string} [under] The section that the menu marks for it.
 * @property {boolean} [admin]
 */

/** @type {Section[]} */
export const SECTIONS = [
  { id: "overview", menu: ["", "Overview", "chart"], all: () => import("./pages/overview.js") },
  { id: "deliveries", menu: ["", "Deliveries", "activity"], all: () => import("./pages/deliveries.js") },
  { id: "dead-letters", menu: ["", "Dead letters", "alert"], all: () => import("./pages/dead-letters.js") },
  { id: "captured", menu: ["", "Captured", "inbox"], all: () => import("./pages/captured.js") },

  { id: "compose", menu: ["Send", "Compose", "send"], admin: true, all: () => import("./pages/compose.js") },
  { id: "broadcasts", menu: ["Send", "Broadcasts", "broadcast"], all: () => import("./pages/broadcasts.js") },
  { id: "templates", menu: ["Send", "Templates", "template"], all: () => import("./pages/templates.js"), one: () => import("./pages/template.js") },
  { id: "categories", menu: ["Send", "Categories", "tag"], all: () => import("./pages/categories.js") },
  { id: "schedules", menu: ["Send", "Schedules", "clock"], all: () => import("./pages/schedules.js") },

  { id: "users", menu: ["Audience", "Users", "users"], all: () => import("./pages/users.js"), one: () => import("./pages/user.js") },
  { id: "topics", menu: ["Audience", "Topics", "hash"], all: () => import("./pages/topics.js"), one: () => import("./pages/topic.js") },
  { id: "files", menu: ["Audience", "Lists and files", "file"], all: () => import("./pages/files.js") },
  { id: "suppressions", menu: ["Audience", "Suppressions", "ban"], all: () => import("./pages/suppressions.js") },

  { id: "webhooks", menu: ["Settings", "Webhooks", "webhook"], admin: true, all: () => import("./pages/webhooks.js"), one: () => import("./pages/webhook.js") },
  { id: "apps", menu: ["Settings", "Apps and keys", "key"], all: () => import("./pages/apps.js") },
  { id: "operators", menu: ["Settings", "Operators", "shield"], admin: true, all: () => import("./pages/operators.js") },
  { id: "audit", menu: ["Settings", "Audit log", "list"], admin: true, all: () => import("./pages/audit.js") },

  { id: "start", admin: true, all: () => import("./pages/first-run.js") },
  { id: "search", all: () => import("./pages/search.js") },
  { id: "notifications", under: "deliveries", one: () => import("./pages/notification.js") },
  { id: "new-template", under: "templates", admin: true, all: () => import("./pages/template.js") },
  { id: "upload", under: "files", admin: true, all: () => import("./pages/upload.js") },
  { id: "imports", under: "files", one: () => import("./pages/import.js") },
  { id: "lists", under: "files", one: () => import("./pages/list.js") },
];

/** Fetches them one by one in the background, so that opening a page waits only for its data. */
export async function warmUp() {
  for (const { all, one } of SECTIONS) await Promise.allSettled([all?.(), one?.()]);
}
