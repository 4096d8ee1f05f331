package store

import (
	"context"
	"database/sql"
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
}

// Cursor returns source's cursor, which is zero before anything was read.
func (s *Store) Cursor(ctx context.Context, source string) (c Cursor, err error) {
	err = s.query(ctx, into(&c.ID, timeColumn{&c.Time}, &c.Fingerprint),
		`SELECT event_id, entry_time, fingerprint FROM cursors WHERE source = $1`, source)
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
		_, err = t.exec(`DELETE FROM cursors WHERE source = $1`, source)
	default:
		_, err = t.exec(`INSERT INTO cursors (source, event_id, entry_time, fingerprint) VALUES ($1, $2, $3, $4)
			ON CONFLICT (source) DO UPDATE SET event_id = $2, entry_time = $3, fingerprint = $4`,
			source, to.ID, stamp(to.Time), to.Fingerprint)
	}
	return err
}

// Recognise says what shows that entries are from source's log: that one of their
// events is stored, and that one no newer than upTo was read from the log before.
func (s *Store) Recognise(ctx context.Context, source string, entries []schema.Entry, upTo time.Time) (stored, readBefore bool, _ error) {
	for _, entry := range entries {
		err := s.query(ctx, func(rows *sql.Rows) error {
			stored = true
			return rows.Scan(&readBefore)
		}, `SELECT log_status IS NOT NULL AND sort_time <= $3 FROM events WHERE source = $1 AND id = $2`,
			source, entry.ID, upTo.UnixMicro())
		if err != nil || readBefore {
			return stored, readBefore, err
		}
	}
	return stored, false, nil
}
