package store

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

// The outcomes that need no more said. A failure with no retry makes its delivery dead.
var (
	accepted = queue.Outcome{Attempt: queue.Attempt{Accepted: true}}
	dead     = queue.Outcome{}
)

// of makes an outcome that of a delivery, as it was read.
func of(d *queue.Delivery, o queue.Outcome) queue.Outcome {
	o.Seq, o.Version, o.Number, o.EndedAt = d.Seq, d.Version, d.Attempts+1, epoch
	return o
}

func record(t testing.TB, d destination, outcomes ...queue.Outcome) {
	t.Helper()
	require.NoError(t, d.Record(t.Context(), outcomes))
}

// take routes and reads as a dispatcher does, and returns the nth event's delivery, which must be due.
func take(t *testing.T, d destination, n int) *queue.Delivery {
	t.Helper()
	require.NoError(t, d.Route(t.Context()))
	due := append(queued(t, d, false), queued(t, d, true)...)
	at := slices.Index(idsOfDeliveries(due), id(n))
	require.NotEqual(t, -1, at, "%s is not due at %s", id(n), d.name)
	return due[at]
}

// attempt takes the nth event's delivery, and records an outcome for it.
func attempt(t *testing.T, d destination, n int, o queue.Outcome) {
	t.Helper()
	record(t, d, of(take(t, d, n), o))
}

func TestAReplayDuringAnAttemptIsNotLost(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 1))
		forward(t, app(s), Filter{})
		q, inFlight := poll(t, app(s), queue.News{}), queued(t, app(s), false)
		replay(t, s, query.Query{})
		current, err := app(s).IsCurrent(t.Context(), q)
		require.NoError(t, err)
		assert.False(t, current)
		record(t, app(s), of(inFlight[0], accepted), of(inFlight[1], queue.Outcome{Failures: 8}))

		again := queued(t, app(s), true)
		require.Equal(t, idsOf(0, 1), idsOfDeliveries(again))
		assert.Equal(t, []int{1, 0}, []int{again[1].Attempts, again[1].Failures})
		record(t, app(s), of(again[0], accepted))
		assert.Equal(t, "0 accepted, 1 waiting", deliveries(t, app(s)))
	})
}

func TestAReplayIsNotLostToAnAttemptWhoseDeliveryWasWithdrawn(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 0))
		forward(t, app(s), Filter{})
		inFlight := queued(t, app(s), false)[0]
		forward(t, app(s), Filter{OnRequest: true})
		replay(t, s, query.Query{})
		record(t, app(s), of(inFlight, accepted))
		assert.Equal(t, "0 waiting", deliveries(t, app(s)))
	})
}

func TestALateFailureLeavesAnAcceptedDeliveryAccepted(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 0))
		forward(t, app(s), Filter{})
		inFlight := queued(t, app(s), false)[0]
		record(t, app(s), of(inFlight, accepted))
		record(t, app(s), of(inFlight, dead))
		record(t, app(s), of(inFlight, queue.Outcome{RetryAt: epoch}))
		assert.Equal(t, "0 accepted", deliveries(t, app(s)))
	})
}

func TestAnOutcomeCountsAtItsOwnDestinationAlone(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 2))
		alerts := named(s, "alerts")
		forward(t, app(s), Filter{})
		forward(t, alerts, Filter{MaxAge: time.Hour})
		pending := queued(t, alerts, false)
		record(t, alerts, of(pending[0], accepted), of(pending[1], queue.Outcome{Expired: true}), of(pending[2], queue.Outcome{Attempt: queue.Attempt{Status: 422}}))

		assert.Equal(t, "0 accepted, 1 expired, 2 dead", deliveries(t, alerts))
		assert.Equal(t, "0 pending, 1 pending, 2 pending", deliveries(t, app(s)))
		assert.Equal(t, []int{1, 3}, column[int](t, s, `SELECT seq FROM attempts ORDER BY seq`), "no request is made for an expired one")
		assert.Equal(t, idsOf(1), listed(t, s, query.Query{Expired: true}))
		assert.Empty(t, listed(t, s, query.Query{Destination: queue.Default, Expired: true, Dead: true}))
	})
}

func TestTheFirstSuccessAfterAnOutageMakesAllThatWaitedForItDueOldestFirst(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 4))
		forward(t, app(s), Filter{})
		pending, tomorrow := queued(t, app(s), false), time.Now().Add(24*time.Hour)
		record(t, app(s),
			of(pending[1], queue.Outcome{Outage: true, RetryAt: tomorrow}),
			of(pending[0], queue.Outcome{Outage: true, RetryAt: tomorrow.Add(time.Hour)}),
			of(pending[2], queue.Outcome{Attempt: queue.Attempt{Status: 422}, RetryAt: tomorrow}))
		q := poll(t, app(s), queue.News{})
		assert.NotZero(t, q.Destination.DownSince)
		assert.Empty(t, queued(t, app(s), true))

		record(t, app(s), of(pending[3], accepted))
		q = poll(t, app(s), q)
		assert.Zero(t, q.Destination.DownSince)
		assert.True(t, q.Recovered)
		due := queued(t, app(s), true)
		require.Equal(t, idsOf(0, 1), idsOfDeliveries(due))
		assert.True(t, due[0].AfterOutage)

		record(t, app(s), of(due[0], accepted), of(pending[4], queue.Outcome{Outage: true, RetryAt: tomorrow}))
		assert.NotZero(t, poll(t, app(s), q).Destination.DownSince, "a failure after the success begins another outage")
		assert.Equal(t, idsOf(1), idsOfDeliveries(queued(t, app(s), true)))
	})
}

func TestADeliveryKeepsItsFirstAndItsLatestAttempts(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 0))
		forward(t, app(s), Filter{})
		for range 100 {
			attempt(t, app(s), 0, queue.Outcome{RetryAt: epoch})
		}
		kept := column[int](t, s, `SELECT number FROM attempts ORDER BY number`)
		require.Len(t, kept, 50)
		assert.Equal(t, []int{10, 61}, kept[9:11])
	})
}
