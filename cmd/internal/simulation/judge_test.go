package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store/ingest"
)

// slack allows for the time between a run's last request and the commit that records its success.
const slack = 3 * time.Second

// observe brings the model up to date with the database, and checks that each change was allowed.
func (w *world) observe() {
	events := w.rows(`SELECT id, coalesce(removed, ''), coalesce(payload, '') FROM events`)
	deliveries := w.rows(`SELECT e.id, t.name, d.state FROM deliveries d JOIN events e ON e.seq = d.seq JOIN destinations t ON t.number = d.destination`)
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, row := range events {
		e, payload := w.event(row[0]), row[2]
		if e.storedAt.IsZero() {
			e.storedAt = time.Now()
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
	for _, row := range deliveries {
		d := w.destinations[slices.IndexFunc(w.destinations, func(d *destination) bool { return d.name == row[1] })]
		w.judgeState(d, w.event(row[0]), row[2])
	}
}

// judgeState checks that a delivery's state is true to what the application saw.
func (w *world) judgeState(d *destination, e *event, state string) {
	v := d.of(e)
	switch {
	case v.state == "accepted" && state != "accepted" && !v.mayBeAsked:
		w.violate("%s was accepted by %s, and has become %s", e.ID, d.name, state)
	case state == "accepted" && v.acceptedAt.IsZero():
		w.violate("%s counts as accepted by %s, which never answered 2xx", e.ID, d.name)
	case state == "dead" && !v.mayDie:
		w.violate("%s died at %s, of nothing but an outage", e.ID, d.name)
	case state == "expired" && (d.filter.MaxAge == 0 || time.Since(e.CreatedAt) <= d.filter.MaxAge):
		w.violate("%s expired at %s too soon", e.ID, d.name)
	}
	if (state == "waiting" || state == "pending") && v.mayBeAsked && v.state != "waiting" && v.state != "pending" {
		v.askedAt = time.Now()
	}
	if state != v.state {
		w.noteLocked("  %s is now %s at %s", e.ID, state, d.name)
	}
	v.state = state
}

// judgeAttempt is called as a request reaches an application.
func (w *world) judgeAttempt(d *destination, e *event, sent reconcile.Delivery) {
	switch {
	case e.erased:
		w.violate("%s is sent to %s after it was erased", e.ID, d.name)
	case string(sent.Payload) != string(e.Payload):
		w.violate("%s is sent to %s as %q", e.ID, d.name, sent.Payload)
	case !d.of(e).everSelected:
		w.violate("%s is sent to %s, which never took its type", e.ID, d.name)
	}
}

// judgeAudit checks an audit's answer for the list that it was given. The expected events were stored before it began, and aren't in the list.
func (w *world) judgeAudit(d *destination, r reconcile.AuditResult, list []string, expected []*event, began time.Time) {
	w.noteLocked("  the audit of %s finds %v lacking", d.name, r.LackingIDs)
	for _, id := range r.LackingIDs {
		if d.of(w.event(id)).lackingAt = began; slices.Contains(list, id) {
			w.violate("the audit says that %s lacks %s, which is in its list", d.name, id)
		}
	}
	if r.Until.Before(w.lastSync) {
		w.violate("the audit of %s ends at %v, which is before the last sync", d.name, r.Until)
	}
	for _, e := range expected {
		mayExpire := d.filter.MaxAge > 0 && time.Since(e.CreatedAt) > d.filter.MaxAge
		if e.CreatedAt.Before(r.Until) && !e.mayBeErased && !mayExpire && !slices.Contains(r.LackingIDs, e.ID) {
			w.violate("the audit overlooks that %s lacks %s", d.name, e.ID)
		}
	}
}

// unfinished lists the work that has been due for at least a while.
func (w *world) unfinished(dueFor time.Duration) (work []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	isDue := func(since ...time.Time) bool { return time.Since(slices.MaxFunc(since, time.Time.Compare)) >= dueFor }
	for _, e := range w.events {
		if e.storedAt.IsZero() {
			if e.Late < lookback && isDue(e.visibleAt()) && (dueFor > 0 || !e.agedOut()) {
				work = append(work, e.ID+" is not stored")
			}
			continue
		}
		for _, d := range w.destinations {
			v := d.of(e)
			switch {
			case (e.removed == "erased" && e.mayBeErased) || (v.state == "dead" && dueFor == 0):
			case v.replayedAt.After(v.triedAt) && e.removed == "" && isDue(v.replayedAt):
				work = append(work, fmt.Sprintf("%s was replayed, and not sent to %s", e.ID, d.name))
			case !d.shouldGet(e) || v.state == "expired" || (e.removed == "pruned" && v.mayBePruned):
			case v.acceptedAt.IsZero() && isDue(e.storedAt, e.receivedAt, d.filterSetAt, v.askedAt):
				work = append(work, fmt.Sprintf("%s has not accepted %s, which is %q", d.name, e.ID, v.state))
			}
		}
	}
	return work
}

// judgeMoment checks, between two steps, what must hold at every moment.
func (w *world) judgeMoment() {
	w.observe()
	trouble := w.unfinished(healthLimit + slack)
	w.locked(func() {
		for _, e := range w.events {
			if e.acknowledged && e.storedAt.IsZero() {
				w.violate("%s was acknowledged, and is not stored", e.ID)
			}
			for _, d := range w.destinations {
				if v := d.of(e); v.lackingAt.After(v.acceptedAt.Add(slack)) && !e.mayBeErased && v.state != "expired" {
					trouble = append(trouble, fmt.Sprintf("an audit found that %s lacks %s", d.name, e.ID))
				}
			}
		}
	})
	if len(trouble) > 0 && len(w.health().Notices) == 0 {
		w.locked(func() { w.violate("all is said to be well, but %s", trouble[0]) })
	}
}

func (w *world) health() health.Health {
	survey := health.Survey{InUse: map[string]bool{source: true}, MaxAge: healthLimit, MaxBacklogAge: healthLimit}
	all, err := survey.Read(context.Background(), w.db.store)
	if w.check(err); err != nil {
		return health.Health{}
	}
	return all[0]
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

// hasWrongTimes excuses a gap's span, and a needless gap, as catchup has only the log's times to go by.
func (w *world) hasWrongTimes() bool {
	return slices.ContainsFunc(w.events, func(e *event) bool { return e.Misdated != 0 })
}

func (w *world) isInAGap(e *event, gaps []ingest.Gap) bool {
	return w.hasWrongTimes() || slices.ContainsFunc(gaps, func(g ingest.Gap) bool {
		return !e.CreatedAt.Before(g.From.Truncate(time.Second)) && (g.To.IsZero() || !e.CreatedAt.After(g.To))
	})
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
	r, err := p.reconciler().Verify(p.ctx, reconcile.VerifyOptions{Repair: true})
	w.check(err)
	if after := unstored(); len(after) > 0 || r.Different > 0 || slices.ContainsFunc(r.MissingIDs, func(id string) bool { return !slices.Contains(before, id) }) {
		w.locked(func() { w.violate("%v were not stored, verify says %+v, and then %v are not stored", before, r, after) })
	}
}

// judgeEnd checks that catchup has finished its work or says what it couldn't do, and that an audit then restores the rest.
func (w *world) judgeEnd() {
	left, h := w.unfinished(0), w.health()
	stands := func(kind string) bool {
		return slices.ContainsFunc(h.Notices, func(n health.Notice) bool { return n.Kind == kind })
	}
	w.locked(func() {
		for _, work := range left {
			w.violate("long after the last fault, %s", work)
		}
		if len(h.Gaps) > 0 && time.Since(w.began) < retention/2 && !w.hasWrongTimes() {
			w.violate("a gap is reported, though nothing has aged out: %v", h.Gaps)
		}
		for _, e := range w.events {
			if e.storedAt.IsZero() && e.Late < lookback && e.agedOut() && (!stands(health.PossibleGap) || !w.isInAGap(e, h.Gaps)) {
				w.violate("%s aged out unread, and no gap is reported for it among %v", e.ID, h.Gaps)
			}
			for _, d := range w.destinations {
				if d.of(e).state == "dead" && d.of(e).acceptedAt.IsZero() && d.shouldGet(e) && !stands(health.Dead) {
					w.violate("%s is dead at %s, and no notice says so", e.ID, d.name)
				}
			}
		}
	})

	w.stopAll()
	w.pass(time.Minute)
	p := w.process(0)
	w.lastSync = time.Now().Truncate(time.Microsecond)
	w.check(p.sync(p.ctx, reconcile.SyncOptions{}))
	w.judgeVerify(p)
	p.drainAll(p.ctx)
	w.observe()
	for _, d := range w.destinations {
		w.check(p.audit(p.ctx, d, true))
	}
	w.judgeMoment()
	w.judgeCounters()
	w.locked(func() {
		for _, d := range w.destinations {
			for _, e := range w.events {
				if v := d.of(e); !v.lackingAt.IsZero() && !v.has && e.removed == "" {
					w.violate("after an audit with --resend, %s still lacks %s", d.name, e.ID)
				}
			}
		}
	})
}
