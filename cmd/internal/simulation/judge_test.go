package simulation

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store/query"
)

const (
	// slack allows for the time between a run's last request and the commit that records its success.
	slack = 3 * time.Second
	// moment allows for a few commits, or for a process to notice another's.
	moment = time.Second
)

// observe brings the model up to date with the database, and checks that each change was allowed.
func (w *world) observe() {
	events := w.rows(`SELECT id, coalesce(removed, ''), coalesce(payload, ''), seq FROM events`)
	deliveries := w.rows(`SELECT e.id, t.name, d.state, coalesce(d.reason, '') FROM deliveries d JOIN events e ON e.seq = d.seq JOIN destinations t ON t.number = d.destination`)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, row := range events {
		e, payload := w.event(row[0]), row[2]
		if e.storedAt.IsZero() {
			e.storedAt = time.Now()
			e.seq, _ = strconv.Atoi(row[3])
		}
		if e.removed = row[1]; e.removed == "" && payload != string(e.Payload) {
			w.violate("%s is stored as %q", e.ID, payload)
		} else if e.erased && payload != "" {
			w.violate("%s was erased, and has its payload", e.ID)
		}
	}
	if stored := slices.DeleteFunc(slices.Clone(w.events), func(e *event) bool { return e.storedAt.IsZero() }); len(stored) != len(events) {
		w.violate("%d events were stored, and there are %d rows", len(stored), len(events))
	}
	states := map[[2]string][2]string{}
	for _, row := range deliveries {
		states[[2]string(row)] = [2]string(row[2:])
	}
	for _, d := range w.destinations {
		for _, e := range w.events {
			if row, v := states[[2]string{e.ID, d.name}], d.of(e); row[0] != v.state || row[1] != v.reason {
				w.noteLocked("  %s is now %s at %s %s", e.ID, cmp.Or(row[0], "without a delivery"), d.name, row[1])
				w.judgeState(d, e, row[0], row[1])
				v.state, v.reason, v.changedAt, v.wasConfirmed = row[0], row[1], time.Now(), v.wasConfirmed || row[0] == "confirmed"
			}
		}
	}
}

// judgeState checks that a delivery's new state is true to what the application saw.
func (w *world) judgeState(d *destination, e *event, state, reason string) {
	switch v := d.of(e); {
	case state == "accepted" && v.acceptedAt.IsZero():
		w.violate("%s counts as accepted by %s, which never answered 2xx", e.ID, d.name)
	case state == "dead" && !v.mayDie:
		w.violate("%s died at %s, of nothing but an outage", e.ID, d.name)
	case state == "expired" && (d.filter.MaxAge == 0 || time.Since(e.CreatedAt) <= d.filter.MaxAge):
		w.violate("%s expired at %s too soon", e.ID, d.name)
	case d.records != nil:
		w.judgeAskedState(d, e, state, reason)
	case state == "confirmed" && !d.has(e):
		w.violate("%s counts as confirmed by %s, which doesn't have it", e.ID, d.name)
	case v.state == "accepted" && state != "confirmed" && e.removed == "" && !v.mayBeRequested():
		w.violate("%s was accepted by %s, and has become %q", e.ID, d.name, state)
	}
}

// judgeAttempt is called as a request reaches an application.
func (w *world) judgeAttempt(d *destination, a *attempt, sent reconcile.Delivery) {
	e, v := a.event, d.of(a.event)
	allowed := 1 + v.replays + v.resends
	if d.records != nil { // they may lack it after the first 2xx, and an audit keeps to the same limit
		allowed = 2 + v.replays
		w.judgeAskedAttempt(d, a)
	}
	switch accepted := d.count(e, func(a *attempt) bool { return a.isAccepted() && !a.inDoubt }); {
	case e.erased:
		w.violate("%s is sent to %s after it was erased", e.ID, d.name)
	case string(sent.Payload) != string(e.Payload):
		w.violate("%s is sent to %s as %q", e.ID, d.name, sent.Payload)
	case !d.mayGet(e) && !v.mayBeRequested():
		w.violate("%s is sent to %s, whose filter leaves it out", e.ID, d.name)
	case w.hasTwoSenders():
		return
	case accepted >= allowed+d.count(e, (*attempt).hadTwoSenders):
		w.violate("%s is sent to %s again, after %d answers of 2xx", e.ID, d.name, accepted)
	}
	for _, other := range d.attempts {
		answer, _ := errors.AsType[*reconcile.StatusError](other.err)
		switch since := time.Since(other.ended); {
		case other.inDoubt || other.began.Before(w.clockSetAt):
		case other.ended.IsZero() && other.subject() == e.subject():
			w.violate("%s is sent to %s while %s, of the same subject, is on its way", e.ID, d.name, other.ID)
		case answer != nil && since > moment && since < answer.RetryAfter-time.Millisecond:
			w.violate("%s is sent to %s, which asked %v ago for a pause of %v", e.ID, d.name, since, answer.RetryAfter)
		}
	}
}

