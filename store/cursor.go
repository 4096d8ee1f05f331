package store

import (
	"context"
	"time"

	"github.com/catchup/catchup/schema"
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
}

// Cursor returns source's cursor, which is zero before anything was read.
func (s *Store) Cursor(ctx context.Context, source string) (c Cursor, err error) {
	err = s.query(ctx, into(&c.ID, timeColumn{&c.Time}, &c.Fingerprint, &c.Scope),
		`SELECT event_id, entry_time, fingerprint, scope FROM cursors WHERE source = $1`, source)
	return c, err
}

func (t *tx) swapCursor(source, from string, to Cursor) error {
	var at string
	err := t.query(into(&at), `SELECT event_id FROM cursors WHERE source = $1`, source)
	switch {
	case err != nil:
	case at != from:
		err = errCursorMoved
	case to.ID == "":
		err = t.exec(`DELETE FROM cursors WHERE source = $1`, source)
	default:
		err = t.exec(`INSERT INTO cursors (source, event_id, entry_time, fingerprint, scope) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (source) DO UPDATE SET event_id = $2, entry_time = $3, fingerprint = $4, scope = $5`,
			source, to.ID, stamp(to.Time), to.Fingerprint, to.Scope)
	}
	return err
}

// Recognise says what shows that entries are from source's log: that one of their
// events is stored, and that one no newer than upTo was read from the log before.
func (s *Store) Recognise(ctx context.Context, source string, entries []schema.Entry, upTo time.Time) (stored, readBefore bool, _ error) {
	ids := make([]string, len(entries))
	for i, entry := range entries {
		ids[i] = entry.ID
	}
	err := s.query(ctx, into(&stored, &readBefore), `SELECT count(*) > 0, count(*) FILTER (WHERE log_status IS NOT NULL AND sort_time <= $3) > 0
		FROM events WHERE source = $1 AND id = ANY($2)`, source, ids, upTo.UnixMicro())
	return stored, readBefore, err
}
