package store

import (
	"flag"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/internal/postgres"
	"github.com/catchup/catchup/store/internal/postgres/postgrestest"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

var benchEvents = flag.Int("events", 1_000_000, "how many events the benchmarks store")

// benchEachEngine gives each run a function that names a new database.
func benchEachEngine(b *testing.B, run func(b *testing.B, newLocation func() string)) {
	b.Run("sqlite", func(b *testing.B) { run(b, func() string { return filepath.Join(b.TempDir(), "catchup.db") }) })
	b.Run("postgres", func(b *testing.B) { run(b, func() string { return postgrestest.URL(b) }) })
}

// fillFormat1 stores events of 580 bytes, one a second, of which one in 10,000 has the type "rare". All of them were forwarded, or none.
func fillFormat1(b *testing.B, location string, forwarded bool) {
	own := createFormat1(b, location)
	column, value := "", ""
	if postgres.IsURL(location) {
		column, value = ", arrival", ", nextval('event_arrivals')"
	}
	execute(b, own, fmt.Sprintf(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)
		INSERT INTO events (source, id, type, subject, origin, payload, sort_time, missed, log_status, adopted, handoff%s)
		SELECT 'watcher', 'evt_' || (10000000 + i), CASE i %% 10000 WHEN 0 THEN 'rare' ELSE 'a.b' END, 'usr_' || (i %% 5000), 'log', '%0580d',
			%d + CAST(i AS bigint) * 1000000, true, 'failed', true, '%s'%s FROM n`,
		*benchEvents, column, 0, epoch.UnixMicro(), map[bool]string{false: "owed", true: "done"}[forwarded], value))
	execute(b, own, `INSERT INTO tallies SELECT source, sort_time / 3600000000, 0, count(*), count(*) FROM events GROUP BY 1, 2`)
	if forwarded {
		execute(b, own, `INSERT INTO forwarders VALUES ('watcher', 'app', NULL, '[]', false);
			INSERT INTO attempts (seq, number, ended_at, accepted) SELECT seq, 1, received_at, true FROM events`)
	}
	if postgres.IsURL(location) {
		execute(b, own, `VACUUM ANALYZE events, attempts`) // as autovacuum would have
	}
	require.NoError(b, own.Close())
}

// BenchmarkMigration opens a database of each older format whose events were all forwarded. Run it with -benchtime=1x.
func BenchmarkMigration(b *testing.B) {
	for format := 1; format < schema.Format; format++ {
		b.Run(fmt.Sprint("from format ", format), func(b *testing.B) {
			benchEachEngine(b, func(b *testing.B, newLocation func() string) {
				for b.Loop() {
					b.StopTimer()
					location := newLocation()
					fillFormat1(b, location, true)
					migrateByHand(b, location, format)
					b.StartTimer()
					require.Equal(b, *benchEvents, statusOf(b, openAt(b, location)).FromLog)
				}
			})
		})
	}
}

// migrateByHand takes a database of format 1 to a later one, where Open would go on to the newest.
func migrateByHand(b *testing.B, location string, format int) {
	own, engine := outsider(b, location), "sqlite"
	if postgres.IsURL(location) {
		engine = "postgres"
	}
	for done := 1; done < format; done++ {
		execute(b, own, fmt.Sprintf("BEGIN; %s\nINSERT INTO catchup_migrations VALUES (%d, '2026-08-28T10:00:00.000000Z'); COMMIT", schema.Migrations(engine)[done], done+1))
	}
	require.NoError(b, own.Close())
}

// BenchmarkNothingNew is what forwarding adds to a sync that finds nothing. A filter that
// leaves out nearly every event should cost at most three times as much as none.
func BenchmarkNothingNew(b *testing.B) {
	benchEachEngine(b, func(b *testing.B, newLocation func() string) {
		for name, filter := range map[string]Filter{"plain": {}, "narrow": {Types: []string{"rare"}}} {
			location := newLocation()
			fillFormat1(b, location, name == "plain")
			s := openAt(b, location)
			forward(b, app(s), filter)
			for _, o := range queued(b, app(s), false) {
				record(b, app(s), of(o, accepted))
			}
			b.Run(name, func(b *testing.B) {
				for b.Loop() {
					forward(b, app(s), filter)
					poll(b, app(s), queue.News{})
					backlog, err := app(s).Backlog(b.Context(), filter)
					require.NoError(b, err)
					require.Zero(b, backlog)
					require.Empty(b, append(queued(b, app(s), false), queued(b, app(s), true)...))
				}
			})
		}
	})
}

// BenchmarkStatus should cost at most three times as much after a replay of every event as before.
func BenchmarkStatus(b *testing.B) {
	benchEachEngine(b, func(b *testing.B, newLocation func() string) {
		location := newLocation()
		fillFormat1(b, location, true)
		s := openAt(b, location)
		status := func(retries int) func(*testing.B) {
			return func(b *testing.B) {
				for b.Loop() {
					require.Equal(b, *benchEvents, statusOf(b, s).FromLog)
					require.Equal(b, retries, destinationsOf(b, s)[0].Backlog.Due)
				}
			}
		}
		b.Run("plain", status(0))
		replay(b, s, query.Query{})
		b.Run("replayed", status(*benchEvents))
	})
}
