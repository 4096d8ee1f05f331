SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA released_schema;
CREATE FUNCTION released_schema.catchup_count_deliveries() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog'
    AS $$
DECLARE
    sign CONSTANT integer := TG_ARGV[0];
BEGIN
    PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA), true);
    UPDATE destinations d SET pending = d.pending + sign * c.pending, waiting = d.waiting + sign * c.waiting,
        dead = d.dead + sign * c.dead, expired = d.expired + sign * c.expired
    FROM (
        SELECT destination, count(*) FILTER (WHERE state = 'pending') AS pending, count(*) FILTER (WHERE state = 'waiting') AS waiting,
            count(*) FILTER (WHERE state = 'dead') AS dead, count(*) FILTER (WHERE state = 'expired') AS expired
        FROM changed WHERE state IN ('pending', 'waiting', 'dead', 'expired') GROUP BY destination
    ) AS c WHERE d.number = c.destination;
    RETURN NULL;
END $$;
CREATE FUNCTION released_schema.catchup_drop_exact_payload() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    NEW.exact_payload := NULL;
    RETURN NEW;
END $$;
CREATE FUNCTION released_schema.catchup_recount() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'pg_catalog'
    AS $$
DECLARE
    sign CONSTANT integer := TG_ARGV[0];
BEGIN
    IF NOT EXISTS (SELECT FROM changed) THEN
        RETURN NULL;
    END IF;
    -- Whatever the caller's path, and whatever the schema is called by now.
    PERFORM set_config('search_path', quote_ident(TG_TABLE_SCHEMA), true);
    INSERT INTO counters AS c
    SELECT source, sort_time / 3600000000, sign * count(*) FILTER (WHERE origin <> 'log'),
        sign * count(*) FILTER (WHERE origin = 'log'), sign * count(*) FILTER (WHERE missed)
    FROM changed WHERE parsed GROUP BY 1, 2
    ON CONFLICT (source, hour) DO UPDATE SET from_webhook = c.from_webhook + excluded.from_webhook,
        from_log = c.from_log + excluded.from_log, missed = c.missed + excluded.missed;
    IF TG_OP = 'DELETE' THEN
        DELETE FROM deliveries WHERE seq IN (SELECT seq FROM changed);
        DELETE FROM attempts WHERE seq IN (SELECT seq FROM changed);
        DELETE FROM lacking WHERE seq IN (SELECT seq FROM changed);
    END IF;
    RETURN NULL;