// judgeAudit checks that an audit found just what the application lacks. It may go either way on an event that changed while it ran.
// The expected events were stored and absent as it began, and the excluded ones were had, erased or expired.
func (w *world) judgeAudit(d *destination, r reconcile.AuditResult, expected, excluded []*event, began time.Time) {
	w.noteLocked("  the audit of %s finds %v lacking", d.name, r.LackingIDs)
	if r.Lacking != len(r.LackingIDs) {
		w.violate("the audit of %s counts %d as lacking, and names %v", d.name, r.Lacking, r.LackingIDs)
	}
	for _, id := range r.LackingIDs {
		e := w.event(id)
		mayHaveChanged := d.records != nil && (w.hasBadKey(d, e) || d.hasForgotten(e) || (d.of(e).lostIn != nil && !d.of(e).lostIn.at.Before(began)))
		if d.of(e).lackingAt = began; !d.takesType(e) || (slices.Contains(excluded, e) && !mayHaveChanged) {
			w.violate("the audit says that %s lacks %s, which it has or should not get", d.name, id)
		}
	}
	if r.Until.Before(w.lastSync.Add(-grace)) || (d.records == nil && r.Until.Before(w.lastSync)) {
		w.violate("the audit of %s ends at %v, which is before the last sync", d.name, r.Until)
	}
	for _, e := range expected {
		v := d.of(e)
		mayExpire := d.filter.MaxAge > 0 && time.Since(e.CreatedAt) > d.filter.MaxAge
		mayBeLeftOut := d.records != nil && (d.records.isOld(e) || v.presentAt.After(began) || v.dismissed)
		if e.CreatedAt.Before(r.Until) && !e.mayBeErased && !mayExpire && !mayBeLeftOut && !slices.Contains(r.LackingIDs, e.ID) {
			w.violate("the audit overlooks that %s lacks %s", d.name, e.ID)
		}
	}
	for _, e := range w.events {
		if v := d.of(e); e.erased || (slices.Contains(excluded, e) && d.has(e) && e.CreatedAt.Before(r.Until) && !r.Since.After(e.CreatedAt) && !slices.Contains(r.LackingIDs, e.ID)) {
			v.auditedAbsent = v.auditedAbsent && d.records != nil
		}
	}
}

// judgeMoment checks, between two steps, what must hold at every moment.
func (w *world) judgeMoment() {
	w.observe()
	w.locked(func() {
		for _, e := range w.eventsThat(func(e *event) bool { return e.acknowledged && e.storedAt.IsZero() }) {
			w.violate("%s was acknowledged, and is not stored", e.ID)
		}
	})
	w.judgeNotices()
}

// judgeCounters compares each running count with a recount.
func (w *world) judgeCounters() {
	count := func(state string) string {
		return `(SELECT count(*) FROM deliveries WHERE destination = number AND state = '` + state + `')`
	}
	for counted, recounted := range map[string]string{
		`SELECT hour, from_webhook, from_log, missed FROM counters WHERE from_webhook <> 0 OR from_log <> 0 OR missed <> 0 ORDER BY 1`: `
			SELECT sort_time / 3600000000, count(*) FILTER (WHERE origin <> 'log'), count(*) FILTER (WHERE origin = 'log'), count(*) FILTER (WHERE missed)
			FROM events WHERE parsed GROUP BY 1 ORDER BY 1`,
		`SELECT name, pending, waiting, dead, expired FROM destinations ORDER BY 1`: `
			SELECT name, ` + count("pending") + `, ` + count("waiting") + `, ` + count("dead") + `, ` + count("expired") + ` FROM destinations ORDER BY 1`,
	} {
		if a, b := w.rows(counted), w.rows(recounted); !slices.EqualFunc(a, b, slices.Equal) {
			w.locked(func() { w.violate("the counters say %v, and a recount %v", a, b) })
		}
	}
}

