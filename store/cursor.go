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

// A Move is a change of the cursor.
type Move struct {
	// From is the ID that the cursor must still have.
	From string
	// Restart, unless nil, is where reading began afresh. It replaces the cursor and the trail.
	Restart *Position
	// Steps are the page ends that the cursor passes. It stays at the last.
	Steps []Step
	// Fingerprint is that of the log that was read.
	Fingerprint string
}

// A Step is the end of a page.
type Step struct {
	Position
	// Entries is the length of the page.
	Entries int
}

// Cursor returns source's cursor, which is zero before anything was read.
func (s *Store) Cursor(ctx context.Context, source string) (c Cursor, err error) {
	err = s.query(ctx, into(&c.ID, timeColumn{&c.Time}, &c.Fingerprint),
		`SELECT event_id, entry_time, fingerprint FROM cursors WHERE source = $1`, source)
	return c, err
}

func (t *tx) moveCursor(source string, move Move) error {
	var at Position
	if err := t.query(into(&at.ID, timeColumn{&at.Time}), `SELECT event_id, entry_time FROM cursors WHERE source = $1`, source); err != nil {
		return err
	}
	if at.ID != move.From {
		return errCursorMoved
	}
	if move.Restart != nil {
		at = *move.Restart
		if err := t.restartTrail(source, at.ID); err != nil {
			return err
		}
	}
	if len(move.Steps) > 0 {
		at = move.Steps[len(move.Steps)-1].Position
		if err := t.extendTrail(source, move.Steps); err != nil {
			return err
		}
	}
	if at.ID == "" {
		_, err := t.exec(`DELETE FROM cursors WHERE source = $1`, source)
		return err
	}
	_, err := t.exec(`INSERT INTO cursors (source, event_id, entry_time, fingerprint) VALUES ($1, $2, $3, $4)
		ON CONFLICT (source) DO UPDATE SET event_id = $2, entry_time = $3, fingerprint = $4`,
		source, at.ID, stamp(at.Time), move.Fingerprint)
	return err
}

// Recognise says what shows that a page is from source's log: that one of its
// events is stored, and that one of them was read from the log before.
func (s *Store) Recognise(ctx context.Context, source string, page schema.Page) (stored, readBefore bool, _ error) {
	for _, entry := range page.Entries {
		err := s.query(ctx, func(rows *sql.Rows) error {
			stored = true
			return rows.Scan(&readBefore)
		}, `SELECT log_status IS NOT NULL FROM events WHERE source = $1 AND id = $2`, source, entry.ID)
		if err != nil || readBefore {
			return stored, readBefore, err
		}
	}
	return stored, false, nil
}
