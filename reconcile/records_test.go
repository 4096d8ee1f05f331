package reconcile_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
	"github.com/catchup/catchup/store/upkeep"
)

// A bookkeeper is an application that records what it accepts, unless it is told to drop it.
type bookkeeper struct {
	*forwarding

	lock  sync.Mutex
	has   map[string]bool
	drops func(reconcile.Delivery) bool
	// fault, unless nil, takes the place of the records' answer.
	fault func(context.Context) error
	asked int
}

// asking runs a test as auditing does, with an application that has e0 to e9 and remembers for 30 days.
func asking(t *testing.T, test func(*testing.T, *bookkeeper)) {
	auditing(t, func(t *testing.T, h *forwarding) {
		b := &bookkeeper{forwarding: h, has: map[string]bool{}}
		b.record(true, names(10)...)
		h.dispatcher.Have, h.dispatcher.AllHistory = reconcile.Have{Records: b, For: 30 * day}, false
		h.answerWith(b.handle)
		test(t, b)
	})
}

func (b *bookkeeper) handle(_ context.Context, d reconcile.Delivery) error {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.has[d.ID] = b.has[d.ID] || b.drops == nil || !b.drops(d)
	return nil
}

func (b *bookkeeper) Have(ctx context.Context, ids []string) ([]string, error) {
	b.lock.Lock()
	fault, had := b.fault, slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !b.has[id] })
	b.asked += len(ids)
	b.lock.Unlock()
	if fault != nil {
		return had, fault(ctx)
	}
	return had, nil
}

func (b *bookkeeper) record(has bool, ids ...string) {
	b.lock.Lock()
	defer b.lock.Unlock()
	for _, id := range ids {
		b.has[id] = has
	}
}

func (b *bookkeeper) failWith(fault func(context.Context) error) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.fault = fault
}

// runs drains as a five-minute timer would, and returns the last result.
func (b *bookkeeper) runs(count int) (result reconcile.DrainResult) {
	b.t.Helper()
	for range count {
		pass(5 * time.Minute)
		result = b.drain()
	}
	return result
}

// sent returns the IDs of all attempts so far, sorted.
func (b *bookkeeper) sent() (ids []string) {
	calls, _ := b.seen()
	for _, c := range calls {
		ids = append(ids, c.ID)
	}
	slices.Sort(ids)
	return ids
}

func (b *bookkeeper) picked(q query.Query) (ids []string) {
	require.NoError(b.t, b.Store.Query().Events(b.t.Context(), q, func(r query.Record) error { ids = append(ids, r.ID); return nil }))
	return ids
}

func (b *bookkeeper) held() []string { return b.picked(query.Query{Held: true}) }

func (b *bookkeeper) unchecked() string {
	return strings.Join(b.column(`SELECT cause FROM unchecked`), "")
}

func (b *bookkeeper) dismiss(kind string, types ...string) {
	_, err := b.Store.Upkeep().Dismiss(b.t.Context(), upkeep.Dismissal{Source: "watcher", Types: types}, kind)
	require.NoError(b.t, err)
}

func (b *bookkeeper) destination() queue.Destination {
	d, err := b.queue().Destination(b.t.Context())
	require.NoError(b.t, err)
	return d
}

func TestOnlyWhatTheApplicationLacksIsSentAndThenConfirmed(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e4")
		b.put(entry("young", "a.b", time.Now()), entry("ahead", "a.b", time.Now().Add(365*day)))
		r := b.drain()
		assert.Equal(t, []int{9, 1, 2, 1}, []int{r.Checked.Confirmed, r.Accepted, r.Checked.Unasked, r.Checked.Unconfirmed})
		assert.Equal(t, second(4), b.destination().CompleteUntil)

		b.record(true, "young")
		b.runs(2)
		assert.Equal(t, []string{"ahead", "e4"}, b.sent())
		assert.Equal(t, []string{"e4", "ahead"}, b.picked(query.Query{Repaired: true}))
		assert.Equal(t, []any{2, time.Now().UTC()}, []any{b.destination().Repaired, b.destination().CompleteUntil})

		b.asked = 0
		b.runs(1)
		assert.Equal(t, 5, b.asked, "a round with nothing new")
	})
}

