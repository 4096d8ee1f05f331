package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
)

var unavailable = &reconcile.StatusError{Code: http.StatusServiceUnavailable}

func refusing(ids ...string) reconcile.HandlerFunc {
	return func(_ context.Context, d reconcile.Delivery) error {
		if slices.Contains(ids, d.ID) {
			return &reconcile.StatusError{Code: http.StatusInternalServerError, Excerpt: "bad \xff" + strings.Repeat("x", 5000)}
		}
		return nil
	}
}

func TestAFailingEventIsRetriedOnScheduleHoldsUpNoOtherAndDies(t *testing.T) {
	inBubble(t, func(t *testing.T, h *handoff) {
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
		assert.Equal(t, []string{"dead 500 1024 bad \ufffdx"}, h.column(`SELECT concat_ws(' ', handoff, status, length(detail), substr(detail, 1, 6))
			FROM events JOIN attempts USING (seq) WHERE number = 3`))

		_, _, err := h.Store.Replay(t.Context(), store.Query{Dead: true}, false)
		require.NoError(t, err)
		pass(3 * time.Minute)
		calls, _ = h.seen()
		require.Len(t, calls, 8, "a replay has a full set of retries")
		assert.Equal(t, 6, calls[7].Attempt)
	})
}

func TestTheDefaultRetriesSpanAboutThirtyEightHours(t *testing.T) {
	inBubble(t, func(t *testing.T, h *handoff) {
		h.put(entries(0, 1, 1)...)
		h.answerWith(always(unavailable))
		for _, wait := range []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 12 * time.Hour, 24 * time.Hour} {
			assert.Equal(t, reconcile.DrainResult{Left: store.Backlog{Retries: 1, Oldest: epoch}, LastFailure: unavailable}, h.drain())
			pass(wait - time.Second)
			require.NoError(t, h.drain().LastFailure, "tried before %v", wait)
			pass(wait/5 + time.Second)
		}
		assert.Equal(t, reconcile.DrainResult{Died: 1, LastFailure: unavailable}, h.drain())
	})
}

func TestAPanicOrATimeoutIsAFailedAttemptAndAWrappedErrorIsFinal(t *testing.T) {
	inBubble(t, func(t *testing.T, h *handoff) {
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
		assert.Equal(t, []string{"wait: the handler panicked: oops", "wait: context deadline exceeded", "dead: no such user: do not retry"},
			h.column(`SELECT handoff || ': ' || detail FROM events JOIN attempts USING (seq) ORDER BY seq`))
	})
}

func TestAnApplicationThatIsDownIsProbedAndThenGetsFullSpeed(t *testing.T) {
	for failure, most := range map[error]int{unavailable: 16, errors.New("its database is down"): 64} {
		inBubble(t, func(t *testing.T, h *handoff) {
			h.put(entries(0, 1000, 100)...)
			h.answerWith(always(failure))
			h.keepRunning()
			pass(2 * time.Minute)
			calls, _ := h.seen()
			assert.InDelta(t, most+20, len(calls), 5)

			h.answerWith(nil)
			pass(9 * time.Second)
			assert.GreaterOrEqual(t, len(h.acceptedIDs()), 998, "all but the last probes, which wait for their retry")
			pass(15 * time.Second)
			assert.ElementsMatch(t, names(1000), h.acceptedIDs())
		})
	}
}

func TestADrainGivesUpOnAnApplicationThatIsDown(t *testing.T) {
	inBubble(t, func(t *testing.T, h *handoff) {
		h.put(entries(0, 1000, 100)...)
		h.answerWith(always(unavailable))
		began := time.Now()
		result := h.drain()
		assert.Zero(t, time.Since(began).Round(time.Second))
		assert.True(t, result.ApplicationDown)
		assert.InDelta(t, 23, result.Left.Retries, 4)
		assert.Equal(t, 1000, result.Left.Retries+result.Left.Untried)
	})
}

func TestManyRefusedEventsAreNotTakenForAnApplicationThatIsDown(t *testing.T) {
	inBubble(t, func(t *testing.T, h *handoff) {
		h.put(entries(0, 200, 200)...)
		h.answerWith(refusing(names(150)...))
		assert.Equal(t, 50, h.drain().Accepted)

		pass(time.Minute)
		h.put(entries(200, 210, 1)...)
		assert.Equal(t, 10, h.drain().Accepted, "nor do their retries keep new events out")
	})
}
