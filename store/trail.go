package store

import (
	"context"
	"database/sql"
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
	err = s.query(ctx, func(rows *sql.Rows) error {
		var p Position
		if err := rows.Scan(&p.ID, timeColumn{&p.Time}); err != nil {
			return err
		}
		positions = append(positions, p)
		return nil
	}, `SELECT event_id, entry_time FROM trail WHERE source = $1 AND (entry_time <= $2 OR ordinal = 0)
		ORDER BY ordinal DESC LIMIT $3`, source, stamp(at), limit)
	return positions, err
}

func (t *tx) restartTrail(source, id string) error {
	if _, err := t.exec(`DELETE FROM trail WHERE source = $1`, source); err != nil || id == "" {
		return err
	}
	_, err := t.exec(`INSERT INTO trail (source, ordinal, event_id) VALUES ($1, 0, $2)`, source, id)
	return err
}

func (t *tx) extendTrail(source string, steps []Step) error {
	var length, first, last int
	err := t.query(into(&length, &first, &last),
		`SELECT count(*), coalesce(min(ordinal), 0), coalesce(max(ordinal), 0) FROM trail WHERE source = $1`, source)
	if err != nil {
		return err
	}
	for _, step := range steps {
		last += step.Entries
		_, err := t.exec(`INSERT INTO trail (source, ordinal, event_id, entry_time) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING`,
			source, last, step.ID, stamp(step.Time))
		if err != nil {
			return err
		}
	}
	if length+len(steps) <= maxTrail {
		return nil
	}
	// Cut what was read into equal stretches, and keep one position in each.
	stretch := (last-first)/(maxTrail/2) + 1
	_, err = t.exec(`DELETE FROM trail WHERE source = $1
		AND ordinal NOT IN (SELECT min(ordinal) FROM trail WHERE source = $1 GROUP BY ordinal / $2)
		AND ordinal NOT IN (SELECT ordinal FROM trail WHERE source = $1 ORDER BY ordinal DESC LIMIT $3)`,
		source, stretch, recentTrail)
	return err
}

func (t *tx) forget(source string, ids []string) error {
	for _, id := range ids {
		if _, err := t.exec(`DELETE FROM trail WHERE source = $1 AND event_id = $2`, source, id); err != nil {
			return err
		}
	}
	return nil
}
