package query

import (
	"context"
	"slices"
	"time"

	"github.com/catchup/catchup/store/audit"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// A Status is how a source stands. A time in it is zero where there is none.
type Status struct {
	Source string
	// FromWebhook and FromLog count the events by the path that brought them first.
	FromWebhook, FromLog int
	// Missed counts those that no webhook ever brought.
	Missed int
	// HasWebhooks is [ingest.Source.HasWebhooks].
	HasWebhooks bool
	// Unparsed counts the rows from someone's own receiver that catchup has yet to parse.
	Unparsed int

	Cursor ingest.Cursor
	// LastRun is the latest that ended and wasn't skipped, and HasRuns says whether any ever began.
	LastRun ingest.Run
	HasRuns bool
	// FailingSince is when the current series of failed runs began.
	LastSuccess, FailingSince time.Time
	// Retired and FailureDismissed mean that a person dismissed "stale" or "failing", and that no run has begun since.
	Retired, FailureDismissed bool

	// RefusedSince and RefusalCause are as [ingest.Source.RecordRefusals] left them, until a webhook is stored.
	RefusedSince time.Time
	RefusalCause string

	// Quarantined and Gaps leave out what was dismissed. The times are when the first of the rest was found.
	Quarantined               int
	Gaps                      []ingest.Gap
	QuarantinedAt, GapFoundAt time.Time
	Missing                   ingest.Missing

	// Endpoints.Disabled is empty once a person has dismissed that notice.
	Endpoints queue.EndpointStatus

	// Unchecked and Lacking are by destination. An audit can name one that nothing forwards to.
	Unchecked []queue.Unchecked
	Lacking   []Lacking
}

// A Lacking counts the events that stand as lacking at a destination.
type Lacking struct {
	Destination string
	// Of the Events, Dropped were accepted and then absent, and Pruned can't be sent.
	Events, Dropped, Pruned int
}

// Status returns how source stands. It reads running counts, so it is quick however many events there are.
func (r Reader) Status(ctx context.Context, source string) (Status, error) {
	task, s := r.db.Task(ctx), Status{Source: source}
	// One statement, or a row that is parsed meanwhile would be in neither count.
	task.Query(db.Into(&s.FromWebhook, &s.FromLog, &s.Missed, &s.Unparsed), `SELECT coalesce(sum(from_webhook), 0), coalesce(sum(from_log), 0), coalesce(sum(missed), 0),
		(SELECT count(*) FROM events INDEXED BY events_to_parse WHERE source = $1 AND NOT parsed) FROM counters WHERE source = $1 AND $2`, source, !r.SkipTotals)
	s.FromWebhook += s.Unparsed
	s.HasWebhooks = ingest.ReadHasWebhooks(task.Reader, source)

	var lastStart time.Time
	task.Query(db.Into(db.Time(&lastStart), db.Time(&s.LastSuccess), db.Time(&s.FailingSince)), `SELECT
		(SELECT started_at FROM runs WHERE source = $1 ORDER BY number DESC LIMIT 1),
		(SELECT finished_at FROM runs WHERE source = $1 AND outcome = 'caught_up' ORDER BY number DESC LIMIT 1),
		(SELECT min(finished_at) FROM runs WHERE source = $1 AND outcome = 'failed' AND number > coalesce(
			(SELECT number FROM runs WHERE source = $1 AND outcome = 'caught_up' ORDER BY number DESC LIMIT 1), 0))`, source)
	task.Query(db.Into(db.Time(&s.LastRun.FinishedAt), &s.LastRun.Outcome, &s.LastRun.Error, &s.LastRun.Cause),
		`SELECT finished_at, outcome, coalesce(error, ''), coalesce(cause, '') FROM runs
		WHERE source = $1 AND outcome IN ('caught_up', 'failed') ORDER BY number DESC LIMIT 1`, source)
	s.Cursor, s.HasRuns = ingest.ReadCursor(task.Reader, source), !lastStart.IsZero()
	s.Retired, s.FailureDismissed = dismissedAt(task.Reader, source, "stale").After(lastStart), dismissedAt(task.Reader, source, "failing").After(lastStart)

	task.Query(db.Into(db.Time(&s.RefusedSince), &s.RefusalCause), `SELECT since, cause FROM refusals WHERE source = $1`, source)
	task.Query(db.Into(&s.Quarantined, db.Time(&s.QuarantinedAt)), `SELECT count(*), min(found_at) FROM quarantine WHERE source = $1 AND seen_at IS NULL`, source)
	s.Missing = ingest.ReadMissing(task.Reader, source)
	s.Gaps = db.All(task.Reader, func(row db.Row, gap *ingest.Gap) error {
		return row.Scan(&gap.LostCursor, db.Time(&gap.From), db.Time(&gap.To), db.Time(&s.GapFoundAt))
	}, `SELECT lost_cursor, starts_at, ends_at, min(found_at) OVER () FROM gaps WHERE source = $1 AND seen_at IS NULL ORDER BY found_at`, source)
	if s.Endpoints = queue.ReadEndpointStatus(task.Reader, source); s.Endpoints.Disabled != "" && dismissedAt(task.Reader, source, "silent").After(s.Endpoints.DisabledSince) {
		s.Endpoints.Disabled = ""
	}
	s.Unchecked = queue.ReadUnchecked(task.Reader, source)
	s.Lacking = db.All(task.Reader, func(row db.Row, l *Lacking) error { return row.Scan(&l.Destination, &l.Events, &l.Dropped, &l.Pruned) },
		`SELECT destination, count(*), count(*) FILTER (WHERE dropped), count((SELECT removed FROM events WHERE seq = lacking.seq))
		FROM lacking WHERE source = $1 GROUP BY 1 ORDER BY 1`, source)
	return s, task.Err()
}

// dismissedAt returns when a notice was dismissed. It ignores a time in the future, saved
// while the clock was ahead, which would silence the notice until then.
func dismissedAt(r *db.Reader, source, kind string) (at time.Time) {
	r.Query(db.Into(db.Time(&at)), `SELECT dismissed_at FROM dismissals WHERE source = $1 AND kind = $2 AND dismissed_at < $3`, source, kind, db.Stamp(time.Now().Add(5*time.Minute)))
	return at
}

// A Destination is the status of one of a source's destinations.
type Destination struct {
	queue.Destination
	Backlog queue.Backlog
	queue.Standing
	// TakesNoStoredType means that none of its types matches any event, though there are some. It is worked out only while its records have had none.
	TakesNoStoredType bool
	// UncheckedDismissedAt is when a person last dismissed its notice "unchecked", or zero.
	UncheckedDismissedAt time.Time
	// DeadSince is the time of the last attempt of one of the earliest dead deliveries, or zero.
	DeadSince time.Time
}

// Destinations returns the status of each of source's destinations, in the order of their names.
func (r Reader) Destinations(ctx context.Context, source string) (all []Destination, _ error) {
	task := r.db.Task(ctx)
	for _, recorded := range queue.ReadDestinations(task.Reader, source) {
		d := Destination{Destination: recorded, Backlog: queue.ReadBacklog(task.Reader, recorded, recorded.Filter)}
		d.Standing, d.UncheckedDismissedAt = queue.ReadStanding(task.Reader, recorded, time.Time{}), dismissedAt(task.Reader, source, "unchecked "+d.Name)
		if d.CompleteUntil = queue.ReadCompleteUntil(task.Reader, recorded); !d.CompleteUntil.IsZero() {
			if missing := ingest.ReadMissing(task.Reader, source); missing.Events > 0 && missing.Oldest.Before(d.CompleteUntil) {
				d.CompleteUntil = missing.Oldest
			}
		}
		if d.HadNone && len(d.Types) > 0 {
			stored, err := r.Types(ctx, "*")
			task.Fail(err)
			d.TakesNoStoredType = len(stored) > 0 && !slices.ContainsFunc(stored, func(name string) bool {
				return slices.ContainsFunc(d.Types, func(glob string) bool { return queue.Matches(glob, name) })
			})
		}
		if d.Dead > 0 {
			task.Query(db.Into(db.Time(&d.DeadSince)), `SELECT max(ended_at) FROM attempts WHERE destination = $1 AND seq = (
				SELECT seq FROM deliveries INDEXED BY deliveries_by_state WHERE destination = $1 AND state = 'dead' ORDER BY due LIMIT 1)`, d.Number)
		}
		all = append(all, d)
	}
	return all, task.Err()
}

// An Audit is a destination's latest audit.
type Audit struct {
	Destination string
	audit.Summary
	// Outstanding counts the events that this audit or an earlier one found lacking, and that the destination has neither accepted nor listed since.
	Outstanding int
}

// Audits returns the latest audit of source at each destination, in the order of their names.
func (r Reader) Audits(ctx context.Context, source string) ([]Audit, error) {
	task := r.db.Task(ctx)
	return db.All(task.Reader, func(row db.Row, a *Audit) error {
		return row.Scan(&a.Destination, db.Time(&a.At), db.Time(&a.Since), db.Time(&a.Until), &a.Expected, &a.Lacking, &a.Outstanding)
	}, `SELECT destination, audited_at, since, until, expected, lacking, (SELECT count(*) FROM lacking WHERE source = a.source AND destination = a.destination)
		FROM audits a WHERE source = $1 ORDER BY destination`, source), task.Err()
}

// HasUnstored reports whether some of the log's events may not be stored, though syncs have gone past them.
func (s Status) HasUnstored() bool { return len(s.Gaps)+s.Quarantined+s.Missing.Events > 0 }
