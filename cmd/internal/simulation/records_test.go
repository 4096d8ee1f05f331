package simulation

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
)

const (
	grace = 4 * time.Second
	// keptLonger is how long after have-for the application prunes an ID. A round goes by the time at which it began.
	keptLonger = 10 * time.Second
)

// A recordsKind is what an application keeps of the events that it handles.
type recordsKind string

const (
	none          recordsKind = "no records"
	everyID       recordsKind = "the ID of every event"
	ignoringAType recordsKind = "the IDs of purchases, and is offered all types"
	selectedIDs   recordsKind = "the IDs of purchases, and is offered only those"
	keys          recordsKind = "the keys of purchases"
)

// recordsMoods are the ways in which the records answer.
var recordsMoods = []string{"well", "unreachable", "slow", "well", "silent"}

// records are those of an application that catchup asks.
type records struct {
	kind      recordsKind
	remembers time.Duration
	mood      string
	// wasSlow means that some answer took seconds.
	wasSlow bool
	// asking counts the questions that are under way, and asked has the events of all so far.
	asking int
	asked  []*event
	// answeredAt is when the latest question ended, and failedAt the latest that got no answer.
	// recoveredAt is when the first after that got one.
	answeredAt, failedAt, recoveredAt time.Time
	// checkedAt is when the latest one-off run began that had every answer.
	checkedAt time.Time
	// doubtedAt is when they were last restored, or seen to look wrong. Nothing is cleared to be sent until the next round.
	doubtedAt  time.Time
	looksWrong bool
	// dismissedAt is when a person last dismissed the notice unchecked.
	dismissedAt time.Time
	// tried has the events that were sent to find out whether the application handles their type.
	tried []*event
	// spareTrials is how many more than one a day a type may have. catchup can't tell
	// when the last was once the clock is set back, and an audit may pick one while a round picks another.
	spareTrials int
}

// answers is what the records have told catchup of an event, and what has become of it there.
type answers struct {
	// presentAt is when they last said that they have it.
	presentAt time.Time
	// absentUntil says how long a process may go by their answer that they lack it.
	absentUntil map[*process]time.Time
	// wasConfirmed and dismissed are what the judge has seen in the database.
	wasConfirmed, dismissed bool
	// lostIn is the latest restore that took it out of the records.
	lostIn *restore
}

// A restore took the application back to a backup.
type restore struct {
	at time.Time
	// witnesses are the lost events that were among the most recently confirmed, by which a round can notice the restore.
	witnesses []*event
}

func newLedger(h history) *destination {
	d := &destination{name: "ledger", records: &records{kind: h.Records, remembers: h.Remembers, mood: "well"}}
	if h.Records == selectedIDs || h.Records == keys {
		d.filter = store.Filter{Types: []string{"*.purchased"}}
	}
	return d
}

func (p *process) have(d *destination) (have reconcile.Have) {
	if d.records == nil {
		return have
	}
	have.Records = reconcile.RecordsFunc(func(ctx context.Context, ids []string) ([]string, error) { return p.ask(ctx, d, ids) })
	if have.For, have.Grace = d.records.remembers, grace; d.records.kind == keys {
		have.Key = "data.order"
	}
	return have
}

// wants reports whether the application does anything with an event.
func (d *destination) wants(e *event) bool {
	return d.records == nil || d.records.kind == everyID || e.Purchase
}

// record has the application handle an event now, and enter it in its records after a while.
func (d *destination) record(e *event, after time.Duration) {
	if v, at := d.of(e), time.Now().Add(after); d.wants(e) && (v.recordedAt.IsZero() || v.recordedAt.After(at) || d.hasForgotten(e)) {
		v.recordedAt = at
	}
}

// handled reports whether the application has an event's effect, and has whether it also remembers that.
func (d *destination) handled(e *event) bool {
	return !d.of(e).recordedAt.IsZero() && !d.of(e).recordedAt.After(time.Now())
}

func (d *destination) has(e *event) bool { return d.handled(e) && !d.hasForgotten(e) }

