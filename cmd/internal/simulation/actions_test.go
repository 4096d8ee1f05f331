package simulation

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
	"github.com/catchup/catchup/store/upkeep"
)

// Each history has the usual actions, and a few of the others, so that those meet often and the rest excuse nothing. A name counts once for each share of the steps.
var (
	usualActions = []string{"wait", "emit", "emit", "emit", "sync", "sync", "timer", "serve", "mood", "mood"}
	otherActions = []string{"stop", "webhook again", "long outage", "long outage", "replay", "replay", "audit", "audit", "erase", "prune", "change filter",
		"commit fault", "commit fault", "crash", "lose locks", "disk", "provider", "clock"}
	recordsActions = []string{"records", "records", "records", "restore", "restore", "restore", "dismiss", "long outage", "timer"}
)

var actions = map[string]func(*world, step){
	"wait":          func(*world, step) {},
	"emit":          (*world).emit,
	"webhook again": (*world).webhookAgain,
	"sync":          (*world).syncOnce,
	"timer":         (*world).syncOnATimer,
	"serve":         func(w *world, s step) { w.process(s.Process).serve() },
	"stop":          func(w *world, s step) { w.process(s.Process).end(nil) },
	"replay":        (*world).startReplay,
	"audit":         (*world).startAudit,
	"erase":         (*world).erase,
	"prune":         (*world).prune,
	"change filter": (*world).changeFilter,
	"clock":         (*world).setClockBack,
	"restore":       (*world).restore,
	"dismiss":       func(w *world, s step) { w.dismiss(pick([]string{health.Unchecked, health.Held}, s.How)) },

	"mood": func(w *world, s step) { w.locked(func() { pick(w.destinations, s.Which).mood = pick(moods, s.How) }) },
	"records": func(w *world, s step) {
		w.locked(func() { w.destinations[0].records.mood = pick(recordsMoods, s.How) })
	},
	"crash": func(w *world, s step) { w.process(s.Process).crash() },
	"commit fault": func(w *world, s step) {
		p := w.process(s.Process)
		w.locked(func() { p.fault, p.commitsToFault = pick(commitFaults, s.How), 1+s.Which })
	},
	"lose locks": func(w *world, s step) { w.process(s.Process).loseLocks(time.Duration(s.How%8) * time.Second) },
	"disk":       func(w *world, s step) { w.locked(func() { w.diskFull = !w.diskFull && s.How%2 == 0 }) },
	"provider": func(w *world, s step) {
		w.locked(func() {
			w.providerErr = pick([]error{nil, errors.New("it is down"), nil, schema.ErrKeyRejected}, s.How)
		})
	},
	"long outage": func(w *world, s step) {
		w.stopAll()
		w.pass(pick([]time.Duration{10 * time.Minute, retention / 2, retention - 5*time.Second, retention + time.Hour, 5 * time.Minute, day + time.Hour}, s.How))
	},
}

func pick[T any](from []T, n int) T { return from[n%len(from)] }

func (w *world) emit(s step) {
	for _, f := range s.Events {
		var e *event
		w.locked(func() { e = w.newEvent(f) })
		switch f.Path {
		case "webhook":
			w.sendWebhook(s.Process, e)
		case "insert":
			w.running.Go(func() { time.Sleep(w.delay("insert " + e.ID)); w.insertOwnRow(e) })
		}
	}
}

func (w *world) sendWebhook(process int, e *event) {
	p := w.process(process)
	w.locked(func() { e.offered = true })
	p.start("receive "+e.ID, func(ctx context.Context) error { p.receiveWebhook(ctx, e); return nil })
}

// recent picks one of the latest events, as those are the ones that something else is busy with.
func (w *world) recent(n int) *event { return w.events[len(w.events)-1-n%len(w.events)] }

func (w *world) webhookAgain(s step) {
	if len(w.events) > 0 {
		w.sendWebhook(s.Process, w.recent(s.Which))
	}
}

func (w *world) syncOnce(s step) {
	p := w.process(s.Process)
	p.start("sync", func(ctx context.Context) error {
		defer p.drainAll(ctx)
		return p.sync(ctx, reconcile.SyncOptions{FromStart: s.How == 6, DryRun: s.How == 7})
	})
}

// syncOnATimer makes enough runs for an event to be sent, asked about, and sent again.
func (w *world) syncOnATimer(s step) {
	for range 2 + s.How%3 {
		w.syncOnce(step{Process: s.Process})
		w.pass(grace + time.Second)
		w.judgeMoment()
	}
}

