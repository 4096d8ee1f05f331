package reconcile_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
)

var unavailable = &reconcile.StatusError{Code: http.StatusServiceUnavailable}

func TestTwoDaysOfOutageKillNoEventAndTheFirstSuccessSendsAllOldestFirst(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Concurrency, h.dispatcher.RetryWaits = 1, []time.Duration{3 * time.Hour}
		h.put(entries(0, 30, 30)...)
		h.answerWith(always(unavailable))
		for range 24 {
			pass(2 * time.Hour)
			require.Zero(t, h.drain().Died)
		}
		h.drain() // and now none is due for an hour

		h.answerWith(nil)
		h.put(entries(30, 31, 1)...)
		assert.Equal(t, reconcile.DrainResult{Accepted: 31}, h.drain())
		assert.Equal(t, append([]string{"e30"}, names(30)...), h.acceptedIDs())
	})
}

func TestWithNoRetriesAnOutageKillsAtOnce(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.RetryWaits = []time.Duration{}
		h.put(entries(0, 2, 2)...)
		h.answerWith(always(unavailable))
		assert.Equal(t, 2, h.drain().Died)
	})
}

func TestAnEventThatTimesOutWhileOthersSucceedStillDies(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.RetryWaits = []time.Duration{time.Second, time.Second}
		h.answerWith(func(_ context.Context, d reconcile.Delivery) error {
			return map[string]error{"e0": context.DeadlineExceeded}[d.ID]
		})
		h.keepRunning()
		for n := range 10 {
			h.put(entries(n, n+1, 10)...)
			pass(time.Second)
		}
		assert.Equal(t, append([]string{"dead"}, slices.Repeat([]string{"accepted"}, 9)...), h.states())
	})
}

func TestADestinationThatIsDownIsProbedAndThenGetsFullSpeed(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		all := entries(0, 1000, 100)
		for i := range all {
			all[i].Type = []string{"a.b", "a.c"}[i%2]
		}
		h.put(all...)
		h.answerWith(always(unavailable))
		h.keepRunning()
		pass(2 * time.Minute)
		calls, _ := h.seen()
		assert.InDelta(t, 16+20, len(calls), 5)

		h.answerWith(nil)
		pass(9 * time.Second)
		assert.ElementsMatch(t, names(1000), h.acceptedIDs())
	})
}

func TestADrainGivesUpOnADestinationThatIsDown(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.put(entries(0, 1000, 100)...)
		h.answerWith(always(unavailable))
		began := time.Now()
		result := h.drain()
		assert.Zero(t, time.Since(began).Round(time.Second))
		assert.True(t, result.ApplicationDown)
		assert.InDelta(t, 23, result.Left.Waiting, 4)
		assert.Equal(t, 1000, result.Left.Waiting+result.Left.Pending)
	})
}

func TestATypeOrASubjectWhoseServiceIsDownHoldsUpNoOther(t *testing.T) {
	for name, subjects := range map[string]int{"a subject": 1, "a type": 50} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, h *forwarding) {
				all := entries(0, 500, subjects)
				for i := range all {
					if all[i].Payload = bytes.Repeat([]byte("x"), 32<<10); i >= 400 { // far beyond what is read ahead
						all[i].Type, all[i].Subject = "a.sound", "sound"
					}
				}
				h.put(all...)
				h.answerWith(func(_ context.Context, d reconcile.Delivery) error {
					if d.Type == "a.sound" {
						return nil
					}
					time.Sleep(100 * time.Millisecond)
					return unavailable
				})
				assert.Equal(t, 100, h.drain().Accepted)
				calls, accepted := h.seen()
				assert.Equal(t, names(500)[400:], accepted)
				assert.Less(t, len(calls), 100+60)
			})
		})
	}
}

// limitedTo accepts so many events in each second, and asks the rest to come back a second later.
func limitedTo(perSecond int) reconcile.HandlerFunc {
	var mu sync.Mutex
	taken := map[int64]int{}
	return func(context.Context, reconcile.Delivery) error {
		mu.Lock()
		defer mu.Unlock()
		if taken[time.Now().Unix()]++; taken[time.Now().Unix()] > perSecond {
			return &reconcile.StatusError{Code: http.StatusTooManyRequests, RetryAfter: time.Second}
		}
		return nil
	}
}

func TestADrainKeepsToThePaceThatRetryAfterAllows(t *testing.T) {
	for perSecond, events := range map[int]int{20: 400, 1: 20} {
		inBubble(t, func(t *testing.T, h *forwarding) {
			h.put(entries(0, events, 100)...)
			h.answerWith(limitedTo(perSecond))
			began := time.Now()
			result := h.drain()
			assert.Equal(t, events, result.Accepted)
			assert.Zero(t, result.Left)
			assert.InDelta(t, 19, time.Since(began).Seconds(), 1)
		})
	}
}