// hasForgotten counts from the event's own time where that is later, as catchup has no other to go by.
func (d *destination) hasForgotten(e *event) bool {
	return d.records != nil && d.handled(e) && time.Since(latest(d.of(e).recordedAt, e.CreatedAt))-keptLonger > d.records.remembers
}

// isOld is true a little early, as catchup leaves itself time to send an event.
func (r *records) isOld(e *event) bool { return time.Since(e.CreatedAt) > r.remembers-r.remembers/100 }

// idOf returns what an event is looked up by.
func (r *records) idOf(e *event) string {
	if r.kind == keys {
		return e.key
	}
	return e.ID
}

// ask is the application's records, as one process reaches them.
func (p *process) ask(ctx context.Context, d *destination, ids []string) (had []string, err error) {
	r, began := d.records, time.Now()
	var mood string
	var asked []*event
	p.locked(func() {
		mood, r.asking, r.wasSlow = r.mood, r.asking+1, r.wasSlow || r.mood == "slow" || r.mood == "silent"
	})
	time.Sleep(p.delay(p.name + " asks the records"))
	p.locked(func() {
		for _, e := range p.events {
			if id := r.idOf(e); slices.Contains(ids, id) {
				if asked = append(asked, e); d.has(e) {
					had = append(had, id)
				}
			}
		}
	})
	select {
	case <-time.After(p.delay(p.name+" hears from the records") + map[string]time.Duration{"slow": 2 * time.Second, "silent": time.Hour}[mood]):
		if mood == "unreachable" {
			err = errors.New("they are unreachable")
		}
	case <-ctx.Done():
		err = ctx.Err()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if r.asking, r.answeredAt, r.asked = r.asking-1, time.Now(), append(r.asked, asked...); err != nil {
		p.noteLocked("  %s gets no answer about %v: %v", p.name, ids, err)
		r.failedAt = time.Now()
		return nil, err
	}
	if r.failedAt.After(r.recoveredAt) {
		r.recoveredAt = time.Now()
	}
	p.noteLocked("  %s asks about %v, and the records have %v", p.name, ids, had)
	for _, e := range asked {
		v := d.of(e)
		if slices.Contains(had, r.idOf(e)) {
			v.presentAt = time.Now()
			continue
		}
		if v.absentUntil == nil {
			v.absentUntil = map[*process]time.Time{}
		}
		v.absentUntil[p] = latest(v.absentUntil[p], time.Now().Add(max(time.Second, 4*time.Since(began))))
	}
	return had, nil
}

// restore takes the application back to before it recorded its latest few events.
func (w *world) restore(s step) {
	w.observe()
	recent := w.rows(`SELECT e.id FROM deliveries d JOIN events e ON e.seq = d.seq JOIN destinations t ON t.number = d.destination
		WHERE t.name = 'ledger' AND confirmed_at IS NOT NULL ORDER BY confirmed_at DESC, d.seq DESC LIMIT 5`)
	w.mu.Lock()
	defer w.mu.Unlock()
	d, r := w.destinations[0], &restore{at: time.Now()}
	handled := w.eventsThat(d.handled)
	slices.SortStableFunc(handled, func(a, b *event) int { return d.of(b).recordedAt.Compare(d.of(a).recordedAt) })
	lost := handled[:min(1+s.Which, len(handled))]
	// An answer from before the restore may yet be saved, and come before the witnesses.
	unsaved := w.eventsThat(func(e *event) bool {
		return d.of(e).state != "confirmed" && d.has(e) && (d.records.asking > 0 || time.Since(d.of(e).presentAt) < slack)
	})
	for _, row := range recent[:max(min(len(recent), 5-len(unsaved)), 0)] {
		if e := w.event(row[0]); slices.Contains(lost, e) {
			r.witnesses = append(r.witnesses, e)
		}
	}
	for _, e := range lost {
		w.noteLocked("  the restore loses %s", e.ID)
		d.of(e).recordedAt, d.of(e).lostIn, d.records.doubtedAt = time.Time{}, r, r.at
		d.of(e).auditedAbsent = d.of(e).auditedAbsent || d.auditing // an audit that is under way may yet ask about it
	}
}