// startReplay asks for the event of the latest attempt, which may be under way, or for a few recent ones, or for those that wait for a person.
func (w *world) startReplay(s step) {
	p, d := w.process(s.Process), pick(w.destinations, s.Which)
	q := query.Query{Dead: s.How >= 6, Held: s.How >= 6}
	w.locked(func() {
		events := slices.Clone(w.events)
		slices.SortStableFunc(events, func(a, b *event) int { return d.of(b).triedAt.Compare(d.of(a).triedAt) })
		for _, e := range events[:min(1+s.How, len(events))] {
			if !q.Dead {
				q.IDs = append(q.IDs, e.ID)
			}
		}
	})
	if q.Dead || len(q.IDs) > 0 {
		p.start("replay", func(ctx context.Context) error { return p.replay(ctx, d, q) })
	}
}

func (p *process) replay(ctx context.Context, d *destination, q query.Query) error {
	p.observe()
	p.locked(func() {
		for _, e := range p.events {
			if v := d.of(e); slices.Contains(q.IDs, e.ID) || slices.Contains(q.States(), v.state) || (q.Lacking && (v.state == "lacking" || v.auditedAbsent)) {
				v.replays++
			}
		}
	})
	began := time.Now()
	q.Source, q.Destination = source, d.name
	replayed, err := p.store.Upkeep().Replay(ctx, q, nil, false)
	p.locked(func() {
		p.noteLocked("  %s has replayed %d to %s: %v %v", p.name, replayed.Events, d.name, q.IDs, q.States())
		for _, id := range replayed.FoundIDs {
			if err == nil {
				d.of(p.event(id)).replayedAt = began
			}
		}
	})
	return err
}

// dismiss is a person who clears a notice of the destination that has records.
func (w *world) dismiss(kind string) {
	w.note("  the notice %s is dismissed", kind)
	_, err := w.db.store.Upkeep().Dismiss(context.Background(), upkeep.Dismissal{Source: source, Destination: "ledger"}, kind)
	w.check(err)
	w.locked(func() {
		if kind == health.Unchecked {
			w.destinations[0].records.dismissedAt = time.Now()
		}
	})
	w.observe()
}

func (w *world) startAudit(s step) {
	p, d := w.process(s.Process), pick(w.destinations, s.Which)
	p.start("audit", func(ctx context.Context) error { return p.audit(ctx, d, s.How%2 == 0) })
}

// audit asks the destination's records, or else goes by a list of what the application has.
func (p *process) audit(ctx context.Context, d *destination, resend bool) error {
	var listed, expected, excluded []*event
	var skip bool
	began := time.Now()
	p.observe()
	mark := func() {
		for _, e := range p.events {
			if v := d.of(e); !slices.Contains(listed, e) || (d.records != nil && (!d.has(e) || p.hasBadKey(d, e))) {
				v.auditedAbsent = true
			}
		}
	}
	p.locked(func() {
		matchesNothing := d.records != nil && len(d.filter.Types) > 0 && len(p.eventsThat(func(e *event) bool { return e.Purchase && !e.storedAt.IsZero() })) == 0
		if skip = d.auditing || matchesNothing; skip {
			return
		}
		if d.auditing, listed = true, p.eventsThat(d.has); resend && d.records != nil {
			d.records.spareTrials++
		}
		for _, e := range p.events {
			v := d.of(e)
			if v.lackingAt = (time.Time{}); d.has(e) || e.erased || (v.state == "expired" && !v.mayBeRequested()) {
				excluded = append(excluded, e)
			} else if !e.storedAt.IsZero() && d.takesType(e) {
				expected = append(expected, e)
			}
			if resend && (!d.has(e) || (d.records != nil && p.hasBadKey(d, e))) {
				v.resends++
			}
		}
		mark()
	})
	if skip {
		return nil
	}
	var list iter.Seq2[string, error]
	if d.records == nil {
		list = func(yield func(string, error) bool) {
			_ = slices.IndexFunc(listed, func(e *event) bool { return !yield(e.ID, nil) })
		}
	}
	auditor := reconcile.Auditor{Dispatchers: []*reconcile.Dispatcher{p.dispatcher(d)}, Resend: resend, Force: list != nil, Logger: quiet}
	results, err := auditor.Audit(ctx, list)
	p.observe()
	p.locked(func() {
		mark()
		if d.auditing, d.auditFailed = false, err != nil || (d.auditFailed && results[0].Until.IsZero()); err == nil {
			p.judgeAudit(d, results[0], expected, excluded, began)
		}
	})
	return err
}

