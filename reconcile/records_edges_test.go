package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
)

// fresh stores some events a second apart, which the application has or lacks.
func (b *bookkeeper) fresh(prefix, eventType string, n int, has bool) (ids []string) {
	for i := range n {
		id := fmt.Sprint(prefix, i)
		b.put(entry(id, eventType, time.Now()))
		b.record(has, id)
		ids = append(ids, id)
		pass(time.Second)
	}
	return ids
}

// This runs on the real clock, where routing comes later than the start of its round.
func TestWebhooksFromBeforeADestinationAreAskedAboutFirst(t *testing.T) {
	for name, open := range map[string]func(tester) *world{"sqlite": newDatabase, "postgres": newPostgres} {
		t.Run(name, func(t *testing.T) {
			h := newForwarding(open(t))
			b := &bookkeeper{forwarding: h, has: map[string]bool{}}
			for _, id := range names(20) {
				_, err := h.Store.Receive(t.Context(), "watcher", entry(id, "a.b", time.Now().Add(-10*day)).Event)
				require.NoError(t, err)
			}
			b.drain() // the destination "default" gets them all
			b.record(true, names(20)...)
			h.dispatcher.Destination, h.dispatcher.Have, h.dispatcher.AllHistory = "app", reconcile.Have{Records: b, For: 30 * day}, false
			assert.Zero(t, b.drain().Accepted, "the application has all 20; IDs asked about: %d", b.asked)
		})
	}
}

func TestAnAttemptThatTimedOutHasItsGraceBeforeTheRetry(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e4")
		b.answerWith(func(ctx context.Context, d reconcile.Delivery) error {
			time.AfterFunc(30*time.Second, func() { b.record(true, d.ID) })
			<-ctx.Done()
			return ctx.Err()
		})
		b.keepRunning()
		pass(10 * time.Minute)
		assert.Equal(t, []string{"e4"}, b.sent())
	})
}

func TestANarrowAuditHidesNoRestore(t *testing.T) {
	for name, a := range map[string]func() reconcile.Auditor{
		"since": func() reconcile.Auditor { return reconcile.Auditor{Since: time.Now()} },
		"type":  func() reconcile.Auditor { return reconcile.Auditor{Types: []string{"other"}} },
	} {
		t.Run(name, func(t *testing.T) {
			asking(t, func(t *testing.T, b *bookkeeper) {
				b.runs(1)
				lost := b.fresh("lost", "a.b", 8, true)
				b.runs(1)
				b.record(false, lost...)
				auditor := a()
				b.fresh("live", "other", 6, true)
				pass(3 * time.Minute)
				b.audit(auditor, nil)
				b.runs(5)
				assert.ElementsMatch(t, lost, b.sent())
			})
		})
	}
}

func TestAReplayOfOldEventsHidesNoRestore(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		lost := b.fresh("lost", "a.b", 3, true)
		b.runs(1)
		b.replay(names(5)...)
		b.runs(2)
		b.record(false, lost...)
		b.runs(5)
		assert.Subset(t, b.sent(), lost)
	})
}

func TestEventsThatAreReplayedAfterARestoreDoNotEndTheSearchForTheLoss(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		older := b.fresh("older", "a.b", 2, true)
		b.runs(1)
		pass(time.Minute)
		newer := b.fresh("newer", "a.b", 6, true)
		b.runs(1)
		b.replay(newer[:5]...)
		b.runs(2)
		b.record(false, append(older, newer[5])...) // as if the replay had come after the restore
		b.runs(1)
		assert.Subset(t, b.sent(), older)
	})
}

func TestRecordsThatGetOnlyTheirNewestEventsBackAreSentTheRest(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.record(false, names(10)...)
		pass(5 * time.Minute)
		_, err := b.dispatcher.Drain(t.Context())
		require.ErrorIs(t, err, reconcile.ErrUnchecked)
		_, err = b.Store.Upkeep().Erase(t.Context(), []string{"watcher"}, "usr_2", false)
		require.NoError(t, err)
		b.record(true, names(10)[3:]...)
		assert.Equal(t, 2, b.runs(1).Checked.Lost, "the erased e2 is not one")
		assert.Equal(t, names(2), b.sent())
	})
}