func TestWhatIsDroppedIsSentOnceMoreAndThenLacksUntilItIsRecorded(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e4", "e5")
		b.drops = func(reconcile.Delivery) bool { return true }
		assert.Equal(t, 2, b.runs(3).Checked.Lacking)
		assert.Zero(t, b.runs(3).Checked.Lacking, "it is new only once")
		assert.Equal(t, []string{"e4", "e4", "e5", "e5"}, b.sent())

		b.replay("e4")
		b.runs(3)
		assert.Len(t, b.sent(), 5)
		assert.Equal(t, []string{"e4", "e5"}, b.lacking(), "a 2xx ended it")
		b.record(true, "e4")
		b.runs(1)
		assert.Equal(t, []string{"e5"}, b.lacking())
		b.dismiss("lacking")
		b.runs(1)
		assert.Empty(t, b.lacking())
	})
}

func TestAnEventThatArrivesOtherwiseWhileItWaitsIsNotSent(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.record(false, "e1", "e4", "e7") // of one subject, and so one at a time
		b.answerWith(func(context.Context, reconcile.Delivery) error {
			time.Sleep(5 * time.Second)
			b.record(true, "e4")
			return errors.New("not now")
		})
		b.dispatcher.RetryWaits = []time.Duration{30 * time.Second}
		assert.Equal(t, 8, b.drain().Checked.Confirmed)
		assert.Equal(t, []string{"e1", "e7"}, b.sent())

		b.record(true, "e1", "e7")
		pass(40 * time.Second) // within the grace, so only the last question can stop them
		assert.Zero(t, b.drain().Left.Events())
		assert.Len(t, b.sent(), 2)
	})
}

func TestNoAnswerSendsNothingButWebhooks(t *testing.T) {
	for name, row := range map[string]struct {
		fault func(context.Context) error
		cause string
	}{
		"half an answer": {func(context.Context) error { return errors.New("it broke off") }, "it broke off"},
		"a hang":         {func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, "they gave no answer within 30s"},
	} {
		t.Run(name, func(t *testing.T) {
			asking(t, func(t *testing.T, b *bookkeeper) {
				b.record(false, "e4")
				b.failWith(row.fault)
				require.NoError(t, b.dispatcher.Announce(t.Context()))
				b.replay("e5")
				_, err := b.Store.Receive(t.Context(), "watcher", entry("live", "new.type", time.Now()).Event)
				require.NoError(t, err)
				_, err = b.dispatcher.Drain(t.Context())
				require.ErrorIs(t, err, reconcile.ErrUnchecked)
				assert.Equal(t, []any{[]string{"live"}, row.cause}, []any{b.sent(), b.unchecked()})

				b.failWith(nil)
				b.runs(1)
				assert.Equal(t, []any{[]string{"e4", "live"}, ""}, []any{b.sent(), b.unchecked()})
			})
		})
	}
}

func TestOldEventsAreHeldUnlessTheyWereAbsentAllAlong(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.dispatcher.Have.For, b.dispatcher.AllHistory = time.Hour, true
		b.record(false, "e0", "e1")
		b.put(entry("waits", "a.b", time.Now()))
		b.answerWith(always(&reconcile.StatusError{Code: 503}))
		b.runs(30)
		assert.Equal(t, []string{"e0", "e1"}, b.held())
		b.answerWith(b.handle)
		b.runs(1)
		assert.Equal(t, []string{"waits"}, b.acceptedIDs())

		pruned, err := b.Store.Upkeep().Prune(t.Context(), "watcher", nil, time.Now(), true)
		require.NoError(t, err)
		assert.Equal(t, 3, pruned.Spared, "two held, and one yet to be confirmed")

		b.dispatcher.Have.For = 2 * day
		b.runs(1)
		assert.ElementsMatch(t, []string{"waits", "e0", "e1"}, b.acceptedIDs())
	})
}

