package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/store/ingest"
)

// A work is something that catchup has left undone.
type work struct {
	text string
	// A notice tells of it if it has one of the kinds, and names no other destination.
	kinds []string
	at    *destination
}

func (left work) isToldBy(n health.Notice) bool {
	return slices.Contains(left.kinds, n.Kind) && (n.Destination == nil || *n.Destination == left.at.name)
}

// unfinished lists the work that has been due for at least a while, or with zero all of it. The caller holds mu.
func (w *world) unfinished(dueFor time.Duration) (all []work) {
	add := func(left work, since ...time.Time) {
		if left.text != "" && (dueFor == 0 || time.Since(latest(since...)) >= dueFor) {
			all = append(all, left)
		}
	}
	for _, e := range w.events {
		if e.storedAt.IsZero() {
			if w.isWithinLookback(e) && !e.agedOut() {
				add(work{text: e.ID + " is not stored", kinds: []string{health.Stale}}, e.visibleAt())
			}
			continue
		}
		for _, d := range w.destinations {
			v, backlog := d.of(e), []string{health.Backlog, health.Refusing}
			if e.Path == "insert" && v.state == "" { // its type is unknown until a run has read it
				backlog = append(backlog, health.Stale)
			}
			switch {
			case dueFor > 0 && (v.isIn("pending", "waiting") || (d.records != nil && v.isIn("unasked", "accepted"))) && e.madeAt.Before(w.clockSetAt): // its wait may have begun again
			case (e.removed == "erased" && e.mayBeErased) || v.state == "dead":
			case d.records != nil && d.shouldGet(e):
				add(w.askedWork(d, e))
			case d.records != nil:
			case v.replayedAt.After(v.triedAt) && e.removed == "" && v.state != "confirmed":
				add(work{fmt.Sprintf("%s was replayed, and not sent to %s", e.ID, d.name), backlog, d}, v.replayedAt)
			case !d.shouldGet(e) || v.state == "expired" || (e.removed == "pruned" && (v.mayBePruned || v.wasConfirmed)):
			case v.isIn("pending", "waiting") || (v.acceptedAt.IsZero() && v.state != "confirmed"):
				since := latest(e.storedAt, e.receivedAt, d.filterSetAt)
				if v.mayBeRequested() {
					since = latest(since, v.changedAt, v.triedAt)
				}
				add(work{fmt.Sprintf("%s has not accepted %s, which is %q", d.name, e.ID, v.state), backlog, d}, since)
			}
		}
	}
	return all
}

// isWithinLookback reports whether a sync must find an event. After a long pause, an entry that is dated back to
// within that pause looks like one that has long been there, and so hides a late entry just before it.
func (w *world) isWithinLookback(e *event) bool {
	hidesIt := func(later *event) bool {
		return later.Misdated < 0 && later.visibleAt().Before(e.visibleAt()) && w.longestPause+lookback >= -later.Misdated
	}
	return e.Late < lookback && !slices.ContainsFunc(w.events[e.number+1:], hidesIt)
}

// givenUp lists the work that waits for a person, and so needs its notice at once.
func (w *world) givenUp(h health.Health) (all []work) {
	for _, e := range w.events {
		if e.storedAt.IsZero() && w.isWithinLookback(e) && e.agedOut() {
			left := work{text: fmt.Sprintf("%s aged out unread, and the gaps are %v", e.ID, h.Gaps), kinds: []string{health.Stale}}
			if slices.ContainsFunc(h.Gaps, func(g ingest.Gap) bool { return w.isIn(g, e) }) {
				left.kinds = []string{health.PossibleGap}
			}
			all = append(all, left)
		}
		for _, d := range w.destinations {
			switch v := d.of(e); {
			case v.isIn("dead", "held", "lacking") && (d.records != nil || v.state != "lacking") && !d.auditing:
				all = append(all, work{fmt.Sprintf("%s is %s at %s", e.ID, v.state, d.name), []string{v.state}, d})
			case d.records == nil && v.lackingAt.After(v.acceptedAt.Add(slack)) && !d.has(e) && !e.mayBeErased && v.state != "expired" && d.takesType(e):
				all = append(all, work{fmt.Sprintf("an audit found that %s lacks %s", d.name, e.ID), []string{health.Lacking}, d})
			}
		}
	}
	return all
}

// isIn reports whether an event was made during a gap.
func (w *world) isIn(g ingest.Gap, e *event) bool {
	made := e.madeAt.Truncate(time.Second)
	return (!made.Before(g.From.Truncate(time.Second)) || w.isMisdated(g.From)) && (g.To.IsZero() || !made.After(g.To) || w.isMisdated(g.To))
}

// isMisdated reports whether one end of a gap was taken from a misdated entry. That end may be wrong, as catchup has only the log's times to go by.
func (w *world) isMisdated(end time.Time) bool {
	return slices.ContainsFunc(w.events, func(e *event) bool {
		return e.Misdated != 0 && (end.Equal(e.CreatedAt) || end.Equal(e.CreatedAt.Add(-lookback)))
	})
}

