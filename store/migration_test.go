package store

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/internal/postgres"
	"github.com/catchup/catchup/store/internal/postgres/postgrestest"
	"github.com/catchup/catchup/store/queue"
)

func onEachLocation(t *testing.T, test func(t *testing.T, location string)) {
	t.Run("sqlite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "catchup.db")) })
	t.Run("postgres", func(t *testing.T) { test(t, postgrestest.URL(t)) })
}

// createFormat1 makes the first release's tables.
func createFormat1(t testing.TB, location string) *sql.DB {
	own := outsider(t, location)
	if postgres.IsURL(location) {
		execute(t, own, `CREATE SCHEMA `+postgrestest.Schema(t, location)+`; `+schema.Migrations("postgres")[0])
	} else {
		execute(t, own, `PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; `+schema.Migrations("sqlite")[0])
	}
	execute(t, own, `INSERT INTO catchup_migrations VALUES (1, '2026-08-28T10:00:00.000000Z')`)
	return own
}

// fillWithFormat1States has an event in each state, under a filter that takes the type "a" alone.
func fillWithFormat1States(t *testing.T, own *sql.DB) {
	for n, row := range []string{
		`'b', '{}', 'wait'`, `'b', '{}', 'wait'`, `'a', NULL, 'done'`, `'a', '{}', 'dead'`,
		`'a', '{}', 'wait'`, `'a', '{}', 'void'`, `'b', '{}', 'owed'`, `'a', '{}', 'owed'`,
	} {
		execute(t, own, `INSERT INTO events (source, id, adopted, type, payload, handoff) VALUES ($1, $2, true, `+row+`)`, source, id(n))
	}
	execute(t, own, `INSERT INTO forwarders VALUES ('watcher', 'app', NULL, '["a"]', false);
		INSERT INTO retries VALUES (1, 'watcher', 1, 1, false), (2, 'watcher', 2, 0, true), (5, 'watcher', 3, 4, false);
		INSERT INTO attempts SELECT seq, 4, received_at, false, 500, 'no' FROM events WHERE seq IN (3, 4, 5)`)
}

func TestAMigrationSendsWhatTheFirstReleaseWouldHaveAndNothingElse(t *testing.T) {
	onEachLocation(t, func(t *testing.T, location string) {
		fillWithFormat1States(t, createFormat1(t, location))
		s := openAt(t, location)
		backlog := destinationsOf(t, s)[0].Backlog
		assert.Equal(t, []int{1, 2}, []int{backlog.Pending, backlog.Waiting})

		poll(t, app(s), queue.News{})
		assert.Equal(t, "1 waiting, 2 accepted, 3 dead, 4 waiting, 5 cancelled, 7 pending", deliveries(t, app(s)))
		retries := queued(t, app(s), true)
		require.Equal(t, idsOf(1, 4), idsOfDeliveries(retries))
		assert.True(t, retries[0].Replayed)
		assert.Equal(t, []int{4, 4}, []int{retries[1].Failures, retries[1].Attempts})
		assert.Equal(t, []string{"3", "4 no", "5 no"}, column[string](t, s, `SELECT concat_ws(' ', seq, detail) FROM attempts ORDER BY seq`),
			"no answer outlives its payload")
	})
}

func TestAMigrationThatFailsAtItsEndLeavesTheOldFormatWhole(t *testing.T) {
	onEachLocation(t, func(t *testing.T, location string) {
		own := createFormat1(t, location)
		fillWithFormat1States(t, own)
		look := func() (rows []string) {
			for _, table := range []string{"events", "retries", "attempts", "forwarders", "untried", "catchup_migrations"} {
				rows = append(rows, rowsOf(t, own, `SELECT * FROM `+table+` ORDER BY 1`)...)
			}
			return rows
		}
		before := look()
		execute(t, own, `CREATE TABLE deliveries_in_outage (in_the_way text)`)
		_, err := Open(t.Context(), location, Options{})
		require.ErrorIs(t, err, ErrStorage)
		assert.Equal(t, before, look())

		execute(t, own, `DROP TABLE deliveries_in_outage`)
		assert.Equal(t, 1, destinationsOf(t, openAt(t, location))[0].Dead)
	})
}

// snapshot has the definitions and the rows of all tables, whatever the format.
func snapshot(t *testing.T, location string) []string {
	own := outsider(t, location)
	definitions, tables := `SELECT * FROM sqlite_schema ORDER BY name`, `SELECT group_concat(name, ' ' ORDER BY name) FROM sqlite_schema WHERE type = 'table'`
	if postgres.IsURL(location) { // a row's xmin changes whenever it is written
		definitions = `SELECT xmin::text, relname FROM pg_class WHERE relnamespace = current_schema()::regnamespace ORDER BY relname`
		tables = `SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname = current_schema()`
	}
	var names string
	require.NoError(t, own.QueryRow(tables).Scan(&names))
	rows := rowsOf(t, own, definitions)
	for table := range strings.FieldsSeq(names) {
		rows = append(rows, rowsOf(t, own, `SELECT * FROM `+table+` ORDER BY 1, 2`)...)
	}
	require.NoError(t, own.Close())
	return rows
}

func TestAMigrationFromFormat2ThatFailsPartOfTheWayLeavesItWhole(t *testing.T) {
	onEachLocation(t, func(t *testing.T, location string) {
		restoreReleased(t, location, 2)
		// The script runs, and then its number is refused.
		refuse, allow := `CREATE TRIGGER in_the_way BEFORE INSERT ON catchup_migrations BEGIN SELECT RAISE(ABORT, 'in_the_way'); END`, `DROP TRIGGER in_the_way`
		if postgres.IsURL(location) {
			refuse, allow = `ALTER TABLE catchup_migrations ADD CONSTRAINT in_the_way CHECK (version < 3)`, `ALTER TABLE catchup_migrations DROP CONSTRAINT in_the_way`
		}
		own := outsider(t, location)
		execute(t, own, refuse)
		before := snapshot(t, location)

		_, err := Open(t.Context(), location, Options{})
		require.ErrorIs(t, err, ErrStorage)
		require.ErrorContains(t, err, "in_the_way")
		assert.Equal(t, before, snapshot(t, location))

		execute(t, own, allow)
		requireWhole(t, openAt(t, location), 2)
	})
}
