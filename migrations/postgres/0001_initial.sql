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
    quiet      TEXT,
    data       TEXT,
    created_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    UNIQUE (app_id, id)
);
CREATE INDEX users_by_zone ON users (app_id, timezone) WHERE timezone IS NOT NULL;
CREATE INDEX users_without_zone ON users (app_id) WHERE timezone IS NULL;
CREATE INDEX users_by_phone ON users (app_id, phone) WHERE phone IS NOT NULL;
CREATE INDEX users_by_email ON users (app_id, lower(email COLLATE "C")) WHERE email IS NOT NULL;

-- Keyed by the app's own user id or an address's hash, so that it outlives the user's row.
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
    marks       BIGINT NOT NULL, -- the bits of `Marks`
    erase_at    BIGINT, -- when to see whether sensitive content can go; NULL once it has
    route       TEXT NOT NULL,
    category    TEXT,
    topic       TEXT,
    template    TEXT,
    template_id BIGINT, -- the versions that it was accepted with
    layout_id   BIGINT,
    bare_email  TEXT,
    bare_phone  TEXT,
    content     TEXT NOT NULL,
    extras      TEXT
);
CREATE INDEX notifications_by_app ON notifications (app_id, id);
CREATE INDEX notifications_to_erase ON notifications (erase_at) WHERE erase_at IS NOT NULL;

-- One person's progress along a notification's route, and its place in their inbox.
CREATE TABLE recipients (
    notification_id BIGINT NOT NULL,
    user_key        BIGINT NOT NULL, -- 0 for a bare address
    queue           BIGINT NOT NULL, -- app * 1000 + outlet * 10 + lane
    inbox           BIGINT NOT NULL, -- 0 absent, 1 waiting for an ack, 2 unread, 3 read, 4 only listed
    resends         BIGINT NOT NULL,
    start_at        BIGINT, -- once quiet hours have put it off
    due_at          BIGINT,
    sent_at         BIGINT,
    acked_at        BIGINT,
    confirmed_at    BIGINT,
    read_at         BIGINT,
    opened_at       BIGINT, -- this and the next two are on a desktop
    clicked_at      BIGINT,
    dismissed_at    BIGINT,
    ended_at        BIGINT,
    turns           TEXT NOT NULL, -- a letter of `Turn` per leg
    ended           TEXT,
    action          TEXT,
    collapse_key    TEXT COLLATE "C",
    content         TEXT, -- what a template gave for their inbox
    fault           TEXT, -- or why it gave nothing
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
    engagement      TEXT,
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

CREATE TABLE consent_changes (
    app_id     BIGINT NOT NULL,
    user_id    TEXT COLLATE "C" NOT NULL,
    id         BIGINT NOT NULL,
    channel    TEXT NOT NULL,
    category   TEXT NOT NULL,
    turned_on  BIGINT NOT NULL,
    source     TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, user_id, id)
);

CREATE TABLE categories (
    app_id   BIGINT NOT NULL,
    name     TEXT COLLATE "C" NOT NULL, -- '' for the whole app
    settings TEXT NOT NULL,
    PRIMARY KEY (app_id, name)
);

CREATE TABLE templates (
    app_id     BIGINT NOT NULL,
    name       TEXT COLLATE "C" NOT NULL,
    version_id BIGINT NOT NULL,
    PRIMARY KEY (app_id, name)
);

-- A row never changes, and outlives its template.
CREATE TABLE template_versions (
    id         BIGINT PRIMARY KEY,
    app_id     BIGINT NOT NULL,
    name       TEXT COLLATE "C" NOT NULL,
    version    BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    source     TEXT NOT NULL,
    UNIQUE (app_id, name, version)
);

CREATE TABLE topic_members (
    app_id   BIGINT NOT NULL,
    topic    TEXT COLLATE "C" NOT NULL,
    user_key BIGINT NOT NULL,
    PRIMARY KEY (app_id, topic, user_key)
);
CREATE INDEX topics_by_user ON topic_members (user_key, topic);

-- A notification to a topic that has not reached all of its members.
CREATE TABLE fan_outs (
    notification_id BIGINT PRIMARY KEY,
    lane            BIGINT NOT NULL,
    after_user      BIGINT NOT NULL,
    due_at          BIGINT NOT NULL,
    zones           TEXT NOT NULL,
    collapse_key    TEXT
);
CREATE INDEX fan_outs_due ON fan_outs (due_at);
CREATE INDEX fan_outs_to_replace ON fan_outs (collapse_key) WHERE collapse_key IS NOT NULL;