func TestConfirmingRepairsHidesNoRestore(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		repaired := b.fresh("repaired", "a.b", 8, false)
		b.runs(1)
		lost := []string{"lost0", "lost1", "lost2"}
		for _, id := range lost { // their webhooks came late, after the repairs
			b.put(entry(id, "a.b", time.Now().Add(-3*time.Minute)))
			b.record(true, id)
		}
		pass(time.Second)
		require.Equal(t, 3, b.drain().Checked.Confirmed)
		require.Equal(t, 8, b.runs(1).Checked.Repaired)
		b.record(false, lost...)
		b.runs(2)
		assert.ElementsMatch(t, append(lost, repaired...), b.sent())
	})
}

func TestAnEventThatVanishesFromBeforeTheRepairsStopsNothing(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, names(10)[3:]...)
		b.runs(2)
		b.record(false, "e0")
		b.fresh("later", "a.b", 1, false)
		assert.Equal(t, 1, b.runs(1).Accepted)
	})
}

func TestWhatIsFoundAbsentBetweenRoundsTakesBackTheClaimToBeComplete(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		completeUntil := func() time.Time {
			all, err := b.Store.Query().Destinations(t.Context(), "watcher")
			require.NoError(t, err)
			return all[0].CompleteUntil
		}
		b.runs(1)
		b.record(false, "e2")
		b.audit(reconcile.Auditor{}, nil)
		assert.Equal(t, second(2), completeUntil(), "by an audit")

		require.NoError(t, b.Store.Source("watcher").RecordMissing(t.Context(), []schema.Entry{{Defect: "undated"}, entry("late", "a.b", second(1))}))
		assert.Equal(t, second(1), completeUntil(), "by verify")

		b.record(false, names(10)...)
		pass(5 * time.Minute)
		_, err := b.dispatcher.Drain(t.Context())
		require.ErrorIs(t, err, reconcile.ErrUnchecked)
		assert.Equal(t, second(0), completeUntil(), "in records that look wrong")
	})
}

func TestConfirmingOlderHistoryHidesNoRestore(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		for i := range 6 {
			b.put(entry(fmt.Sprint("old", i), "a.b", time.Now().Add(-40*day)))
			b.record(true, fmt.Sprint("old", i))
		}
		b.runs(1)
		lost := b.fresh("lost", "a.b", 3, true)
		b.runs(1)
		b.dispatcher.Have.For = 90 * day
		b.runs(1)
		b.record(false, lost...)
		b.runs(5)
		assert.Subset(t, b.sent(), lost)
	})
}

func TestNoAuditResendsTheEventOfADeletedKey(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.dispatcher.Have.Key, b.dispatcher.Filter.Types = "order", []string{"paid"}
		for n := range 10 {
			e := entry(fmt.Sprint("p", n), "paid", second(n))
			e.Payload = fmt.Appendf(nil, `{"order":"o%d"}`, n)
			b.put(e)
			b.record(true, fmt.Sprint("o", n))
		}
		b.runs(1)
		b.record(false, "o1")
		b.audit(resending, nil)
		pass(day)
		b.audit(resending, nil)
		assert.Empty(t, b.sent())
	})
}

func TestAnAuditDoesNotPassWhileAKeyIsShared(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.keyed("p0")
		b.keyed("p1")
		b.record(true, "o")
		b.runs(1)
		r := b.audit(reconcile.Auditor{}, nil)
		assert.NotEqual(t, reconcile.AuditPassed, r.Verdict, "had %d of %d", r.Had, r.Expected)
	})
}

func TestAKeyMayBeSharedWithAnEventFromBeforeTheRecords(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		have := b.dispatcher.Have
		b.dispatcher.Have, b.dispatcher.AllHistory, b.dispatcher.Filter.Types = reconcile.Have{}, true, []string{"paid"}
		paid := func(id string) {
			e := entry(id, "paid", time.Now())
			e.Payload = []byte(`{"order":"o"}`)
			b.put(e)
		}
		paid("first")
		b.runs(1)
		b.record(true, "o")
		have.Key = "order"
		b.dispatcher.Have = have
		paid("second")
		b.runs(2)
		assert.Contains(t, b.held(), "second")
	})
}

