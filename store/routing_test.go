package store

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

func typed(n int, eventType string) schema.Event {
	e := event(n)
	e.Type = eventType
	return e
}

// A destination is one of the source's, with its queue.
type destination struct {
	queue.Queue
	store *Store
	name  string
}

func named(s *Store, name string) destination { return destination{s.Queue(source, name), s, name} }

// app is the default destination.
func app(s *Store) destination { return named(s, queue.Default) }

// forward records a filter, and routes by it.
func forward(t testing.TB, d destination, filter Filter) {
	t.Helper()
	require.NoError(t, d.Configure(t.Context(), queue.Settings{Target: "app", Filter: filter}))
	require.NoError(t, d.Route(t.Context()))
}

// deliveries spells a destination's, as each event's number and its state.
func deliveries(t *testing.T, d destination) string {
	t.Helper()
	return strings.Join(column[string](t, d.store, `SELECT substr(e.id, 5) || ' ' || state FROM deliveries d JOIN events e USING (seq)
		WHERE destination = `+queue.NumberOf+` ORDER BY seq`, source, d.name), ", ")
}

// queued returns the pending deliveries or, with retries, the waiting ones that are due.
func queued(t testing.TB, d destination, retries bool) (all []*queue.Delivery) {
	t.Helper()
	require.NoError(t, d.Read(t.Context(), map[bool]queue.State{false: queue.Pending, true: queue.Waiting}[retries], queue.Share{}, queue.Place{Time: math.MinInt64}, func(o *queue.Delivery) bool { all = append(all, o); return true }))
	return all
}

func idsOfDeliveries(all []*queue.Delivery) (ids []string) {
	for _, o := range all {
		ids = append(ids, o.ID)
	}
	return ids
}

func poll(t testing.TB, d destination, last queue.News) queue.News {
	t.Helper()
	news, err := d.Poll(t.Context(), last)
	require.NoError(t, err)
	return news
}

func TestEachDestinationGetsWhatItsFilterSelects(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		trial := typed(4, "plan.purchased")
		trial.Test = true
		receiveAll(t, s, source, typed(0, "plan.purchased"), typed(1, "price.alert"), typed(2, "plan.test.purchased"), typed(3, ""), trial)
		receiveAll(t, s, "other", typed(5, "plan.purchased"))
		for name, c := range map[string]struct {
			Filter
			want []int
		}{
			"default": {Filter{}, []int{0, 1, 2, 3}},
			"billing": {Filter{Types: []string{"*.purchased"}, ExceptTypes: []string{"*.test.*"}}, []int{0}},
			"rest":    {Filter{ExceptTypes: []string{"plan.*", "x"}}, []int{1, 3}},
			"recent":  {Filter{Since: event(2).CreatedAt}, []int{2, 3}},
			"never":   {Filter{OnRequest: true}, nil},
		} {
			forward(t, named(s, name), c.Filter)
			assert.Equal(t, idsOf(c.want...), idsOfDeliveries(queued(t, named(s, name), false)), name)
		}
		requireTrueCounters(t, s)
	})
}

func TestWideningAFilterSendsTheRestAndNarrowingItWithdrawsWhatWasNotAskedFor(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		receiveAll(t, s, source, typed(0, "a"), typed(1, "b"), typed(2, "b"), typed(3, "b"), typed(4, "b"), typed(5, "a"))
		forward(t, app(s), Filter{Types: []string{"a"}})
		attempt(t, app(s), 0, accepted)
		forward(t, app(s), Filter{})
		assert.Equal(t, "0 accepted, 1 pending, 2 pending, 3 pending, 4 pending, 5 pending", deliveries(t, app(s)))

		attempt(t, app(s), 2, queue.Outcome{RetryAt: epoch})
		attempt(t, app(s), 3, dead)
		replay(t, s, query.Query{IDs: idsOf(4)})
		before := poll(t, app(s), queue.News{})
		forward(t, app(s), Filter{Types: []string{"a"}})
		assert.Equal(t, "0 accepted, 3 dead, 4 waiting, 5 pending", deliveries(t, app(s)))
		assert.True(t, poll(t, app(s), before).Changed)

		forward(t, app(s), Filter{})
		again := queued(t, app(s), false)
		require.Equal(t, idsOf(1, 2, 5), idsOfDeliveries(again))
		assert.Equal(t, 1, again[1].Attempts, "its attempts are still known")
		requireTrueCounters(t, s)
	})
}

