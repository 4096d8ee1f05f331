package store

import (
	"context"
	"math/bits"
	"time"
)

const (
	// maxTrail is how many positions a source has at most.
	maxTrail = 1024
	// recentTrail is how many of the newest escape thinning, so that a lookback stays short.
	recentTrail = 128
)

// PositionsBefore returns up to limit remembered positions whose entries are no
// newer than at, the latest first. The place where reading began counts as old enough.
func (s *Store) PositionsBefore(ctx context.Context, source string, at time.Time, limit int) (positions []Position, err error) {
	err = s.query(ctx, func(row row) error {
		var p Position
		if err := row.Scan(&p.ID, timeColumn{&p.Time}); err != nil {
			return err
		}
		positions = append(positions, p)
		return nil
	}, `SELECT event_id, entry_time FROM trail WHERE source = $1 AND (entry_time <= $2 OR ordinal = 0)
		ORDER BY ordinal DESC LIMIT $3`, source, stamp(at), limit)
	return positions, err
}

// A Waypoint is a remembered position, and how many entries had been read by then.
type Waypoint struct {
	Position
	Entries int
}

// Trail returns all of source's remembered positions, in the order of the log.
func (s *Store) Trail(ctx context.Context, source string) (trail []Waypoint, err error) {
	err = s.query(ctx, func(row row) error {
		var w Waypoint
		err := row.Scan(&w.ID, timeColumn{&w.Time}, &w.Entries)
		trail = append(trail, w)
		return err
	}, `SELECT event_id, entry_time, ordinal FROM trail WHERE source = $1 ORDER BY ordinal`, source)
	return trail, err
}

// Forget drops remembered positions that the log no longer holds.
func (s *Store) Forget(ctx context.Context, source string, ids []string) error {
	return s.write(ctx, func(t *tx) error { return t.forget(source, ids) })
}

func (t *tx) forget(source string, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	return t.exec(`DELETE FROM trail WHERE source = $1 AND event_id = ANY($2)`, source, ids)
}

// updateTrail gives each position the latest time of any entry up to it. A log is not always
// in the order of time, and a reader that starts at a position must know that nothing newer lies behind.
func (t *tx) updateTrail(source string, steps []Step) error {
	var newest time.Time
	_ = t.query(into(timeColumn{&newest}), `SELECT entry_time FROM trail WHERE source = $1 ORDER BY ordinal DESC LIMIT 1`, source)
	for _, step := range steps {
		_ = t.forget(source, step.Forget)
		if step.Restart != nil {
			_ = t.exec(`DELETE FROM trail WHERE source = $1`, source)
			_ = t.remember(source, *step.Restart, 0)
			newest = time.Time{}
		} else if step.To.ID == step.From {
			continue
		}
		for _, entry := range step.Page.Entries {
			newest = later(newest, entry.CreatedAt)
		}
		if newest.After(t.now) { // or one wild time would spoil every later position
			newest = t.now
		}
		_ = t.remember(source, Position{step.To.ID, later(step.To.Time, newest)}, max(len(step.Page.Entries), 1))
	}
	return t.err
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// remember adds a position that lies so many entries past the latest one.
func (t *tx) remember(source string, position Position, entries int) error {
	if position.ID == "" {
		return nil
	}
	return t.exec(`INSERT INTO trail (source, ordinal, event_id, entry_time)
		SELECT $1, coalesce(max(ordinal), 0) + $2, $3, $4 FROM trail WHERE source = $1 ON CONFLICT DO NOTHING`,
		source, entries, position.ID, stamp(position.Time))
}

// thinTrail cuts what was read into equal stretches and keeps one position in each, once there are too many.
func (t *tx) thinTrail(source string) error {
	var length, span int
	err := t.query(into(&length, &span), `SELECT count(*), coalesce(max(ordinal) - min(ordinal), 0) FROM trail WHERE source = $1`, source)
	if err != nil || length <= maxTrail {
		return err
	}
	// A power of two, so that each thinning keeps every other position of the last.
	stretch := 1 << bits.Len(uint(span/(maxTrail/2)))
	err = t.exec(`DELETE FROM trail WHERE source = $1
		AND ordinal NOT IN (SELECT min(ordinal) FROM trail WHERE source = $1 GROUP BY ordinal / $2)
		AND ordinal NOT IN (SELECT ordinal FROM trail WHERE source = $1 ORDER BY ordinal DESC LIMIT $3)`,
		source, stretch, recentTrail)
	return err
}
