// What the server sends, as far as the inbox reads it.

export interface Action {
  id: string;
  label: string;
  url?: string;
}

export interface Item {
  id: string;
  created_at: string;
  title?: string;
  body: string;
  url?: string;
  actions?: Action[];
  category?: string;
  priority: "low" | "normal" | "high" | "critical";
  collapse_key?: string;
  sensitive?: boolean;
  read?: boolean;
}

export interface Page {
  items: Item[];
  next: string | null;
}

export interface Me {
  app: string;
  user: string;
  user_name: string | null;
  push_token: string | null;
  web_push_key: string | null;
  gateways: string[];
}

export interface Engagement {
  id: string;
  event: "opened" | "clicked" | "dismissed";
  action?: string;
}

export type Frame =
  | { type: "welcome" }
  | ({ type: "notification" } & Item)
  | { type: "synced"; unread: string[] }
  | { type: "update"; id: string; state: string }
  | ({ type: "recorded" } & Engagement);

export interface Push {
  silent?: boolean;
  title?: string | null;
  body?: string;
  tag?: string;
  noroshi: { id: string; url?: string; actions?: Action[] };
}
