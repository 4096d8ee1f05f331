package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/query"
)

// actionsByFrequency names an action once for each share of the steps that it takes.
var actionsByFrequency = []string{
	"wait", "emit", "emit", "emit", "emit", "emit", "sync", "sync", "sync", "serve", "serve", "stop", "webhook again",
	"replay", "replay", "audit", "audit", "erase", "prune", "change filter",
	"mood", "mood", "mood", "commit fault", "commit fault", "crash", "lose locks", "disk", "provider", "long outage",
}

var actions = map[string]func(*world, step){
	"wait":          func(*world, step) {},
	"emit":          (*world).emit,
	"webhook again": (*world).webhookAgain,
	"sync":          (*world).syncOnce,
	"serve":         func(w *world, s step) { w.process(s.Process).serve() },
	"stop":          func(w *world, s step) { w.process(s.Process).end(nil) },
	"replay":        (*world).replay,
	"audit":         (*world).startAudit,
	"erase":         (*world).erase,
	"prune":         (*world).prune,
	"change filter": (*world).changeFilter,

	"mood":  func(w *world, s step) { w.locked(func() { pick(w.destinations, s.Which).mood = pick(moods, s.How) }) },
	"crash": func(w *world, s step) { w.process(s.Process).crash() },
	"commit fault": func(w *world, s step) {
		p := w.process(s.Process)
		w.locked(func() { p.fault, p.commitsToFault = pick(commitFaults, s.How), 1+s.Which })
	},
	"lose locks": func(w *world, s step) { w.process(s.Process).loseLocks(time.Duration(s.How) * time.Second) },
	"disk":       func(w *world, s step) { w.locked(func() { w.diskFull = !w.diskFull && s.How%2 == 0 }) },
	"provider": func(w *world, s step) {
		w.locked(func() {
			w.providerErr = pick([]error{nil, errors.New("it is down"), nil, schema.ErrKeyRejected}, s.How)
		})
	},
	"long outage": func(w *world, s step) {
		w.stopAll()
		w.pass(pick([]time.Duration{10 * time.Minute, retention / 2, retention - 5*time.Second, retention + time.Hour}, s.How))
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

// replay asks for the event of the latest attempt, which may be under way, or for a few recent ones, or for the dead.
func (w *world) replay(s step) {
	p, d := w.process(s.Process), pick(w.destinations, s.Which)
	var events []*event
	q := query.Query{Source: source, Destination: d.name, Dead: s.How >= 6}
	w.locked(func() {
		events = slices.Clone(w.events)
		slices.SortStableFunc(events, func(a, b *event) int { return d.of(b).triedAt.Compare(d.of(a).triedAt) })
		if !q.Dead {
			events = events[:min(1+s.How, len(events))]
		}
		for _, e := range events {
			v := d.of(e)
			if v.mayBeAsked = true; !q.Dead {
				q.IDs, v.everSelected = append(q.IDs, e.ID), true
			}
		}
	})
	if len(events) == 0 {
		return
	}
	p.start("replay", func(ctx context.Context) error {
		began := time.Now()
		replayed, err := p.store.Upkeep().Replay(ctx, q, nil, false)
		w.locked(func() {
			w.noteLocked("  %s has replayed %v to %s", p.name, q.IDs, d.name)
			for _, id := range q.IDs {
				if err == nil && slices.Contains(replayed.FoundIDs, id) {
					d.of(w.event(id)).replayedAt = began
				}
			}
		})
		return err
	})
}

func (w *world) startAudit(s step) {
	p, d := w.process(s.Process), pick(w.destinations, s.Which)
	p.start("audit", func(ctx context.Context) error { return p.audit(ctx, d, s.How%2 == 0) })
}

func (p *process) audit(ctx context.Context, d *destination, resend bool) error {
	var list []string
	var expected []*event
	var busy bool
	began := time.Now()
	p.locked(func() {
		if busy = d.auditing; busy {
			return
		}
		d.auditing = true
		for _, e := range p.events {
			v := d.of(e)
			if v.lackingAt = (time.Time{}); v.has {
				list = append(list, e.ID)
			} else if v.mayBeAsked = v.mayBeAsked || resend; !e.storedAt.IsZero() && d.shouldGet(e) {
				expected = append(expected, e)
			}
		}
	})
	if busy {
		return nil
	}
	auditor := reconcile.Auditor{Dispatchers: []*reconcile.Dispatcher{p.dispatcher(d)}, Resend: resend, Force: true}
	results, err := auditor.Audit(ctx, func(yield func(string, error) bool) {
		_ = slices.IndexFunc(list, func(id string) bool { return !yield(id, nil) })
	})
	p.locked(func() {
		if d.auditing = false; err == nil {
			p.judgeAudit(d, results[0], list, expected, began)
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
	d := w.destinations[0]
	for _, e := range w.events {
		d.of(e) // notes what the former filter took
	}
	d.filter, d.filterSetAt = pick(billingFilters, s.How), time.Now()
	w.announce()
}

// install makes the first sync, as catchup promises nothing of what aged out before that.
// Where a log states no retention, only a cursor can show a gap, so that one starts with an event.
func (w *world) install() {
	w.announce()
	if w.Log == strict || w.Log == restarting {
		w.locked(func() { w.newEvent(fate{}) })
	}
	p := w.process(0)
	w.check(p.sync(p.ctx, reconcile.SyncOptions{}))
}

func (w *world) announce() {
	for _, d := range w.destinations {
		w.check(d.dispatcher(w.db.store, func(context.Context, reconcile.Delivery) error { return nil }).Announce(context.Background()))
	}
}

// recover ends every fault, and gives catchup time. A serve that is running must then finish the work with no help.
func (w *world) recover() {
	w.note("EVERY FAULT ENDS")
	serving := false
	w.locked(func() {
		w.diskFull, w.providerErr = false, nil
		for _, d := range w.destinations {
			d.mood = "well"
		}
		for _, p := range w.processes {
			if p != nil {
				p.commitsToFault, serving = 0, serving || (p.serving && p.ctx.Err() == nil)
			}
		}
	})
	w.pass(lookback)
	for deadline := time.Now().Add(3 * time.Minute); ; {
		for _, d := range w.destinations {
			w.check(w.db.store.Queue(source, d.name).Enable(context.Background()))
		}
		if serving {
			w.pass(syncEvery + time.Second)
		} else {
			w.stopAll()
			p := w.process(0)
			w.check(p.sync(p.ctx, reconcile.SyncOptions{}))
			p.drainAll(p.ctx)
		}
		if w.observe(); len(w.unfinished(0)) == 0 || time.Now().After(deadline) {
			return
		}
		w.pass(syncEvery)
	}
}
