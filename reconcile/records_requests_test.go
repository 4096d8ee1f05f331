package reconcile_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
)

func TestAnAuditEndsNoNoticeThatARoundRaised(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e4")
		b.drops = func(reconcile.Delivery) bool { return true }
		b.runs(3)
		b.dispatcher.Filter.ExceptTypes = []string{"*"}
		b.runs(1)
		assert.Equal(t, []string{"e4"}, b.lacking())
		b.audit(reconcile.Auditor{}, nil)
		assert.Equal(t, []string{"e4"}, b.lacking())
	})
}

func TestAWebhooksRetryIsAskedAboutThoughItWasRequested(t *testing.T) {
	for name, request := range map[string]func(*bookkeeper){
		"by an audit": func(b *bookkeeper) { b.audit(resending, nil) },
		"by a replay": func(b *bookkeeper) { b.replay("hook"); b.drain() },
	} {
		t.Run(name, func(t *testing.T) {
			asking(t, func(t *testing.T, b *bookkeeper) {
				b.runs(1)
				_, err := b.Store.Receive(t.Context(), "watcher", entry("hook", "a.b", time.Now().Add(-time.Hour)).Event)
				require.NoError(t, err)
				require.NoError(t, b.queue().Route(t.Context()))
				b.answerWith(func(context.Context, reconcile.Delivery) error { return errors.New("the answer was lost") })
				request(b)
				b.record(true, "hook")
				b.runs(2)
				assert.Equal(t, []string{"hook"}, b.sent())
			})
		})
	}
}

// handleUnheard has the application handle each event, and its answer get lost.
func (b *bookkeeper) handleUnheard(ctx context.Context, d reconcile.Delivery) error {
	return errors.Join(b.handle(ctx, d), errors.New("the answer was lost"))
}

func TestAClockThatWasAheadSendsNothingThatMayBeForgotten(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e4")
		b.answerWith(b.handleUnheard)
		b.drain()
		b.column(`UPDATE deliveries SET absent_at = absent_at + $1`, (365 * day).Microseconds())
		pass(31 * day)
		b.record(false, "e4")
		b.drain()
		assert.Equal(t, [][]string{{"e4"}, {"e4"}}, [][]string{b.sent(), b.held()})
	})
}

func TestARequestThatOutlastsWhatTheApplicationRemembersIsHeld(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.record(false, "e1")
		b.answerWith(b.handleUnheard)
		b.audit(resending, nil)
		pass(31 * day)
		b.record(false, "e1")
		b.drain()
		assert.Equal(t, [][]string{{"e1"}, {"e1"}}, [][]string{b.sent(), b.held()})

		b.replay("e1")
		b.drain()
		assert.Equal(t, []string{"e1", "e1"}, b.sent(), "a person may still ask for it")
	})
}

func TestAReplayOfAnEventThatHasWaitedForLongIsSent(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e1")
		b.answerWith(always(unavailable))
		b.drain()
		pass(31 * day)
		b.answerWith(b.handle)
		b.replay("e1")
		assert.Equal(t, 1, b.drain().Accepted)
	})
}

func TestRecordsThatLookWrongCanBeDismissedThoughAGoneEventWasReplayed(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.replay("e9")
		b.drain()
		b.record(false, names(10)...)
		pass(5 * time.Minute)
		_, err := b.dispatcher.Drain(t.Context())
		require.ErrorContains(t, err, "look wrong")
		b.dismiss("unchecked")
		b.runs(2)
		assert.Equal(t, []any{"", names(9)}, []any{b.unchecked(), b.held()})
	})
}

func TestAWebhookIsSentThoughTheRecordsHaveItsKeyFromAnEventThatIsNotStoredYet(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.dispatcher.Have.Key, b.dispatcher.Filter.Types = "order", []string{"paid"}
		b.runs(1)
		b.record(true, "o1")
		_, err := b.Store.Receive(t.Context(), "watcher", schema.Event{ID: "second", Type: "paid", CreatedAt: time.Now(), Payload: []byte(`{"order":"o1"}`)})
		require.NoError(t, err)
		b.runs(1)
		assert.Equal(t, []string{"second"}, b.sent())
	})
}

func TestAPauseThatIsAskedForDuringASlowQuestionIsKept(t *testing.T) {
	for name, arrived := range map[string][]string{"the next event is absent": nil, "it has arrived": {"e1"}} {
		t.Run(name, func(t *testing.T) {
			asking(t, func(t *testing.T, b *bookkeeper) {
				b.record(false, names(10)...)
				b.dispatcher.Filter.Types, b.dispatcher.Concurrency, b.dispatcher.Rate = []string{"a.b"}, 2, 0.1
				b.failWith(func(context.Context) error { time.Sleep(2 * time.Second); return nil })
				b.dispatcher.Timeout = time.Minute
				b.answerWith(func(context.Context, reconcile.Delivery) error {
					b.record(true, arrived...)
					time.Sleep(11 * time.Second) // the next attempt's question is under way by then
					return &reconcile.StatusError{Code: 429, RetryAfter: 5 * time.Minute}
				})
				b.drain()
				assert.Len(t, b.sent(), 1)
			})
		})
	}
}

func TestAWebhookWhoseKeyWasPresentIsNotRetriedOnceThatMayBeForgotten(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.dispatcher.Have.Key, b.dispatcher.Filter.Types = "order", []string{"paid"}
		b.runs(1)
		b.record(true, "o1")
		_, err := b.Store.Receive(t.Context(), "watcher", schema.Event{ID: "paid", Type: "paid", CreatedAt: time.Now(), Payload: []byte(`{"order":"o1"}`)})
		require.NoError(t, err)
		b.answerWith(always(unavailable))
		pass(day)
		b.drain()
		pass(29*day + time.Hour)
		b.record(false, "o1")
		b.answerWith(b.handle)
		assert.Equal(t, []any{0, []string{"paid"}}, []any{b.drain().Accepted, b.held()})
	})
}

func TestAReplayThatIsRefusedAfterARestoreHoldsUpNoOtherEvent(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.answerWith(func(ctx context.Context, d reconcile.Delivery) error {
			if d.ID == "e9" {
				return errors.New("it is refused")
			}
			return b.handle(ctx, d)
		})
		b.replay("e9")
		b.record(false, "e8", "e9")
		assert.Equal(t, 1, b.drain().Accepted)
		assert.Zero(t, b.runs(1).Checked.Lost, "the loss is new only once")
	})
}

func TestABacklogKeepsItsAgeWhenItIsAskedAboutAgain(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e1")
		b.answerWith(always(unavailable))
		since := b.drain().Left.WaitingSince
		pass(time.Hour)
		questions := 0
		b.failWith(func(context.Context) error {
			if questions++; questions == 3 { // the one just before the attempt
				return errors.New("they are unreachable")
			}
			return nil
		})
		_, _ = b.dispatcher.Drain(t.Context())
		require.Greater(t, questions, 3)
		assert.Equal(t, since, b.runs(1).Left.WaitingSince)
	})
}
