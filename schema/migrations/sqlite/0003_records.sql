-- A process of format 2 that is still running sees this one's number before each write, and stops writing.

DROP TABLE erasures;

-- An index on the subject alone has every commit of a backfill rewrite most of it. With a block
-- of 4,096 arrivals first, the writes stay in a few pages, and a look-up probes each block.
DROP INDEX events_by_subject;
CREATE INDEX events_by_subject ON events (seq >> 12, subject) WHERE subject IS NOT NULL;

-- catchup now counts the deliveries that it adds or changes itself.
DROP TRIGGER delivery_added;
DROP TRIGGER delivery_changed;

-- The old indexes appended '' to the state, which allocates for each row. Only PostgreSQL needs that.
DROP INDEX deliveries_by_age;
DROP INDEX deliveries_waiting;
CREATE INDEX deliveries_by_age ON deliveries (destination, queued_at) WHERE state IN ('pending', 'waiting');
CREATE INDEX deliveries_waiting ON deliveries (destination, sort_time) WHERE state = 'waiting';

-- Entries dated before this are left out, as the first sync was told.
ALTER TABLE cursors ADD COLUMN since TEXT;

-- The provider's own headers, which are forwarded with the payload and removed with it.
ALTER TABLE events ADD COLUMN headers TEXT;

-- 1 if someone's own receiver inserted it, and so may have handled it.
ALTER TABLE events ADD COLUMN outside INTEGER NOT NULL DEFAULT 0;

-- 1 if the log brought it first, and its webhook came over a minute after its time.
ALTER TABLE events ADD COLUMN webhook_late INTEGER NOT NULL DEFAULT 0;
CREATE INDEX events_late ON events (source, sort_time) WHERE webhook_late;

-- How the application's records are asked, and how the latest round left them.
ALTER TABLE destinations ADD COLUMN records TEXT NOT NULL DEFAULT '';     -- names them, or is empty for none
ALTER TABLE destinations ADD COLUMN have_for INTEGER NOT NULL DEFAULT 0;  -- microseconds, as is have_grace
ALTER TABLE destinations ADD COLUMN have_grace INTEGER NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN have_key TEXT NOT NULL DEFAULT '';
ALTER TABLE destinations ADD COLUMN records_since TEXT;                   -- its first run with records
ALTER TABLE destinations ADD COLUMN checked_at TEXT;
ALTER TABLE destinations ADD COLUMN complete_until TEXT;
ALTER TABLE destinations ADD COLUMN repaired INTEGER NOT NULL DEFAULT 0;  -- it only rises

-- The events that it has refused since it last accepted one, and the HTTP status of its last failure.
ALTER TABLE destinations ADD COLUMN refused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE destinations ADD COLUMN refusing_since TEXT;
ALTER TABLE destinations ADD COLUMN last_status INTEGER NOT NULL DEFAULT 0;

ALTER TABLE deliveries ADD COLUMN ask_at INTEGER;        -- when the records are next asked about it
ALTER TABLE deliveries ADD COLUMN absent_at INTEGER;     -- when they last lacked it, if they can't have forgotten it
ALTER TABLE deliveries ADD COLUMN confirmed_at INTEGER;  -- about when they got it, or NULL once they have forgotten it
ALTER TABLE deliveries ADD COLUMN busy_until INTEGER;    -- until when an attempt that got no answer may still be handled
ALTER TABLE deliveries ADD COLUMN lacked INTEGER NOT NULL DEFAULT 0;  -- 1 if they ever lacked it
ALTER TABLE deliveries ADD COLUMN direct INTEGER NOT NULL DEFAULT 0;  -- 1 if it is sent without asking
ALTER TABLE deliveries ADD COLUMN reason TEXT;           -- why it is held
ALTER TABLE deliveries ADD COLUMN held_type TEXT;        -- the event's type, while it is held
ALTER TABLE deliveries ADD COLUMN record_key TEXT;       -- its have-key, or '' if the payload has none

CREATE INDEX deliveries_to_ask ON deliveries (destination, ask_at, state, sort_time) WHERE ask_at IS NOT NULL;
CREATE INDEX deliveries_confirmed ON deliveries (destination, confirmed_at) WHERE confirmed_at IS NOT NULL;
CREATE INDEX deliveries_held ON deliveries (destination, state, reason, held_type, queued_at, sort_time)
    WHERE state = 'held' OR state = 'ignored' OR reason = 'gone';
