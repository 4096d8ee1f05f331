-- Long enough for the server to cancel an autovacuum that is in the way.
SET LOCAL lock_timeout = '2s';
SET LOCAL statement_timeout = 0;

DROP TABLE erasures;