func TestHistoryFromBeforeWhatTheApplicationRemembersIsLeftAlone(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.put(entry("ancient", "a.b", time.Now().Add(-31*day)))
		assert.Empty(t, b.drain().Checked.Holds)
		pass(time.Hour)
		b.put(entry("late", "a.b", time.Now().Add(-30*day-time.Minute)))
		assert.Equal(t, 1, b.runs(1).Checked.Held())
		assert.Equal(t, []any{[]string{"late"}, []string(nil)}, []any{b.held(), b.sent()})
	})
}

func TestATypeThatIsNeverRecordedIsTriedOnceADayUntilOneStays(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.drops = func(d reconcile.Delivery) bool { return d.Type != "a.b" }
		b.put(entry("c2", "cart", second(12)), entry("c1", "cart", second(11)), entry("p1", "page", second(11)))
		assert.Equal(t, []queue.Hold{{Reason: queue.UnknownType, Type: "cart", Events: 1, Since: time.Now().UTC()}}, b.drain().Checked.Holds)
		b.runs(3)
		assert.Equal(t, []any{[]string{"c2", "p1"}, []string{"c1", "p1", "c2"}}, []any{b.sent(), b.held()})

		b.dismiss("held", "c*")
		b.put(entry("c3", "cart", time.Now()), entry("c4", "cart", time.Now().Add(time.Second)))
		assert.Empty(t, b.runs(1).Checked.Holds)
		assert.Equal(t, []any{2, []string{"p1"}}, []any{len(b.sent()), b.held()})

		b.drops = nil
		pass(day)
		b.runs(3)
		assert.Equal(t, []string{"c2", "c3", "c4", "p1"}, b.sent(), "those that a person saw and dismissed stay out")
	})
}

func TestWhatARestoreLostIsSentAgain(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.put(entries(10, 300, 3)...)
		b.record(true, names(300)...)
		b.runs(1)
		lost := slices.Concat(names(300)[150:], []string{"e140"}) // which the application was slow to record
		b.record(false, lost...)
		b.put(entries(300, 310, 3)...)
		b.record(true, names(310)[300:]...)
		b.runs(2)
		assert.ElementsMatch(t, lost, b.sent())
	})
}

func TestRecordsThatLookWrongSendNothingUntilTheyAreBackOrDismissed(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.put(entry("new", "a.b", time.Now()))
		for _, comesBack := range []bool{true, false} {
			b.record(false, append(names(10), "new")...)
			pass(5 * time.Minute)
			_, err := b.dispatcher.Drain(t.Context())
			require.ErrorIs(t, err, reconcile.ErrUnchecked)
			assert.Contains(t, b.unchecked(), "they look wrong")
			b.record(comesBack, append(names(10), "new")...)
			if comesBack {
				b.runs(1)
			}
			b.dismiss("unchecked")
			b.runs(1)
			assert.Equal(t, comesBack, len(b.held()) == 0)
		}
		assert.Equal(t, []any{11, []string(nil)}, []any{len(b.held()), b.sent()})
	})
}

func TestIDsThatTheApplicationHasPrunedAreNotSentAgain(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.dispatcher.Have.For = 25 * time.Hour
		b.runs(1)
		pass(2 * time.Hour)
		b.record(false, names(10)...)
		b.runs(1)
		b.asked = 0
		b.runs(1)
		assert.Equal(t, []any{0, []string(nil), []string(nil)}, []any{b.asked, b.sent(), b.held()})
	})
}

func TestKeysThatAreMissingSharedOrDeletedNeedAPerson(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.dispatcher.Have.Key, b.dispatcher.Filter.Types = "order", []string{"paid"}
		for n, order := range []string{`"o1"`, `2`, `"o3"`, `"o3"`, `null`, `"o5"`} {
			e := entry(fmt.Sprint("p", n), "paid", second(n))
			e.Payload = []byte(`{"order":` + order + `}`)
			b.put(e)
		}
		b.record(true, "o1", "2", "o3")
		b.runs(1)
		assert.Equal(t, []any{[]string{"p5"}, []string{"p2", "p3", "p4"}}, []any{b.sent(), b.held()})

		b.record(true, "o5")
		b.record(false, "2")
		b.runs(2)
		assert.Equal(t, []any{[]string{"p5"}, []string{"p1"}}, []any{b.sent(), b.lacking()})
	})
}

