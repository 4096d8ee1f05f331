package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/catchup/catchup/cmd/internal/health"
)

// twins returns the other events for it that have an event's key, where the application goes by keys.
func (w *world) twins(d *destination, e *event) []*event {
	return w.eventsThat(func(other *event) bool {
		return d.records.kind == keys && other != e && (other.Purchase || d.of(other).replays > 0) && other.key == e.key && e.key != ""
	})
}

// hasBadKey reports whether an event's key may fail to tell it apart, and hasKnownBadKey whether catchup must know that.
func (w *world) hasBadKey(d *destination, e *event) bool {
	return d.records.idOf(e) == "" || len(w.twins(d, e)) > 0
}

func (w *world) hasKnownBadKey(d *destination, e *event) bool {
	return d.records.idOf(e) == "" || slices.ContainsFunc(w.twins(d, e), func(twin *event) bool {
		return twin.Purchase && 0 < twin.seq && twin.seq < e.seq && !twin.mayBeErased
	})
}

// judgeAskedAttempt checks an attempt against each rule of asking the application.
func (w *world) judgeAskedAttempt(d *destination, a *attempt) {
	e, v, r := a.event, d.of(a.event), d.records
	counts := func(a *attempt) bool { return !a.inDoubt }
	accepted := d.count(e, func(a *attempt) bool { return a.isAccepted() && counts(a) })
	isFirstOfWebhook := e.offered && d.count(e, counts) <= d.count(e, (*attempt).hadTwoSenders)
	isTypeKnown := len(d.filter.Types) > 0 || slices.ContainsFunc(w.events, func(other *event) bool {
		return other.Type == e.Type && !d.of(other).presentAt.IsZero()
	})
	isTrial := !isTypeKnown && !e.offered
	isCleared := a.began.Before(v.absentUntil[a.by].Add(moment))
	delete(v.absentUntil, a.by)

	isReplayOfHad := v.replays > 0 && (!v.acceptedAt.IsZero() || !v.presentAt.IsZero())
	// A webhook that came to catchup is taken to have gone nowhere else, and so is sent even where no key can show that.
	goesUnasked := isFirstOfWebhook || isReplayOfHad || (w.hasBadKey(d, e) && (e.offered || v.replays > 0))
	mayBeOnlyHere := isFirstOfWebhook || (e.offered && w.hasBadKey(d, e) && accepted == 0)
	switch {
	case !isCleared && !goesUnasked:
		w.violate("%s is sent, though the records haven't just said that they lack it", e.ID)
	case v.replays > 0 || w.hasTwoSenders():
	case d.hasForgotten(e) && !mayBeOnlyHere:
		w.violate("%s is handled twice, because the application had forgotten it", e.ID)
	case !e.offered && v.presentAt.IsZero() && max(time.Since(e.CreatedAt), time.Since(e.madeAt)) < grace:
		w.violate("%s is sent while its webhook may be on its way", e.ID)
	case v.presentAt.IsZero() && d.count(e, func(a *attempt) bool { return a.isAccepted() && counts(a) && time.Since(a.ended) < grace-moment }) > d.count(e, (*attempt).hadTwoSenders):
		w.violate("%s is sent again while the application may be recording it", e.ID)
	case w.hasKnownBadKey(d, e) && !e.offered:
		w.violate("%s is sent, though its key can't tell whether the application has it", e.ID)
	case r.kind == keys && v.wasConfirmed:
		w.violate("%s is sent, though someone may have deleted its key on purpose", e.ID)
	case isTrial && accepted > d.count(e, (*attempt).hadTwoSenders):
		w.violate("%s is tried twice, though the records never had its type", e.ID)
	case isTrial && !slices.Contains(r.tried, e):
		r.tried = append(r.tried, e)
		if sameType := slices.DeleteFunc(slices.Clone(r.tried), func(other *event) bool { return other.Type != e.Type }); len(sameType) > 1+r.spareTrials+int(time.Since(w.began)/day) {
			w.violate("%s is tried, and so was %s within a day, though the records never had their type", e.ID, sameType[0].ID)
		}
	}
}

