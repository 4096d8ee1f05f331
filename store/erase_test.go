package store

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
	"github.com/catchup/catchup/store/upkeep"
)

func TestEraseRemovesEveryTraceOfOneSubjectAndNoOther(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		page := step(0, 2999)
		for i := range page.Page.Entries {
			e := &page.Page.Entries[i]
			e.Subject = fmt.Sprintf("usr_%d!", i%100)
			e.Payload = fmt.Appendf(nil, `{"user":%q,"pad":"%0*d"}`, e.Subject, i%700, 0)
		}
		for _, raw := range []string{`{"user":"usr_7!"}`, `{"user":"usr\u005f7!"}`, `{"user":"my_usr_7!"}`} {
			page.Page.Entries = append(page.Page.Entries, schema.Entry{Defect: "odd", Raw: []byte(raw)})
		}
		commit(t, s, page)
		require.NoError(t, app(s).Configure(t.Context(), queue.Settings{Target: "app"}))
		attempt(t, app(s), 7, queue.Outcome{Attempt: queue.Attempt{Detail: "no such customer"}, RetryAt: epoch})
		attempt(t, app(s), 107, accepted)
		attempt(t, app(s), 8, queue.Outcome{Attempt: queue.Attempt{Detail: "usr_7! holds the lock"}, RetryAt: epoch})
		inFlight := take(t, app(s), 207)

		for _, dryRun := range []bool{true, false} {
			erased, err := s.Upkeep().Erase(t.Context(), []string{source}, "usr_7!", dryRun)
			require.NoError(t, err)
			assert.Equal(t, []int{30, 29, 2, 1}, []int{erased.Events, erased.Cancelled, erased.Quarantined, erased.Excerpts})
		}
		record(t, app(s), of(inFlight, queue.Outcome{Attempt: queue.Attempt{Detail: "usr_7!, in flight meanwhile"}, RetryAt: epoch}))

		assert.Empty(t, listed(t, s, query.Query{Subject: "usr_7!"}))
		assert.Empty(t, column[string](t, s, `SELECT detail FROM attempts WHERE detail IS NOT NULL`))
		assert.Equal(t, [][]byte{[]byte(`{"user":"my_usr_7!"}`)}, column[[]byte](t, s, `SELECT entry FROM quarantine WHERE entry IS NOT NULL`))
		d := destinationsOf(t, s)[0]
		assert.Equal(t, []int{3000, 2969, 1, 0}, []int{statusOf(t, s).FromLog, d.Backlog.Pending, d.Backlog.Waiting, d.Dead})

		page.From = page.To.ID
		assert.Equal(t, ingest.Counts{Pages: 1, Fetched: 3003, Duplicates: 3000}, commit(t, s, page))
		assert.Len(t, column[string](t, s, `SELECT id FROM events WHERE payload IS NULL`), 30)
	})
}

func TestEraseLeavesNothingInTheFilesWhileAnotherProcessHasThemOpen(t *testing.T) {
	path := filepath.Join(t.TempDir(), "catchup.db")
	serving, erasing := openAt(t, path), openAt(t, path)
	for first := 0; first < 3000; first += 200 {
		page := step(first, first+199)
		for i := range page.Page.Entries {
			e := &page.Page.Entries[i]
			e.Payload = fmt.Appendf(nil, `{"user":%q,"pad":"%0*d"}`, e.Subject, i*i%900, 0)
		}
		commit(t, serving, page)
	}
	prune(t, serving, 1000, false)
	_, err := erasing.Upkeep().Erase(t.Context(), []string{source}, "usr_7", false)
	require.NoError(t, err)
	receiveAll(t, serving, source, event(3001))

	for _, suffix := range []string{"", "-wal"} {
		content, err := os.ReadFile(path + suffix)
		require.NoError(t, err)
		assert.False(t, bytes.Contains(content, []byte("usr_7")), suffix)
		assert.True(t, bytes.Contains(content, []byte("usr_1")), suffix)
	}
}

func TestEraseFindsTheSubjectInOddRowsAndEntries(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		execute(t, outsiderOf(t, s), ownInsert, source, "odd", "a.b", "user=usr_7")
		require.NoError(t, s.Source(source).ParseOutsideRows(t.Context(), parseTestEvent))
		exact := event(7)
		exact.Payload = []byte("usr_7\xff")
		receiveAll(t, s, source, exact)
		entry := schema.Entry{Event: schema.Event{Payload: []byte(`{ "user": "usr_7" }`)}, Defect: "no ID", Raw: []byte(`failed usr_7`)}
		commit(t, s, ingest.Step{Page: schema.Page{Entries: []schema.Entry{entry}}})

		erased, err := s.Upkeep().Erase(t.Context(), []string{source}, "usr_7", false)
		require.NoError(t, err)
		assert.Equal(t, []int{2, 1}, []int{erased.Events, erased.Quarantined})
		assert.Equal(t, [][]byte{nil, nil}, column[[]byte](t, s, `SELECT e.payload_bytes FROM events e`))
		entry.Raw = []byte(`delivered usr_7`)
		assert.Zero(t, commit(t, s, ingest.Step{Page: schema.Page{Entries: []schema.Entry{entry}}}).Quarantined)
	})
}

func TestWebhooksAreStoredWhileEraseWaitsForAReader(t *testing.T) {
	s := newSQLite(t)
	commit(t, s, step(0, 9))
	reader := outsiderOf(t, s)
	execute(t, reader, `BEGIN; SELECT count(*) FROM events`)
	erasing, done := openAt(t, locationOf(s)), make(chan error)
	go func() {
		_, err := erasing.Upkeep().Erase(t.Context(), []string{source}, "usr_7", false)
		done <- err
	}()
	require.Eventually(t, func() bool { return len(listed(t, s, query.Query{Subject: "usr_7"})) == 0 }, time.Minute, time.Millisecond)
	receiveAll(t, s, source, event(10), event(11), event(12))
	execute(t, reader, `ROLLBACK`)
	require.NoError(t, <-done)
}