func TestTheSameFilterSpeltAnotherWayRoutesNothingAgain(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 2))
		since := epoch.Add(time.Nanosecond)
		forward(t, app(s), Filter{Since: since, Types: []string{"a.b", "c"}})
		same := Filter{Since: since.In(time.FixedZone("", 3600)), Types: []string{"c", "a.b", "c"}, MaxAge: time.Hour}
		require.NoError(t, app(s).Configure(t.Context(), queue.Settings{Target: "moved", Filter: same}))
		assert.Equal(t, []int{3}, column[int](t, s, `SELECT routed_to FROM destinations`))
	})
}

func TestCorrectingAFilterThatReadsTheSameRoutesAgain(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		receiveAll(t, s, source, typed(0, "a"), typed(1, "b"), typed(2, "a b"))
		joined, apart := []string{"a b"}, []string{"a", "b"}
		for name, c := range map[string]struct {
			mistaken, corrected Filter
			before, after       string
		}{
			"types":  {Filter{Types: joined}, Filter{Types: apart}, "2 pending", "0 pending, 1 pending"},
			"except": {Filter{ExceptTypes: joined}, Filter{ExceptTypes: apart}, "0 pending, 1 pending", "2 pending"},
		} {
			assert.False(t, queue.Settings{Filter: c.mistaken}.Equal(queue.Settings{Filter: c.corrected}), name)
			forward(t, named(s, name), c.mistaken)
			assert.Equal(t, c.before, deliveries(t, named(s, name)), name)
			forward(t, named(s, name), c.corrected)
			assert.Equal(t, c.after, deliveries(t, named(s, name)), name)
		}
	})
}

func TestRoutingGetsThroughMoreThanOneTransactionTakes(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 2*db.RowsPerWrite))
		forward(t, app(s), Filter{})
		assert.Len(t, queued(t, app(s), false), 2*db.RowsPerWrite+1)
	})
}

func TestAnEventThatRoutingPassedOverIsRoutedOnceItIsSelected(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		page := step(0, 2)
		for i := range page.Page.Entries {
			page.Page.Entries[i].Status = "delivered"
		}
		commit(t, s, page)
		execute(t, outsiderOf(t, s), ownInsert, source, id(3), "a.b", string(event(3).Payload))
		marksOf(t, s)
		receiveAll(t, s, source, event(4))
		forward(t, app(s), Filter{SkipDelivered: true})
		q := poll(t, app(s), queue.News{})
		require.Equal(t, "4 pending", deliveries(t, app(s)))

		for _, c := range []struct {
			change func()
			want   string
		}{
			{func() { require.NoError(t, s.Source(source).ParseOutsideRows(t.Context(), parseTestEvent)) }, "3 pending, 4 pending"},
			{func() { receiveAll(t, s, source, event(1)) }, "1 pending, 3 pending, 4 pending"},
			{func() { _, _ = s.Source(source).Repair(t.Context(), step(0, 0).Page.Entries) }, "0 pending, 1 pending, 3 pending, 4 pending"},
			{func() { _, _ = s.Source(source).Repair(t.Context(), page.Page.Entries) }, "1 pending, 3 pending, 4 pending"},
		} {
			c.change()
			q = poll(t, app(s), q)
			assert.True(t, q.Changed)
			assert.Equal(t, c.want, deliveries(t, app(s)))
		}
	})
}

func TestTheQueueTellsOfTheOldestNewEventAndTheNextRetry(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		receiveAll(t, s, source, event(1))
		forward(t, app(s), Filter{})
		q := poll(t, app(s), queue.News{})
		receiveAll(t, s, source, event(9), event(5))
		retryAt := time.Now().Add(time.Hour).Truncate(time.Second).UTC()
		attempt(t, app(s), 1, queue.Outcome{RetryAt: retryAt})

		q = poll(t, app(s), q)
		assert.False(t, q.Changed)
		assert.Equal(t, event(5).CreatedAt, q.OldestNew)
		assert.Equal(t, retryAt, q.NextRetry)
		assert.Zero(t, poll(t, app(s), q).OldestNew)
	})
}

func TestAGlobWithASpaceDoesNotReadAsTwo(t *testing.T) {
	assert.Equal(t, `to app, types "a b" c`, queue.Settings{Target: "app", Filter: Filter{Types: []string{"c", "a b"}}}.String())
}
