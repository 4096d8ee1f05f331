package store

import (
	"context"
	"time"
)

// A Gap is a span in which entries may have left the log before they were read.
type Gap struct {
	// LostCursor is the ID of the last entry that was read.
	LostCursor string
	// From is the time of that entry, and To that of the oldest entry in the log.
	// Either is zero where it isn't known.
	From, To time.Time
}

// HasGap reports whether the loss of a cursor is on record.
func (s *Store) HasGap(ctx context.Context, source, lostCursor string) (found bool, err error) {
	err = s.query(ctx, into(&found), `SELECT true FROM gaps WHERE source = $1 AND lost_cursor = $2`, source, lostCursor)
	return found, err
}

func (t *tx) recordGap(source string, gap Gap) error {
	return t.exec(`INSERT INTO gaps (source, lost_cursor, starts_at, ends_at, found_at) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (source, lost_cursor) DO UPDATE SET ends_at = excluded.ends_at, found_at = excluded.found_at, seen_at = NULL`,
		source, gap.LostCursor, stamp(gap.From), stamp(gap.To), stamp(t.now))
}
