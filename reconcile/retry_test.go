package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

func refusing(ids ...string) reconcile.HandlerFunc {
	return func(_ context.Context, d reconcile.Delivery) error {
		if slices.Contains(ids, d.ID) {
			return &reconcile.StatusError{Code: http.StatusInternalServerError, Excerpt: "bad \xff" + strings.Repeat("x", 5000)}
		}
		return nil
	}
}

func TestAFailingEventIsRetriedOnScheduleHoldsUpNoOtherAndDies(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.RetryWaits = []time.Duration{10 * time.Second, time.Minute}
		h.put(entries(0, 3, 1)...)
		h.answerWith(refusing("e0"))
		h.keepRunning()
		pass(0)
		assert.Equal(t, []string{"e1", "e2"}, h.acceptedIDs())

		pass(3 * time.Minute)
		calls, _ := h.seen()
		require.Len(t, calls, 5)
		assert.InDelta(t, 11.1, calls[3].at.Sub(calls[0].at).Seconds(), 1.1)
		assert.InDelta(t, 66.1, calls[4].at.Sub(calls[3].at).Seconds(), 6.1)
		assert.Equal(t, []string{"dead 500 1024 bad \ufffdx"}, h.column(`SELECT concat_ws(' ', state, status, length(detail), substr(detail, 1, 6))
			FROM deliveries JOIN attempts USING (seq) WHERE number = 3`))

		_, err := h.Store.Upkeep().Replay(t.Context(), query.Query{Source: "watcher", Dead: true}, nil, false)
		require.NoError(t, err)
		pass(3 * time.Minute)
		calls, _ = h.seen()
		require.Len(t, calls, 8, "a replay has a full set of retries")
		assert.Equal(t, 6, calls[7].Attempt)
	})
}

func TestTheDefaultRetriesSpanAboutThirtyEightHours(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.put(entries(0, 1, 1)...)
		refused := &reconcile.StatusError{Code: http.StatusInternalServerError}
		h.answerWith(always(refused))
		left := queue.Backlog{Waiting: 1, Oldest: epoch, WaitingSince: time.Now().UTC()}
		for _, wait := range []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 12 * time.Hour, 24 * time.Hour} {
			assert.Equal(t, reconcile.DrainResult{Left: left, LastFailure: refused}, h.drain())
			pass(wait - time.Second)
			require.NoError(t, h.drain().LastFailure, "tried before %v", wait)
			pass(wait/5 + time.Second)
		}
		assert.Equal(t, reconcile.DrainResult{Died: 1, LastFailure: refused}, h.drain())
	})
}

func TestAPanicOrATimeoutIsAFailedAttemptAndAWrappedErrorIsFinal(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.put(entries(0, 3, 3)...)
		h.answerWith(func(ctx context.Context, d reconcile.Delivery) error {
			switch d.ID {
			case "e0":
				panic("oops")
			case "e1":
				<-ctx.Done()
				return ctx.Err()
			}
			return fmt.Errorf("no such user: %w", reconcile.ErrDoNotRetry)
		})
		h.dispatcher.Timeout = 3 * time.Second
		began := time.Now()
		h.drain()
		assert.Equal(t, 3*time.Second, time.Since(began).Round(time.Second))
		assert.Equal(t, []string{"waiting: the handler panicked: oops", "waiting: context deadline exceeded", "dead: no such user: do not retry"},
			h.column(`SELECT state || ': ' || detail FROM deliveries JOIN attempts USING (seq) ORDER BY seq`))
	})
}

func TestRefusalsHoldUpNoOtherEvent(t *testing.T) {
	for name, subjects := range map[string]int{"of one subject": 1, "of many": 300} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, h *forwarding) {
				h.put(entries(0, 320, subjects)...)
				h.answerWith(refusing(names(300)...))
				began := time.Now()
				assert.Equal(t, 20, h.drain().Accepted)
				assert.Less(t, time.Since(began), time.Second)

				pass(time.Minute)
				h.put(entries(320, 321, 1)...)
				h.dispatcher.Concurrency = 1
				h.drain()
				calls, _ := h.seen()
				assert.Equal(t, "e320", calls[320].ID, "a new event goes ahead of their retries")
			})
		})
	}
}
