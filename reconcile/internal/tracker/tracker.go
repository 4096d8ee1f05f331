// Package tracker works out how each page moves the cursor.
package tracker

import (
	"cmp"
	"slices"
	"time"

	"github.com/catchup/catchup/reconcile/internal/pager"
	"github.com/catchup/catchup/reconcile/internal/startpoint"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// A Tracker turns the pages of one reading into steps to commit.
//
// A re-read moves the cursor only after it meets the cursor's entry, or after it began before the cursor and
// reached the end of the log. So the cursor never goes back, and never skips ahead.
type Tracker struct {
	// next is the next step, as if its page were empty.
	next ingest.Step
	// movesCursor means that the reading has reached the cursor, and now advances it.
	movesCursor bool
	reached     ingest.Position
	// oldestCredible is the earliest believable time for an entry that the last run didn't see. An entry dated earlier gets
	// its checkpoint dated now. Otherwise a lookback would start after it, and miss a late entry just before it.
	oldestCredible time.Time

	start    startpoint.Point
	lookback startpoint.Lookback
	traits   schema.Traits
}

// New returns a Tracker for a reading that begins at start, while the saved cursor is this one.
func New(cursor ingest.Cursor, traits schema.Traits, start startpoint.Point, lookback startpoint.Lookback) *Tracker {
	t := &Tracker{
		next:        ingest.Step{From: cursor.ID, To: cursor, Gap: start.Gap, Forget: start.Forget},
		movesCursor: start.Restart || start.After.ID == cursor.ID,
		reached:     start.After,
		start:       start,
		lookback:    lookback,
		traits:      traits,
	}
	t.start.Page = schema.Page{} // or it would stay in memory to the end
	lastRead := cmp.Or(cursor.CaughtUpAt, cursor.EarlierSuccess)
	if readsAfresh := start.Restart && cursor.ID != "" && start.Gap == nil; !readsAfresh && lookback.Window() > 0 && !lastRead.IsZero() {
		t.oldestCredible = lastRead.Add(-lookback.Window())
	}
	if start.Restart {
		after := start.After
		t.next.Restart, t.next.To = &after, ingest.Cursor{Position: after, Scope: traits.Scope, Since: cursor.Since}
	}
	t.next.To.Fingerprint = traits.Fingerprint
	return t
}

// FirstNew returns the index of the page's first entry that was added after the log was
// last read to its end. The entries before it may be history.
func (t *Tracker) FirstNew(page schema.Page) int {
	switch cursor := t.next.To; {
	case cursor.CaughtUpAt.IsZero() || t.traits.Positions != 0: // only an ID says exactly where a reading ended
	case t.movesCursor:
		return 0
	case pager.Holds(page, cursor.ID):
		return slices.IndexFunc(page.Entries, func(e schema.Entry) bool { return e.ID == cursor.ID }) + 1
	}
	return len(page.Entries)
}

// Step returns what to commit for the next page, and whether it is the last.
func (t *Tracker) Step(page schema.Page) (step ingest.Step, last bool) {
	if end := page.End(); end != "" {
		t.reached = ingest.Position{ID: end, Time: pager.EndTime(page, t.reached.Time)}
	}
	step = t.next
	step.Page = page
	// A server that caps its pages makes every one short. Stopping at a short page only delays an ordinary run. But a
	// re-read would never reach the cursor, and a first run with Since would take the remaining history for new events.
	inHistory := !step.To.Since.IsZero() && step.To.CaughtUpAt.IsZero()
	atEnd := page.Last && (t.traits.MarksEnd || (t.movesCursor && !inHistory) || page.End() == "")
	last = atEnd || pager.Holds(page, t.start.Until)
	// With tokens or times, a re-read may never meet the cursor's position. A later time shows that it has passed it.
	passed := atEnd || (t.traits.Positions != 0 && t.reached.Time.After(step.To.Time))
	t.movesCursor = t.movesCursor || (passed && !t.start.MaybeAhead) || pager.Holds(page, step.From)
	if t.movesCursor && t.reached.ID != "" && t.reached.ID != step.To.ID {
		step.To.Position = t.reached
		if t.reached.Time.Before(t.oldestCredible) {
			step.CheckpointTime = time.Now()
		}
	}
	if t.movesCursor && atEnd {
		step.To.CaughtUpAt = t.lookback.Began
		// An entry given with --after has no time. Use the run's, so that a later
		// run can tell whether the entry has aged out.
		step.To.Time = cmp.Or(step.To.Time, t.lookback.Began)
	}
	step.To.RereadFrom = t.rereadFrom(last)
	t.next = ingest.Step{From: step.To.ID, To: step.To}
	return step, last
}

// rereadFrom returns how far back the next run must look if this one ends here.
func (t *Tracker) rereadFrom(last bool) time.Time {
	switch {
	case t.start.SkipsLookback:
		return t.lookback.From
	case t.movesCursor || last:
		return t.lookback.Next
	}
	t.lookback = t.lookback.Reached(t.reached.Time)
	return t.lookback.From
}
