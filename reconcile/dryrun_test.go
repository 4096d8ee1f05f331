package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/query"
)

func TestADryRunReadsTheLogOnceForAllDestinations(t *testing.T) {
	auditing(t, func(t *testing.T, h *forwarding) {
		log := &memoryLog{entries: entries(0, 250, 3)}
		h.Log = log
		result := h.sync(reconcile.SyncOptions{DryRun: true, Dispatchers: []*reconcile.Dispatcher{
			{},
			{Destination: "alerts", Filter: store.Filter{MaxAge: time.Since(second(200))}},
			{Destination: "billing", Filter: store.Filter{Since: second(3), MaxAge: time.Since(second(5))}},
		}})
		assert.Equal(t, []reconcile.Forecast{
			{Destination: "default", Sent: 250}, {Destination: "alerts", Sent: 50, Expired: 200}, {Destination: "billing", Sent: 245, Expired: 2},
		}, result.Forecasts)
		assert.EqualValues(t, 3, log.requests.Load())
	})
}

func TestADryRunWorksWhileAnotherProcessIsSyncingAndWriting(t *testing.T) {
	check := func(t *testing.T, w *world, lockWriting string) {
		log := &memoryLog{entries: entries(0, 5, 1)}
		w.Log = log
		w.sync(plain)
		log.entries = entries(0, 8, 1)

		syncing := w.open()
		defer syncing.Close()
		_, unlock, err := syncing.Source("watcher").Lock(t.Context(), false)
		require.NoError(t, err)
		defer unlock()
		writing, err := w.sql.Conn(t.Context())
		require.NoError(t, err)
		defer writing.Close()
		_, err = writing.ExecContext(t.Context(), lockWriting)
		require.NoError(t, err)

		// The deadline only ends a run that waits for the lock.
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		result, syncErr := w.Sync(ctx, reconcile.SyncOptions{DryRun: true, Dispatchers: []*reconcile.Dispatcher{{}}})
		_, err = writing.ExecContext(t.Context(), "ROLLBACK")
		require.NoError(t, errors.Join(syncErr, err))
		assert.Equal(t, 3, result.Stored)
		assert.Equal(t, []reconcile.Forecast{{Destination: "default", Sent: 8}}, result.Forecasts)
	}
	t.Run("sqlite", func(t *testing.T) { check(t, newDatabase(t), "BEGIN IMMEDIATE") })
	t.Run("postgres", func(t *testing.T) {
		needPostgres(t)
		check(t, newPostgres(t), "BEGIN; LOCK events, cursors, runs, counters, destinations, deliveries IN EXCLUSIVE MODE")
	})
}

func TestADryRunForetellsWhatTheSyncAndTheDrainsThenDo(t *testing.T) {
	for name, kind := range map[string]randomHistory{
		"with statuses that change between readings": {},
		"with repeats that differ in their status":   {repeatsDiffer: true},
		"with statuses that change during a retry":   {retriesChange: true},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(t *testing.T, open func(tester) *world, seeds uint64) {
				for seed := uint64(0); seed < seeds && !t.Failed(); seed++ {
					synctest.Test(t, func(t *testing.T) {
						t.Cleanup(func() { pass(time.Second) })
						h := kind
						h.world, h.Rand = open(t), rand.New(rand.NewPCG(seed, 0))
						h.check(fmt.Sprint("seed ", seed))
					})
				}
			}
			t.Run("sqlite", func(t *testing.T) { run(t, newDatabase, 40) })
			t.Run("postgres", func(t *testing.T) { needPostgres(t); run(t, newPostgres, 2) })
		})
	}
}

