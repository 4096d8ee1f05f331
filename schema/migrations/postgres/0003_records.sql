-- Long enough for the server to cancel an autovacuum that is in the way.
SET LOCAL lock_timeout = '2s';
SET LOCAL statement_timeout = 0;

DROP TABLE erasures;

-- catchup now counts the deliveries that it adds or changes itself.
DROP TRIGGER deliveries_added ON deliveries;
DROP TRIGGER deliveries_were ON deliveries;
DROP TRIGGER deliveries_are ON deliveries;

-- Entries dated before this are left out, as the first sync was told.
ALTER TABLE cursors ADD COLUMN since timestamptz;

-- The provider's own headers, which are forwarded with the payload and removed with it.
ALTER TABLE events ADD COLUMN headers text;

-- The rest is as on SQLite, where the columns are explained.
ALTER TABLE events ADD COLUMN outside boolean NOT NULL DEFAULT false;
ALTER TABLE events ADD COLUMN webhook_late boolean NOT NULL DEFAULT false;
CREATE INDEX events_late ON events (source, sort_time) WHERE webhook_late;

ALTER TABLE destinations
    ADD COLUMN records text NOT NULL DEFAULT '',
    ADD COLUMN have_for bigint NOT NULL DEFAULT 0,
    ADD COLUMN have_grace bigint NOT NULL DEFAULT 0,
    ADD COLUMN have_key text NOT NULL DEFAULT '',
    ADD COLUMN records_since timestamptz,
    ADD COLUMN checked_at timestamptz,
    ADD COLUMN complete_until timestamptz,
    ADD COLUMN repaired bigint NOT NULL DEFAULT 0,
    ADD COLUMN refused bigint NOT NULL DEFAULT 0,
    ADD COLUMN refusing_since timestamptz,
    ADD COLUMN last_status integer NOT NULL DEFAULT 0;

ALTER TABLE deliveries
    ADD COLUMN ask_at bigint,
    ADD COLUMN absent_at bigint,
    ADD COLUMN confirmed_at bigint,
    ADD COLUMN busy_until bigint,
    ADD COLUMN lacked boolean NOT NULL DEFAULT false,
    ADD COLUMN direct boolean NOT NULL DEFAULT false,
    ADD COLUMN reason text COLLATE "C",
    ADD COLUMN held_type text COLLATE "C",
    ADD COLUMN record_key text COLLATE "C",
    ALTER record_key SET STATISTICS 0;

CREATE INDEX deliveries_to_ask ON deliveries (destination, ask_at) WHERE ask_at IS NOT NULL;
CREATE INDEX deliveries_confirmed ON deliveries (destination, confirmed_at, seq) WHERE confirmed_at IS NOT NULL;
CREATE INDEX deliveries_held ON deliveries (destination, state, reason, held_type) WHERE state = 'held' OR state = 'ignored' OR reason = 'gone';
CREATE INDEX deliveries_repaired ON deliveries (destination, sort_time) WHERE lacked AND state = 'confirmed';
CREATE INDEX deliveries_had ON deliveries (destination, sort_time) WHERE NOT lacked AND state = 'confirmed';
CREATE INDEX deliveries_absent ON deliveries (destination, sort_time) WHERE lacked AND state NOT IN ('confirmed', 'held', 'ignored', 'cancelled');
CREATE INDEX deliveries_unsent ON deliveries (destination, state, sort_time) WHERE state = 'dead' OR state = 'expired' OR state = 'held' OR state = 'lacking';
CREATE INDEX deliveries_by_key ON deliveries (destination, record_key) WHERE record_key IS NOT NULL;

CREATE TABLE record_types (
    destination integer NOT NULL,
    type        text COLLATE "C" NOT NULL,
    had         boolean NOT NULL DEFAULT false,
    dismissed   boolean NOT NULL DEFAULT false,
    tried_seq   bigint NOT NULL DEFAULT 0,
    tried_at    timestamptz,
    PRIMARY KEY (destination, type)
);

CREATE TABLE missing (
    source    text COLLATE "C" NOT NULL,
    digest    text COLLATE "C" NOT NULL,
    event_id  text COLLATE "C" NOT NULL,
    sort_time bigint NOT NULL,
    found_at  timestamptz NOT NULL,
    PRIMARY KEY (source, digest)
);

CREATE TABLE unchecked (
    source      text COLLATE "C" NOT NULL,
    destination text COLLATE "C" NOT NULL,
    by_audit    boolean NOT NULL,
    since       timestamptz NOT NULL,
    cause       text NOT NULL,
    PRIMARY KEY (source, destination, by_audit)
);

ALTER TABLE lacking ADD COLUMN dropped boolean NOT NULL DEFAULT false;

ALTER TABLE audits ADD COLUMN complete_until timestamptz, ADD COLUMN complete_since timestamptz, ADD COLUMN types text NOT NULL DEFAULT '[]',
    ADD COLUMN except_types text NOT NULL DEFAULT '[]', ADD COLUMN subscription text NOT NULL DEFAULT '{}';

CREATE TABLE prunes (
    source    text COLLATE "C" PRIMARY KEY,
    pruned_at timestamptz NOT NULL
);

ALTER TABLE destinations ADD COLUMN endpoint text NOT NULL DEFAULT '', ADD COLUMN subscription text NOT NULL DEFAULT '{}';
ALTER TABLE events ADD COLUMN unsubscribed boolean NOT NULL DEFAULT false;
ALTER TABLE counters ADD COLUMN unsubscribed bigint NOT NULL DEFAULT 0;

CREATE TABLE endpoints (
    source         text COLLATE "C" PRIMARY KEY,
    asked_at       timestamptz,
    hook           text NOT NULL,
    disabled       text NOT NULL,
    disabled_since timestamptz,
    expected       text NOT NULL,
    marked_to      bigint NOT NULL
);
