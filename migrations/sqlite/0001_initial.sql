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
    data       TEXT,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    UNIQUE (app_id, id)
) STRICT;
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
    sensitive   INTEGER NOT NULL,
    erase_at    INTEGER,
    route       TEXT NOT NULL,
    category    TEXT,
    bare_email  TEXT,
    bare_phone  TEXT,
    content     TEXT NOT NULL,
    extras      TEXT
) STRICT;
CREATE INDEX notifications_to_erase ON notifications (erase_at) WHERE erase_at IS NOT NULL;

CREATE TABLE recipients (
    notification_id INTEGER NOT NULL,
    user_key        INTEGER NOT NULL,
    queue           INTEGER NOT NULL,
    inbox           INTEGER NOT NULL,
    resends         INTEGER NOT NULL,
    outlives_ack    INTEGER NOT NULL,
    due_at          INTEGER,
    sent_at         INTEGER,
    acked_at        INTEGER,
    confirmed_at    INTEGER,
    read_at         INTEGER,
    clicked_at      INTEGER,
    dismissed_at    INTEGER,
    ended_at        INTEGER,
    turns           TEXT NOT NULL,
    ended           TEXT,
    action          TEXT,
    collapse_key    TEXT,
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