// judgeVerify checks that verify finds just the entries that came too late for any sync, and that its repair stores them.
func (w *world) judgeVerify(p *process) {
	unstored := func() (ids []string) {
		w.observe()
		for _, e := range w.events {
			if e.storedAt.IsZero() && !e.agedOut() {
				ids = append(ids, e.ID)
			}
		}
		return ids
	}
	before := unstored()
	r, err := p.reconciler().Verify(p.ctx, reconcile.VerifyOptions{Repair: true, Parallel: 1}) // the virtual clock stands still while a reader waits for another
	isDatedAhead := func(e *event) bool { return e.Misdated > 0 }
	if err != nil && len(w.eventsThat((*event).agedOut)) == len(w.events) && slices.ContainsFunc(w.events, isDatedAhead) {
		return // by its time, the cursor's entry should still be in the log
	}
	w.check(err)
	w.note("  verify finds %v missing", r.MissingIDs)
	if r.CursorLost && r.Newer > 0 { // the next sync reads the log afresh, and must store these
		w.check(p.sync(p.ctx, reconcile.SyncOptions{}))
		leftToSync := slices.DeleteFunc(slices.Clone(before), func(id string) bool { return slices.Contains(r.MissingIDs, id) })
		r.Missing, r.MissingIDs = r.Missing+r.Newer, append(r.MissingIDs, leftToSync...)
	}
	inLog := len(w.eventsThat(func(e *event) bool { return !e.agedOut() }))
	slices.Sort(r.MissingIDs)
	if after := unstored(); len(after) > 0 || r.Different > 0 || r.Checked != inLog || r.Missing != len(before) || !slices.Equal(r.MissingIDs, slices.Sorted(slices.Values(before))) {
		w.locked(func() {
			w.violate("%v of %d were not stored, verify says %+v, and then %v are not stored", before, inLog, r, after)
		})
	}
}

// judgeFinished checks that no work is left, but for what a notice leaves to a person.
func (w *world) judgeFinished(when string) {
	w.judgeMoment()
	w.locked(func() {
		for _, left := range w.unfinished(0) {
			w.violate("%s, %s", when, left.text)
		}
	})
}

// judgeEnd checks that catchup has finished its work or says what it couldn't do, and that the manual's remedies then restore the rest.
func (w *world) judgeEnd() {
	w.judgeFinished("long after the last fault")
	w.stopAll()
	w.pass(time.Minute)
	p := w.process(0)
	w.lastSync = time.Now().Truncate(time.Microsecond)
	w.check(p.sync(p.ctx, reconcile.SyncOptions{}))
	w.judgeVerify(p)
	p.drainAll(p.ctx)
	for _, d := range w.destinations {
		if d.records != nil {
			w.settle(false)
			w.judgeSettledRecords(p, d)
		}
		if err := p.audit(p.ctx, d, true); !errors.Is(err, reconcile.ErrUnchecked) {
			w.check(err)
		}
		if d.records != nil {
			w.settle(false)
			w.check(p.replay(p.ctx, d, query.Query{Held: true, Dead: true}))
		}
		w.check(p.replay(p.ctx, d, query.Query{Lacking: true}))
	}
	replayedAt := time.Now()
	w.settle(false)
	w.judgeFinished("after an audit with --resend")
	w.judgeCounters()
	w.locked(func() {
		for _, d := range w.destinations {
			for _, e := range w.events {
				v := d.of(e)
				isOwed := !v.lackingAt.IsZero() || (d.records != nil && !e.storedAt.IsZero() && v.state != "confirmed")
				isBeyondChecks := d.records != nil && v.state == "accepted" && v.mayBeRequested() && w.hasBadKey(d, e)
				// A key that it shares can hide its loss until that key is forgotten, which may be after the replays.
				isNewlyHeld := d.records != nil && v.state == "held" && v.changedAt.After(replayedAt) && v.lostIn != nil && w.hasBadKey(d, e)
				if isOwed && !isBeyondChecks && !isNewlyHeld && d.wants(e) && !d.handled(e) && e.removed == "" && !v.dismissed {
					w.violate("after an audit with --resend and the replays that the notices advise, %s still lacks %s", d.name, e.ID)
				}
			}
		}
	})
}
