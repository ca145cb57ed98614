-- The columns are explained in ../postgres/0001_initial.sql.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE nodes (
    id            INTEGER PRIMARY KEY,
    gateway_url   TEXT,
    dispatches    INTEGER NOT NULL,
    healthy_since INTEGER,
    seen_at       INTEGER NOT NULL
) STRICT;

CREATE TABLE apps (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    name       TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,

    email_login     INTEGER NOT NULL DEFAULT 0,
    login_minute    INTEGER NOT NULL DEFAULT 0,
    login_addresses INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE app_keys (
    id          TEXT PRIMARY KEY,
    app_id      INTEGER NOT NULL REFERENCES apps,
    secret_hash BLOB NOT NULL,
    scope       TEXT NOT NULL,
    name        TEXT,
    created_at  INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX app_keys_by_app ON app_keys (app_id, id);

CREATE TABLE users (
    user_key   INTEGER PRIMARY KEY AUTOINCREMENT,
    app_id     INTEGER NOT NULL,
    id         TEXT NOT NULL,
    email      TEXT,
    phone      TEXT,
    name       TEXT,
    locale     TEXT,
    timezone   TEXT,
    quiet      TEXT,
    data       TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    UNIQUE (app_id, id)
) STRICT;
CREATE INDEX users_by_zone ON users (app_id, timezone) WHERE timezone IS NOT NULL;
CREATE INDEX users_without_zone ON users (app_id) WHERE timezone IS NULL;
CREATE INDEX users_by_phone ON users (app_id, phone) WHERE phone IS NOT NULL;
CREATE INDEX users_by_email ON users (app_id, lower(email)) WHERE email IS NOT NULL;

CREATE TABLE opt_outs (
    app_id     INTEGER NOT NULL,
    user_id    TEXT NOT NULL,
    channel    TEXT NOT NULL,
    category   TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (app_id, user_id, channel, category)
) STRICT, WITHOUT ROWID;

CREATE TABLE devices (
    id                INTEGER PRIMARY KEY,
    app_id            INTEGER NOT NULL,
    user_key          INTEGER NOT NULL,
    platform          TEXT NOT NULL,
    name              TEXT,
    push_token        TEXT,
    environment       TEXT,
    browser_keys      TEXT,
    installation      TEXT,
    parent_id         INTEGER,
    token_hash        BLOB NOT NULL,
    login_code_hash   BLOB,
    linked_token_hash BLOB,
    last_seen_at      INTEGER,
    registered_at     INTEGER NOT NULL,
    created_at        INTEGER NOT NULL
) STRICT;
CREATE INDEX devices_by_user ON devices (user_key);
CREATE INDEX unused_inbox_links ON devices (registered_at) WHERE parent_id IS NOT NULL AND login_code_hash IS NOT NULL;
CREATE INDEX phones_by_user ON devices (user_key) WHERE push_token IS NOT NULL;
CREATE UNIQUE INDEX push_token_owner ON devices (app_id, push_token) WHERE push_token IS NOT NULL;

CREATE TABLE email_logins (
    app_id       INTEGER NOT NULL,
    address_hash BLOB NOT NULL,
    user_key     INTEGER,
    code_hash    BLOB NOT NULL,
    issued_at    INTEGER NOT NULL,
    tries_left   INTEGER NOT NULL,
    since        INTEGER NOT NULL,
    codes        INTEGER NOT NULL,
    misses       INTEGER NOT NULL,
    PRIMARY KEY (app_id, address_hash)
) STRICT, WITHOUT ROWID;
CREATE INDEX email_logins_by_age ON email_logins (issued_at);

CREATE TABLE connections (
    id        INTEGER PRIMARY KEY,
    node      INTEGER NOT NULL,
    user_key  INTEGER NOT NULL,
    device_id INTEGER NOT NULL,
    opened_at INTEGER NOT NULL,
    revoked   INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX connections_by_user ON connections (user_key);
CREATE INDEX connections_by_node ON connections (node, revoked);

CREATE TABLE notifications (
    id          INTEGER PRIMARY KEY,
    app_id      INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    start_at    INTEGER NOT NULL,
    expires_at  INTEGER NOT NULL,
    canceled_at INTEGER,
    priority    TEXT NOT NULL,
    silent      INTEGER NOT NULL,
    marks       INTEGER NOT NULL,
    erase_at    INTEGER,
    route       TEXT NOT NULL,
    category    TEXT,
    topic       TEXT,
    template    TEXT,
    template_id INTEGER,
    layout_id   INTEGER,
    bare_email  TEXT,
    bare_phone  TEXT,
    content     TEXT NOT NULL,
    extras      TEXT
) STRICT;
CREATE INDEX notifications_by_app ON notifications (app_id, id);
CREATE INDEX notifications_to_erase ON notifications (erase_at) WHERE erase_at IS NOT NULL;

CREATE TABLE recipients (
    notification_id INTEGER NOT NULL,
    user_key        INTEGER NOT NULL,
    queue           INTEGER NOT NULL,
    inbox           INTEGER NOT NULL,
    resends         INTEGER NOT NULL,
    start_at        INTEGER,
    due_at          INTEGER,
    sent_at         INTEGER,
    acked_at        INTEGER,
    confirmed_at    INTEGER,
    read_at         INTEGER,
    opened_at       INTEGER,
    clicked_at      INTEGER,
    dismissed_at    INTEGER,
    ended_at        INTEGER,
    turns           TEXT NOT NULL,
    ended           TEXT,
    action          TEXT,
    collapse_key    TEXT,
    content         TEXT,
    fault           TEXT,
    PRIMARY KEY (notification_id, user_key)
) STRICT, WITHOUT ROWID;
CREATE INDEX recipients_due ON recipients (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX inbox_waiting ON recipients (user_key, notification_id) WHERE inbox = 1;
CREATE INDEX inbox_settled ON recipients (user_key, inbox, notification_id) WHERE inbox <> 1;
CREATE INDEX recipients_to_replace ON recipients (user_key, collapse_key) WHERE collapse_key IS NOT NULL;

CREATE TABLE deliveries (
    id              INTEGER PRIMARY KEY,
    notification_id INTEGER NOT NULL,
    user_key        INTEGER NOT NULL,
    leg             INTEGER NOT NULL,
    queue           INTEGER NOT NULL,
    device_id       INTEGER,
    attempt         INTEGER NOT NULL DEFAULT 0,
    replayed_after  INTEGER NOT NULL DEFAULT 0,
    caller          INTEGER,
    due_at          INTEGER,
    created_at      INTEGER NOT NULL,
    updated_at      INTEGER NOT NULL,
    status          TEXT NOT NULL DEFAULT 'queued',
    reason          TEXT,
    provider        TEXT,
    receipts        TEXT,
    engagement      TEXT,
    calls           TEXT NOT NULL DEFAULT '[]'
) STRICT;
CREATE INDEX deliveries_by_recipient ON deliveries (notification_id, user_key);
CREATE INDEX deliveries_due ON deliveries (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deliveries_in_flight ON deliveries (caller) WHERE caller IS NOT NULL;
CREATE INDEX deliveries_failed ON deliveries ((queue / 1000), reason, id) WHERE status = 'failed';

CREATE TABLE idempotency_keys (
    app_id          INTEGER NOT NULL,
    id              TEXT NOT NULL,
    request_hash    BLOB NOT NULL,
    notification_id INTEGER NOT NULL,
    created_at      INTEGER NOT NULL,
    PRIMARY KEY (app_id, id)
) STRICT, WITHOUT ROWID;
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

CREATE TABLE suppressions (
    app_id     INTEGER NOT NULL,
    address    TEXT NOT NULL,
    reason     TEXT NOT NULL,
    provider   TEXT,
    detail     TEXT,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (app_id, address)
) STRICT, WITHOUT ROWID;

CREATE TABLE mail_counts (
    app_id     INTEGER NOT NULL,
    domain     TEXT NOT NULL,
    day        INTEGER NOT NULL,
    shard      INTEGER NOT NULL,
    messages   INTEGER NOT NULL,
    bounced    INTEGER NOT NULL,
    complained INTEGER NOT NULL,
    deferred   INTEGER NOT NULL,
    worsened   INTEGER NOT NULL,
    PRIMARY KEY (app_id, domain, day, shard)
) STRICT, WITHOUT ROWID;
CREATE INDEX mail_counts_by_age ON mail_counts (day);
CREATE INDEX mail_counts_worsened ON mail_counts (app_id) WHERE worsened = 1;

CREATE TABLE alerts (
    kind        TEXT NOT NULL,
    subject     TEXT NOT NULL,
    waiting     INTEGER NOT NULL,
    detail      TEXT NOT NULL,
    since       INTEGER NOT NULL,
    tried_at    INTEGER,
    reported_at INTEGER,
    PRIMARY KEY (kind, subject)
) STRICT, WITHOUT ROWID;

CREATE TABLE captures (
    delivery_id     INTEGER PRIMARY KEY,
    app_id          INTEGER NOT NULL,
    notification_id INTEGER NOT NULL,
    channel         TEXT NOT NULL,
    address         TEXT NOT NULL,
    message         TEXT NOT NULL,
    created_at      INTEGER NOT NULL
) STRICT;
CREATE INDEX captures_by_app ON captures (app_id, delivery_id);
CREATE INDEX captures_by_age ON captures (created_at);

CREATE TABLE consent_changes (
    app_id     INTEGER NOT NULL,
    user_id    TEXT NOT NULL,
    id         INTEGER NOT NULL,
    channel    TEXT NOT NULL,
    category   TEXT NOT NULL,
    turned_on  INTEGER NOT NULL,
    source     TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (app_id, user_id, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE categories (
    app_id   INTEGER NOT NULL,
    name     TEXT NOT NULL,
    settings TEXT NOT NULL,
    PRIMARY KEY (app_id, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE templates (
    app_id     INTEGER NOT NULL,
    name       TEXT NOT NULL,
    version_id INTEGER NOT NULL,
    PRIMARY KEY (app_id, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE template_versions (
    id         INTEGER PRIMARY KEY,
    app_id     INTEGER NOT NULL,
    name       TEXT NOT NULL,
    version    INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    source     TEXT NOT NULL,
    UNIQUE (app_id, name, version)
) STRICT;

CREATE TABLE topic_members (
    app_id   INTEGER NOT NULL,
    topic    TEXT NOT NULL,
    user_key INTEGER NOT NULL,
    PRIMARY KEY (app_id, topic, user_key)
) STRICT, WITHOUT ROWID;
CREATE INDEX topics_by_user ON topic_members (user_key, topic);

CREATE TABLE fan_outs (
    notification_id INTEGER PRIMARY KEY,
    lane            INTEGER NOT NULL,
    after_user      INTEGER NOT NULL,
    due_at          INTEGER NOT NULL,
    zones           TEXT NOT NULL,
    collapse_key    TEXT
) STRICT;
CREATE INDEX fan_outs_due ON fan_outs (due_at);
CREATE INDEX fan_outs_to_replace ON fan_outs (collapse_key) WHERE collapse_key IS NOT NULL;

CREATE TABLE cap_usage (
    user_key INTEGER PRIMARY KEY,
    counters TEXT NOT NULL
) STRICT;

CREATE TABLE digests (
    id       INTEGER PRIMARY KEY,
    app_id   INTEGER NOT NULL,
    user_key INTEGER NOT NULL,
    category TEXT NOT NULL,
    channel  TEXT NOT NULL,
    grouped  TEXT NOT NULL,
    size     INTEGER NOT NULL,
    held     INTEGER NOT NULL DEFAULT 0, -- 1 once only quiet hours keep it open
    due_at   INTEGER NOT NULL,
    UNIQUE (user_key, category, channel, grouped)
) STRICT;
CREATE INDEX digests_due ON digests (due_at);
CREATE INDEX digests_due_by_app ON digests (app_id, due_at);

CREATE TABLE digest_items (
    notification_id INTEGER NOT NULL,
    user_key        INTEGER NOT NULL,
    leg             INTEGER NOT NULL,
    created_at      INTEGER NOT NULL,
    digest_id       INTEGER,
    sent_in         INTEGER,
    PRIMARY KEY (notification_id, user_key, leg)
) STRICT, WITHOUT ROWID;
CREATE INDEX digest_items_waiting ON digest_items (digest_id) WHERE digest_id IS NOT NULL;
CREATE INDEX digest_items_sent ON digest_items (sent_in) WHERE sent_in IS NOT NULL;

CREATE TABLE schedules (
    app_id            INTEGER NOT NULL,
    name              TEXT NOT NULL,
    covered_until     INTEGER NOT NULL,
    due_at            INTEGER,
    last_run_at       INTEGER,
    last_notification INTEGER,
    last_error        TEXT,
    user_key          INTEGER, -- if it is for one user alone
    settings          TEXT NOT NULL,
    PRIMARY KEY (app_id, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX schedules_due ON schedules (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX schedules_due_by_app ON schedules (app_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX schedules_by_user ON schedules (user_key) WHERE user_key IS NOT NULL;
-- Their next runs are worked out again, in the new zone.
CREATE TRIGGER zone_changed AFTER UPDATE OF timezone ON users WHEN OLD.timezone IS NOT NEW.timezone BEGIN
    UPDATE schedules SET due_at = NEW.updated_at, covered_until = NEW.updated_at WHERE user_key = NEW.user_key AND due_at > NEW.updated_at;
END;

CREATE TABLE rate_limits (
    app_id  INTEGER NOT NULL,
    app_key TEXT NOT NULL,
    calls   INTEGER NOT NULL,
    per     INTEGER NOT NULL,
    burst   INTEGER NOT NULL,
    full_at INTEGER NOT NULL,
    PRIMARY KEY (app_id, app_key)
) STRICT, WITHOUT ROWID;

CREATE TABLE erasures (
    user_key INTEGER PRIMARY KEY,
    inbox    INTEGER NOT NULL,
    after_id INTEGER NOT NULL
) STRICT;

CREATE TABLE stats (
    app_id           INTEGER NOT NULL,
    period           INTEGER NOT NULL,
    start_at         INTEGER NOT NULL,
    channel          TEXT NOT NULL,
    category         TEXT NOT NULL,
    template         TEXT NOT NULL,
    shard            INTEGER NOT NULL,
    recipients       INTEGER NOT NULL,
    accepted         INTEGER NOT NULL,
    sent             INTEGER NOT NULL,
    delivered        INTEGER NOT NULL,
    opened           INTEGER NOT NULL,
    clicked          INTEGER NOT NULL,
    failed           INTEGER NOT NULL,
    skipped          INTEGER NOT NULL,
    canceled         INTEGER NOT NULL,
    expired          INTEGER NOT NULL,
    captured         INTEGER NOT NULL,
    unsubscribed     INTEGER NOT NULL,
    opens            INTEGER NOT NULL,
    automatic_opens  INTEGER NOT NULL,
    clicks           INTEGER NOT NULL,
    automatic_clicks INTEGER NOT NULL,
    PRIMARY KEY (app_id, period, start_at, channel, category, template, shard)
) STRICT, WITHOUT ROWID;