func TestALongRetryAfterIsCappedAndBindsTheNextRunToo(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.put(entries(0, 3, 1)...)
		h.answerWith(always(&reconcile.StatusError{Code: http.StatusServiceUnavailable, RetryAfter: 1000 * time.Hour}))
		assert.True(t, h.drain().ApplicationDown)
		h.answerWith(nil)
		pass(3 * time.Minute)
		assert.Zero(t, h.drain().Accepted)
		pass(2 * time.Minute)
		assert.Equal(t, reconcile.DrainResult{Accepted: 3}, h.drain())
	})
}

func TestADrainLeavesADestinationThatOnlyEverAsksItToWait(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.put(entries(0, 1, 1)...)
		h.answerWith(limitedTo(0))
		assert.True(t, h.drain().ApplicationDown)
		calls, _ := h.seen()
		assert.Len(t, calls, 4)
	})
}

func TestGoneStopsAllSendingUntilAPersonActs(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		gone := always(&reconcile.StatusError{Code: http.StatusGone})
		h.put(entries(0, 3, 1)...)
		h.answerWith(gone)
		assert.True(t, h.drain().Disabled)
		h.answerWith(nil)
		stop := h.keepRunning()
		pass(20 * time.Second)
		calls, _ := h.seen()
		require.Len(t, calls, 1)

		require.NoError(t, h.queue().Enable(t.Context()))
		pass(time.Second)
		assert.ElementsMatch(t, names(3), h.acceptedIDs())
		stop()

		h.put(entries(3, 5, 1)...)
		h.answerWith(gone)
		h.drain()
		h.answerWith(nil)
		h.dispatcher.Target = "another URL"
		assert.Equal(t, 1, h.drain().Accepted)
	})
}

func TestARetryAfterBindsTheDestinationsOtherSourcesInALaterRun(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Destination = "billing"
		h.put(entries(0, 1, 1)...)
		h.answerWith(always(&reconcile.StatusError{Code: http.StatusTooManyRequests, RetryAfter: 2 * time.Minute}))
		h.drain()

		h.answerWith(nil)
		h.dispatcher.Source = "eu"
		_, err := h.Store.Source("eu").Repair(t.Context(), entries(1, 2, 1))
		require.NoError(t, err)
		assert.Zero(t, h.drain().Accepted)
		pass(2 * time.Minute)
		assert.Equal(t, 1, h.drain().Accepted)
	})
}

func TestWhatMetAnOutageIsSentAtOnceToAnotherURL(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.put(entries(0, 3, 3)...)
		h.answerWith(always(unavailable))
		h.drain()
		h.answerWith(nil)
		h.dispatcher.Target = "the URL without its typo"
		assert.Equal(t, reconcile.DrainResult{Accepted: 3}, h.drain())
	})
}

func TestOnlyAFaultOfTheNetworkOrOfAGatewayIsAnOutage(t *testing.T) {
	outages := []error{
		&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}, context.DeadlineExceeded,
		&reconcile.StatusError{Code: 429}, &reconcile.StatusError{Code: 502}, &reconcile.StatusError{Code: 503}, &reconcile.StatusError{Code: 504},
	}
	refusals := []error{
		&fs.PathError{Op: "open", Err: syscall.ENOENT}, errors.Join(unavailable, reconcile.ErrDoNotRetry),
		&reconcile.StatusError{Code: 401}, &reconcile.StatusError{Code: 500}, &reconcile.StatusError{Code: 501}, &reconcile.StatusError{Code: 505},
	}
	inBubble(t, func(t *testing.T, h *forwarding) {
		answers := slices.Concat(outages, refusals)
		h.put(entries(0, len(answers), len(answers))...)
		h.answerWith(func(_ context.Context, d reconcile.Delivery) error { return answers[number(d.ID)] })
		h.drain()
		assert.Equal(t, slices.Concat(slices.Repeat([]string{"0"}, len(outages)), slices.Repeat([]string{"1"}, len(refusals))),
			h.column(`SELECT failures FROM deliveries ORDER BY seq`), "the retries that each has used")
	})
}

func TestADrainEndsAtOnceWhenItsLastProbeIsAskedToWait(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Concurrency, h.dispatcher.RetryWaits = 1, []time.Duration{}
		h.put(entries(0, 30, 30)...)
		h.answerWith(func(context.Context, reconcile.Delivery) error {
			if calls, _ := h.seen(); len(calls) == 16+3 {
				return &reconcile.StatusError{Code: http.StatusServiceUnavailable, RetryAfter: 5 * time.Second}
			}
			return unavailable
		})
		began := time.Now()
		assert.True(t, h.drain().ApplicationDown)
		assert.Less(t, time.Since(began), time.Second)
	})
}

func TestAnEventThatTimesOutDiesThoughEachDrainsSuccessesComeBeforeItsFailure(t *testing.T) {
	inBubble(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.RetryWaits = []time.Duration{time.Minute}
		h.answerWith(func(ctx context.Context, d reconcile.Delivery) error {
			if d.ID == "e0" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		h.put(entries(0, 1, 1)...)
		for n := 1; n <= 4; n++ {
			h.put(entries(n, n+1, 10)...)
			h.drain()
			pass(5 * time.Minute)
		}
		assert.Equal(t, "dead", h.states()[0])
	})
}
