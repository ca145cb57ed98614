// Line icons on a grid of 24.

import { svg } from "../lib/dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18Z";

/** @type {Record<string, string>} */
const PATHS = {
  activity: "M3 12h4l3-7 4 14 3-7h4",
  alert: "M12 4 3 19.5h18L12 4ZM12 10v4M12 16.8v.2",
  ban: `${RING}M5.7 5.7l12.6 12.6`,
  broadcast: "M12 11a1 1 0 1 0 0 2 1 1 0 0 0 0-2ZM8.2 8.2a5.4 5.4 0 0 0 0 7.6M15.8 8.2a5.4 5.4 0 0 1 0 7.6M5.3 5.3a9.5 9.5 0 0 0 0 13.4M18.7 5.3a9.5 9.5 0 0 1 0 13.4",
  chart: "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6",
  check: "m5 12.5 4.5 4.5L19 7.5",
  clock: `${RING}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  desktop: "M3 5h18v11H3zM9 20h6M12 16v4",
  download: "M12 4v11m-4-4 4 4 4-4M4 17v3h16v-3",
  email: "M3 5.5h18v13H3zM3 7l9 6.5L21 7",
  file: "M6 3h8l5 5v13H6zM14 3v5h5M9.5 13h6M9.5 17h6",
  hash: "M10 4 8 20M16 4l-2 16M4.5 9h16M3.5 15h16",
  inbox: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 2.5h5L16 13h5",
  key: "M8 11a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM11.3 12.3 20 3.6M16.5 7l3 3",
  list: "M9 6h11M9 12h11M9 18h11M4 6h.5M4 12h.5M4 18h.5",
  menu: "M4 6h16M4 12h16M4 18h16",
  plus: "M12 5v14M5 12h14",
  push: "M7 3h10v18H7zM11 17.5h2",
  replay: "M4 5v5h5M4.5 10A8 8 0 1 1 5 15.5",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14ZM16 16l4.5 4.5",
  send: "M21 3 3 10l7.5 3.5L14 21l7-18ZM10.5 13.5 21 3",
  shield: "M12 3 4.5 6v6c0 4.5 3 7.5 7.5 9 4.5-1.5 7.5-4.5 7.5-9V6L12 3ZM9 12l2.2 2.2L15 10",
  sms: "M4 5h16v11H9l-5 4V5Z",
  tag: "M3.5 3.5h8l9 9-8 8-9-9v-8ZM8 8h.2",
  template: "M4 4h16v16H4zM4 9.5h16M10 9.5V20",
  upload: "M12 15V4M8 8l4-4 4 4M4 17v3h16v-3",
  users: "M9 4.5a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7ZM3 20c0-3.5 2.5-5.5 6-5.5s6 2 6 5.5M16 4.8a3.5 3.5 0 0 1 0 6.4M18 15c2 .8 3 2.5 3 5",
  webhook: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0V8ZM12 18v3",
};

/** @param {string} name */
export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
