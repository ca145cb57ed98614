// What the server sends, as far as the console reads it.

declare namespace Api {
  type Channel = "desktop" | "push" | "sms" | "email";
  type Role = "admin" | "viewer";
  type Json = Record<string, any>;

  interface Page<T> {
    items: T[];
    next: string | null;
  }

  interface Session {
    name: string;
    role: Role;
    csrf: string;
    version: string;
    public_url: string;
    sandbox: boolean;
    gateways: string[];
    providers: { name: string; channel: Channel }[];
  }

  interface App {
    id: number | string;
    name: string;
    sandbox: boolean;
  }

  interface Operator {
    name: string;
    role: Role;
    joined: boolean;
    created_at: string;
  }

  interface AuditEntry {
    at: string;
    operator: string;
    app: string | null;
    action: string;
    request: string;
    status: number | null;
    address: string | null;
  }

  interface Calls {
    accepted: number;
    refused: number;
    deferred: number;
    unknown: number;
    millis: number;
  }

  interface Vitals {
    nodes: { id: number | string; roles: string[]; connections: number }[];
    backlog: { channel: string; rows: number; oldest_seconds: number }[];
    providers: { name: string; channel: string; breaker_open: boolean }[];
    minutes: { at: string; connections: number; backlog: number; providers: Record<string, Calls> }[];
  }

  type Figures = Record<
    "accepted" | "sent" | "delivered" | "captured" | "skipped" | "failed" | "expired" | "opened" | "clicked",
    number
  >;

  interface Stats {
    since: string;
    until: string;
    total: Figures;
    items: (Figures & { time: string; channel: Channel })[];
  }

  interface Entry {
    at: string;
    event: string;
    provider?: string;
    detail?: string;
    cause?: string;
    reference?: string;
  }

  interface Delivery {
    id?: string;
    notification: string;
    /** These two come only from a search. */
    accepted_at?: string;
    summary?: string | null;
    user: string | null;
    address?: string;
    channel: Channel;
    status: string;
    reason: string | null;
    provider?: string;
    due_at?: string;
    digest?: string;
    opened_at?: string;
    clicked_at?: string;
    timeline: Entry[];
  }

  interface DeadLetter {
    id: string;
    notification: string;
    user: string | null;
    channel: Channel;
    reason: string;
    provider: string | null;
    failed_at: string;
    timeline: Entry[];
  }

  interface Step {
    channel: Channel;
    after: string;
    unless: string;
  }

  interface Broadcast {
    status: string;
    reached: number;
    total: number | null;
    rate: string | null;
    error: string | null;
  }

  interface Notification {
    id: string;
    title?: string;
    body?: string;
    url?: string;
    data?: Json;
    category?: string;
    priority: string;
    sensitive?: boolean;
    topic?: string;
    list?: string;
    broadcast?: Broadcast;
    template?: string;
    template_version?: number;
    channels: Channel[];
    fallback: Step[];
    created_at: string;
    send_at: string;
    expires_at: string;
    canceled_at: string | null;
    counts: Record<string, number>;
    deliveries: Delivery[];
    next: string | null;
  }

  interface Capture {
    id: string;
    notification: string;
    channel: Channel;
    address: string;
    message: Json;
    created_at: string;
  }

  interface Profile {
    id?: string | null;
    email?: string | null;
    phone?: string | null;
    name?: string | null;
    locale?: string | null;
    timezone?: string | null;
    data?: Json | null;
  }

  interface User extends Profile {
    id: string;
    created_at: string;
    updated_at: string;
  }

  interface Device {
    id: string;
    platform: string;
    name: string | null;
    connected: boolean;
    last_seen_at: string | null;
    created_at: string;
  }

  type Switches = Partial<Record<Channel, boolean>>;

  interface Preferences {
    channels: Switches;
    categories: Record<string, { channels?: Switches }>;
    quiet_hours?: { start: string; end: string } | null;
  }

  interface ConsentChange {
    at: string;
    channel: Channel;
    category: string | null;
    on: boolean;
    source: string;
  }

  interface Suppression {
    address: string;
    channel: Channel;
    reason: string;
    provider: string | null;
    detail: string | null;
    created_at: string;
  }

  interface Rendered {
    title?: string | null;
    body?: string | null;
    url?: string | null;
    html?: string | null;
  }

  interface Template extends Rendered {
    variants?: (Rendered & { channel?: Channel | null; locale?: string | null })[];
    layout?: string | null;
    clients?: Json | null;
  }

  interface SavedTemplate extends Template {
    name: string;
    version: number;
    created_at: string;
  }

  interface Cap {
    limit: number;
    per: string;
    channels?: Channel[];
  }

  interface Category {
    name: string;
    title: string | null;
    channels: Channel[] | null;
    fallback: Step[] | null;
    required: boolean;
    unsubscribe: boolean;
    track_opens: boolean;
    track_clicks: boolean;
    cap: Cap | null;
    digest: Json[];
  }

  interface Schedule {
    name: string;
    cron: string;
    timezone: string;
    missed: string;
    paused: boolean;
    notification: Json;
    next_run_at: string | null;
    last_run_at: string | null;
    last_notification: string | null;
    last_error: string | null;
  }

  interface Column {
    header: string;
    field: string;
  }

  interface Job {
    id: string;
    status: string;
    created_at: string;
    error: string | null;
  }

  interface Import extends Job {
    imported: number;
    rejected: number;
    progress: number;
    list: string | null;
    topic: string | null;
    columns: Column[];
  }

  interface Export extends Job {
    of: string;
    format: string;
    rows: number;
  }

  interface List {
    name: string;
    rows: number;
    columns: Column[];
    import: string;
  }

  interface ListRow {
    line: number;
    row: Profile;
  }

  interface Webhook {
    name: string;
    url: string;
    types: string[];
    paused: boolean;
    secret?: string;
    behind: number;
    failures_in_a_row: number;
    disabled: string | null;
  }

  interface WebhookMessage {
    id: string;
    type: string;
    status: string;
    next_attempt_at: string | null;
    attempts: { at: string; status: number | null; detail: string | null; milliseconds: number }[];
  }

  interface Key {
    key: string;
    secret?: string;
    token?: string;
    scope: string;
    name: string | null;
    to?: string | { topic: string } | null;
    category?: string | null;
    created_at: string;
  }
}