func TestAConfirmedEventThatIsReplayedGoesEvenAfterAFailure(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.replay("e3")
		b.answerWith(always(errors.New("not now")))
		b.runs(1)
		b.answerWith(b.handle)
		b.runs(2)
		assert.Equal(t, []string{"e3", "e3"}, b.sent())
		assert.Equal(t, slices.Repeat([]string{"confirmed"}, 10), b.states())
	})
}

func TestAProcessWithoutTheRecordsDoesNotForwardUnlessToldToStopAsking(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.put(entry("young", "a.b", time.Now()))
		b.drain()
		b.dispatcher.Have, b.dispatcher.AllHistory = reconcile.Have{}, true
		_, err := b.dispatcher.Drain(t.Context())
		require.ErrorIs(t, err, reconcile.ErrNeedsRecords)
		stop := b.keepRunning()
		pass(time.Minute)
		stop()
		assert.Empty(t, b.sent())

		b.dispatcher.Have.None = true
		b.drain()
		assert.Equal(t, []string{"young"}, b.sent())
	})
}

func TestSourcesWithIDsInCommonCannotShareRecords(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.drain()
		_, err := b.Store.Source("other").Repair(t.Context(), entries(9, 12, 1))
		require.NoError(t, err)
		b.dispatcher.Source = "other"
		_, err = b.dispatcher.Drain(t.Context())
		require.ErrorIs(t, err, reconcile.ErrRecordsSetUp)
		assert.Empty(t, b.sent())

		b.dispatcher.Have.Name = "its own"
		b.drain()
		assert.Equal(t, []string{"e10", "e11"}, b.sent())
	})
}

func TestSourcesWithLongIDsInCommonCannotShareRecords(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		shared := entry(strings.Repeat("x", 30), "a.b", second(1))
		b.put(shared)
		b.drain()
		_, err := b.Store.Source("other").Repair(t.Context(), []schema.Entry{shared})
		require.NoError(t, err)
		b.dispatcher.Source = "other"
		_, err = b.dispatcher.Drain(t.Context())
		require.ErrorIs(t, err, reconcile.ErrRecordsSetUp)
	})
}

func TestRunAsksByItself(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.dispatcher.Have.Grace = 20 * time.Second
		b.keepRunning()
		pass(5 * time.Second)
		b.put(entry("lost", "a.b", time.Now()))
		pass(19 * time.Second)
		assert.Empty(t, b.sent())
		pass(30 * time.Second)
		assert.Equal(t, []string{"lost"}, b.picked(query.Query{Repaired: true}))

		b.record(false, "lost", "e9")
		pass(90 * time.Second)
		assert.Equal(t, []string{"e9", "lost", "lost"}, b.sent())
	})
}

func TestAnAuditAsksTheRecordsAboutWhatTheyShouldRemember(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.put(entry("ancient", "a.b", time.Now().Add(-31*day)))
		b.runs(1)
		b.record(false, "e1")
		r := b.audit(reconcile.Auditor{}, nil)
		assert.Equal(t, []any{10, []string{"e1"}, reconcile.AuditLacking}, []any{r.Expected, r.LackingIDs, r.Verdict})
		b.runs(2)
		assert.Equal(t, []any{[]string(nil), []string{"e1"}}, []any{b.sent(), b.lacking()})

		assert.Equal(t, reconcile.AuditPassed, b.audit(resending, nil).Verdict)
		b.runs(1)
		assert.Equal(t, []any{[]string{"e1"}, []string(nil)}, []any{b.picked(query.Query{Repaired: true}), b.lacking()})
	})
}
