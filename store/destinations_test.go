package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

func destinationsOf(t testing.TB, s *Store) []query.Destination {
	t.Helper()
	all, err := s.Query().Destinations(t.Context(), source)
	require.NoError(t, err)
	return all
}

func TestABacklogIsTheSameBeforeAndAfterRouting(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		receiveAll(t, s, source, typed(0, "a"), typed(1, "b"), typed(2, "b"), typed(3, "a"), typed(4, "b"))
		forward(t, app(s), Filter{})
		attempt(t, app(s), 0, queue.Outcome{RetryAt: epoch})
		attempt(t, app(s), 2, queue.Outcome{RetryAt: time.Now().Add(time.Hour)})
		receiveAll(t, s, source, typed(5, "b"), typed(6, "a"))
		require.NoError(t, app(s).Configure(t.Context(), queue.Settings{Target: "app", Filter: Filter{Types: []string{"b"}}}))

		for range 2 {
			d := destinationsOf(t, s)[0]
			assert.Equal(t, queue.Backlog{Pending: 3, Waiting: 1, Oldest: event(1).CreatedAt, WaitingSince: d.Backlog.WaitingSince}, d.Backlog)
			assert.WithinDuration(t, time.Now(), d.Backlog.WaitingSince, time.Hour)
			require.NoError(t, app(s).Route(t.Context()))
		}
	})
}

func TestADisabledOrPausedDestinationStaysSoUntilItIsEnabledOrMoved(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 0))
		for _, resume := range []func() error{
			func() error { return app(s).Enable(t.Context()) },
			func() error { return app(s).Configure(t.Context(), queue.Settings{Target: "moved"}) },
		} {
			forward(t, app(s), Filter{})
			attempt(t, app(s), 0, queue.Outcome{RetryAt: epoch, Disable: true, PauseUntil: epoch})
			forward(t, app(s), Filter{})
			q := poll(t, app(s), queue.News{})
			assert.NotZero(t, q.Destination.DisabledAt)
			assert.Equal(t, epoch, q.PausedUntil)

			require.NoError(t, resume())
			q = poll(t, app(s), q)
			assert.Zero(t, q.Destination.DisabledAt)
			assert.Zero(t, q.PausedUntil)
		}
	})
}

func TestADroppedDestinationLeavesNothingBehindAndTakesNothingOfAnother(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, db.RowsPerWrite+9))
		forward(t, app(s), Filter{Since: event(db.RowsPerWrite).CreatedAt})
		attempt(t, app(s), db.RowsPerWrite, queue.Outcome{Attempt: queue.Attempt{Detail: "no"}})
		before := dump(t, s)

		old := named(s, "old")
		forward(t, old, Filter{})
		attempt(t, old, 0, queue.Outcome{Attempt: queue.Attempt{Detail: "withdrawn later"}, RetryAt: epoch})
		attempt(t, old, db.RowsPerWrite+5, accepted)
		forward(t, old, Filter{Since: event(1).CreatedAt})

		_, unlock, err := old.Lock(t.Context())
		require.NoError(t, err)
		require.ErrorIs(t, old.Drop(t.Context()), ErrLocked)
		unlock()
		for range 2 {
			require.NoError(t, old.Drop(t.Context()))
			after := dump(t, s)
			require.Len(t, after, len(before))
			assert.Equal(t, before, after)
		}
	})
}

func TestEachDestinationHasALockOfItsOwn(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		for _, names := range [][2]string{{"a", "b.c"}, {"a.b", "c"}, {"a", "b"}} {
			_, unlock, err := s.Queue(names[0], names[1]).Lock(t.Context())
			require.NoError(t, err, names)
			defer unlock()
		}
	})
}

func TestDismissClearsNoticesAndKeepsTheirRecords(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		page := step(0, 0)
		page.Gap = &ingest.Gap{LostCursor: "evt_lost", From: epoch, To: epoch.Add(time.Hour)}
		page.Page.Entries = append(page.Page.Entries, schema.Entry{Defect: "odd", Raw: []byte("7")})
		commit(t, s, page)
		forward(t, app(s), Filter{})
		attempt(t, app(s), 0, dead)
		assert.Equal(t, []ingest.Gap{*page.Gap}, statusOf(t, s).Gaps)

		kinds := []string{"possible_gap", "quarantined", "dead"}
		assert.Equal(t, map[string]int{"possible_gap": 1, "quarantined": 1}, dismiss(t, s, kinds[:2]...))
		assert.Equal(t, map[string]int{"possible_gap": 0, "quarantined": 0, "dead": 1}, dismiss(t, s, kinds...))
		status := statusOf(t, s)
		assert.Zero(t, len(status.Gaps)+status.Quarantined+destinationsOf(t, s)[0].Dead)
		assert.Equal(t, []int{1, 1}, column[int](t, s, `SELECT count(*) FROM gaps UNION ALL SELECT count(*) FROM quarantine`))
	})
}
