package startpoint

import (
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// A Point is where a run starts, with the first page from there.
type Point struct {
	After ingest.Position
	Page  schema.Page
	// MaybeAhead means that a person chose After, so unread entries may lie between the cursor and it.
	MaybeAhead bool
	// Restart makes this reading replace the cursor and the checkpoints.
	Restart bool
	// Gap, unless nil, is a possible gap to record with the first page.
	Gap *ingest.Gap
	// Forget lists the checkpoints that the log no longer holds.
	Forget []string
	// Until, unless empty, is an entry at which the reading stops.
	Until string
	// SkipsLookback means that the reading leaves the lookback to a later one.
	SkipsLookback bool
}

// A Refusal is why a run must not start. Zero means that it may.
type Refusal int

const (
	// UnknownAfter means that the log doesn't hold the entry that the run was asked to start after.
	UnknownAfter Refusal = iota + 1
	// NoProgress means that the log serves its oldest entries whatever it is asked.
	NoProgress
	// OtherLog means that the cursor is lost, and nothing shows that the log is the same one.
	OtherLog
)

// A Decision is a start point, or else a refusal.
type Decision struct {
	Point   Point
	Refusal Refusal
}

// Decide says where a run starts. It depends on its arguments alone.
func Decide(r Request, f Facts) Decision {
	start := Point{After: f.After, Page: f.Page, MaybeAhead: r.After != "", Forget: f.GoneCheckpoints}
	decision := Decision{Point: start}
	switch {
	case f.AfterUnknown:
		return Decision{Refusal: UnknownAfter}
	case f.PositionIgnored:
		return Decision{Refusal: NoProgress}
	case r.Cursor.ID == "":
		decision.Point.Restart = true
		if r.lapsed(f.Now) {
			decision.Point.Gap = &ingest.Gap{From: r.Cursor.CaughtUpAt.Add(-r.Window), To: f.oldest()}
		}
	case f.CursorLost || r.mode() == newScope:
		// A cursor of another scope is as good as lost, because what is asked for now may lie unread behind it.
		decision = decideLostCursor(r, f, start)
	}
	if decision.Refusal != 0 {
		return decision
	}
	if decision.Point.Gap == nil && lookbackAgedOut(r, f) {
		decision.Point.Gap = &ingest.Gap{From: r.Cursor.RereadFrom, To: f.oldest()}
	}
	if !decision.Point.Restart {
		decision.Point.Until = r.FormerCursor
		decision.Point.SkipsLookback = r.After != "" || r.PutOffLookback
	}
	return decision
}

// lookbackAgedOut reports whether, after a long pause, the log no longer holds all that was
// to be read again behind the cursor. An entry that became visible late may have gone with that.
func lookbackAgedOut(r Request, f Facts) bool {
	// Unless it is seen to drop entries, a log of unknown retention may just be younger than the lookback.
	return lookbackMayHaveAgedOut(r, f) && (r.Traits.Retention > 0 || len(f.GoneCheckpoints) > 0 || f.OlderWasRead)
}

func lookbackMayHaveAgedOut(r Request, f Facts) bool {
	since := r.Cursor.RereadFrom
	pause := f.Now.Sub(since) - r.Window
	if since.IsZero() || f.After.ID != "" || pause <= max(r.Window, leastRetention) {
		return false
	}
	if r.Traits.Retention > 0 {
		return f.Now.Sub(since) > r.Traits.Retention
	}
	return f.oldest().After(since)
}
