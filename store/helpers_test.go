package store

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
)

const source = "watcher"

var epoch = time.Date(2026, 8, 28, 10, 0, 0, 0, time.UTC)

func newStore(t *testing.T) *Store {
	return openAt(t, filepath.Join(t.TempDir(), "catchup.db"))
}

func openAt(t *testing.T, path string) *Store {
	t.Helper()
	s, err := Open(t.Context(), path, Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

// outsider is a connection as someone's own program would make it.
func outsider(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	require.NoError(t, err)
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func execute(t *testing.T, db *sql.DB, query string, args ...any) {
	t.Helper()
	_, err := db.Exec(query, args...)
	require.NoError(t, err)
}

// column returns the one column of a query's rows.
func column[T any](t *testing.T, s *Store, query string, args ...any) (values []T) {
	t.Helper()
	require.NoError(t, s.query(t.Context(), func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		values = append(values, value)
		return err
	}, query, args...))
	return values
}

func id(n int) string { return fmt.Sprintf("evt_%d", n) }

// event is the nth of a history with one event a minute.
func event(n int) schema.Event {
	return schema.Event{
		ID: id(n), Type: "a.b", Subject: fmt.Sprintf("usr_%d", n%10),
		CreatedAt: epoch.Add(time.Duration(n) * time.Minute), Payload: fmt.Appendf(nil, `{"id":%q}`, id(n)),
	}
}

// step is the page of events first to last, which moves the cursor from the one before.
func step(first, last int) Step {
	s := Step{To: Cursor{Position: Position{ID: id(last), Time: event(last).CreatedAt}, Fingerprint: "print"}}
	if first > 0 {
		s.From = id(first - 1)
	}
	for n := first; n <= last; n++ {
		s.Page.Entries = append(s.Page.Entries, schema.Entry{Event: event(n), Status: "failed"})
	}
	return s
}

func commit(t *testing.T, s *Store, steps ...Step) Counts {
	t.Helper()
	counts, err := s.Commit(t.Context(), source, steps)
	require.NoError(t, err)
	return counts
}

func cursorID(t *testing.T, s *Store) string {
	t.Helper()
	cursor, err := s.Cursor(t.Context(), source)
	require.NoError(t, err)
	return cursor.ID
}

// requireTrueTallies compares the running counts with counts of the table.
func requireTrueTallies(t *testing.T, s *Store) {
	t.Helper()
	require.Equal(t,
		column[string](t, s, `SELECT concat_ws(' ', source, sort_time / 3600000000 , sum(origin = 'webhook'), sum(origin = 'log'), sum(missed))
			FROM events WHERE adopted GROUP BY source, sort_time / 3600000000 ORDER BY 1`),
		column[string](t, s, `SELECT concat_ws(' ', source, hour, from_webhook, from_log, missed) FROM tallies WHERE from_webhook + from_log <> 0 ORDER BY 1`))
}

func setPragma(t *testing.T, s *Store, setting string) {
	t.Helper()
	require.NoError(t, s.write(t.Context(), func(t *tx) error {
		_, err := t.exec("PRAGMA " + setting)
		return err
	}))
}

func newSQLite(t *testing.T) *Store { return newStore(t) }
