package ingest

import (
	"context"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/internal/db"
)

// A Position is a place in a log: just after the entry with this ID, or the start if ID is empty.
type Position struct {
	ID string
	// Time is the time of that entry, or zero if it isn't known.
	Time time.Time
}

// A Cursor is the position up to which a source's log has been stored.
type Cursor struct {
	Position
	// Fingerprint is that of the log which the cursor was last known to belong to.
	Fingerprint string
	// Scope says which of that log's entries were asked for on the way here. Empty means all.
	Scope string
	// CaughtUpAt is when the last run that reached the end of the log began, or zero if none has.
	CaughtUpAt time.Time
	// EarlierSuccess is set only if CaughtUpAt was saved while the clock was ahead. It is when the last such run began that isn't
	// dated in the future. Its date may be wrong too, so it can lengthen a lookback, but can't rule out a gap.
	EarlierSuccess time.Time
	// RereadFrom, unless zero, is the time that the next run must look back to:
	// an entry dated after it may have become visible since its place in the log was read.
	RereadFrom time.Time
	// Since, unless zero, is the time before which the log's history is left out.
	Since time.Time
}

// LeavesOut reports whether an entry is dated before Since. One with no date may be new.
func (c Cursor) LeavesOut(entry schema.Entry) bool {
	return !entry.CreatedAt.IsZero() && entry.CreatedAt.Before(c.Since)
}

// Cursor returns the source's cursor, which has no position before any entry was read.
func (s Source) Cursor(ctx context.Context) (Cursor, error) {
	task := s.db.Task(ctx)
	return ReadCursor(task.Reader, s.name), task.Err()
}

// ReadCursor is [Source.Cursor] for the other packages of the store.
func ReadCursor(r *db.Reader, source string) (c Cursor) {
	r.Query(db.Into(&c.ID, db.Time(&c.Time), &c.Fingerprint, &c.Scope, db.Time(&c.CaughtUpAt), db.Time(&c.RereadFrom), db.Time(&c.Since)),
		`SELECT event_id, entry_time, fingerprint, scope, caught_up_at, reread_from, since FROM cursors WHERE source = $1`, source)
	const successes = `SELECT started_at FROM runs WHERE source = $1 AND outcome = 'caught_up'`
	if latest := time.Now().Add(clocksDifferBy); c.ID == "" {
		r.Query(db.Into(db.Time(&c.CaughtUpAt)), successes+` ORDER BY number DESC LIMIT 1`, source)
	} else if c.CaughtUpAt.After(latest) {
		r.Query(db.Into(db.Time(&c.EarlierSuccess)), successes+` AND started_at <= $2 ORDER BY number DESC LIMIT 1`, source, db.Stamp(latest))
	}
	return c
}

func (t tx) swapCursor(from string, to Cursor) {
	switch {
	case db.Value[string](t.Reader, `SELECT event_id FROM cursors WHERE source = $1`, t.source) != from:
		t.Fail(db.ErrCursorMoved)
	case to.ID == "" && to.Since.IsZero():
		t.Exec(`DELETE FROM cursors WHERE source = $1`, t.source)
	default:
		t.Exec(`INSERT INTO cursors (source, event_id, entry_time, fingerprint, scope, caught_up_at, reread_from, since) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (source) DO UPDATE SET event_id = $2, entry_time = $3, fingerprint = $4, scope = $5, caught_up_at = $6, reread_from = $7, since = $8`,
			t.source, to.ID, db.Stamp(to.Time), to.Fingerprint, to.Scope, db.Stamp(to.CaughtUpAt), db.Stamp(to.RereadFrom), db.Stamp(to.Since))
	}
}

// A Gap is a span in which entries may have left the log before they were read.
type Gap struct {
	// LostCursor is the ID of the last entry that was read, or empty if no cursor was lost.
	LostCursor string
	// From is the time of that entry, or the start of the lookback if that is earlier, and
	// To is the time of the oldest entry in the log. Either is zero where it isn't known.
	From, To time.Time
}

// HasGap reports whether the loss of a cursor is on record.
func (s Source) HasGap(ctx context.Context, lostCursor string) (bool, error) {
	task := s.db.Task(ctx)
	return db.Value[bool](task.Reader, `SELECT true FROM gaps WHERE source = $1 AND lost_cursor = $2`, s.name, lostCursor), task.Err()
}

func (t tx) recordGap(gap Gap) {
	t.Exec(`INSERT INTO gaps (source, lost_cursor, starts_at, ends_at, found_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (source, lost_cursor) DO UPDATE SET ends_at = excluded.ends_at, found_at = excluded.found_at, seen_at = NULL`,
		t.source, gap.LostCursor, db.Stamp(gap.From), db.Stamp(gap.To), db.Stamp(t.Now))
}
