package reconcile_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/query"
)

func TestEachEventIsSentOnceOldestFirstWhateverOrderItArrivedIn(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Concurrency = 1
		h.put(entries(10, 20, 3)...)
		h.put(entries(0, 10, 3)...)
		assert.Equal(t, reconcile.DrainResult{Accepted: 20}, h.drain())
		assert.Equal(t, reconcile.DrainResult{}, h.drain())

		calls, accepted := h.seen()
		assert.Equal(t, names(20), accepted)
		assert.Equal(t, reconcile.Delivery{Event: entries(0, 1, 3)[0].Event, Source: "watcher", Attempt: 1}, calls[0].Delivery)
	})
}

func TestSubjectsGoInParallelAndEachOneAtATime(t *testing.T) {
	for subjects, want := range map[int]time.Duration{1: 48 * time.Second, 4: 12 * time.Second, 16: 6 * time.Second, 0: 6 * time.Second} {
		inBubble(t, func(t *testing.T, h *forwarding) {
			all := entries(0, 48, max(subjects, 1))
			for i := 0; subjects == 0 && i < len(all); i++ {
				all[i].Subject = "" // events about nobody wait for no other
			}
			h.put(all...)
			var busy sync.Map
			h.answerWith(func(_ context.Context, d reconcile.Delivery) error {
				previous, _ := busy.Swap(d.Subject, time.Now())
				assert.True(t, d.Subject == "" || previous != time.Now(), "two at once for %s", d.Subject)
				time.Sleep(time.Second)
				return nil
			})
			began := time.Now()
			h.drain()
			assert.Equal(t, want, time.Since(began).Round(time.Second), "%d subjects", subjects)
		})
	}
}

func TestABacklogLargerThanTheWindowKeepsItsOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		all := entries(0, 60, 1)
		for i := range all {
			all[i].Payload, all[i].CreatedAt = bytes.Repeat([]byte("x"), 400_000), epoch
		}
		h.put(all...)
		h.drain()
		_, err := h.Store.Upkeep().Replay(t.Context(), query.Query{Source: "watcher"}, nil, false)
		require.NoError(t, err)
		h.drain()
		assert.Equal(t, slices.Repeat(names(60), 2), h.acceptedIDs())
	})
}

func TestABackfillGoesAheadOfNewerEventsThatAreStillWaiting(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.answerWith(func(context.Context, reconcile.Delivery) error { time.Sleep(time.Second); return nil })
		h.put(entries(3, 6, 1)...)
		h.keepRunning()
		pass(time.Second / 2)
		h.put(entries(0, 3, 1)...)
		pass(time.Minute)
		assert.Equal(t, []string{"e3", "e0", "e1", "e2", "e4", "e5"}, h.acceptedIDs())
	})
}

func TestTheRateIsKept(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Rate = 4
		h.put(entries(0, 21, 21)...)
		began := time.Now()
		h.drain()
		assert.Equal(t, 5*time.Second, time.Since(began).Round(50*time.Millisecond))
	})
}

func TestSourcesThatShareAPaceKeepToTheRateBetweenThem(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Rate, h.dispatcher.Pace = 4, &reconcile.Pace{}
		began := time.Now()
		var draining errgroup.Group
		for _, source := range []string{"eu", "us", "ap"} {
			_, err := h.Store.Source(source).Repair(t.Context(), entries(0, 7, 7))
			require.NoError(t, err)
			d := h.dispatcher
			d.Source = source
			draining.Go(func() error { _, err := d.Drain(t.Context()); return err })
		}
		require.NoError(t, draining.Wait())
		assert.Len(t, h.acceptedIDs(), 21)
		assert.Equal(t, 5*time.Second, time.Since(began).Round(50*time.Millisecond))
	})
}

func TestFiltersSelectAndWideningThemSendsTheRest(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		var log bytes.Buffer
		h.dispatcher.Logger, h.dispatcher.Concurrency = slog.New(slog.NewTextHandler(&log, nil)), 1
		all := entries(0, 8, 8)
		all[2].Type, all[3].Type, all[4].Test = "a.b.c[1]", "A.b", true
		all[5].Status, all[6].Status, all[7].Status = "delivered", "delivered", "pending"
		h.put(all...)
		_, err := h.Store.Receive(t.Context(), "watcher", all[6].Event)
		require.NoError(t, err)

		h.dispatcher.AllHistory = false
		h.dispatcher.Filter = store.Filter{Since: all[1].CreatedAt, Types: []string{"a*[1]", "a.?"}, SkipDelivered: true}
		assert.Equal(t, reconcile.DrainResult{Accepted: 4}, h.drain())
		assert.Equal(t, []string{"e1", "e2", "e6", "e7"}, h.acceptedIDs())
		slices.Reverse(h.dispatcher.Filter.Types)
		h.drain()
		assert.Empty(t, log.String())

		h.dispatcher.AllHistory, h.dispatcher.Filter = true, store.Filter{}
		h.drain()
		assert.Equal(t, []string{"e0", "e3", "e5"}, h.acceptedIDs()[4:])
		assert.Contains(t, log.String(), `was="to a Go handler since 2026-08-28T10:00:01Z, types a*[1] a.?, skipping the delivered" now="to a Go handler"`)
	})
}

