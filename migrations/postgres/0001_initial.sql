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

    sandbox_of      BIGINT, -- its messages are only captured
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
    recipient   TEXT, -- JSON; with one, it is only a Gotify token
    category    TEXT,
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
-- The condition, always true, keeps the planner from using it to look up an id.
CREATE INDEX users_by_app ON users (app_id, user_key) WHERE user_key > 0;
CREATE INDEX users_by_zone ON users (app_id, timezone) WHERE timezone IS NOT NULL;
CREATE INDEX users_without_zone ON users (app_id) WHERE timezone IS NULL;
CREATE INDEX users_by_phone ON users (app_id, phone) WHERE phone IS NOT NULL;
CREATE INDEX users_by_email ON users (app_id, lower(email COLLATE "C")) WHERE email IS NOT NULL;
CREATE VIEW users_with_email AS SELECT * FROM users WHERE email IS NOT NULL;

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
    list_id     BIGINT,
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
    counted         BIGINT, -- 1 once a broadcast has counted them as having opened it, 2 as having clicked too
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

-- A notification to a topic, a list or everyone.
CREATE TABLE broadcasts (
    notification_id BIGINT PRIMARY KEY,
    app_id          BIGINT NOT NULL,
    lane            BIGINT NOT NULL,
    list_id         BIGINT,
    after_job       BIGINT, -- an import that adds to its recipients
    after_key       BIGINT NOT NULL DEFAULT 0,
    reached         BIGINT NOT NULL DEFAULT 0,
    total           BIGINT,
    next_piece_at   BIGINT NOT NULL,
    revisit_from    BIGINT, -- while a cancel or a resume is on its way through those already reached
    due_at          BIGINT,
    ended_at        BIGINT,
    zones           TEXT NOT NULL,
    collapse_key    TEXT,
    rate            TEXT,
    notify          TEXT,
    error           TEXT
);
CREATE INDEX broadcasts_due ON broadcasts (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX broadcasts_due_by_app ON broadcasts (app_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX broadcasts_by_app ON broadcasts (app_id, notification_id) WHERE notification_id > 0;
CREATE INDEX broadcasts_by_list ON broadcasts (list_id) WHERE list_id IS NOT NULL;
CREATE INDEX broadcasts_to_replace ON broadcasts (collapse_key) WHERE collapse_key IS NOT NULL;

CREATE TABLE broadcast_counts (
    notification_id BIGINT NOT NULL,
    name            TEXT NOT NULL,
    shard           BIGINT NOT NULL,
    amount          BIGINT NOT NULL,
    PRIMARY KEY (notification_id, name, shard)
);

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

CREATE TABLE jobs (
    id         BIGINT PRIMARY KEY,
    app_id     BIGINT NOT NULL,
    kind       TEXT NOT NULL,
    status     TEXT NOT NULL,
    place      BIGINT, -- in its app's queue, from when it is accepted until it ends
    runner     BIGINT,
    turn_at    BIGINT NOT NULL, -- when it last had a turn
    adds_to    TEXT, -- for an import of users: its topic, or ''
    bytes      BIGINT NOT NULL DEFAULT 0,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    ended_at   BIGINT,
    clear_at   BIGINT, -- an upload is of no more use from then
    task       TEXT NOT NULL,
    headway    TEXT NOT NULL,
    error      TEXT
);
CREATE INDEX jobs_by_app ON jobs (app_id, kind, id);
CREATE INDEX jobs_queued ON jobs (app_id, place) WHERE place IS NOT NULL;
CREATE INDEX jobs_by_age ON jobs (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX jobs_to_clear ON jobs (clear_at) WHERE clear_at IS NOT NULL;

-- Uploads and exports as UTF-8, in parts. They are here so that any node can read them.
CREATE TABLE job_files (
    id      BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job_id  BIGINT NOT NULL,
    ends_at BIGINT NOT NULL, -- in bytes
    part    TEXT NOT NULL,
    UNIQUE (job_id, ends_at)
);

CREATE TABLE job_rejections (
    job_id BIGINT NOT NULL,
    line   BIGINT NOT NULL,
    reason TEXT NOT NULL,
    source TEXT NOT NULL,
    PRIMARY KEY (job_id, line)
);

-- Each import into a list makes a new one, so that a broadcast keeps the rows it was accepted with.
CREATE TABLE lists (
    id     BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    app_id BIGINT NOT NULL,
    name   TEXT COLLATE "C" NOT NULL,
    job_id BIGINT NOT NULL UNIQUE,
    state  TEXT NOT NULL, -- filling, current, replaced or deleted
    size   BIGINT NOT NULL DEFAULT 0,
    layout TEXT NOT NULL
);
CREATE INDEX lists_by_name ON lists (app_id, name, id);
CREATE INDEX lists_given_up ON lists (id) WHERE state IN ('replaced', 'deleted');

CREATE TABLE list_rows (
    id       BIGINT PRIMARY KEY, -- from its list and its line
    user_key BIGINT,
    email    TEXT,
    phone    TEXT,
    name     TEXT,
    locale   TEXT,
    timezone TEXT,
    own_id   TEXT,
    data     TEXT
);
CREATE INDEX list_rows_by_user ON list_rows (user_key, id) WHERE user_key IS NOT NULL;

-- While a list fills: whom it has so far.
CREATE TABLE list_people (
    list_id BIGINT NOT NULL,
    person  BIGINT NOT NULL,
    line    BIGINT NOT NULL,
    PRIMARY KEY (list_id, person)
);

-- One change to the directory, or a transaction's events. A change's id is its version, so the
-- latest about each thing outlives the feed's retention, with no entries and no state.
CREATE TABLE changes (
    id       BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    app_id   BIGINT NOT NULL,
    at       BIGINT NOT NULL DEFAULT (date_part('epoch', statement_timestamp()) * 1000),
    entries  BIGINT NOT NULL DEFAULT 1,
    user_key BIGINT,
    entity   TEXT COLLATE "C",
    verb     TEXT,
    user_id  TEXT,
    subject  TEXT NOT NULL DEFAULT '',
    state    TEXT,
    events   BYTEA
);
CREATE INDEX changes_by_user ON changes (user_key, entity, id) WHERE user_key IS NOT NULL;

-- Runs of changes that have no position yet. They get one after they commit, since ids do not commit in order.
CREATE TABLE feed_arrivals (
    app_id   BIGINT NOT NULL,
    first_id BIGINT NOT NULL,
    last_id  BIGINT NOT NULL,
    entries  BIGINT NOT NULL,
    PRIMARY KEY (app_id, first_id)
);

CREATE TABLE feed_runs (
    app_id     BIGINT NOT NULL,
    position   BIGINT NOT NULL, -- of its last entry
    first_id   BIGINT NOT NULL,
    last_id    BIGINT NOT NULL,
    entries    BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (app_id, position)
);

CREATE TABLE feeds (
    app_id BIGINT PRIMARY KEY,
    head   BIGINT NOT NULL,
    floor  BIGINT NOT NULL -- entries up to here are gone
);

CREATE TABLE feed_groups (
    id       BIGINT NOT NULL UNIQUE, -- new whenever the group is moved
    app_id   BIGINT NOT NULL,
    name     TEXT COLLATE "C" NOT NULL,
    reached  TEXT NOT NULL,
    settings TEXT NOT NULL,
    PRIMARY KEY (app_id, name)
);

-- Handed out and not yet acknowledged.
CREATE TABLE feed_batches (
    group_id BIGINT NOT NULL,
    id       BIGINT NOT NULL,
    due_at   BIGINT NOT NULL,
    attempts BIGINT NOT NULL,
    past     TEXT NOT NULL,
    through  TEXT NOT NULL,
    PRIMARY KEY (group_id, id)
);

CREATE TABLE webhooks (
    id         BIGINT PRIMARY KEY,
    app_id     BIGINT NOT NULL,
    name       TEXT COLLATE "C" NOT NULL,
    position   BIGINT NOT NULL,
    failures   BIGINT NOT NULL DEFAULT 0, -- in a row
    runner     BIGINT,
    round      BIGINT NOT NULL DEFAULT 0,
    idle_until BIGINT, -- NULL while it is paused or turned off
    rotated_at BIGINT,
    settings   TEXT NOT NULL,
    secret     TEXT NOT NULL,
    old_secret TEXT,
    disabled   TEXT,
    UNIQUE (app_id, name)
);
CREATE INDEX webhooks_active ON webhooks (idle_until) WHERE idle_until IS NOT NULL;

CREATE TABLE webhook_messages (
    webhook_id BIGINT NOT NULL,
    position   BIGINT NOT NULL,
    type       TEXT NOT NULL,
    status     TEXT NOT NULL,
    failures   BIGINT NOT NULL, -- since it was last replayed
    due_at     BIGINT,
    attempts   TEXT NOT NULL,
    PRIMARY KEY (webhook_id, position)
);
CREATE INDEX webhook_messages_due ON webhook_messages (webhook_id, due_at, position) WHERE due_at IS NOT NULL;
CREATE INDEX webhook_messages_undelivered ON webhook_messages (webhook_id, status, position) WHERE status <> 'delivered';

-- Databases whose change events keep the users current.
CREATE TABLE sources (
    id            BIGINT PRIMARY KEY,
    app_id        BIGINT NOT NULL,
    name          TEXT COLLATE "C" NOT NULL,
    applied       BIGINT NOT NULL DEFAULT 0,
    ignored       BIGINT NOT NULL DEFAULT 0,
    last_event_at BIGINT,
    mapping       TEXT NOT NULL,
    secret        TEXT NOT NULL,
    last_problem  TEXT,
    UNIQUE (app_id, name)
);

CREATE TABLE source_rows (
    source_id BIGINT NOT NULL,
    user_id   TEXT COLLATE "C" NOT NULL,
    position  TEXT NOT NULL,
    PRIMARY KEY (source_id, user_id)
);

-- Deleted webhooks and sources whose rows are still to go.
CREATE TABLE leftovers (
    id BIGINT PRIMARY KEY
);

-- Compressing these would take longer than all else that is done with them.
ALTER TABLE job_files ALTER part SET STORAGE EXTERNAL;
ALTER TABLE changes ALTER events SET STORAGE EXTERNAL;

-- The feed's triggers. Those that an import fires work on a whole statement at once.

CREATE FUNCTION note_arrivals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO feed_arrivals
    SELECT app_id, min(id), max(id), sum(entries)
    FROM (SELECT app_id, id, entries, id - row_number() OVER (PARTITION BY app_id ORDER BY id) AS run FROM added) AS numbered
    GROUP BY app_id, run, id / 256;
    RETURN NULL;
END $$;
CREATE TRIGGER arrived AFTER INSERT ON changes REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION note_arrivals();

CREATE FUNCTION users_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
        SELECT app_id, user_key, 'user', 'created', id,
               json_build_array(email, phone, name, locale, timezone, data, created_at, updated_at)
        FROM new_rows;
        -- Opt-outs outlive a user, and hold for one who is made again.
        INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
        SELECT u.app_id, u.user_key, 'preferences', 'created', u.id, json_build_array(o.channel, o.category)
        FROM new_rows u, LATERAL (SELECT channel, category FROM opt_outs WHERE app_id = u.app_id AND user_id = u.id OFFSET 0) AS o;
    ELSE
        INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
        SELECT app_id, user_key, 'user', 'updated', id,
               json_build_array(email, phone, name, locale, timezone, data, created_at, updated_at)
        FROM (SELECT user_key, app_id, id, email, phone, name, locale, timezone, data, created_at, updated_at FROM new_rows
              EXCEPT
              SELECT user_key, app_id, id, email, phone, name, locale, timezone, data, created_at, updated_at FROM old_rows) AS changed;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER users_created AFTER INSERT ON users REFERENCING NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION users_changed();
CREATE TRIGGER users_updated AFTER UPDATE ON users REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows
    FOR EACH STATEMENT EXECUTE FUNCTION users_changed();

CREATE FUNCTION user_gone() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        UPDATE changes SET state = NULL WHERE user_key = OLD.user_key AND entity IN ('user', 'device') AND state IS NOT NULL;
    END IF;
    INSERT INTO changes (app_id, user_key, entity, verb, user_id) VALUES (OLD.app_id, OLD.user_key, 'user', 'deleted', OLD.id);
    RETURN NULL;
END $$;
CREATE TRIGGER user_deleted AFTER DELETE ON users FOR EACH ROW EXECUTE FUNCTION user_gone();
CREATE TRIGGER user_renamed AFTER UPDATE OF app_id, id ON users
    FOR EACH ROW WHEN ((OLD.app_id, OLD.id) <> (NEW.app_id, NEW.id)) EXECUTE FUNCTION user_gone();

CREATE FUNCTION quiet_hours_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    VALUES (NEW.app_id, NEW.user_key, 'preferences', 'updated', NEW.id, json_build_array(NEW.quiet));
    RETURN NULL;
END $$;
CREATE TRIGGER quiet_hours_changed AFTER UPDATE OF quiet ON users
    FOR EACH ROW WHEN (OLD.quiet IS DISTINCT FROM NEW.quiet) EXECUTE FUNCTION quiet_hours_changed();

CREATE FUNCTION note_device(device devices, verb TEXT) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject, state)
    VALUES (device.app_id, device.user_key, 'device', verb, (SELECT id FROM users WHERE user_key = device.user_key), device.id,
            CASE WHEN verb <> 'deleted'
                 THEN json_build_array(device.platform, device.name, device.push_token, device.environment, device.installation) END);
END $$;
CREATE FUNCTION device_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' THEN
        PERFORM note_device(OLD, 'deleted');
    ELSE
        PERFORM note_device(NEW, CASE TG_OP WHEN 'INSERT' THEN 'created' ELSE 'updated' END);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER device_came_or_went AFTER INSERT OR DELETE ON devices FOR EACH ROW EXECUTE FUNCTION device_changed();
CREATE TRIGGER device_updated AFTER UPDATE OF user_key, platform, name, push_token, environment, installation ON devices
    FOR EACH ROW WHEN ((OLD.user_key, OLD.platform, OLD.name, OLD.push_token, OLD.environment, OLD.installation)
        IS DISTINCT FROM (NEW.user_key, NEW.platform, NEW.name, NEW.push_token, NEW.environment, NEW.installation))
    EXECUTE FUNCTION device_changed();

-- Those filed under an address are no one user's.
CREATE FUNCTION opt_out_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, state)
    SELECT (it).app_id, (SELECT user_key FROM users WHERE app_id = (it).app_id AND id = (it).user_id), 'preferences', verb,
           (it).user_id, json_build_array((it).channel, (it).category)
    FROM (VALUES (OLD, 'deleted'), (NEW, 'created')) AS sides (it, verb) WHERE ascii((it).user_id) <> 31;
    RETURN NULL;
END $$;
CREATE TRIGGER opt_out_changed AFTER INSERT OR DELETE OR UPDATE OF app_id, user_id, channel, category ON opt_outs
    FOR EACH ROW EXECUTE FUNCTION opt_out_changed();

CREATE FUNCTION members_changed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO changes (app_id, user_key, entity, verb, user_id, subject)
    SELECT app_id, user_key, 'member', TG_ARGV[0], (SELECT id FROM users u WHERE u.user_key = m.user_key), topic FROM members m;
    RETURN NULL;
END $$;
CREATE TRIGGER members_added AFTER INSERT ON topic_members REFERENCING NEW TABLE AS members
    FOR EACH STATEMENT EXECUTE FUNCTION members_changed('created');
CREATE TRIGGER members_removed AFTER DELETE ON topic_members REFERENCING OLD TABLE AS members
    FOR EACH STATEMENT EXECUTE FUNCTION members_changed('deleted');
-- Triggers fire in the order of their names.
CREATE TRIGGER members_moved_1 AFTER UPDATE ON topic_members REFERENCING OLD TABLE AS members
    FOR EACH STATEMENT EXECUTE FUNCTION members_changed('deleted');
CREATE TRIGGER members_moved_2 AFTER UPDATE ON topic_members REFERENCING NEW TABLE AS members
    FOR EACH STATEMENT EXECUTE FUNCTION members_changed('created');

CREATE FUNCTION refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'use DELETE on %, so that the feed sees it', TG_TABLE_NAME;
END $$;
CREATE TRIGGER truncated BEFORE TRUNCATE ON users EXECUTE FUNCTION refuse_truncate();
CREATE TRIGGER truncated BEFORE TRUNCATE ON devices EXECUTE FUNCTION refuse_truncate();
CREATE TRIGGER truncated BEFORE TRUNCATE ON opt_outs EXECUTE FUNCTION refuse_truncate();
CREATE TRIGGER truncated BEFORE TRUNCATE ON topic_members EXECUTE FUNCTION refuse_truncate();

CREATE TABLE operators (
    name          TEXT COLLATE "C" PRIMARY KEY,
    role          TEXT NOT NULL,
    password_hash TEXT, -- NULL until they have used a link
    created_at    BIGINT NOT NULL
);

-- Sessions and one-time links.
CREATE TABLE operator_tokens (
    hash       BYTEA PRIMARY KEY,
    operator   TEXT COLLATE "C", -- NULL in a link for the first operator
    is_link    BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

CREATE TABLE audit (
    id       BIGINT PRIMARY KEY,
    at       BIGINT NOT NULL,
    operator TEXT NOT NULL,
    app      TEXT,
    action   TEXT NOT NULL,
    request  TEXT NOT NULL,
    status   BIGINT,
    address  TEXT NOT NULL
);
CREATE INDEX audit_by_age ON audit (at);

-- For the console's charts.
CREATE TABLE samples (
    minute BIGINT NOT NULL,
    node   BIGINT NOT NULL,
    sample TEXT NOT NULL,
    PRIMARY KEY (minute, node)
);

-- What the SMTP relay took, once for all of its recipients.
CREATE TABLE mails (
    id                BIGINT PRIMARY KEY, -- minted just before its notifications
    last_notification BIGINT NOT NULL,
    expires_at        BIGINT NOT NULL,
    size              BIGINT NOT NULL,
    bytes             BYTEA NOT NULL
);

-- Groups of Alertmanager or Grafana that are firing.
CREATE TABLE alert_groups (
    app_id          BIGINT NOT NULL,
    name            TEXT COLLATE "C" NOT NULL,
    notification_id BIGINT NOT NULL, -- the latest
    reached         TEXT NOT NULL, -- the channels on which earlier ones went out
    resolved        BIGINT NOT NULL, -- 1 if the latest is the resolution, which may not have gone out
    fired_at        BIGINT NOT NULL,
    PRIMARY KEY (app_id, name)
);
CREATE INDEX alert_groups_by_age ON alert_groups (fired_at);