func TestAShorterHaveForDropsNothingThatWaits(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.put(entry("buy", "a.b", time.Now().Add(-10*day)))
		b.answerWith(always(&reconcile.StatusError{Code: 503}))
		b.runs(2)
		b.dispatcher.Have.For = 7 * day
		b.answerWith(b.handle)
		b.runs(20)
		assert.Contains(t, append(b.held(), b.acceptedIDs()...), "buy")
	})
}

func TestARoundEndsThoughTheClockWasAhead(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.drops = func(reconcile.Delivery) bool { return true }
		b.record(false, "e4")
		b.runs(1)
		ahead := time.Now().Add(30 * day)
		b.column(fmt.Sprintf(`UPDATE attempts SET ended_at = '%s' RETURNING 'x'`, ahead.UTC().Format("2006-01-02T15:04:05.000000Z")))
		b.column(fmt.Sprintf(`UPDATE deliveries SET ask_at = %d WHERE state = 'accepted' RETURNING 'x'`, ahead.UnixMicro()))
		questions := 0
		b.failWith(func(context.Context) error {
			if questions++; questions > 300 {
				return errors.New("stopped by the test")
			}
			return nil
		})
		_, _ = b.dispatcher.Drain(t.Context())
		assert.Less(t, questions, 10)
	})
}

func TestATrialOutlastsARoundThatFails(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.put(entry("buy", "purchase", time.Now()))
		questions := 0
		b.failWith(func(context.Context) error {
			if questions++; questions == 3 {
				return errors.New("a blip")
			}
			return nil
		})
		pass(5 * time.Minute)
		_, err := b.dispatcher.Drain(t.Context())
		require.ErrorIs(t, err, reconcile.ErrUnchecked)
		pass(3 * day)
		b.runs(3)
		assert.Contains(t, b.sent(), "buy")
	})
}

func TestAHeldEventThatTheApplicationGetsOtherwiseIsConfirmed(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.drops = func(reconcile.Delivery) bool { return true } // a bad deploy
		b.fresh("buy", "purchase", 3, false)
		b.runs(3)
		b.drops = nil
		b.record(true, "buy0") // the provider's own retry, or a person
		for range 10 {
			pass(day)
			b.runs(1)
		}
		assert.NotContains(t, b.held(), "buy0")
	})
}

func TestRecordsStillLookWrongAfterAPrune(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		_, err := b.Store.Upkeep().Prune(t.Context(), "watcher", nil, time.Now().Add(-12*time.Hour), false)
		require.NoError(t, err)
		b.record(false, names(10)...) // another, empty database
		b.fresh("new", "a.b", 3, false)
		pass(5 * time.Minute)
		_, err = b.dispatcher.Drain(t.Context())
		assert.Error(t, err)
	})
}

func TestAReplayIsNoSecondRepair(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e4")
		b.runs(2)
		b.replay("e4")
		b.runs(2)
		assert.Equal(t, 1, b.destination().Repaired)
	})
}

func TestADrainFailsIfTheLastQuestionKeepsFailing(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.fresh("x", "a.b", 1, false)
		n := 0
		b.failWith(func(context.Context) error {
			if n++; n%3 == 0 {
				return errors.New("too many connections")
			}
			return nil
		})
		pass(5 * time.Minute)
		_, err := b.dispatcher.Drain(t.Context())
		assert.Error(t, err)
	})
}

func TestWhatAgesOutDuringTheFirstRunIsNotHeld(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		require.NoError(t, b.dispatcher.Announce(t.Context()))
		b.put(entry("edge", "a.b", time.Now().Add(-30*day+time.Minute)))
		pass(3 * time.Minute) // the first read of the log; the application prunes it meanwhile
		b.drain()
		assert.Empty(t, b.held())
	})
}

func TestAnAuditThatOnlyReportsStopsNoRepairOfARestore(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.put(entries(10, 30, 3)...)
		b.record(true, names(30)...)
		b.runs(1)
		b.record(false, names(30)[25:]...)
		b.audit(reconcile.Auditor{}, nil)
		b.runs(5)
		assert.Len(t, b.sent(), 5)
	})
}

