package reconcile

import (
	"slices"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

// A tracker works out what each batch of pages does to the cursor.
//
// A re-read leaves the cursor alone until it meets it or, having begun before
// it, reaches the end of the log. So the cursor neither goes back nor skips ahead.
type tracker struct {
	// next is the next batch, short of its pages and its move.
	next        store.Batch
	restart     *store.Position
	fingerprint string
	beganBehind bool

	cursor string
	// leading means that the reading has met the cursor, and takes it along.
	leading bool
	reached store.Position
}

func (r *run) newTracker(start opening) *tracker {
	t := &tracker{
		next:        store.Batch{Source: r.Source, DryRun: r.options.DryRun, Gap: start.gap, Forget: start.forget},
		fingerprint: r.Log.Fingerprint(),
		beganBehind: r.options.After == "",
		cursor:      r.cursor.ID,
		leading:     start.restart || start.after.ID == r.cursor.ID,
		reached:     start.after,
	}
	if start.restart {
		t.restart = &start.after
	}
	return t
}

// batch returns what to commit for the next pages, which the tracker takes to be committed.
func (t *tracker) batch(pages []schema.Page) store.Batch {
	move := &store.Move{From: t.cursor, Restart: t.restart, Fingerprint: t.fingerprint}
	if t.restart != nil {
		t.cursor = t.restart.ID
	}
	for _, page := range pages {
		if end := page.End(); end != "" {
			t.reached = store.Position{ID: end, Time: endTime(page)}
		}
		t.leading = t.leading || (page.Last && t.beganBehind) ||
			slices.ContainsFunc(page.Entries, func(e schema.Entry) bool { return e.ID == t.cursor })
		if t.leading && t.reached.ID != "" && t.reached.ID != t.cursor {
			move.Steps = append(move.Steps, store.Step{Position: t.reached, Entries: max(len(page.Entries), 1)})
			t.cursor = t.reached.ID
		}
	}
	batch := t.next
	batch.Pages, batch.Move = pages, move
	t.next.Gap, t.next.Forget, t.restart = nil, nil, nil // these go with the first batch only
	return batch
}

// endTime returns the time of the last entry that has one, or else the time of arrival.
func endTime(page schema.Page) time.Time {
	for _, entry := range slices.Backward(page.Entries) {
		if !entry.CreatedAt.IsZero() {
			return entry.CreatedAt
		}
	}
	return time.Now()
}
