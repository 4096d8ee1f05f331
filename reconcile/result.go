package reconcile

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/catchup/catchup/store"
)

// A Result is what a run did or, in a dry run, would do.
type Result struct {
	store.Counts
	// Cursor is the saved cursor, or empty if there is none yet.
	Cursor string
	// Reached is the time of the last entry that was read.
	Reached time.Time
	// Gap, unless nil, is a possible gap that the run found.
	Gap *store.Gap
	// CaughtUp means that the run reached the end of the log.
	CaughtUp bool
	// Skipped means that another run held the source.
	Skipped bool
	// DryRun means that nothing was changed.
	DryRun bool

	cursorLeftBehind bool
}

// String returns one line for a person.
func (r Result) String() string {
	if r.Skipped {
		return "skipped, because another run holds this source"
	}
	recovered, quarantined := "recovered", "quarantined"
	if r.DryRun {
		recovered, quarantined = "would recover", "would quarantine"
	}
	var parts []string
	switch {
	case r.Stored > 0:
		parts = append(parts, fmt.Sprintf("%s %s that the receiver missed", recovered, count(r.Stored, "event", "events")))
	case r.CaughtUp:
		parts = append(parts, "nothing to recover")
	default:
		parts = append(parts, recovered+" nothing")
	}
	if r.Duplicates > 0 {
		parts = append(parts, humanize.Comma(int64(r.Duplicates))+" already there")
	}
	if r.Quarantined > 0 {
		parts = append(parts, quarantined+" "+count(r.Quarantined, "entry", "entries"))
	}
	if r.Gap != nil {
		parts = append(parts, "found a possible gap")
	}
	switch {
	case !r.CaughtUp:
		parts = append(parts, "not caught up")
	case r.DryRun:
		parts = append(parts, "dry run")
	case r.cursorLeftBehind:
		parts = append(parts, "reached the end, and the next run resumes from the earlier cursor")
	default:
		parts = append(parts, "caught up")
	}
	return strings.Join(parts, ", ")
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return humanize.Comma(int64(n)) + " " + many
}

// committed adds a batch to the result.
func (r *run) committed(batch store.Batch, counts store.Counts, t *tracker) {
	r.result.Add(counts)
	r.result.Reached = t.reached.Time
	r.result.cursorLeftBehind = !t.leading
	if !batch.DryRun {
		r.result.Cursor = t.cursor
	}
	if batch.Gap != nil {
		r.result.Gap = batch.Gap
	}
	if r.Progress != nil {
		r.Progress(r.result)
	}
}
