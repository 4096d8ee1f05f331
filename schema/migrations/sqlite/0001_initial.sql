-- Times are UTC text of one width, YYYY-MM-DDTHH:MM:SS.ffffffZ, so they sort.
-- Tables are STRICT, or an ID bound once as text and once as bytes would make two rows.

-- The mark of a catchup database. A table, unlike a pragma, survives a dump and restore.
CREATE TABLE catchup_migrations (
    version    INTEGER PRIMARY KEY,
    applied_at TEXT NOT NULL
) STRICT;

-- Public up to payload. The defaults describe a row from someone's own receiver.
CREATE TABLE events (
    seq         INTEGER PRIMARY KEY AUTOINCREMENT,
    source      TEXT NOT NULL,
    id          TEXT NOT NULL,
    type        TEXT,
    subject     TEXT,
    origin      TEXT NOT NULL DEFAULT 'webhook',
    created_at  TEXT,
    payload     TEXT,
    received_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%f000Z', 'now')),
    -- created_at, or else received_at, in Unix microseconds: a third the size in an index.
    sort_time   INTEGER NOT NULL DEFAULT (strftime('%s', 'now') * 1000000),
    test        INTEGER NOT NULL DEFAULT 0,
    missed      INTEGER NOT NULL DEFAULT 0,  -- 1 while no webhook has brought it
    log_status  TEXT,                        -- NULL until the log has shown it
    adopted     INTEGER NOT NULL DEFAULT 0,  -- 1 once subject and time are filled in, and it is tallied
    removed     TEXT,                        -- why the payload is gone: pruned or erased
    -- owed (never tried), wait (in retries), done, dead or void (never to be sent):
    -- one length, so that a change doesn't move the row.
    handoff     TEXT NOT NULL DEFAULT 'owed',
    UNIQUE (source, id),
    -- A row that came without its payload would keep the real event out.
    CONSTRAINT has_payload CHECK (adopted OR payload IS NOT NULL)
) STRICT;

CREATE INDEX events_by_subject ON events (subject) WHERE subject IS NOT NULL;
CREATE INDEX events_by_type ON events (type);
CREATE INDEX events_by_time ON events (sort_time);
CREATE INDEX events_owed ON events (source, sort_time) WHERE handoff = 'owed';
CREATE INDEX events_dead ON events (source) WHERE handoff = 'dead';
CREATE INDEX events_to_adopt ON events (source) WHERE NOT adopted;

-- Events by the hour of their time, because counting a large table is slow.
CREATE TABLE tallies (
    source       TEXT NOT NULL,
    hour         INTEGER NOT NULL,  -- since the Unix epoch
    from_webhook INTEGER NOT NULL,
    from_log     INTEGER NOT NULL,
    missed       INTEGER NOT NULL,
    PRIMARY KEY (source, hour)
) STRICT, WITHOUT ROWID;

-- Events that wait for another attempt at the hand-off.
CREATE TABLE retries (
    seq      INTEGER PRIMARY KEY,
    source   TEXT NOT NULL,
    due      INTEGER NOT NULL,  -- Unix microseconds
    failures INTEGER NOT NULL,  -- since it last became owed
    replayed INTEGER NOT NULL   -- 1 if a person asked for it, which no filter overrules
) STRICT;

CREATE INDEX retries_by_due ON retries (source, due);

CREATE TABLE attempts (
    seq      INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    ended_at TEXT NOT NULL,
    accepted INTEGER NOT NULL,
    status   INTEGER,  -- of a refusal over HTTP
    detail   TEXT,     -- the error, or an excerpt of the refusal
    PRIMARY KEY (seq, number)
) STRICT, WITHOUT ROWID;