// A randomHistory is a log that was synced and forwarded in part, and has changed since.
type randomHistory struct {
	*world
	*rand.Rand
	// repeatsDiffer gives each repeat a status of its own. retriesChange lets that of an event change while it waits for a retry.
	repeatsDiffer, retriesChange bool

	log    *memoryLog
	events []schema.Entry
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (h *randomHistory) status() string { return oneOf(h.Rand, "delivered", "failed", "") }

// grow adds new events to the log, with repeats and defective entries among them. Webhooks bring some of the events.
func (h *randomHistory) grow() {
	for range h.IntN(30) {
		e := entry(name(len(h.events)), oneOf(h.Rand, "a.b", "a.c", "x.y"), time.Now().Add(-oneOf(h.Rand, time.Minute, 10*time.Hour, 100*time.Hour)))
		e.Status, e.Test = h.status(), h.IntN(10) == 0
		switch kind := h.IntN(10); {
		case kind == 0:
			e = schema.Entry{Event: schema.Event{ID: oneOf(h.Rand, "", e.ID, "e0")}, Defect: "it is odd", Raw: fmt.Append(nil, h.IntN(3))}
		case kind < 4 && len(h.events) > 0:
			if e = oneOf(h.Rand, h.events...); h.repeatsDiffer {
				e.Status = h.status()
			}
		default:
			if h.events = append(h.events, e); h.IntN(5) == 0 {
				_, err := h.Store.Receive(h.t.Context(), "watcher", e.Event)
				require.NoError(h.t, err)
			}
		}
		h.log.entries = append(h.log.entries, e)
	}
}

func (h *randomHistory) changeStatuses() {
	waiting := h.column(`SELECT id FROM events JOIN deliveries USING (seq) WHERE state = 'waiting'`)
	for n := range h.events {
		if h.IntN(2) == 0 || (!h.retriesChange && slices.Contains(waiting, name(n))) {
			continue
		}
		h.events[n].Status = h.status()
		for i, e := range h.log.entries {
			if e.ID == name(n) {
				h.log.entries[i].Status = h.events[n].Status
			}
		}
	}
}

func (h *randomHistory) setFilter(d *reconcile.Dispatcher) {
	d.Filter = store.Filter{
		Since: oneOf(h.Rand, time.Time{}, time.Time{}, time.Now().Add(-50*time.Hour)),
		Types: oneOf(h.Rand, nil, nil, []string{"a.*"}), ExceptTypes: oneOf(h.Rand, nil, nil, []string{"*.c"}),
		SkipDelivered: h.IntN(2) == 0 || h.retriesChange, MaxAge: oneOf(h.Rand, 0, 5*time.Hour, 11*time.Hour),
	}
	if h.IntN(10) == 0 {
		d.Filter = store.Filter{OnRequest: true}
	}
	d.AllHistory = d.Filter.Since.IsZero() && !d.Filter.OnRequest
}

// forwardSome leaves a destination unknown, or with deliveries in any state.
func (h *randomHistory) forwardSome(d reconcile.Dispatcher) {
	d.RetryWaits = []time.Duration{oneOf(h.Rand, time.Minute, 24*time.Hour)}
	d.Handler = reconcile.HandlerFunc(func(_ context.Context, sent reconcile.Delivery) error {
		return []error{nil, &reconcile.StatusError{Code: http.StatusUnprocessableEntity}, reconcile.ErrDoNotRetry}[number(sent.ID)%3]
	})
	switch h.IntN(4) {
	case 0:
	case 1:
		require.NoError(h.t, d.Announce(h.t.Context()))
		require.NoError(h.t, h.Store.Queue("watcher", d.Destination).Route(h.t.Context()))
	default:
		_, err := d.Drain(h.t.Context())
		require.NoError(h.t, err)
	}
	if h.IntN(3) == 0 {
		_, err := h.Store.Upkeep().Replay(h.t.Context(), query.Query{Source: "watcher", Destination: d.Destination, IDs: []string{"e1", "e2", "e3"}}, nil, false)
		require.NoError(h.t, err)
	}
}

func (h *randomHistory) check(seed string) {
	h.log = &memoryLog{positions: schema.Tokens}
	h.Log, h.Limit = h.log, oneOf(h.Rand, 3, 100)
	h.grow()
	h.sync(plain)
	var dispatchers []*reconcile.Dispatcher
	for _, destination := range []string{"default", "alerts", "billing"} {
		d := &reconcile.Dispatcher{Source: "watcher", Destination: destination, Parser: h.Log, Store: h.Store, Handler: always(nil), Logger: quiet}
		h.setFilter(d)
		if h.forwardSome(*d); h.IntN(4) == 0 {
			h.setFilter(d)
		}
		dispatchers = append(dispatchers, d)
	}
	pass(2 * time.Hour)
	h.changeStatuses()
	h.grow()

	fromStart := h.IntN(3) > 0
	dry := h.sync(reconcile.SyncOptions{FromStart: fromStart, DryRun: true, Dispatchers: dispatchers})
	assert.Equal(h.t, h.sync(reconcile.SyncOptions{FromStart: fromStart}).Counts, dry.Counts, seed)
	var done []reconcile.Forecast
	for _, d := range dispatchers {
		r, err := d.Drain(h.t.Context())
		require.NoError(h.t, err)
		done = append(done, reconcile.Forecast{Destination: d.Destination, Sent: r.Accepted, Waiting: r.Left.Waiting, Expired: r.Expired})
	}
	assert.Equal(h.t, done, dry.Forecasts, seed)
}
