package reconcile_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/queue"
)

func TestAListsEventThatNeverStaysIsSentTwiceAndStaysLacking(t *testing.T) {
	auditing(t, func(t *testing.T, h *forwarding) {
		h.onRequest()
		var verdicts []reconcile.AuditVerdict
		for range 4 {
			verdicts = append(verdicts, h.audit(resending, allBut("e4")).Verdict)
		}
		assert.Equal(t, []reconcile.AuditVerdict{reconcile.AuditPassed, reconcile.AuditLacking, reconcile.AuditLacking, reconcile.AuditLacking}, verdicts)
		assert.Equal(t, []any{[]string{"e4", "e4"}, []string{"e4"}}, []any{h.acceptedIDs(), h.lacking()})
		h.audit(resending, allBut())
		assert.Equal(t, []any{[]string{"confirmed"}, []string(nil)}, []any{h.states(), h.lacking()})
	})
}

func TestAListBeginsWhereItHasFiveInARowOfTheTypesThatItHas(t *testing.T) {
	auditing(t, func(t *testing.T, h *forwarding) {
		h.onRequest()
		for n := range 10 {
			h.put(entry(fmt.Sprint("cart", n), "cart", second(n)))
		}
		r := h.audit(resending, allBut("e0", "e2", "e8"))
		assert.Equal(t, second(3), r.ListStart)
		assert.ElementsMatch(t, []string{"e8", "cart9"}, h.acceptedIDs())
		assert.Equal(t, []queue.Hold{{Reason: queue.BeforeList, Type: "a.b", Events: 2}, {Reason: queue.BeforeList, Type: "cart", Events: 3}, {Reason: queue.UnknownType, Type: "cart", Events: 6}}, r.Holds)

		r = h.audit(reconcile.Auditor{Resend: true, Since: epoch, Types: []string{"a.b"}}, allBut("e0", "e2"))
		assert.Equal(t, []int{2, 2}, []int{r.Resent, r.Accepted})
	})
}

func TestWhatAListHadAndHasPrunedIsMerelyForgotten(t *testing.T) {
	auditing(t, func(t *testing.T, h *forwarding) {
		h.onRequest()
		h.audit(reconcile.Auditor{}, allBut("e1"))
		r := h.audit(reconcile.Auditor{Resend: true, Force: true}, allBut("e0", "e1", "e2"))
		assert.Equal(t, []any{2, 8, []string{"e1"}}, []any{r.Forgotten, r.Expected, h.acceptedIDs()})

		// A list that has nothing in common with the last may have been emptied.
		var newer []string
		for n := range 5 {
			pass(time.Minute)
			newer = append(newer, fmt.Sprint("new", n))
			h.put(entry(newer[n], "a.b", time.Now()))
		}
		r = h.audit(resending, listOf(newer...))
		assert.Equal(t, []int{0, 10}, []int{r.Forgotten, r.Lacking})
	})
}

func TestWhatNoListEverHadIsNotTakenForForgottenAfterA2xx(t *testing.T) {
	auditing(t, func(t *testing.T, h *forwarding) {
		h.onRequest()
		h.audit(reconcile.Auditor{}, allBut("e1"))
		h.replay("e1")
		require.Equal(t, 1, h.drain().Accepted)
		pass(time.Hour)
		r := h.audit(reconcile.Auditor{}, allBut("e0", "e1"))
		assert.Equal(t, []any{1, []string{"e1"}}, []any{r.Forgotten, r.LackingIDs})
	})
}

func TestAReplayIsSentThoughAListHasItsEvent(t *testing.T) {
	auditing(t, func(t *testing.T, h *forwarding) {
		h.drain()
		h.replay("e3")
		h.audit(reconcile.Auditor{}, allBut())
		h.drain()
		assert.Equal(t, []string{"e3"}, h.acceptedIDs()[10:])
	})
}

func TestAnAuditIsRefusedWhereTheDestinationsTypeIsMistyped(t *testing.T) {
	auditing(t, func(t *testing.T, h *forwarding) {
		h.dispatcher.Filter.Types = []string{"a.c"}
		_, err := h.tryAudit(reconcile.Auditor{}, allBut("e1"))
		require.ErrorIs(t, err, reconcile.ErrNoSuchType)
		assert.Equal(t, []string{err.Error()}, h.column(`SELECT cause FROM unchecked`))
	})
}

func TestAnAuditVouchesOnlyForWhatItsFilterTook(t *testing.T) {
	for name, narrow := range map[string]store.Filter{
		"types": {Types: []string{"other"}}, "except": {ExceptTypes: []string{"a.*"}}, "since": {Since: second(5)},
	} {
		t.Run(name, func(t *testing.T) {
			auditing(t, func(t *testing.T, h *forwarding) {
				h.put(entry("other", "other", second(20)))
				have := listOf(append(names(10)[1:], "other")...)
				h.dispatcher.Filter, h.dispatcher.AllHistory = narrow, narrow.Since.IsZero()
				h.drain()
				h.audit(reconcile.Auditor{}, have)
				h.dispatcher.Filter, h.dispatcher.AllHistory = store.Filter{}, true
				h.drain()
				pass(time.Hour)
				r := h.audit(reconcile.Auditor{}, have)
				assert.Equal(t, []any{0, []string{"e0"}}, []any{r.Forgotten, r.LackingIDs})
			})
		})
	}
}
