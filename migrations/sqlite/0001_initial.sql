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

    sandbox_of      INTEGER,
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
    recipient   TEXT,
    category    TEXT,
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
CREATE INDEX users_by_app ON users (app_id, user_key) WHERE user_key > 0;
CREATE INDEX users_by_zone ON users (app_id, timezone) WHERE timezone IS NOT NULL;
CREATE INDEX users_without_zone ON users (app_id) WHERE timezone IS NULL;
CREATE INDEX users_by_phone ON users (app_id, phone) WHERE phone IS NOT NULL;
-- Addresses come in no order, so in one index each step of an import would rewrite most of its pages.
-- This one has a part for every 131,072 users, and a search through the view looks in each.
CREATE INDEX users_by_email ON users (app_id, user_key >> 17, lower(email)) WHERE email IS NOT NULL;
CREATE VIEW users_with_email AS
SELECT * FROM users INDEXED BY users_by_email WHERE email IS NOT NULL AND user_key >> 17 IN (
    WITH RECURSIVE parts (part) AS (SELECT max(user_key) >> 17 FROM users UNION ALL SELECT part - 1 FROM parts WHERE part > 0)
    SELECT part FROM parts
);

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
    list_id     INTEGER,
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
    counted         INTEGER,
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

CREATE TABLE broadcasts (
    notification_id INTEGER PRIMARY KEY,
    app_id          INTEGER NOT NULL,
    lane            INTEGER NOT NULL,
    list_id         INTEGER,
    after_job       INTEGER,
    after_key       INTEGER NOT NULL DEFAULT 0,
    reached         INTEGER NOT NULL DEFAULT 0,
    total           INTEGER,
    next_piece_at   INTEGER NOT NULL,
    revisit_from    INTEGER,
    due_at          INTEGER,
    ended_at        INTEGER,
    zones           TEXT NOT NULL,
    collapse_key    TEXT,
    rate            TEXT,
    notify          TEXT,
    error           TEXT
) STRICT;
CREATE INDEX broadcasts_due ON broadcasts (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX broadcasts_due_by_app ON broadcasts (app_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX broadcasts_by_app ON broadcasts (app_id, notification_id) WHERE notification_id > 0;
CREATE INDEX broadcasts_by_list ON broadcasts (list_id) WHERE list_id IS NOT NULL;
CREATE INDEX broadcasts_to_replace ON broadcasts (collapse_key) WHERE collapse_key IS NOT NULL;

CREATE TABLE broadcast_counts (
    notification_id INTEGER NOT NULL,
    name            TEXT NOT NULL,
    shard           INTEGER NOT NULL,
    amount          INTEGER NOT NULL,
    PRIMARY KEY (notification_id, name, shard)
) STRICT, WITHOUT ROWID;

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

CREATE TABLE jobs (
    id         INTEGER PRIMARY KEY,
    app_id     INTEGER NOT NULL,
    kind       TEXT NOT NULL,
    status     TEXT NOT NULL,
    place      INTEGER,
    runner     INTEGER,
    turn_at    INTEGER NOT NULL,
    adds_to    TEXT,
    bytes      INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    started_at INTEGER,
    ended_at   INTEGER,
    clear_at   INTEGER,
    task       TEXT NOT NULL,
    headway    TEXT NOT NULL,
    error      TEXT
) STRICT;
CREATE INDEX jobs_by_app ON jobs (app_id, kind, id);
CREATE INDEX jobs_queued ON jobs (app_id, place) WHERE place IS NOT NULL;
CREATE INDEX jobs_by_age ON jobs (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX jobs_to_clear ON jobs (clear_at) WHERE clear_at IS NOT NULL;

CREATE TABLE job_files (
    id      INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id  INTEGER NOT NULL,
    ends_at INTEGER NOT NULL,
    part    TEXT NOT NULL,
    UNIQUE (job_id, ends_at)
) STRICT;

CREATE TABLE job_rejections (
    job_id INTEGER NOT NULL,
    line   INTEGER NOT NULL,
    reason TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (job_id, line)
) STRICT, WITHOUT ROWID;

CREATE TABLE lists (
    id     INTEGER PRIMARY KEY AUTOINCREMENT,
    app_id INTEGER NOT NULL,
    name   TEXT NOT NULL,
    job_id INTEGER NOT NULL UNIQUE,
    state  TEXT NOT NULL,
    size   INTEGER NOT NULL DEFAULT 0,
    layout TEXT NOT NULL
) STRICT;
CREATE INDEX lists_by_name ON lists (app_id, name, id);
CREATE INDEX lists_given_up ON lists (id) WHERE state IN ('replaced', 'deleted');

CREATE TABLE list_rows (
    id       INTEGER PRIMARY KEY,
    user_key INTEGER,
    email    TEXT,
    phone    TEXT,
    name     TEXT,
    locale   TEXT,
    timezone TEXT,
    own_id   TEXT,
    data     TEXT
) STRICT;
CREATE INDEX list_rows_by_user ON list_rows (user_key) WHERE user_key IS NOT NULL;

CREATE TABLE list_people (
    list_id INTEGER NOT NULL,
    person  INTEGER NOT NULL,
    line    INTEGER NOT NULL,
    PRIMARY KEY (list_id, person)
) STRICT, WITHOUT ROWID;

CREATE TABLE changes (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    app_id   INTEGER NOT NULL,
    at       INTEGER NOT NULL DEFAULT (CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER)),
    entries  INTEGER NOT NULL DEFAULT 1,
    user_key INTEGER,
    entity   TEXT,
    verb     TEXT,
    user_id  TEXT,
    subject  TEXT NOT NULL DEFAULT '',
    state    TEXT,
    events   BLOB
) STRICT;
CREATE INDEX changes_by_user ON changes (user_key, entity) WHERE user_key IS NOT NULL;

CREATE TABLE feed_arrivals (
    app_id   INTEGER NOT NULL,
    first_id INTEGER NOT NULL,
    last_id  INTEGER NOT NULL,
    entries  INTEGER NOT NULL,
    PRIMARY KEY (app_id, first_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE feed_runs (
    app_id     INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    first_id   INTEGER NOT NULL,
    last_id    INTEGER NOT NULL,
    entries    INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    PRIMARY KEY (app_id, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE feeds (
    app_id INTEGER PRIMARY KEY,
    head   INTEGER NOT NULL,
    floor  INTEGER NOT NULL
) STRICT;

CREATE TABLE feed_groups (
    id       INTEGER NOT NULL UNIQUE,
    app_id   INTEGER NOT NULL,
    name     TEXT NOT NULL,
    reached  TEXT NOT NULL,
    settings TEXT NOT NULL,
    PRIMARY KEY (app_id, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE feed_batches (
    group_id INTEGER NOT NULL,
    id       INTEGER NOT NULL,
    due_at   INTEGER NOT NULL,
    attempts INTEGER NOT NULL,
    past     TEXT NOT NULL,
    through  TEXT NOT NULL,
    PRIMARY KEY (group_id, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE webhooks (
    id         INTEGER PRIMARY KEY,
    app_id     INTEGER NOT NULL,
    name       TEXT NOT NULL,
    position   INTEGER NOT NULL,
    failures   INTEGER NOT NULL DEFAULT 0,
    runner     INTEGER,
    round      INTEGER NOT NULL DEFAULT 0,
    idle_until INTEGER,
    rotated_at INTEGER,
    settings   TEXT NOT NULL,
    secret     TEXT NOT NULL,
    old_secret TEXT,
    disabled   TEXT,
    UNIQUE (app_id, name)
) STRICT;
CREATE INDEX webhooks_active ON webhooks (idle_until) WHERE idle_until IS NOT NULL;

CREATE TABLE webhook_messages (
    webhook_id INTEGER NOT NULL,
    position   INTEGER NOT NULL,
    type       TEXT NOT NULL,
    status     TEXT NOT NULL,
    failures   INTEGER NOT NULL,
    due_at     INTEGER,
    attempts   TEXT NOT NULL,
    PRIMARY KEY (webhook_id, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX webhook_messages_due ON webhook_messages (webhook_id, due_at, position) WHERE due_at IS NOT NULL;
CREATE INDEX webhook_messages_undelivered ON webhook_messages (webhook_id, status, position) WHERE status <> 'delivered';

CREATE TABLE sources (
    id            INTEGER PRIMARY KEY,
    app_id        INTEGER NOT NULL,
    name          TEXT NOT NULL,
    applied       INTEGER NOT NULL DEFAULT 0,
    ignored       INTEGER NOT NULL DEFAULT 0,
    last_event_at INTEGER,
    mapping       TEXT NOT NULL,
    secret        TEXT NOT NULL,
    last_problem  TEXT,
    UNIQUE (app_id, name)
) STRICT;

CREATE TABLE source_rows (
    source_id INTEGER NOT NULL,
    user_id   TEXT NOT NULL,
    position  TEXT NOT NULL,
    PRIMARY KEY (source_id, user_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE leftovers (
    id INTEGER PRIMARY KEY
) STRICT;

CREATE TRIGGER arrived AFTER INSERT ON changes BEGIN
    INSERT INTO feed_arrivals VALUES (NEW.app_id, NEW.id, NEW.id, NEW.entries);
END;

CREATE TRIGGER user_created AFTER INSERT ON users BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    VALUES (NEW.app_id, NEW.user_key, 'user', 'created', NEW.id,
            json_array(NEW.email, NEW.phone, NEW.name, NEW.locale, NEW.timezone, NEW.data || '', NEW.created_at, NEW.updated_at));
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    SELECT NEW.app_id, NEW.user_key, 'preferences', 'created', NEW.id, json_array(channel, category)
    FROM opt_outs WHERE app_id = NEW.app_id AND user_id = NEW.id;
END;
CREATE TRIGGER user_updated AFTER UPDATE ON users
WHEN (OLD.app_id, OLD.id, OLD.email, OLD.phone, OLD.name, OLD.locale, OLD.timezone, OLD.data, OLD.created_at, OLD.updated_at)
    IS NOT (NEW.app_id, NEW.id, NEW.email, NEW.phone, NEW.name, NEW.locale, NEW.timezone, NEW.data, NEW.created_at, NEW.updated_at) BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id)
    SELECT OLD.app_id, OLD.user_key, 'user', 'deleted', OLD.id WHERE (OLD.app_id, OLD.id) <> (NEW.app_id, NEW.id);
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    VALUES (NEW.app_id, NEW.user_key, 'user', 'updated', NEW.id,
            json_array(NEW.email, NEW.phone, NEW.name, NEW.locale, NEW.timezone, NEW.data || '', NEW.created_at, NEW.updated_at));
END;
CREATE TRIGGER user_deleted AFTER DELETE ON users BEGIN
    UPDATE changes SET state = NULL WHERE user_key = OLD.user_key AND entity IN ('user', 'device') AND state IS NOT NULL;
    INSERT INTO changes (app_id, user_key, entity, verb, user_id)
    VALUES (OLD.app_id, OLD.user_key, 'user', 'deleted', OLD.id);
END;
CREATE TRIGGER quiet_hours_changed AFTER UPDATE OF quiet ON users WHEN OLD.quiet IS NOT NEW.quiet BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    VALUES (NEW.app_id, NEW.user_key, 'preferences', 'updated', NEW.id, json_array(NEW.quiet || ''));
END;

CREATE TRIGGER device_created AFTER INSERT ON devices BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject, state)
    VALUES (NEW.app_id, NEW.user_key, 'device', 'created', (SELECT id FROM users WHERE user_key = NEW.user_key), NEW.id,
            json_array(NEW.platform, NEW.name, NEW.push_token, NEW.environment, NEW.installation));
END;
CREATE TRIGGER device_updated AFTER UPDATE OF user_key, platform, name, push_token, environment, installation ON devices
WHEN (OLD.user_key, OLD.platform, OLD.name, OLD.push_token, OLD.environment, OLD.installation)
    IS NOT (NEW.user_key, NEW.platform, NEW.name, NEW.push_token, NEW.environment, NEW.installation) BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject, state)
    VALUES (NEW.app_id, NEW.user_key, 'device', 'updated', (SELECT id FROM users WHERE user_key = NEW.user_key), NEW.id,
            json_array(NEW.platform, NEW.name, NEW.push_token, NEW.environment, NEW.installation));
END;
CREATE TRIGGER device_deleted AFTER DELETE ON devices BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject)
    VALUES (OLD.app_id, OLD.user_key, 'device', 'deleted', (SELECT id FROM users WHERE user_key = OLD.user_key), OLD.id);
END;

CREATE TRIGGER opted_out AFTER INSERT ON opt_outs BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    SELECT NEW.app_id, (SELECT user_key FROM users WHERE app_id = NEW.app_id AND id = NEW.user_id), 'preferences', 'created',
           NEW.user_id, json_array(NEW.channel, NEW.category) WHERE unicode(NEW.user_id) <> 31;
END;
CREATE TRIGGER opted_in AFTER DELETE ON opt_outs BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    SELECT OLD.app_id, (SELECT user_key FROM users WHERE app_id = OLD.app_id AND id = OLD.user_id), 'preferences', 'deleted',
           OLD.user_id, json_array(OLD.channel, OLD.category) WHERE unicode(OLD.user_id) <> 31;
END;
CREATE TRIGGER opt_out_moved AFTER UPDATE OF app_id, user_id, channel, category ON opt_outs BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    SELECT OLD.app_id, (SELECT user_key FROM users WHERE app_id = OLD.app_id AND id = OLD.user_id), 'preferences', 'deleted',
           OLD.user_id, json_array(OLD.channel, OLD.category) WHERE unicode(OLD.user_id) <> 31;
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    SELECT NEW.app_id, (SELECT user_key FROM users WHERE app_id = NEW.app_id AND id = NEW.user_id), 'preferences', 'created',
           NEW.user_id, json_array(NEW.channel, NEW.category) WHERE unicode(NEW.user_id) <> 31;
END;

CREATE TRIGGER member_added AFTER INSERT ON topic_members BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject)
    VALUES (NEW.app_id, NEW.user_key, 'member', 'created', (SELECT id FROM users WHERE user_key = NEW.user_key), NEW.topic);
END;
CREATE TRIGGER member_removed AFTER DELETE ON topic_members BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject)
    VALUES (OLD.app_id, OLD.user_key, 'member', 'deleted', (SELECT id FROM users WHERE user_key = OLD.user_key), OLD.topic);
END;
CREATE TRIGGER member_moved AFTER UPDATE ON topic_members BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject)
    VALUES (OLD.app_id, OLD.user_key, 'member', 'deleted', (SELECT id FROM users WHERE user_key = OLD.user_key), OLD.topic);
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject)
    VALUES (NEW.app_id, NEW.user_key, 'member', 'created', (SELECT id FROM users WHERE user_key = NEW.user_key), NEW.topic);
END;

CREATE TABLE operators (
    name          TEXT PRIMARY KEY,
    role          TEXT NOT NULL,
    password_hash TEXT,
    created_at    INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE operator_tokens (
    hash       BLOB PRIMARY KEY,
    operator   TEXT,
    is_link    INTEGER NOT NULL,
    expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE audit (
    id       INTEGER PRIMARY KEY,
    at       INTEGER NOT NULL,
    operator TEXT NOT NULL,
    app      TEXT,
    action   TEXT NOT NULL,
    request  TEXT NOT NULL,
    status   INTEGER,
    address  TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_age ON audit (at);

CREATE TABLE samples (
    minute INTEGER NOT NULL,
    node   INTEGER NOT NULL,
    sample TEXT NOT NULL,
    PRIMARY KEY (minute, node)
) STRICT, WITHOUT ROWID;

CREATE TABLE mails (
    id                INTEGER PRIMARY KEY,
    last_notification INTEGER NOT NULL,
    expires_at        INTEGER NOT NULL,
    size              INTEGER NOT NULL,
    bytes             BLOB NOT NULL
) STRICT;

CREATE TABLE alert_groups (
    app_id          INTEGER NOT NULL,
    name            TEXT NOT NULL,
    notification_id INTEGER NOT NULL,
    reached         TEXT NOT NULL,
    resolved        INTEGER NOT NULL,
    fired_at        INTEGER NOT NULL,
    PRIMARY KEY (app_id, name)
) STRICT, WITHOUT ROWID;
CREATE INDEX alert_groups_by_age ON alert_groups (fired_at);