CREATE TABLE cap_usage (
    user_key BIGINT PRIMARY KEY,
    counters TEXT NOT NULL
);

-- Only those that are open.
CREATE TABLE digests (
    id       BIGINT PRIMARY KEY,
    app_id   BIGINT NOT NULL,
    user_key BIGINT NOT NULL,
    category TEXT COLLATE "C" NOT NULL,
    channel  TEXT NOT NULL,
    grouped  TEXT COLLATE "C" NOT NULL,
    size     BIGINT NOT NULL,
    held     BIGINT NOT NULL DEFAULT 0, -- 1 once only quiet hours keep it open
    due_at   BIGINT NOT NULL,
    UNIQUE (user_key, category, channel, grouped)
);
CREATE INDEX digests_due ON digests (due_at);
CREATE INDEX digests_due_by_app ON digests (app_id, due_at);

CREATE TABLE digest_items (
    notification_id BIGINT NOT NULL,
    user_key        BIGINT NOT NULL,
    leg             BIGINT NOT NULL,
    created_at      BIGINT NOT NULL,
    digest_id       BIGINT, -- while that is open
    sent_in         BIGINT,
    PRIMARY KEY (notification_id, user_key, leg)
);
CREATE INDEX digest_items_waiting ON digest_items (digest_id) WHERE digest_id IS NOT NULL;
CREATE INDEX digest_items_sent ON digest_items (sent_in) WHERE sent_in IS NOT NULL;

CREATE TABLE schedules (
    app_id            BIGINT NOT NULL,
    name              TEXT COLLATE "C" NOT NULL,
    covered_until     BIGINT NOT NULL, -- every run up to here has been dealt with
    due_at            BIGINT,
    last_run_at       BIGINT,
    last_notification BIGINT,
    last_error        TEXT,
    user_key          BIGINT, -- if it is for one user alone
    settings          TEXT NOT NULL,
    PRIMARY KEY (app_id, name)
);
CREATE INDEX schedules_due ON schedules (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX schedules_due_by_app ON schedules (app_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX schedules_by_user ON schedules (user_key) WHERE user_key IS NOT NULL;
-- Their next runs are worked out again, in the new zone.
CREATE FUNCTION retime_schedules() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    UPDATE schedules SET due_at = NEW.updated_at, covered_until = NEW.updated_at WHERE user_key = NEW.user_key AND due_at > NEW.updated_at;
    RETURN NULL;
END $$;
CREATE TRIGGER zone_changed AFTER UPDATE OF timezone ON users
    FOR EACH ROW WHEN (OLD.timezone IS DISTINCT FROM NEW.timezone) EXECUTE FUNCTION retime_schedules();

CREATE TABLE rate_limits (
    app_id  BIGINT NOT NULL,
    app_key TEXT COLLATE "C" NOT NULL, -- '' for all of the app's keys together
    calls   BIGINT NOT NULL,
    per     BIGINT NOT NULL,
    burst   BIGINT NOT NULL,
    full_at BIGINT NOT NULL, -- in microseconds
    PRIMARY KEY (app_id, app_key)
);

-- Deleted users whose part of the log is still to be erased, and how far that has got.
CREATE TABLE erasures (
    user_key BIGINT PRIMARY KEY,
    inbox    BIGINT NOT NULL,
    after_id BIGINT NOT NULL
);

-- Each count is here twice, for the hour and for the day in which its notification was accepted.
CREATE TABLE stats (
    app_id           BIGINT NOT NULL,
    period           BIGINT NOT NULL,
    start_at         BIGINT NOT NULL,
    channel          TEXT NOT NULL,
    category         TEXT COLLATE "C" NOT NULL,
    template         TEXT COLLATE "C" NOT NULL,
    shard            BIGINT NOT NULL,
    recipients       BIGINT NOT NULL,
    accepted         BIGINT NOT NULL,
    sent             BIGINT NOT NULL,
    delivered        BIGINT NOT NULL,
    opened           BIGINT NOT NULL,
    clicked          BIGINT NOT NULL,
    failed           BIGINT NOT NULL,
    skipped          BIGINT NOT NULL,
    canceled         BIGINT NOT NULL,
    expired          BIGINT NOT NULL,
    captured         BIGINT NOT NULL,
    unsubscribed     BIGINT NOT NULL,
    opens            BIGINT NOT NULL,
    automatic_opens  BIGINT NOT NULL,
    clicks           BIGINT NOT NULL,
    automatic_clicks BIGINT NOT NULL,
    PRIMARY KEY (app_id, period, start_at, channel, category, template, shard)
);
