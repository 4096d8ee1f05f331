package startpoint

import (
	"cmp"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// defaultWindow is how late an entry may become visible, unless the user or the log says otherwise.
const defaultWindow = 10 * time.Minute

// A Lookback is a run's plan for the entries that become visible late, behind the cursor.
//
// What a run still has to read again is saved with the cursor, as [ingest.Cursor.RereadFrom],
// so that neither an interrupted run nor a wrong date on an entry can skip it.
type Lookback struct {
	// Began is when the run began, before its first request.
	Began time.Time
	// From is the time that this run must look back to, and Next is that for the run after it. Zero means no lookback.
	From, Next time.Time
}

// PlanLookback plans for a run that begins now, and was asked to look back this long.
// Zero asks for the default, and less than that for no more than the log needs.
func PlanLookback(cursor ingest.Cursor, traits schema.Traits, asked time.Duration, now time.Time) Lookback {
	if traits.AppendOnly {
		return Lookback{Began: now}
	}
	plan := Lookback{Began: now, From: cursor.RereadFrom}
	window := max(cmp.Or(asked, defaultWindow), traits.Lag)
	if window == 0 {
		return plan
	}
	// Our own clock says what a run can have missed: an entry that was less than a window old when it began.
	plan.Next = now.Add(-window)
	if asked > 0 || plan.From.IsZero() {
		plan.From = earliest(plan.From, earliest(earliest(cursor.Time, cursor.EarlierSuccess), now).Add(-window))
	}
	return plan
}

// Window is how late an entry may become visible.
func (l Lookback) Window() time.Duration {
	if l.Next.IsZero() {
		return 0
	}
	return l.Began.Sub(l.Next)
}

// Reached returns the plan once the run has read again up to an entry of this time.
func (l Lookback) Reached(entry time.Time) Lookback {
	// A page without times counts as of the present, which says nothing of how far the run has come.
	if !l.From.IsZero() && entry.After(l.From) && entry.Before(l.Began) {
		l.From = earliest(entry.Add(-time.Microsecond), l.Next) // entries of the same time may follow
	}
	return l
}

// earliest returns the earlier of two times, where zero stands for none.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
