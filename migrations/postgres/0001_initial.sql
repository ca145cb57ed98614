-- Times are milliseconds since 1970 by the database's clock. The busy tables have no foreign keys:
-- each would cost a lookup per row, and only whole transitions write them.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- One row per running process.
CREATE TABLE nodes (
    id            BIGINT PRIMARY KEY,
    gateway_url   TEXT,
    dispatches    BIGINT NOT NULL,
    healthy_since BIGINT, -- NULL while it cannot reach the bus
    seen_at       BIGINT NOT NULL
);

CREATE TABLE apps (
    id         BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,

    email_login     BIGINT NOT NULL DEFAULT 0,
    login_minute    BIGINT NOT NULL DEFAULT 0,
    login_addresses BIGINT NOT NULL DEFAULT 0 -- those that asked for their first code in that minute
);

CREATE TABLE app_keys (
    id          TEXT COLLATE "C" PRIMARY KEY,
    app_id      BIGINT NOT NULL REFERENCES apps,
    secret_hash BYTEA NOT NULL,
    scope       TEXT NOT NULL,
    name        TEXT,
    created_at  BIGINT NOT NULL
);
CREATE INDEX app_keys_by_app ON app_keys (app_id, id);

CREATE TABLE users (
    user_key   BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    app_id     BIGINT NOT NULL,
    id         TEXT COLLATE "C" NOT NULL,
    email      TEXT,
    phone      TEXT COLLATE "C",
    name       TEXT,
    locale     TEXT,
    timezone   TEXT,
    data       TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (app_id, id)
);
CREATE INDEX users_by_phone ON users (app_id, phone) WHERE phone IS NOT NULL;
CREATE INDEX users_by_email ON users (app_id, lower(email COLLATE "C")) WHERE email IS NOT NULL;

-- Keyed by the app's own user id, so that it outlives the user's row.
CREATE TABLE opt_outs (
    app_id     BIGINT NOT NULL,
    user_id    TEXT COLLATE "C" NOT NULL,
    channel    TEXT NOT NULL,
    category   TEXT NOT NULL, -- '' for all
    created_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, user_id, channel, category)
);

CREATE TABLE devices (
    id                BIGINT PRIMARY KEY,
    app_id            BIGINT NOT NULL,
    user_key          BIGINT NOT NULL,
    platform          TEXT NOT NULL,
    name              TEXT,
    push_token        TEXT COLLATE "C",
    environment       TEXT,
    browser_keys      TEXT,
    installation      TEXT,
    parent_id         BIGINT, -- for a browser from an inbox link: the device that asked, or 0 for the app
    token_hash        BYTEA NOT NULL,
    login_code_hash   BYTEA,
    linked_token_hash BYTEA, -- the token that the login code was traded for
    last_seen_at      BIGINT,
    registered_at     BIGINT NOT NULL,
    created_at        BIGINT NOT NULL
);
CREATE INDEX devices_by_user ON devices (user_key);
CREATE INDEX unused_inbox_links ON devices (registered_at) WHERE parent_id IS NOT NULL AND login_code_hash IS NOT NULL;
CREATE INDEX phones_by_user ON devices (user_key) WHERE push_token IS NOT NULL;
CREATE UNIQUE INDEX push_token_owner ON devices (app_id, push_token) WHERE push_token IS NOT NULL;

CREATE TABLE email_logins (
    app_id       BIGINT NOT NULL,
    address_hash BYTEA NOT NULL, -- strangers' addresses are counted too, and need not be kept
    user_key     BIGINT, -- whom the code was mailed to
    code_hash    BYTEA NOT NULL,
    issued_at    BIGINT NOT NULL,
    tries_left   BIGINT NOT NULL,
    since        BIGINT NOT NULL, -- the start of the day that the next two count
    codes        BIGINT NOT NULL,
    misses       BIGINT NOT NULL,
    PRIMARY KEY (app_id, address_hash)
);
CREATE INDEX email_logins_by_age ON email_logins (issued_at);

