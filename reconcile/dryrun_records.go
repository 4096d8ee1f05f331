package reconcile

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/catchup/catchup/reconcile/internal/confirm"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/queue"
)

// A dryRound asks a destination's records about what a dry run finds, and saves nothing.
type dryRound struct {
	*confirm.Round
	// entries are the new entries still to be asked about. They aren't stored, so they get made-up seqs above any real one.
	entries []queue.Facts
	lastSeq int64
	// young counts the events that would wait for their grace.
	young int
	// err is the first error from the records. It doesn't stop the log from being read.
	err error
}

func newDryRound(ctx context.Context, d *Dispatcher, settings queue.Settings) *dryRound {
	r := &dryRound{lastSeq: math.MaxInt64 / 2}
	r.Round, r.err = d.checker(settings).Begin(ctx, true)
	return r
}

// add takes an entry that would be stored.
func (r *dryRound) add(ctx context.Context, entry schema.Entry) {
	r.lastSeq++
	f := queue.Facts{Seq: r.lastSeq, ID: entry.ID, Type: entry.Type, Time: cmp.Or(entry.CreatedAt, r.Now)}
	r.ReadKey(&f, entry.Payload)
	if r.entries = append(r.entries, f); len(r.entries) == confirm.Batch {
		r.check(ctx, r.entries)
		r.entries = nil
	}
}

func (r *dryRound) check(ctx context.Context, events []queue.Facts) {
	due := slices.DeleteFunc(events, func(f queue.Facts) bool {
		isYoung := (f.State == "" || f.State == queue.Unasked) && !f.ByWebhook && r.Now.Sub(f.Time) < r.Grace
		if isYoung {
			r.young++
		}
		return isYoung
	})
	if r.err == nil {
		r.err = r.Check(ctx, due)
	}
}

// forecast asks about the rest of the entries, and about the stored events that are still to be settled.
func (r *dryRound) forecast(ctx context.Context, name string) (Forecast, error) {
	r.check(ctx, r.entries)
	stored, err := r.Queue.Unsettled(ctx, r.Settings.Filter)
	for chunk := range slices.Chunk(stored, confirm.Batch) {
		events, factsErr := r.Queue.Facts(ctx, chunk)
		r.check(ctx, events)
		err = cmp.Or(err, factsErr)
	}
	if err = cmp.Or(err, r.err); err == nil {
		err = r.TryTypes(ctx)
	}
	if err != nil {
		return Forecast{Destination: name, Unchecked: errors.Is(err, ErrUnchecked)}, err
	}
	backlog, err := r.Queue.Backlog(ctx, r.Settings.Filter)
	t, notDue := r.Tally(), backlog.Waiting-backlog.Due
	return Forecast{Destination: name, Sent: max(t.ToSend-t.Expiring-notDue, 0), Waiting: notDue, Expired: t.Expiring, Checked: &CheckResult{
		Confirmed: t.Confirmed, Repaired: t.Repaired, Lacking: t.Lacking, Lost: t.Lost, Standing: queue.Standing{HadNone: t.HadNone, Unasked: r.young, Holds: t.Holds},
	}}, err
}