// judgeAskedState checks that a new state is true to what the records have said.
func (w *world) judgeAskedState(d *destination, e *event, state, reason string) {
	v, r := d.of(e), d.records
	mayBeHeld := map[string]bool{
		"old": r.isOld(e), "type": len(d.filter.Types) == 0,
		"gone":   slices.ContainsFunc(append(w.twins(d, e), e), func(e *event) bool { return d.of(e).lostIn != nil }),
		"no_key": r.idOf(e) == "", "shared_key": len(w.twins(d, e)) > 0,
	}
	mayLack := d.count(e, (*attempt).isAccepted) >= 2 || v.auditedAbsent || e.removed != "" || (r.kind == keys && !v.presentAt.IsZero())
	switch {
	case state == "confirmed" && v.presentAt.IsZero():
		w.violate("%s counts as confirmed, and the records never said that they have it", e.ID)
	case state == "confirmed" && w.hasKnownBadKey(d, e):
		w.violate("%s counts as confirmed, by a key that is also another event's", e.ID)
	case (state == "held" || state == "ignored") && !mayBeHeld[reason]:
		w.violate("%s is held for the reason %q, which is untrue", e.ID, reason)
	case state == "lacking" && !mayLack:
		w.violate("%s counts as lacking before it was sent twice", e.ID)
	}
	v.dismissed = v.dismissed || state == "cancelled" || state == "ignored"
}

// isNoticeable reports whether a round can tell that a restore took place. It can't once something else has dealt with each witness.
func (r *restore) isNoticeable(d *destination) bool {
	return slices.ContainsFunc(r.witnesses, func(e *event) bool {
		return e.removed == "" && !e.mayBeErased && d.of(e).replays == 0 && !d.records.isOld(e) &&
			d.count(e, func(a *attempt) bool { return a.began.Before(r.at) && a.ended.After(r.at) }) == 0
	})
}

// askedWork returns what is left to do about an event at a destination that has records, and since when.
func (w *world) askedWork(d *destination, e *event) (left work, since time.Time) {
	v := d.of(e)
	left = work{text: fmt.Sprintf("%s is %q at %s", e.ID, v.state, d.name), at: d}
	since = latest(e.storedAt, v.changedAt, v.replayedAt, v.triedAt.Add(attemptTimeout), d.records.failedAt, d.records.recoveredAt, d.records.doubtedAt).Add(grace)
	switch {
	case e.removed == "pruned" && v.presentAt.IsZero() && !v.dismissed && (v.replays == 0 || !w.hasBadKey(d, e)):
		left.text = e.ID + " was pruned before the records had it"
	case e.removed == "pruned", v.isIn("dead", "held", "lacking", "ignored", "cancelled"):
		return work{}, since
	case v.state == "confirmed":
		if d.handled(e) || v.lostIn == nil || !v.lostIn.isNoticeable(d) || d.records.isOld(e) || w.hasBadKey(d, e) {
			return work{}, since
		}
		left.text, left.kinds = e.ID+" was lost in a restore, and still counts as confirmed", []string{health.Unchecked, health.Stale}
		since = latest(since, v.lostIn.at.Add(grace))
	case v.state == "accepted" && v.mayBeRequested() && w.hasBadKey(d, e): // there is nothing to ask
		return work{}, since
	case v.isIn("pending", "waiting"):
		left.kinds = []string{health.Backlog, health.Refusing}
	default:
		left.kinds = []string{health.Unchecked, health.Stale, health.Backlog}
	}
	if slices.Contains(left.kinds, health.Unchecked) && d.records.dismissedAt.After(d.records.checkedAt) {
		since = time.Now() // a person knows that the records aren't asked
	}
	return left, since
}

// judgeSettledRecords checks, once all work is done, that nothing stands which the records have since put right, and that a round costs no more than what is open.
func (w *world) judgeSettledRecords(p *process, d *destination) {
	w.pass(grace)
	w.locked(func() { d.records.asked = nil })
	began := time.Now()
	p.drainAll(p.ctx)
	w.observe()
	w.mu.Lock()
	defer w.mu.Unlock()
	confirmed := w.eventsThat(func(e *event) bool { return d.of(e).state == "confirmed" && d.of(e).changedAt.Before(began) })
	for _, e := range w.events {
		v := d.of(e)
		switch {
		case v.state == "lacking" && e.removed == "" && d.has(e) && v.recordedAt.Before(began) && !w.hasBadKey(d, e):
			w.violate("%s still counts as lacking, though the records have it", e.ID)
		case v.state == "held" && v.reason == "type" && slices.ContainsFunc(confirmed, func(other *event) bool { return other.Type == e.Type }):
			w.violate("%s is still held for its type, though the records have had one of that type", e.ID)
		}
	}
	askedAgain := slices.DeleteFunc(slices.Clone(confirmed), func(e *event) bool { return !slices.Contains(d.records.asked, e) || w.hasBadKey(d, e) })
	// Five are the most recently confirmed, and up to five more were recorded after repairs.
	if len(askedAgain) > 5+5 && !slices.ContainsFunc(d.records.asked, func(e *event) bool { return d.of(e).wasConfirmed && !d.has(e) }) {
		w.violate("a round with nothing new asks again about %d confirmed events", len(askedAgain))
	}
}