CREATE TABLE connections (
    id        BIGINT PRIMARY KEY,
    node      BIGINT NOT NULL,
    user_key  BIGINT NOT NULL,
    device_id BIGINT NOT NULL,
    opened_at BIGINT NOT NULL,
    revoked   BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX connections_by_user ON connections (user_key);
CREATE INDEX connections_by_node ON connections (node, revoked);

CREATE TABLE notifications (
    id          BIGINT PRIMARY KEY,
    app_id      BIGINT NOT NULL,
    created_at  BIGINT NOT NULL,
    start_at    BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL,
    canceled_at BIGINT,
    priority    TEXT NOT NULL,
    silent      BIGINT NOT NULL,
    sensitive   BIGINT NOT NULL,
    erase_at    BIGINT, -- when to see whether sensitive content can go; NULL once it has
    route       TEXT NOT NULL,
    category    TEXT,
    bare_email  TEXT,
    bare_phone  TEXT,
    content     TEXT NOT NULL,
    extras      TEXT
);
CREATE INDEX notifications_to_erase ON notifications (erase_at) WHERE erase_at IS NOT NULL;

-- One person's progress along a notification's route, and its place in their inbox.
CREATE TABLE recipients (
    notification_id BIGINT NOT NULL,
    user_key        BIGINT NOT NULL, -- 0 for a bare address
    queue           BIGINT NOT NULL, -- app * 1000 + outlet * 10 + lane
    inbox           BIGINT NOT NULL, -- 0 absent, 1 waiting for an ack, 2 unread, 3 read, 4 only listed
    resends         BIGINT NOT NULL,
    outlives_ack    BIGINT NOT NULL,
    due_at          BIGINT,
    sent_at         BIGINT,
    acked_at        BIGINT,
    confirmed_at    BIGINT,
    read_at         BIGINT,
    clicked_at      BIGINT,
    dismissed_at    BIGINT,
    ended_at        BIGINT,
    turns           TEXT NOT NULL, -- a letter per leg: Started, Opted out, no Address, Confirmed
    ended           TEXT,
    action          TEXT,
    collapse_key    TEXT COLLATE "C",
    PRIMARY KEY (notification_id, user_key)
);
CREATE INDEX recipients_due ON recipients (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX inbox_waiting ON recipients (user_key, notification_id) WHERE inbox = 1;
CREATE INDEX inbox_settled ON recipients (user_key, inbox, notification_id) WHERE inbox <> 1;
CREATE INDEX recipients_to_replace ON recipients (user_key, collapse_key) WHERE collapse_key IS NOT NULL;

-- One message for a provider to carry.
CREATE TABLE deliveries (
    id              BIGINT PRIMARY KEY,
    notification_id BIGINT NOT NULL,
    user_key        BIGINT NOT NULL,
    leg             BIGINT NOT NULL,
    queue           BIGINT NOT NULL,
    device_id       BIGINT,
    attempt         BIGINT NOT NULL DEFAULT 0,
    replayed_after  BIGINT NOT NULL DEFAULT 0, -- attempts before the last replay
    caller          BIGINT, -- the node with a call in flight; 0 once that node has died
    due_at          BIGINT,
    created_at      BIGINT NOT NULL,
    updated_at      BIGINT NOT NULL,
    status          TEXT NOT NULL DEFAULT 'queued',
    reason          TEXT,
    provider        TEXT,
    receipts        TEXT,
    calls           TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX deliveries_by_recipient ON deliveries (notification_id, user_key);
CREATE INDEX deliveries_due ON deliveries (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deliveries_in_flight ON deliveries (caller) WHERE caller IS NOT NULL;
CREATE INDEX deliveries_failed ON deliveries ((queue / 1000), reason, id) WHERE status = 'failed';

CREATE TABLE idempotency_keys (
    app_id          BIGINT NOT NULL,
    id              TEXT COLLATE "C" NOT NULL,
    request_hash    BYTEA NOT NULL,
    notification_id BIGINT NOT NULL, -- 0 for the key of a whole batch
    created_at      BIGINT NOT NULL,
    PRIMARY KEY (app_id, id)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);

CREATE TABLE suppressions (
    app_id     BIGINT NOT NULL, -- 0 for a STOP to a provider that all apps share
    address    TEXT COLLATE "C" NOT NULL,
    reason     TEXT NOT NULL,
    provider   TEXT,
    detail     TEXT,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, address)
);

CREATE TABLE mail_counts (
    app_id     BIGINT NOT NULL,
    domain     TEXT COLLATE "C" NOT NULL,
    day        BIGINT NOT NULL,
    shard      BIGINT NOT NULL, -- so that nodes do not wait for each other on a busy domain
    messages   BIGINT NOT NULL,
    bounced    BIGINT NOT NULL,
    complained BIGINT NOT NULL,
    deferred   BIGINT NOT NULL,
    worsened   BIGINT NOT NULL, -- 1 until a dispatcher has looked at the rates
    PRIMARY KEY (app_id, domain, day, shard)
);
CREATE INDEX mail_counts_by_age ON mail_counts (day);
CREATE INDEX mail_counts_worsened ON mail_counts (app_id) WHERE worsened = 1;

CREATE TABLE alerts (
    kind        TEXT NOT NULL,
    subject     TEXT COLLATE "C" NOT NULL,
    waiting     BIGINT NOT NULL, -- how often it happened since it was last reported
    detail      TEXT NOT NULL,
    since       BIGINT NOT NULL,
    tried_at    BIGINT,
    reported_at BIGINT,
    PRIMARY KEY (kind, subject)
);

-- What a server in sandbox mode would have sent.
CREATE TABLE captures (
    delivery_id     BIGINT PRIMARY KEY,
    app_id          BIGINT NOT NULL,
    notification_id BIGINT NOT NULL,
    channel         TEXT NOT NULL,
    address         TEXT NOT NULL,
    message         TEXT NOT NULL,
    created_at      BIGINT NOT NULL
);
CREATE INDEX captures_by_app ON captures (app_id, delivery_id);
CREATE INDEX captures_by_age ON captures (created_at);