-- With these last columns, counting reads no row.
CREATE INDEX deliveries_repaired ON deliveries (destination, sort_time, seq, lacked) WHERE lacked AND state = 'confirmed';
CREATE INDEX deliveries_had ON deliveries (destination, sort_time, seq, lacked) WHERE NOT lacked AND state = 'confirmed';
CREATE INDEX deliveries_absent ON deliveries (destination, sort_time, seq, lacked, state) WHERE lacked AND state NOT IN ('confirmed', 'held', 'ignored', 'cancelled');
CREATE INDEX deliveries_unsent ON deliveries (destination, state, sort_time) WHERE state = 'dead' OR state = 'expired' OR state = 'held' OR state = 'lacking';
CREATE INDEX deliveries_by_key ON deliveries (destination, record_key) WHERE record_key IS NOT NULL;

-- What is known of whether the application handles a type.
CREATE TABLE record_types (
    destination INTEGER NOT NULL,
    type        TEXT NOT NULL,
    had         INTEGER NOT NULL DEFAULT 0,  -- 1 once the records have had an event of it
    dismissed   INTEGER NOT NULL DEFAULT 0,  -- 1 if its held events raise no notice
    tried_seq   INTEGER NOT NULL DEFAULT 0,  -- the event that was last sent to find out
    tried_at    TEXT,
    PRIMARY KEY (destination, type)
) STRICT, WITHOUT ROWID;

-- What verify found in the log and not in events. A row counts only while its event is still not stored.
CREATE TABLE missing (
    source    TEXT NOT NULL,
    digest    TEXT NOT NULL,  -- as in quarantine, since an entry may have no ID
    event_id  TEXT NOT NULL,
    sort_time INTEGER NOT NULL,
    found_at  TEXT NOT NULL,
    PRIMARY KEY (source, digest)
) STRICT, WITHOUT ROWID;

-- A destination has a row while its records can't be relied on, and another while its latest audit was refused.
CREATE TABLE unchecked (
    source      TEXT NOT NULL,
    destination TEXT NOT NULL,
    by_audit    INTEGER NOT NULL,
    since       TEXT NOT NULL,
    cause       TEXT NOT NULL,
    PRIMARY KEY (source, destination, by_audit)
) STRICT, WITHOUT ROWID;

-- 1 if it was absent after a 2xx, so that only the records can end it.
ALTER TABLE lacking ADD COLUMN dropped INTEGER NOT NULL DEFAULT 0;

-- The end of the latest audit that covered all that the destination took, and its filter then, as in destinations.
ALTER TABLE audits ADD COLUMN complete_until TEXT;
ALTER TABLE audits ADD COLUMN complete_since TEXT;
ALTER TABLE audits ADD COLUMN types TEXT NOT NULL DEFAULT '[]';
ALTER TABLE audits ADD COLUMN except_types TEXT NOT NULL DEFAULT '[]';
ALTER TABLE audits ADD COLUMN subscription TEXT NOT NULL DEFAULT '{}';

-- When --keep last had a source pruned.
CREATE TABLE prunes (
    source    TEXT PRIMARY KEY,
    pruned_at TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The provider's webhook endpoint whose types a destination gets, and those types over time, as JSON.
ALTER TABLE destinations ADD COLUMN endpoint TEXT NOT NULL DEFAULT '';
ALTER TABLE destinations ADD COLUMN subscription TEXT NOT NULL DEFAULT '{}';

-- An event from the log that no endpoint subscribed to is not missed.
ALTER TABLE events ADD COLUMN unsubscribed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE counters ADD COLUMN unsubscribed INTEGER NOT NULL DEFAULT 0;

-- What the provider last said of the account's webhook endpoints.
CREATE TABLE endpoints (
    source         TEXT PRIMARY KEY,
    asked_at       TEXT,
    hook           TEXT NOT NULL,     -- the one that the user named
    disabled       TEXT NOT NULL,     -- one in use that is disabled, or empty
    disabled_since TEXT,
    expected       TEXT NOT NULL,     -- the types that count as missed, as in destinations.subscription
    marked_to      INTEGER NOT NULL   -- the arrival up to which events.unsubscribed is set
) STRICT, WITHOUT ROWID;