func erase(t *testing.T, s *Store, subject string) upkeep.Erased {
	t.Helper()
	erased, err := s.Upkeep().Erase(t.Context(), []string{source}, subject, false)
	require.NoError(t, err)
	erased.Untouched = ""
	return erased
}

func TestEraseCancelsAtEveryDestinationAndOutdatesWhatWasReadAhead(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		receiveAll(t, s, source, event(7), event(17), event(27), event(8))
		billing := named(s, "billing")
		forward(t, app(s), Filter{})
		forward(t, billing, Filter{})
		attempt(t, app(s), 7, accepted)
		attempt(t, billing, 7, dead)
		attempt(t, billing, 17, queue.Outcome{RetryAt: epoch})
		q, inFlight := poll(t, billing, queue.News{}), queued(t, billing, false)[1]

		assert.Equal(t, upkeep.Erased{Events: 3, Cancelled: 3}, erase(t, s, "usr_7"))
		record(t, billing, of(inFlight, queue.Outcome{RetryAt: epoch}))
		assert.Equal(t, "7 accepted, 17 cancelled, 27 cancelled, 8 pending", deliveries(t, app(s)))
		assert.Equal(t, "7 cancelled, 17 cancelled, 27 cancelled, 8 pending", deliveries(t, billing))
		current, err := billing.IsCurrent(t.Context(), q)
		require.NoError(t, err)
		assert.False(t, current)
		requireTrueCounters(t, s)
	})
}

func TestEraseTakesEventsWithNoSubjectAndReportsOtherMentions(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		timed, invited, similar := event(1), event(2), event(3)
		timed.Subject, timed.Payload = "", []byte(`{"recipient":"usr_7"}`)
		invited.Payload = []byte(`{"invited_by":"usr_7"}`)
		similar.Subject, similar.Payload = "", []byte(`{"recipient":"usr_70"}`)
		receiveAll(t, s, source, timed, invited, similar)
		// Until it is parsed, nobody can tell whose event this is.
		execute(t, outsiderOf(t, s), ownInsert, source, id(4), "a.b", `{"user":"usr_7"}`)

		assert.Equal(t, upkeep.Erased{Events: 1, Mentions: 2}, erase(t, s, "usr_7"))
		assert.Equal(t, idsOf(1), column[string](t, s, `SELECT id FROM events WHERE payload IS NULL`))
	})
}

// failingEngine fails every transaction after the first few.
type failingEngine struct {
	db.Engine
	allowed int
}

func (e *failingEngine) Transact(ctx context.Context, source string, change func(*db.Tx)) error {
	if e.allowed--; e.allowed < 0 {
		return db.ErrAway
	}
	return e.Engine.Transact(ctx, source, change)
}

func TestAnErasureThatIsCutShortKeepsWhatItDidAndAnotherDoesTheRest(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		page := step(0, 2*payloadsPerWrite+9)
		for i := range page.Page.Entries {
			page.Page.Entries[i].Subject = "usr_7"
		}
		commit(t, s, page)
		failing := through(s, &failingEngine{s.db.Engine, 1})
		erased, err := failing.Upkeep().Erase(t.Context(), []string{source}, "usr_7", false)
		require.ErrorIs(t, err, db.ErrAway)
		assert.Equal(t, payloadsPerWrite, erased.Events)

		assert.Equal(t, upkeep.Erased{Events: payloadsPerWrite + 10}, erase(t, s, "usr_7"))
		assert.Empty(t, column[int](t, s, `SELECT seq FROM events WHERE payload IS NOT NULL OR subject IS NOT NULL`))
	})
}

// afterEachRead tells of each read outside a transaction, once its rows are scanned. An error becomes that of the read.
type afterEachRead struct {
	db.Engine
	tell func(statement string) error
}

func (e afterEachRead) Query(ctx context.Context, scan db.Scanner, statement string, args []any) error {
	if err := e.Engine.Query(ctx, scan, statement, args); err != nil {
		return err
	}
	return e.tell(statement)
}

func TestEraseChangesNothingAfterAFailedRead(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		forward(t, app(s), Filter{})
		// Each round fails a later read, with a subject of its own that every step of an erasure finds.
		for failing := 0; ; failing++ {
			subject := fmt.Sprint("person_", failing)
			own, unnamed, other := event(3*failing), event(3*failing+1), event(3*failing+2)
			own.Subject, unnamed.Subject, unnamed.Payload = subject, "", []byte(subject)
			_, err := s.Source(source).Receive(t.Context(), []schema.Entry{{Event: own}, {Event: unnamed}, {Event: other}, {Defect: "odd", Raw: []byte(subject)}})
			require.NoError(t, err)
			attempt(t, app(s), 3*failing+2, queue.Outcome{Attempt: queue.Attempt{Detail: subject}})

			var atFailure []string
			reads := 0
			erased, err := through(s, afterEachRead{s.db.Engine, func(string) error {
				if reads++; reads != failing+1 {
					return nil
				}
				atFailure = dump(t, s)
				return db.ErrAway
			}}).Upkeep().Erase(t.Context(), []string{source}, subject, false)
			if atFailure == nil {
				require.NoError(t, err)
				assert.Equal(t, []int{2, 1, 1}, []int{erased.Events, erased.Quarantined, erased.Excerpts})
				assert.Greater(t, failing, 3, "each step reads")
				return
			}
			require.ErrorIs(t, err, db.ErrAway, "read %d", failing)
			require.Equal(t, atFailure, dump(t, s), "read %d", failing)
		}
	})
}