END $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE released_schema.attempts (
    seq bigint NOT NULL,
    destination integer NOT NULL,
    number integer NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    accepted boolean NOT NULL,
    status integer,
    detail text
);
ALTER TABLE ONLY released_schema.attempts ALTER COLUMN detail SET STATISTICS 0;
CREATE TABLE released_schema.audits (
    source text NOT NULL COLLATE pg_catalog."C",
    destination text NOT NULL COLLATE pg_catalog."C",
    audited_at timestamp with time zone NOT NULL,
    since timestamp with time zone,
    until timestamp with time zone,
    expected bigint NOT NULL,
    lacking bigint NOT NULL,
    complete_until timestamp with time zone,
    complete_since timestamp with time zone,
    types text DEFAULT '[]'::text NOT NULL,
    except_types text DEFAULT '[]'::text NOT NULL,
    subscription text DEFAULT '{}'::text NOT NULL
);
CREATE TABLE released_schema.catchup_migrations (
    version integer NOT NULL,
    applied_at timestamp with time zone NOT NULL
);
CREATE TABLE released_schema.checkpoints (
    source text NOT NULL COLLATE pg_catalog."C",
    ordinal bigint NOT NULL,
    event_id text NOT NULL COLLATE pg_catalog."C",
    entry_time timestamp with time zone
);
CREATE TABLE released_schema.counters (
    source text NOT NULL COLLATE pg_catalog."C",
    hour bigint NOT NULL,
    from_webhook bigint NOT NULL,
    from_log bigint NOT NULL,
    missed bigint NOT NULL,
    unsubscribed bigint DEFAULT 0 NOT NULL
);
CREATE TABLE released_schema.cursors (
    source text NOT NULL COLLATE pg_catalog."C",
    event_id text NOT NULL,
    entry_time timestamp with time zone,
    fingerprint text DEFAULT ''::text NOT NULL,
    scope text DEFAULT ''::text NOT NULL,
    caught_up_at timestamp with time zone,
    reread_from timestamp with time zone,
    since timestamp with time zone
);
CREATE TABLE released_schema.deliveries (
    seq bigint NOT NULL,
    destination integer NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    version bigint DEFAULT 1 NOT NULL,
    sort_time bigint NOT NULL,
    queued_at bigint NOT NULL,
    due bigint NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    requested boolean DEFAULT false NOT NULL,
    outage text,
    ask_at bigint,
    absent_at bigint,
    confirmed_at bigint,
    busy_until bigint,
    lacked boolean DEFAULT false NOT NULL,
    direct boolean DEFAULT false NOT NULL,
    reason text COLLATE pg_catalog."C",
    held_type text COLLATE pg_catalog."C",
    record_key text COLLATE pg_catalog."C"
);
ALTER TABLE ONLY released_schema.deliveries ALTER COLUMN record_key SET STATISTICS 0;
CREATE TABLE released_schema.destinations (
    number integer NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    target text,
    on_request boolean DEFAULT true NOT NULL,
    since timestamp with time zone,
    types text DEFAULT '[]'::text NOT NULL,
    except_types text DEFAULT '[]'::text NOT NULL,
    skip_delivered boolean DEFAULT false NOT NULL,
    max_age bigint DEFAULT 0 NOT NULL,
    filter_set_at bigint DEFAULT 0 NOT NULL,
    routed_to bigint DEFAULT 0 NOT NULL,
    reroute_to bigint DEFAULT 0 NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    down_since timestamp with time zone,
    recoveries bigint DEFAULT 0 NOT NULL,
    paused_until timestamp with time zone,
    disabled_at timestamp with time zone,
    pending bigint DEFAULT 0 NOT NULL,
    waiting bigint DEFAULT 0 NOT NULL,
    dead bigint DEFAULT 0 NOT NULL,
    expired bigint DEFAULT 0 NOT NULL,
    records text DEFAULT ''::text NOT NULL,
    have_for bigint DEFAULT 0 NOT NULL,
    have_grace bigint DEFAULT 0 NOT NULL,
    have_key text DEFAULT ''::text NOT NULL,
    records_since timestamp with time zone,
    checked_at timestamp with time zone,
    complete_until timestamp with time zone,
    repaired bigint DEFAULT 0 NOT NULL,
    refused bigint DEFAULT 0 NOT NULL,
    refusing_since timestamp with time zone,
    last_status integer DEFAULT 0 NOT NULL,
    endpoint text DEFAULT ''::text NOT NULL,
    subscription text DEFAULT '{}'::text NOT NULL
);
ALTER TABLE released_schema.destinations ALTER COLUMN number ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME released_schema.destinations_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE released_schema.dismissals (
    source text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    dismissed_at timestamp with time zone NOT NULL
);
CREATE TABLE released_schema.endpoints (
    source text NOT NULL COLLATE pg_catalog."C",
    asked_at timestamp with time zone,
    hook text NOT NULL,
    disabled text NOT NULL,
    disabled_since timestamp with time zone,
    expected text NOT NULL,
    marked_to bigint NOT NULL
);
CREATE TABLE released_schema.events (
    seq bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    id text NOT NULL COLLATE pg_catalog."C",
    type text COLLATE pg_catalog."C",
    subject text COLLATE pg_catalog."C",
    origin text DEFAULT 'webhook'::text NOT NULL,
    created_at timestamp with time zone,
    payload text,
    received_at timestamp with time zone DEFAULT now() NOT NULL,
    sort_time bigint DEFAULT (EXTRACT(epoch FROM now()) * (1000000)::numeric) NOT NULL,
    test boolean DEFAULT false NOT NULL,
    missed boolean DEFAULT false NOT NULL,
    log_status text,
    parsed boolean DEFAULT false NOT NULL,
    removed text,
    handoff text DEFAULT 'owed'::text NOT NULL,
    exact_payload bytea,
    arrival bigint,
    headers text,
    outside boolean DEFAULT false NOT NULL,
    webhook_late boolean DEFAULT false NOT NULL,
    unsubscribed boolean DEFAULT false NOT NULL,
    CONSTRAINT has_payload CHECK ((parsed OR (payload IS NOT NULL))),
    CONSTRAINT payload_is_text CHECK ((parsed OR (NOT starts_with(payload, '\x'::text))))
);
ALTER TABLE ONLY released_schema.events ALTER COLUMN subject SET STATISTICS 0;
ALTER TABLE ONLY released_schema.events ALTER COLUMN payload SET STATISTICS 0;
ALTER TABLE ONLY released_schema.events ALTER COLUMN exact_payload SET STATISTICS 0;
CREATE SEQUENCE released_schema.event_arrivals
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE released_schema.event_arrivals OWNED BY released_schema.events.arrival;
ALTER TABLE released_schema.events ALTER COLUMN seq ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME released_schema.events_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE released_schema.gaps (
    source text NOT NULL COLLATE pg_catalog."C",
    lost_cursor text NOT NULL COLLATE pg_catalog."C",
    starts_at timestamp with time zone,
    ends_at timestamp with time zone,
    found_at timestamp with time zone NOT NULL,
    seen_at timestamp with time zone
);
CREATE TABLE released_schema.heartbeat (
    one integer NOT NULL,
    at timestamp with time zone NOT NULL
);
CREATE TABLE released_schema.lacking (
    seq bigint NOT NULL,
    destination text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    dropped boolean DEFAULT false NOT NULL
);
CREATE TABLE released_schema.missing (
    source text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    event_id text NOT NULL COLLATE pg_catalog."C",
    sort_time bigint NOT NULL,
    found_at timestamp with time zone NOT NULL
);
CREATE TABLE released_schema.notifications (
    one integer NOT NULL,
    state text NOT NULL
);
CREATE TABLE released_schema.prunes (
    source text NOT NULL COLLATE pg_catalog."C",
    pruned_at timestamp with time zone NOT NULL
);
CREATE TABLE released_schema.quarantine (
    number bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    digest text NOT NULL COLLATE pg_catalog."C",
    event_id text,
    reason text NOT NULL,
    found_at timestamp with time zone NOT NULL,
    seen_at timestamp with time zone,
    entry bytea
);
ALTER TABLE ONLY released_schema.quarantine ALTER COLUMN entry SET STATISTICS 0;
ALTER TABLE released_schema.quarantine ALTER COLUMN number ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME released_schema.quarantine_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE released_schema.record_types (
    destination integer NOT NULL,
    type text NOT NULL COLLATE pg_catalog."C",
    had boolean DEFAULT false NOT NULL,
    dismissed boolean DEFAULT false NOT NULL,
    tried_seq bigint DEFAULT 0 NOT NULL,
    tried_at timestamp with time zone
);
CREATE TABLE released_schema.refusals (
    source text NOT NULL COLLATE pg_catalog."C",
    since timestamp with time zone NOT NULL,
    cause text NOT NULL
);
CREATE TABLE released_schema.runs (
    source text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    started_at timestamp with time zone NOT NULL,
    finished_at timestamp with time zone,
    outcome text DEFAULT 'unfinished'::text NOT NULL,
    pages bigint DEFAULT 0 NOT NULL,
    fetched bigint DEFAULT 0 NOT NULL,
    stored bigint DEFAULT 0 NOT NULL,
    duplicates bigint DEFAULT 0 NOT NULL,
    quarantined bigint DEFAULT 0 NOT NULL,
    error text,
    cause text
);
CREATE TABLE released_schema.unchecked (
    source text NOT NULL COLLATE pg_catalog."C",
    destination text NOT NULL COLLATE pg_catalog."C",
    by_audit boolean NOT NULL,
    since timestamp with time zone NOT NULL,
    cause text NOT NULL
);
INSERT INTO released_schema.attempts VALUES (3, 1, 1, '2026-08-28 10:00:00+00', true, NULL, NULL);
INSERT INTO released_schema.attempts VALUES (4, 1, 1, '2026-08-28 10:00:00+00', false, 503, 'not now');
INSERT INTO released_schema.attempts VALUES (5, 1, 1, '2026-08-28 10:00:00+00', false, NULL, 'never');
INSERT INTO released_schema.audits VALUES ('watcher', 'default', '2026-08-28 10:00:00+00', NULL, '2026-08-28 10:00:00+00', 9, 1, '2026-08-28 10:00:00+00', NULL, '[]', '[]', '{"spans":null,"found":false,"has_url":false,"known_at":"0001-01-01T00:00:00Z"}');
INSERT INTO released_schema.catchup_migrations VALUES (1, '2027-01-02 04:56:25.425995+00');
INSERT INTO released_schema.catchup_migrations VALUES (2, '2027-01-02 04:56:25.425995+00');
INSERT INTO released_schema.catchup_migrations VALUES (3, '2027-01-02 04:56:25.425995+00');
INSERT INTO released_schema.checkpoints VALUES ('watcher', 11, 'evt_9', '2026-08-28 10:09:00+00');
INSERT INTO released_schema.counters VALUES ('watcher', 496642, 2, 10, 9, 0);
INSERT INTO released_schema.cursors VALUES ('watcher', 'evt_9', '2026-08-28 10:09:00+00', 'print', 'a.b', NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (2, 1, 'pending', 1, 1787911260000000, 1798865785513351, 1787911260000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (2, 2, 'unasked', 1, 1787911260000000, 1798865785559148, 1787911260000000, 0, false, NULL, 1787911320000000, NULL, NULL, NULL, false, false, NULL, NULL, 'a key');
INSERT INTO released_schema.deliveries VALUES (3, 1, 'accepted', 2, 1787911320000000, 1798865785513351, 1787911320000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (3, 2, 'confirmed', 2, 1787911320000000, 1787911200000000, 1787911320000000, 0, false, NULL, NULL, NULL, 1787911200000000, NULL, true, false, NULL, NULL, 'a key');
INSERT INTO released_schema.deliveries VALUES (4, 1, 'waiting', 2, 1787911380000000, 1798865785513351, 1787911200000000, 1, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (4, 2, 'held', 2, 1787911380000000, 1787911200000000, 1787911380000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, 'old', 'a.b', 'a key');
INSERT INTO released_schema.deliveries VALUES (5, 1, 'dead', 2, 1787911440000000, 1798865785513351, 1787911440000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (5, 2, 'ignored', 2, 1787911440000000, 1787911200000000, 1787911440000000, 0, false, NULL, 1787911200000000, NULL, NULL, NULL, false, false, 'type', 'a.b', 'a key');
INSERT INTO released_schema.deliveries VALUES (6, 1, 'cancelled', 2, 1787911500000000, 1798865785513351, 1787911500000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (7, 1, 'pending', 1, 1787911560000000, 1798865785513351, 1787911560000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (7, 2, 'lacking', 2, 1787911560000000, 1787911200000000, 1787911560000000, 0, false, NULL, 1787911200000000, 1787911200000000, NULL, NULL, false, false, NULL, NULL, 'a key');
INSERT INTO released_schema.deliveries VALUES (8, 1, 'pending', 1, 1787911620000000, 1798865785513351, 1787911620000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (8, 2, 'unasked', 1, 1787911620000000, 1798865785559148, 1787911620000000, 0, false, NULL, 1787911680000000, NULL, NULL, NULL, false, false, NULL, NULL, 'a key');
INSERT INTO released_schema.deliveries VALUES (9, 1, 'pending', 1, 1787911680000000, 1798865785513351, 1787911680000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (9, 2, 'unasked', 1, 1787911680000000, 1798865785559148, 1787911680000000, 0, false, NULL, 1787911740000000, NULL, NULL, NULL, false, false, NULL, NULL, 'a key');
INSERT INTO released_schema.deliveries VALUES (10, 1, 'pending', 1, 1787911740000000, 1798865785513351, 1787911740000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (10, 2, 'unasked', 1, 1787911740000000, 1798865785559148, 1787911740000000, 0, false, NULL, 1787911800000000, NULL, NULL, NULL, false, false, NULL, NULL, 'a key');
INSERT INTO released_schema.deliveries VALUES (12, 1, 'pending', 1, 1787911800000000, 1798865785513351, 1787911800000000, 0, false, NULL, NULL, NULL, NULL, NULL, false, false, NULL, NULL, NULL);
INSERT INTO released_schema.deliveries VALUES (12, 2, 'pending', 1, 1787911800000000, 1798865785559148, 1787911800000000, 0, false, NULL, 1798865785512000, NULL, NULL, NULL, false, true, NULL, NULL, 'a key');
INSERT INTO released_schema.destinations VALUES (1, 'watcher', 'default', 'app', false, '2026-08-28 10:00:00+00', '["a.*"]', '[]', false, 0, 1798865785513351, 13, 13, 2, NULL, 0, NULL, NULL, 6, 1, 1, 0, '', 0, 0, '', NULL, NULL, NULL, 0, 1, '2026-08-28 10:00:00+00', 0, '', '{}');
INSERT INTO released_schema.destinations VALUES (2, 'watcher', 'billing', 'billing', false, NULL, '[]', '[]', false, 0, 1798865785559148, 13, 13, 1, NULL, 0, NULL, NULL, 1, 0, 0, 0, 'billing''s', 3600000000, 60000000, 'id', '2026-08-28 10:00:00+00', '2026-08-28 10:00:00+00', '2026-08-28 10:00:00+00', 1, 0, NULL, 0, '', '{}');
INSERT INTO released_schema.dismissals VALUES ('watcher', 'stale', '2027-01-02 04:56:25.558383+00');
INSERT INTO released_schema.endpoints VALUES ('watcher', '2027-01-02 04:56:25.566285+00', 'we_1', 'we_1', '2027-01-02 04:56:25.566285+00', '{"spans":[{"types":["*"],"from":-9223372036854775808,"until":9223372036854775807}],"found":true,"has_url":false,"known_at":"2027-01-02T04:56:25.566285523Z"}', 0);
INSERT INTO released_schema.events VALUES (1, 'watcher', 'evt_0', 'a.b', 'usr_0', 'log', '2026-08-28 10:00:00+00', NULL, '2027-01-02 04:56:25.507783+00', 1787911200000000, false, true, 'failed', true, 'pruned', 'owed', NULL, 1, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (2, 'watcher', 'evt_1', 'a.b', 'usr_1', 'log', '2026-08-28 10:01:00+00', '{"id":"evt_1"}', '2027-01-02 04:56:25.507783+00', 1787911260000000, false, false, 'failed', true, NULL, 'owed', NULL, 2, NULL, false, true, false);
INSERT INTO released_schema.events VALUES (3, 'watcher', 'evt_2', 'a.b', 'usr_2', 'log', '2026-08-28 10:02:00+00', '{"id":"evt_2"}', '2027-01-02 04:56:25.507783+00', 1787911320000000, false, true, 'failed', true, NULL, 'owed', NULL, 3, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (4, 'watcher', 'evt_3', 'a.b', 'usr_3', 'log', '2026-08-28 10:03:00+00', '{"id":"evt_3"}', '2027-01-02 04:56:25.507783+00', 1787911380000000, false, true, 'failed', true, NULL, 'owed', NULL, 4, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (5, 'watcher', 'evt_4', 'a.b', 'usr_4', 'log', '2026-08-28 10:04:00+00', '{"id":"evt_4"}', '2027-01-02 04:56:25.507783+00', 1787911440000000, false, true, 'failed', true, NULL, 'owed', NULL, 5, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (6, 'watcher', 'evt_5', 'a.b', NULL, 'log', '2026-08-28 10:05:00+00', NULL, '2027-01-02 04:56:25.507783+00', 1787911500000000, false, true, 'failed', true, 'erased', 'owed', NULL, 6, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (7, 'watcher', 'evt_6', 'a.b', 'usr_6', 'log', '2026-08-28 10:06:00+00', '{"id":"evt_6"}', '2027-01-02 04:56:25.507783+00', 1787911560000000, false, true, 'failed', true, NULL, 'owed', NULL, 7, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (8, 'watcher', 'evt_7', 'a.b', 'usr_7', 'log', '2026-08-28 10:07:00+00', '{"id":"evt_7"}', '2027-01-02 04:56:25.507783+00', 1787911620000000, false, true, 'failed', true, NULL, 'owed', NULL, 8, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (9, 'watcher', 'odd@ID', 'a.b', 'usr_8', 'log', '2026-08-28 10:08:00+00', 'odd��bytes', '2027-01-02 04:56:25.507783+00', 1787911680000000, false, true, 'failed', true, NULL, 'owed', '\x6f6464ff006279746573', 9, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (10, 'watcher', 'evt_9', 'a.b', 'usr_9', 'log', '2026-08-28 10:09:00+00', '{"id":"evt_9"}', '2027-01-02 04:56:25.507783+00', 1787911740000000, false, true, 'failed', true, NULL, 'owed', NULL, 10, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (12, 'watcher', 'evt_10', 'a.b', 'usr_0', 'webhook', '2026-08-28 10:10:00+00', '{"id":"evt_10"}', '2027-01-02 04:56:25.512025+00', 1787911800000000, false, false, NULL, true, NULL, 'owed', NULL, 12, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (13, 'watcher', 'evt_11', 'a.b', 'usr_1', 'webhook', '2026-08-28 10:11:00+00', '{"id":"evt_11"}', '2027-01-02 04:56:25.512731+00', 1787911860000000, true, false, NULL, true, NULL, 'owed', NULL, 13, NULL, false, false, false);
INSERT INTO released_schema.events VALUES (14, 'watcher', 'evt_12', 'a.b', NULL, 'webhook', NULL, '{"id":"evt_12"}', '2027-01-02 04:56:25.568+00', 1798865785000000, false, false, NULL, false, NULL, 'owed', NULL, 14, NULL, false, false, false);
INSERT INTO released_schema.gaps VALUES ('watcher', 'evt_lost', '2026-08-28 10:00:00+00', '2026-08-28 11:00:00+00', '2027-01-02 04:56:25.507783+00', NULL);
INSERT INTO released_schema.lacking VALUES (3, 'default', 'watcher', false);
INSERT INTO released_schema.lacking VALUES (7, 'billing', 'watcher', true);
INSERT INTO released_schema.missing VALUES ('watcher', '289e3f1a7b796cb70e255770180ecccf42168a58817374c722e71264f5a0f086', 'evt_30', 1787913000000000, '2027-01-02 04:56:25.558767+00');
INSERT INTO released_schema.notifications VALUES (1, '{}');
INSERT INTO released_schema.prunes VALUES ('watcher', '2027-01-02 04:56:25.566995+00');
INSERT INTO released_schema.quarantine VALUES (1, 'watcher', '7902699be42c8a8e46fbbb4501726517e86b22c56a189f7625a6da49081b2451', NULL, 'odd', '2027-01-02 04:56:25.507783+00', NULL, '\x37');
INSERT INTO released_schema.record_types VALUES (2, 'a.b', true, false, 0, NULL);
INSERT INTO released_schema.refusals VALUES ('watcher', '2026-08-28 10:00:00+00', 'wrong_secret');
INSERT INTO released_schema.runs VALUES ('watcher', 1, '2027-01-02 04:56:25.506262+00', '2027-01-02 04:56:25.50972+00', 'caught_up', 1, 11, 10, 0, 1, NULL, NULL);
INSERT INTO released_schema.unchecked VALUES ('watcher', 'billing', true, '2027-01-02 04:56:25.565902+00', 'it is empty');
SELECT pg_catalog.setval('released_schema.destinations_number_seq', 3, false);
SELECT pg_catalog.setval('released_schema.event_arrivals', 15, false);
SELECT pg_catalog.setval('released_schema.events_seq_seq', 15, false);
SELECT pg_catalog.setval('released_schema.quarantine_number_seq', 2, false);
ALTER TABLE ONLY released_schema.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (seq, destination, number);
ALTER TABLE ONLY released_schema.audits
    ADD CONSTRAINT audits_pkey PRIMARY KEY (source, destination);
ALTER TABLE ONLY released_schema.catchup_migrations
    ADD CONSTRAINT catchup_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY released_schema.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (source);
ALTER TABLE ONLY released_schema.deliveries
    ADD CONSTRAINT deliveries_pkey PRIMARY KEY (seq, destination);
ALTER TABLE ONLY released_schema.destinations
    ADD CONSTRAINT destinations_pkey PRIMARY KEY (number);
ALTER TABLE ONLY released_schema.destinations
    ADD CONSTRAINT destinations_source_name_key UNIQUE (source, name);
ALTER TABLE ONLY released_schema.dismissals
    ADD CONSTRAINT dismissals_pkey PRIMARY KEY (source, kind);
ALTER TABLE ONLY released_schema.endpoints
    ADD CONSTRAINT endpoints_pkey PRIMARY KEY (source);
ALTER TABLE ONLY released_schema.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY released_schema.events
    ADD CONSTRAINT events_source_id_key UNIQUE (source, id);
ALTER TABLE ONLY released_schema.gaps
    ADD CONSTRAINT gaps_pkey PRIMARY KEY (source, lost_cursor);
ALTER TABLE ONLY released_schema.heartbeat
    ADD CONSTRAINT heartbeat_pkey PRIMARY KEY (one);
ALTER TABLE ONLY released_schema.lacking
    ADD CONSTRAINT lacking_pkey PRIMARY KEY (seq, destination);
ALTER TABLE ONLY released_schema.missing
    ADD CONSTRAINT missing_pkey PRIMARY KEY (source, digest);
ALTER TABLE ONLY released_schema.notifications
    ADD CONSTRAINT notifications_pkey PRIMARY KEY (one);
ALTER TABLE ONLY released_schema.prunes
    ADD CONSTRAINT prunes_pkey PRIMARY KEY (source);
ALTER TABLE ONLY released_schema.quarantine
    ADD CONSTRAINT quarantine_pkey PRIMARY KEY (number);
ALTER TABLE ONLY released_schema.quarantine
    ADD CONSTRAINT quarantine_source_digest_key UNIQUE (source, digest);
ALTER TABLE ONLY released_schema.record_types
    ADD CONSTRAINT record_types_pkey PRIMARY KEY (destination, type);
ALTER TABLE ONLY released_schema.refusals
    ADD CONSTRAINT refusals_pkey PRIMARY KEY (source);
ALTER TABLE ONLY released_schema.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (source, number);
ALTER TABLE ONLY released_schema.counters
    ADD CONSTRAINT tallies_pkey PRIMARY KEY (source, hour);
ALTER TABLE ONLY released_schema.checkpoints
    ADD CONSTRAINT trail_pkey PRIMARY KEY (source, ordinal);
ALTER TABLE ONLY released_schema.checkpoints
    ADD CONSTRAINT trail_source_event_id_key UNIQUE (source, event_id);
ALTER TABLE ONLY released_schema.unchecked
    ADD CONSTRAINT unchecked_pkey PRIMARY KEY (source, destination, by_audit);
CREATE INDEX deliveries_absent ON released_schema.deliveries USING btree (destination, sort_time) WHERE (lacked AND (state <> ALL (ARRAY['confirmed'::text, 'held'::text, 'ignored'::text, 'cancelled'::text])));
CREATE INDEX deliveries_by_age ON released_schema.deliveries USING btree (destination, queued_at) WHERE ((state || ''::text) = ANY (ARRAY['pending'::text, 'waiting'::text]));
CREATE INDEX deliveries_by_key ON released_schema.deliveries USING btree (destination, record_key) WHERE (record_key IS NOT NULL);
CREATE INDEX deliveries_by_state ON released_schema.deliveries USING btree (destination, state, due, seq) WHERE (state = ANY (ARRAY['pending'::text, 'waiting'::text, 'dead'::text, 'expired'::text]));
CREATE INDEX deliveries_confirmed ON released_schema.deliveries USING btree (destination, confirmed_at, seq) WHERE (confirmed_at IS NOT NULL);
CREATE INDEX deliveries_had ON released_schema.deliveries USING btree (destination, sort_time) WHERE ((NOT lacked) AND (state = 'confirmed'::text));
CREATE INDEX deliveries_held ON released_schema.deliveries USING btree (destination, state, reason, held_type) WHERE ((state = 'held'::text) OR (state = 'ignored'::text) OR (reason = 'gone'::text));
CREATE INDEX deliveries_in_outage ON released_schema.deliveries USING btree (destination) WHERE (outage = 'ongoing'::text);
CREATE INDEX deliveries_repaired ON released_schema.deliveries USING btree (destination, sort_time) WHERE (lacked AND (state = 'confirmed'::text));
CREATE INDEX deliveries_to_ask ON released_schema.deliveries USING btree (destination, ask_at) WHERE (ask_at IS NOT NULL);
CREATE INDEX deliveries_unsent ON released_schema.deliveries USING btree (destination, state, sort_time) WHERE ((state = 'dead'::text) OR (state = 'expired'::text) OR (state = 'held'::text) OR (state = 'lacking'::text));
CREATE INDEX deliveries_waiting ON released_schema.deliveries USING btree (destination, sort_time) WHERE ((state || ''::text) = 'waiting'::text);
CREATE INDEX events_by_arrival ON released_schema.events USING btree (source, arrival) WHERE (arrival IS NOT NULL);
CREATE INDEX events_by_subject ON released_schema.events USING btree (subject) WHERE (subject IS NOT NULL);
CREATE INDEX events_by_time ON released_schema.events USING btree (sort_time);
CREATE INDEX events_by_type ON released_schema.events USING btree (type);
CREATE INDEX events_late ON released_schema.events USING btree (source, sort_time) WHERE webhook_late;
CREATE INDEX events_to_parse ON released_schema.events USING btree (source) WHERE (NOT parsed);
CREATE INDEX lacking_by_audit ON released_schema.lacking USING btree (source, destination, seq);
CREATE INDEX quarantine_unseen ON released_schema.quarantine USING btree (source) WHERE (seen_at IS NULL);
CREATE TRIGGER deliveries_deleted AFTER DELETE ON released_schema.deliveries REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION released_schema.catchup_count_deliveries('-1');
CREATE TRIGGER events_are AFTER UPDATE ON released_schema.events REFERENCING NEW TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION released_schema.catchup_recount('1');
CREATE TRIGGER events_deleted AFTER DELETE ON released_schema.events REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION released_schema.catchup_recount('-1');
CREATE TRIGGER events_were AFTER UPDATE ON released_schema.events REFERENCING OLD TABLE AS changed FOR EACH STATEMENT EXECUTE FUNCTION released_schema.catchup_recount('-1');
CREATE TRIGGER payload_changed BEFORE UPDATE OF payload ON released_schema.events FOR EACH ROW WHEN (((old.exact_payload IS NOT NULL) AND (new.payload IS DISTINCT FROM old.payload))) EXECUTE FUNCTION released_schema.catchup_drop_exact_payload();