func TestARunningDispatcherNoticesWhatBecomesDue(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.AllHistory, h.dispatcher.Filter = false, store.Filter{Since: epoch.Add(time.Second), SkipDelivered: true}
		skipped := entries(5, 6, 1)[0]
		skipped.Status = "delivered"
		h.put(skipped)
		h.keepRunning()
		pass(10 * time.Second)

		h.receiveElsewhere(history(0, 2)...)
		pass(time.Second)
		assert.Equal(t, []string{id(1)}, h.acceptedIDs(), "by the time in the payload")

		_, err := h.Store.Receive(t.Context(), "watcher", skipped.Event)
		require.NoError(t, err)
		pass(2 * time.Second)
		assert.Equal(t, []string{id(1), "e5"}, h.acceptedIDs())

		_, err = h.Store.Upkeep().Replay(t.Context(), query.Query{Source: "watcher", IDs: []string{id(0)}}, nil, false)
		require.NoError(t, err)
		pass(time.Second)
		assert.Equal(t, []string{id(1), "e5", id(0)}, h.acceptedIDs(), "a replay overrules the filter")
	})
}

func TestASecondDispatcherStandsByAndTakesOverAtOnce(t *testing.T) {
	onSQLite(t, func(t *testing.T, h *forwarding) {
		stopFirst := h.keepRunning()
		pass(time.Second)
		h.keepRunning()
		assert.True(t, h.drain().Skipped)
		h.put(entries(0, 50, 50)...)
		pass(time.Second)
		stopFirst()
		h.put(entries(50, 60, 50)...)
		pass(time.Second)
		assert.ElementsMatch(t, names(60), h.acceptedIDs())
	})
}

func TestAStopLetsQuickAttemptsEndAndDoesNotCountTheOthers(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Concurrency = 2
		h.put(entries(0, 3, 3)...)
		h.answerWith(func(ctx context.Context, d reconcile.Delivery) error {
			if d.ID == "e1" {
				<-ctx.Done()
			}
			time.Sleep(2 * time.Second)
			return ctx.Err()
		})
		stop := h.keepRunning()
		pass(time.Second)
		stop()
		assert.Equal(t, []string{"accepted", "pending", "pending"}, h.states())
	})
}

func TestSendingPausesWhileOutcomesCannotBeSaved(t *testing.T) {
	onSQLite(t, func(t *testing.T, h *forwarding) {
		h.put(entries(0, 500, 50)...)
		h.column(`CREATE TRIGGER full BEFORE INSERT ON attempts BEGIN SELECT raise(ABORT, 'full'); END`)
		h.keepRunning()
		pass(time.Minute)
		assert.InDelta(t, 256+4, len(h.acceptedIDs()), 4)

		h.column(`DROP TRIGGER full`)
		pass(time.Minute)
		assert.ElementsMatch(t, names(500), h.acceptedIDs())
	})
}

func TestADispatcherRefusesToSendHistoryByAccident(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.AllHistory = false
		_, err := h.dispatcher.Drain(t.Context())
		require.ErrorContains(t, err, "AllHistory")
		require.ErrorContains(t, h.dispatcher.Run(t.Context()), "AllHistory")
	})
}

func TestByTypeRoutesAndLeavesWhatHasNoRouteDead(t *testing.T) {
	var routed []string
	note := func(route string) reconcile.HandlerFunc {
		return func(context.Context, reconcile.Delivery) error { routed = append(routed, route); return nil }
	}
	routes, d := reconcile.ByType{"a.b": note("exact")}, reconcile.Delivery{Event: entries(0, 1, 1)[0].Event}
	require.NoError(t, routes.Handle(t.Context(), d))
	d.Type = "a.c"
	require.ErrorIs(t, routes.Handle(t.Context(), d), reconcile.ErrDoNotRetry)
	routes["*"] = note("other")
	require.NoError(t, routes.Handle(t.Context(), d))
	routes["a.?"], routes["a.*[1]"] = note("short"), note("long")
	for _, d.Type = range []string{"a.b", "a.c", "a.b/c[1]", "a.b1"} {
		require.NoError(t, routes.Handle(t.Context(), d))
	}
	assert.Equal(t, "exact other exact short long other", strings.Join(routed, " "))
}