-- The target and filters of each source's latest forwarder, which define its backlog.
CREATE TABLE forwarders (
    source         TEXT PRIMARY KEY,
    target         TEXT NOT NULL,
    since          TEXT,           -- NULL for all of history
    types          TEXT NOT NULL,  -- a JSON array of globs, empty for every type
    skip_delivered INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- The events that a forwarder might select and that never had an attempt, by all that a filter asks.
CREATE TABLE untried (
    source    TEXT NOT NULL,
    hour      INTEGER NOT NULL,
    type      TEXT NOT NULL,
    skippable INTEGER NOT NULL,  -- 1 if delivered, but not here
    events    INTEGER NOT NULL,
    PRIMARY KEY (source, hour, type, skippable)
) STRICT, WITHOUT ROWID;

-- catchup counts the rows that it inserts itself. Triggers follow what becomes of them.
CREATE TRIGGER event_tallied AFTER UPDATE OF adopted, missed ON events BEGIN
    INSERT INTO tallies (source, hour, from_webhook, from_log, missed)
    VALUES (new.source, new.sort_time / 3600000000,
        (new.adopted - old.adopted) * (new.origin <> 'log'),
        (new.adopted - old.adopted) * (new.origin = 'log'),
        new.missed - old.missed)
    ON CONFLICT DO UPDATE SET from_webhook = from_webhook + excluded.from_webhook,
        from_log = from_log + excluded.from_log, missed = missed + excluded.missed;
END;

CREATE TRIGGER event_was_untried BEFORE UPDATE ON events
WHEN old.handoff = 'owed' AND old.adopted AND NOT old.test AND old.payload IS NOT NULL BEGIN
    UPDATE untried SET events = events - 1
    WHERE source = old.source AND hour = old.sort_time / 3600000000 AND type = coalesce(old.type, '')
        AND skippable = (old.missed AND old.log_status IS 'delivered');
END;

CREATE TRIGGER event_is_untried AFTER UPDATE ON events
WHEN new.handoff = 'owed' AND new.adopted AND NOT new.test AND new.payload IS NOT NULL BEGIN
    INSERT INTO untried (source, hour, type, skippable, events)
    VALUES (new.source, new.sort_time / 3600000000, coalesce(new.type, ''), new.missed AND new.log_status IS 'delivered', 1)
    ON CONFLICT DO UPDATE SET events = events + 1;
END;

CREATE TRIGGER none_untried AFTER UPDATE ON untried WHEN new.events = 0 BEGIN
    DELETE FROM untried WHERE source = new.source AND hour = new.hour AND type = new.type AND skippable = new.skippable;
END;

-- catchup deletes no event, but a person may.
CREATE TRIGGER event_deleted BEFORE DELETE ON events BEGIN
    UPDATE events SET adopted = 0, missed = 0, payload = '' WHERE seq = old.seq;
    DELETE FROM retries WHERE seq = old.seq;
    DELETE FROM attempts WHERE seq = old.seq;
END;

-- That a subject was erased, but not which. A dispatcher that sees a new row drops what it has read ahead.
CREATE TABLE erasures (
    number    INTEGER PRIMARY KEY,
    erased_at TEXT NOT NULL
) STRICT;

-- Public up to event_id.
CREATE TABLE cursors (
    source      TEXT PRIMARY KEY,
    event_id    TEXT NOT NULL,
    entry_time  TEXT,
    fingerprint TEXT NOT NULL DEFAULT '',  -- a digest of the base URL and the key
    scope       TEXT NOT NULL DEFAULT ''   -- which entries were asked for, if not all
) STRICT, WITHOUT ROWID;

-- Where the cursor has been. A row with ordinal 0 is where reading began, if not at the start.
CREATE TABLE trail (
    source     TEXT NOT NULL,
    ordinal    INTEGER NOT NULL,  -- how many entries had been read by then
    event_id   TEXT NOT NULL,
    entry_time TEXT,              -- the latest of any entry up to here
    PRIMARY KEY (source, ordinal),
    UNIQUE (source, event_id)
) STRICT, WITHOUT ROWID;

CREATE TABLE quarantine (
    number   INTEGER PRIMARY KEY,
    source   TEXT NOT NULL,
    digest   TEXT NOT NULL,
    event_id TEXT,
    reason   TEXT NOT NULL,
    found_at TEXT NOT NULL,
    seen_at  TEXT,  -- when a person dismissed it
    entry    BLOB,  -- NULL once erased
    UNIQUE (source, digest)
) STRICT;

CREATE INDEX quarantine_unseen ON quarantine (source) WHERE seen_at IS NULL;

-- Spans in which entries may have left the log unread.
CREATE TABLE gaps (
    source      TEXT NOT NULL,
    lost_cursor TEXT NOT NULL,
    starts_at   TEXT,
    ends_at     TEXT,  -- NULL while the log is empty
    found_at    TEXT NOT NULL,
    seen_at     TEXT,  -- when a person dismissed it
    PRIMARY KEY (source, lost_cursor)
) STRICT, WITHOUT ROWID;

-- The latest runs of each source. One that was killed keeps the outcome 'unfinished'.
CREATE TABLE runs (
    source      TEXT NOT NULL,
    number      INTEGER NOT NULL,
    started_at  TEXT NOT NULL,
    finished_at TEXT,
    outcome     TEXT NOT NULL DEFAULT 'unfinished',
    pages       INTEGER NOT NULL DEFAULT 0,
    fetched     INTEGER NOT NULL DEFAULT 0,
    stored      INTEGER NOT NULL DEFAULT 0,
    duplicates  INTEGER NOT NULL DEFAULT 0,
    quarantined INTEGER NOT NULL DEFAULT 0,
    error       TEXT,
    PRIMARY KEY (source, number)
) STRICT, WITHOUT ROWID;

-- One row, rewritten to prove that the database can be written.
CREATE TABLE heartbeat (
    one INTEGER PRIMARY KEY,
    at  TEXT NOT NULL
) STRICT;