func (w *world) erase(s step) {
	p, subject := w.process(s.Process), fmt.Sprint("usr_", s.Which%subjects)
	p.start("erase", func(ctx context.Context) error {
		var stored []*event
		mark := func() {
			for _, e := range w.events {
				e.mayBeErased = e.mayBeErased || e.subject() == subject
			}
		}
		w.locked(func() {
			mark()
			stored = slices.DeleteFunc(slices.Clone(w.events), func(e *event) bool { return e.subject() != subject || e.storedAt.IsZero() })
		})
		err := p.store.Source(source).ParseOutsideRows(ctx, log{}.Parse)
		if err == nil {
			_, err = p.store.Upkeep().Erase(ctx, []string{source}, subject, false)
		}
		w.locked(func() {
			mark()
			w.noteLocked("  %s has erased %s", p.name, subject)
			for _, e := range stored {
				e.erased = e.erased || err == nil
			}
		})
		return err
	})
}

func (w *world) prune(s step) {
	p := w.process(s.Process)
	mark := func() {
		for _, d := range w.destinations {
			for _, e := range w.events {
				d.of(e).mayBePruned = d.of(e).mayBePruned || !d.shouldGet(e)
			}
		}
	}
	p.start("prune", func(ctx context.Context) error {
		w.locked(mark)
		defer w.locked(mark)
		_, err := p.store.Upkeep().Prune(ctx, source, nil, time.Now(), false)
		return err
	})
}

// changeFilter is a new configuration, and so a restart.
func (w *world) changeFilter(s step) {
	w.stopAll()
	d := w.destination("billing")
	if d == nil {
		return
	}
	d.filter, d.filterSetAt = pick(billingFilters, s.How), time.Now()
	w.announce()
}

// install makes the first sync, as catchup promises nothing of what aged out before that.
// Where a log states no retention, only a cursor can show a gap, so that one starts with an event.
func (w *world) install() {
	w.announce()
	if w.Log == strict || w.Log == restarting || w.Log == byTime {
		w.locked(func() { w.newEvent(fate{}) })
	}
	p := w.process(0)
	w.check(p.sync(p.ctx, reconcile.SyncOptions{}))
	w.installedAt = time.Now()
}

func (w *world) announce() {
	p := w.process(0)
	for _, d := range w.destinations {
		dispatcher := p.dispatcher(d)
		dispatcher.Store = w.db.store
		w.check(dispatcher.Announce(context.Background()))
	}
}

// recover ends every fault, and gives catchup time. A serve that is running must then finish the work with no help.
func (w *world) recover() {
	w.note("EVERY FAULT ENDS")
	serving := false
	w.locked(func() {
		w.diskFull, w.providerErr = false, nil
		for _, d := range w.destinations {
			if d.mood = "well"; d.records != nil {
				d.records.mood = "well"
			}
		}
		for _, p := range w.processes {
			if p != nil {
				p.commitsToFault, serving = 0, serving || (p.serving && p.ctx.Err() == nil)
			}
		}
	})
	w.pass(lookback)
	if !serving {
		w.stopAll()
	}
	w.settle(serving)
}

// settle runs a sync on a timer, or leaves it to a serve, until no work is left or some minutes have passed.
// Meanwhile a person enables the destinations, and says that records which look wrong are the right ones.
func (w *world) settle(serving bool) {
	for deadline := time.Now().Add(3 * time.Minute); ; w.pass(syncEvery) {
		w.locked(func() { w.enabledAt = time.Now().Add(-attemptTimeout - time.Minute) })
		for _, d := range w.destinations {
			w.check(w.db.store.Queue(source, d.name).Enable(context.Background()))
		}
		if serving {
			w.pass(syncEvery + time.Second)
		} else {
			p := w.process(0)
			w.check(p.sync(p.ctx, reconcile.SyncOptions{}))
			p.drainAll(p.ctx)
		}
		status, err := w.db.store.Query().Status(context.Background(), source)
		w.check(err)
		done := !slices.ContainsFunc(status.Unchecked, func(u queue.Unchecked) bool { return !u.ByAudit && strings.Contains(u.Cause, "look wrong") })
		if w.observe(); !done {
			w.dismiss(health.Unchecked)
		}
		if w.locked(func() { done = done && len(w.unfinished(0)) == 0 }); done || time.Now().After(deadline) {
			return
		}
	}
}