func TestAWebhookIsSentAtOnceWithoutAnyPolling(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.keepRunning()
		pass(1050 * time.Millisecond)
		_, err := h.Store.Receive(t.Context(), "watcher", entries(0, 1, 1)[0].Event)
		require.NoError(t, err)
		pass(0)
		assert.Equal(t, names(1), h.acceptedIDs())
	})
}

func TestAReplayDuringAnAttemptIsSentAgainWhateverTheAttemptsOutcome(t *testing.T) {
	for _, outcome := range []error{nil, reconcile.ErrDoNotRetry} {
		inBubble(t, func(t *testing.T, h *forwarding) {
			h.put(entries(0, 1, 1)...)
			h.answerWith(func(context.Context, reconcile.Delivery) error { time.Sleep(2 * time.Second); return outcome })
			h.keepRunning()
			pass(time.Second)
			h.answerWith(nil)
			h.replay("e0")
			pass(2 * time.Second)
			calls, _ := h.seen()
			require.Len(t, calls, 2)
			assert.Equal(t, 2, calls[1].Attempt)
			assert.Equal(t, []string{"accepted"}, h.states())
		})
	}
}

func TestNoAttemptStartsOnceAnotherProcessHasErasedItsEvent(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		other := h.open()
		defer other.Close()
		h.put(entries(0, 5, 1)...)
		h.answerWith(func(ctx context.Context, _ reconcile.Delivery) error {
			_, err := other.Upkeep().Erase(ctx, []string{"watcher"}, "usr_0", false)
			return err
		})
		h.drain()
		assert.Equal(t, names(1), h.acceptedIDs())
	})
}

func TestAStaleEventExpiresAtItsTurnUnlessItIsReplayed(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Filter.MaxAge = time.Hour
		all := entries(0, 4, 1)
		for i, age := range []time.Duration{2 * time.Hour, time.Hour - time.Second, time.Hour - 2*time.Second, 0} {
			all[i].CreatedAt = time.Now().Add(-age)
		}
		h.put(all...)
		h.answerWith(func(context.Context, reconcile.Delivery) error { time.Sleep(5 * time.Second); return nil })
		assert.Equal(t, reconcile.DrainResult{Accepted: 2, Expired: 2}, h.drain())
		assert.Equal(t, []string{"expired", "accepted", "expired", "accepted"}, h.states())
		h.replay("e0")
		assert.Equal(t, reconcile.DrainResult{Accepted: 1}, h.drain())
	})
}

func TestEachDestinationHasItsOwnFilterAndBacklog(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		all := entries(0, 100, 10)
		all[7].Type = "a.purchased"
		h.put(all...)
		alerts, billing := h.dispatcher, newForwarding(h.world)
		alerts.Destination, alerts.Filter.ExceptTypes, alerts.Handler = "alerts", []string{"*.purchased"}, always(unavailable)
		billing.dispatcher.Destination, billing.dispatcher.Filter.Types = "billing", []string{"*.purchased"}

		result, err := alerts.Drain(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 99, result.Left.Pending+result.Left.Waiting)
		assert.Equal(t, reconcile.DrainResult{Accepted: 1}, billing.drain())
		assert.Equal(t, []string{"e7"}, billing.acceptedIDs())

		h.dispatcher.AllHistory, h.dispatcher.Filter.OnRequest = false, true
		assert.Zero(t, h.drain())
	})
}

func TestASlowSubjectWithALongBacklogHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		all := entries(0, 260, 1)
		for i := range all {
			if all[i].Payload = bytes.Repeat([]byte("x"), 64<<10); i >= 200 { // far beyond what is read ahead
				all[i].Subject = fmt.Sprint("quick_", i%3)
			}
		}
		h.put(all...)
		h.answerWith(func(_ context.Context, d reconcile.Delivery) error {
			if d.Subject == "usr_0" {
				time.Sleep(5 * time.Second)
			}
			return nil
		})
		h.keepRunning()
		pass(time.Second)
		require.Len(t, h.acceptedIDs(), 60)
		calls, _ := h.seen()
		latest := map[string]time.Time{}
		for _, c := range calls {
			assert.True(t, c.CreatedAt.After(latest[c.Subject]), "%s overtook", c.ID)
			latest[c.Subject] = c.CreatedAt
		}
	})
}