func TestAnAuditResendsNothingThatAgesOutMeanwhile(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.fresh("new", "a.b", 6, true)
		b.runs(1)
		pass(time.Until(epoch.Add(30 * day)))
		b.failWith(func(context.Context) error {
			time.Sleep(5 * time.Second)
			for n := range 10 {
				if time.Since(second(n)) > 30*day {
					b.record(false, name(n))
				}
			}
			return nil
		})
		b.audit(resending, nil)
		assert.Empty(t, b.sent())
	})
}

func TestAListIsHeldToTheRecordedHaveFor(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		pass(31 * day)
		ids := b.fresh("new", "a.b", 20, true)
		b.runs(1)
		b.record(false, names(10)...) // pruned, as have-for says
		b.keepRunning()
		pass(time.Minute)
		b.dispatcher.Have, b.dispatcher.Handler = reconcile.Have{}, nil
		b.audit(reconcile.Auditor{Resend: true, Since: epoch}, listOf(ids...))
		assert.Empty(t, b.sent())
	})
}

func TestAnAuditsAnswerDoesNotUndoANewerOne(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e4")
		b.drops = func(reconcile.Delivery) bool { return true }
		b.runs(1)
		pass(3 * time.Minute)
		n := 0
		b.failWith(func(context.Context) error {
			if n++; n == 2 { // the audit has its answer
				b.record(true, "e4")
				b.drain()
			}
			return nil
		})
		b.audit(reconcile.Auditor{}, nil)
		lacking := b.lacking()
		b.runs(1)
		assert.Equal(t, []any{[]string(nil), 1}, []any{lacking, b.destination().Repaired})
	})
}

func TestARowFromSomeonesOwnReceiverHasItsGraceAndIsAskedAbout(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.column(fmt.Sprintf(`INSERT INTO events (source, id, payload, received_at) VALUES ('watcher', 'own', '{"id":"own","type":"a.b"}', '%s') RETURNING id`,
			time.Now().UTC().Format("2006-01-02T15:04:05.000000Z")))
		assert.Equal(t, 1, b.drain().Checked.Unasked)
		b.record(true, "own")
		assert.Equal(t, 1, b.runs(1).Checked.Confirmed)
		assert.Empty(t, b.sent())
	})
}

func TestARestoreSendsNothingFromLongBeforeIt(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		recent := b.fresh("new", "a.b", 20, true)
		b.runs(1)
		b.record(false, slices.Concat(names(10), recent[15:])...) // it keeps IDs for less than it says
		assert.Equal(t, 5, b.runs(1).Checked.Lost)
		assert.Equal(t, recent[15:], b.sent())
	})
}

func TestNothingIsCalledCompletePastAnEntryInQuarantine(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		before := b.destination().CompleteUntil
		b.put(schema.Entry{Defect: "odd", Raw: []byte("7")})
		b.runs(1)
		assert.Equal(t, before, b.destination().CompleteUntil)
	})
}

// keyed has the application go by the key "o", and stores an event that has it.
func (b *bookkeeper) keyed(id string) {
	b.dispatcher.Have.Key, b.dispatcher.Filter.Types = "order", []string{"paid"}
	e := entry(id, "paid", time.Now().Add(-time.Hour))
	e.Payload = []byte(`{"order":"o"}`)
	b.put(e)
}

func TestAnAuditsResendIsHeldIfItsKeyIsSharedBeforeItIsConfirmed(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.keyed("p0")
		require.NoError(t, b.dispatcher.Announce(t.Context()))
		b.audit(resending, nil)
		b.keyed("p1")
		b.runs(2)
		assert.Equal(t, [][]string{{"p0"}, {"p0", "p1"}}, [][]string{b.sent(), b.held()})
	})
}

func TestAListOfIDsHasAnEventResentThoughItsKeyIsShared(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.keyed("p0")
		b.keyed("p1")
		b.runs(1)
		b.audit(reconcile.Auditor{Resend: true, Force: true}, listOf("p0"))
		assert.Equal(t, []string{"p1"}, b.sent())
	})
}

func TestAShorterHaveForDropsNoHoldForAKey(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.keyed("p0")
		b.keyed("p1")
		b.runs(1)
		b.dispatcher.Have.For = 10 * time.Minute
		b.runs(1)
		assert.Equal(t, []string{"p0", "p1"}, b.held())
	})
}