// judgeNotices checks that each trouble has a notice of its kind and destination, and that each notice has its trouble.
func (w *world) judgeNotices() {
	h := w.health()
	w.mu.Lock()
	defer w.mu.Unlock()
	var standing []string
	for _, n := range h.Notices {
		if standing = append(standing, n.Kind); !w.hasTrouble(h, n) {
			w.violate("the notice %s stands with no such trouble: %s", n.Kind, n.Text)
		}
	}
	if r := w.destinations[0].records; r != nil {
		lookedWrong := r.looksWrong // that may have lasted until just now
		if r.looksWrong = slices.ContainsFunc(h.Notices, func(n health.Notice) bool { return strings.Contains(n.Text, "look wrong") }); r.looksWrong || lookedWrong {
			r.doubtedAt = time.Now()
		}
	}
	for _, left := range append(w.unfinished(healthLimit+slack), w.givenUp(h)...) {
		if !slices.ContainsFunc(h.Notices, left.isToldBy) {
			w.violate("%s, and no notice of the kinds %v says so; there are %v", left.text, left.kinds, standing)
		}
	}
}

func (w *world) hasTrouble(h health.Health, n health.Notice) bool {
	switch n.Kind {
	case health.Stale:
		return time.Since(w.syncedAt) > healthLimit || w.clockSetAt.After(w.syncedAt)
	case health.Failing:
		return w.syncFailedAt.After(w.syncedAt) || (!w.syncFailedAt.IsZero() && w.clockSetAt.After(w.syncedAt)) // the successes since were dated in the future
	case health.Refused:
		return w.refusedWebhook
	case health.Silent:
		return len(w.eventsThat(func(e *event) bool { return e.receivedAt.IsZero() && time.Since(e.CreatedAt) > 15*time.Minute })) >= 5
	case health.PossibleGap: // catchup takes any log to keep an entry for an hour
		return max(w.longestPause, time.Since(w.syncedAt)) > time.Hour || slices.ContainsFunc(w.events, (*event).agedOut) ||
			!slices.ContainsFunc(h.Gaps, func(g ingest.Gap) bool { return !w.isMisdated(g.From) && !w.isMisdated(g.To) })
	}
	return n.Destination != nil && w.hasTroubleAt(w.destination(*n.Destination), n.Kind)
}

func (w *world) hasTroubleAt(d *destination, kind string) bool {
	some := func(meets func(*event, *delivery) bool) bool {
		return slices.ContainsFunc(w.events, func(e *event) bool { return meets(e, d.of(e)) })
	}
	var acceptedAt, failedAt time.Time
	isGone := false
	for _, a := range d.attempts {
		if a.isAccepted() && !a.inDoubt && w.isSaved(d, a) {
			acceptedAt = latest(acceptedAt, a.ended)
		} else if a.err != nil {
			failedAt, isGone = latest(failedAt, a.ended), isGone || (a.mood == "gone" && a.ended.After(w.enabledAt))
		}
	}
	isFailing := !failedAt.IsZero() && failedAt.After(acceptedAt.Add(-moment))
	switch r := d.records; kind {
	case health.Dead, health.Held:
		return some(func(_ *event, v *delivery) bool { return v.state == kind })
	case health.Refusing:
		return isFailing
	case health.Backlog:
		return isGone || some(func(e *event, v *delivery) bool {
			isOpen := v.isIn("pending", "waiting") || (v.state == "" && !e.storedAt.IsZero() && e.removed == "" && (d.mayGet(e) || e.Path == "insert"))
			return (isOpen && (time.Since(e.madeAt) > healthLimit-moment || e.madeAt.Before(w.clockSetAt))) || (isFailing && (isOpen || v.state == "expired"))
		})
	case health.Lacking:
		return some(func(e *event, v *delivery) bool {
			return v.state == "lacking" || v.auditedAbsent || (d.auditing && v.lostIn != nil && !d.has(e)) || (r != nil && v.replays > 0 && v.isIn("unasked", "pending", "waiting", "accepted", "dead"))
		})
	case health.Unchecked:
		if r == nil {
			return d.auditFailed
		}
		matchesNothing := len(d.filter.Types) > 0 && !some(func(e *event, _ *delivery) bool {
			return e.Purchase && !e.storedAt.IsZero() && e.storedAt.Before(r.checkedAt)
		})
		return d.auditFailed || matchesNothing || w.clockSetAt.After(r.checkedAt) || time.Since(r.checkedAt) > healthLimit || r.failedAt.After(r.checkedAt) ||
			some(func(_ *event, v *delivery) bool { return v.lostIn != nil && v.lostIn.at.After(r.checkedAt) })
	}
	return false
}

func (w *world) health() health.Health {
	survey := health.Survey{InUse: map[string]bool{source: true}, MaxAge: healthLimit, MaxBacklogAge: healthLimit}
	all, err := survey.Read(context.Background(), w.db.store)
	if w.check(err); err != nil {
		return health.Health{}
	}
	return all[0]
}
