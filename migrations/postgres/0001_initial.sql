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
    healthy_since BIGINT, -- NULL while it cannot reach the bus
    seen_at       BIGINT NOT NULL
);

CREATE TABLE apps (
    id         BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL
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
    phone      TEXT,
    name       TEXT,
    locale     TEXT,
    timezone   TEXT,
    data       TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (app_id, id)
);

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
    token_hash        BYTEA NOT NULL,
    login_code_hash   BYTEA,
    linked_token_hash BYTEA, -- the token that the login code was traded for
    last_seen_at      BIGINT,
    registered_at     BIGINT NOT NULL,
    created_at        BIGINT NOT NULL
);
CREATE INDEX devices_by_user ON devices (user_key);
CREATE INDEX phones_by_user ON devices (user_key) WHERE push_token IS NOT NULL;
CREATE UNIQUE INDEX push_token_owner ON devices (app_id, push_token) WHERE push_token IS NOT NULL;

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
    route       TEXT NOT NULL,
    category    TEXT,
    bare_email  TEXT,
    bare_phone  TEXT,
    content     TEXT NOT NULL,
    extras      TEXT
);

-- One person's progress along a notification's route, and its place in their inbox.
CREATE TABLE recipients (
    notification_id BIGINT NOT NULL,
    user_key        BIGINT NOT NULL, -- 0 for a bare address
    queue           BIGINT NOT NULL, -- app * 1000 + outlet * 10 + lane
    inbox           BIGINT NOT NULL, -- 0 absent, 1 waiting for an ack, 2 unread, 3 read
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
    caller          BIGINT, -- the node with a call in flight; 0 once that node has died
    due_at          BIGINT,
    created_at      BIGINT NOT NULL,
    updated_at      BIGINT NOT NULL,
    status          TEXT NOT NULL DEFAULT 'queued',
    reason          TEXT,
    calls           TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX deliveries_by_recipient ON deliveries (notification_id, user_key);
CREATE INDEX deliveries_due ON deliveries (queue, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX deliveries_in_flight ON deliveries (caller) WHERE caller IS NOT NULL;

CREATE TABLE idempotency_keys (
    app_id          BIGINT NOT NULL,
    id              TEXT COLLATE "C" NOT NULL,
    request_hash    BYTEA NOT NULL,
    notification_id BIGINT NOT NULL, -- 0 for the key of a whole batch
    created_at      BIGINT NOT NULL,
    PRIMARY KEY (app_id, id)
);
CREATE INDEX idempotency_keys_by_age ON idempotency_keys (created_at);
