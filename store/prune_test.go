package store

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
	"github.com/catchup/catchup/store/storetest"
	"github.com/catchup/catchup/store/upkeep"
)

func prune(t *testing.T, s *Store, before int, dryRun bool) upkeep.Pruned {
	t.Helper()
	p, err := s.Upkeep().Prune(t.Context(), source, nil, event(before).CreatedAt, dryRun)
	require.NoError(t, err)
	return p
}

func TestPruneSparesWhatIsUndeliveredOrDeadAndKeepsEveryID(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 7))
		require.NoError(t, app(s).Configure(t.Context(), queue.Settings{Target: "app", Filter: Filter{Since: event(2).CreatedAt}}))
		replay(t, s, query.Query{IDs: idsOf(1)})
		attempt(t, app(s), 2, accepted)
		attempt(t, app(s), 3, queue.Outcome{RetryAt: epoch})
		attempt(t, app(s), 4, dead)

		want := upkeep.Pruned{Events: 2, Bytes: 28, Spared: 4}
		assert.Equal(t, want, prune(t, s, 6, true))
		assert.Equal(t, want, prune(t, s, 6, false))
		assert.Equal(t, idsOf(0, 2), column[string](t, s, `SELECT id FROM events WHERE payload IS NULL ORDER BY seq`))

		again := step(0, 7)
		again.From = id(7)
		assert.Zero(t, commit(t, s, again).Stored)
		assert.Equal(t, upkeep.Pruned{Spared: 4}, prune(t, s, 6, false))
	})
}

func TestPrunedSpaceIsUsedAgain(t *testing.T) {
	for _, size := range []int{700, 1500, 5000, 20_000} {
		s, events := newSQLite(t), 3_000_000/size
		fill := func(first int) (pages int) {
			page := step(first, first+events-1)
			for i := range page.Page.Entries {
				page.Page.Entries[i].Payload = bytes.Repeat([]byte("x"), size)
			}
			commit(t, s, page)
			return column[int](t, s, `PRAGMA page_count`)[0]
		}
		before := fill(0)
		assert.Equal(t, events, prune(t, s, events, false).Events)
		assert.Less(t, fill(events), before*14/10, "with payloads of %d bytes", size)
	}
}

func TestPruneSparesWhatAnyDestinationNeedsAndClearsTheAnswersAboutTheRest(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		receiveAll(t, s, source, typed(0, "a"), typed(1, "b"), typed(2, "b"), typed(3, "c"), typed(4, "a"))
		billing := named(s, "billing")
		forward(t, app(s), Filter{})
		forward(t, billing, Filter{Types: []string{"b"}})
		require.NoError(t, named(s, "unrouted").Configure(t.Context(), queue.Settings{Target: "app", Filter: Filter{Types: []string{"c"}}}))
		for n := range 4 {
			attempt(t, app(s), n, queue.Outcome{Attempt: queue.Attempt{Detail: "it repeats the payload"}, RetryAt: epoch})
			attempt(t, app(s), n, accepted)
		}
		attempt(t, app(s), 4, queue.Outcome{Expired: true})
		attempt(t, billing, 2, queue.Outcome{Attempt: queue.Attempt{Detail: "it repeats the payload"}, RetryAt: epoch})
		attempt(t, billing, 2, accepted)

		assert.Equal(t, upkeep.Pruned{Events: 3, Bytes: 42, Spared: 2}, prune(t, s, 9, false))
		assert.Equal(t, idsOf(1, 3), column[string](t, s, `SELECT id FROM events WHERE payload IS NOT NULL ORDER BY seq`))
		assert.Equal(t, []int{2, 4}, column[int](t, s, `SELECT seq FROM attempts WHERE detail IS NOT NULL ORDER BY seq`))
	})
}

func TestDryRunsOfPruneEraseAndReplayOnlyRead(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		fillWithEveryKindOfRow(t, s)
		attempt(t, app(s), 6, accepted)
		before := dump(t, s)
		holdWriteLock(t, s) // so that even a write that is rolled back fails
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()

		pruned, err := s.Upkeep().Prune(ctx, source, nil, event(99).CreatedAt, true)
		require.NoError(t, err)
		erased, err := s.Upkeep().Erase(ctx, []string{source}, "usr_3", true)
		require.NoError(t, err)
		replayed, err := s.Upkeep().Replay(ctx, query.Query{Source: source, Destination: "new", IDs: idsOf(4)}, nil, true)
		require.NoError(t, err)
		assert.Equal(t, []int{1, 1, 1}, []int{pruned.Events, erased.Events, replayed.Events})
		assert.Equal(t, before, dump(t, s))
	})
}

func TestPruneSparesWhatADestinationWillNeedAtItsFirstRun(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 9))
		p, err := s.Upkeep().Prune(t.Context(), source, upkeep.Declared{"billing": {Since: event(6).CreatedAt}}, event(10).CreatedAt, false)
		require.NoError(t, err)
		assert.Equal(t, []int{6, 4}, []int{p.Events, p.Spared})
	})
}

// runsTwice fails each transaction's first try, as a wait for a lock may on PostgreSQL, and runs it again.
type runsTwice struct{ db.Engine }

func (e runsTwice) Transact(ctx context.Context, source string, change func(*db.Tx)) error {
	_ = e.Engine.Transact(ctx, source, func(t *db.Tx) { t.Fail(db.ErrAway); change(t) })
	return e.Engine.Transact(ctx, source, change)
}

func TestAPruneWhoseTransactionRunsAgainDropsTheSamePayloads(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 4))
		assert.Equal(t, upkeep.Pruned{Events: 3, Bytes: 42}, prune(t, through(s, runsTwice{s.db.Engine}), 3, false))
		assert.Equal(t, idsOf(0, 1, 2), column[string](t, s, `SELECT id FROM events WHERE payload IS NULL ORDER BY seq`))
	})
}

func TestAnEventThatIsErasedDuringAPruneStaysErased(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		receiveAll(t, s, source, event(0), event(1))
		pruning, err := Open(storetest.With(t.Context(), storetest.Faults{Transact: func(run func(commit bool) error) error {
			erase(t, s, "usr_0")
			return run(true)
		}}), locationOf(s), Options{})
		require.NoError(t, err)
		defer pruning.Close()
		assert.Equal(t, 1, prune(t, pruning, 2, false).Events)
		assert.Equal(t, []string{"erased", "pruned"}, column[string](t, s, `SELECT removed FROM events ORDER BY seq`))
		assert.Equal(t, upkeep.Erased{Events: 1}, erase(t, s, "usr_1"), "a pruned event has no delivery to cancel")
	})
}
