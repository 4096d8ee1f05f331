package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/catchup/catchup/schema"
)

const rowsPerAdoption = 1000

// Adopt completes the rows that someone's own receiver inserted for source: it
// fills in the type, subject and time that parse finds, and counts them.
func (s *Store) Adopt(ctx context.Context, source string, parse func(payload []byte) (schema.Event, error)) error {
	for {
		var waiting bool
		err := s.query(ctx, into(&waiting), `SELECT EXISTS (SELECT 1 FROM events WHERE source = $1 AND adopted = 0)`, source)
		if err != nil || !waiting {
			return err
		}
		if err := s.write(ctx, func(t *tx) error { return t.adopt(source, parse) }); err != nil {
			return err
		}
	}
}

func (t *tx) adopt(source string, parse func([]byte) (schema.Event, error)) error {
	type row struct {
		seq        int64
		via        origin
		receivedAt time.Time
		schema.Event
	}
	var found []row
	err := t.query(func(rows *sql.Rows) error {
		var r row
		var payload []byte
		var theirTime string
		if err := rows.Scan(&r.seq, &r.via, timeColumn{&r.receivedAt}, &theirTime, &payload); err != nil {
			return err
		}
		r.Event, _ = parse(payload) // an odd payload is adopted with whatever could be read
		r.Payload = nil
		if r.CreatedAt.IsZero() {
			r.CreatedAt, _ = time.Parse(time.RFC3339, theirTime)
		}
		found = append(found, r)
		return nil
	}, `SELECT seq, origin, received_at, coalesce(created_at, ''), payload
		FROM events WHERE source = $1 AND adopted = 0 ORDER BY seq LIMIT $2`, source, rowsPerAdoption)
	if err != nil {
		return err
	}

	counts := tallies{}
	for _, r := range found {
		at := sortTime(r.Event, r.receivedAt)
		_, err := t.exec(`UPDATE events SET adopted = 1, missed = $2, created_at = $3, sort_time = $4,
				type = coalesce(type, $5), subject = coalesce(subject, $6), test = $7
			WHERE seq = $1`, r.seq, r.via == fromLog, stamp(r.CreatedAt), at, orNull(r.Type), orNull(r.Subject), r.Test)
		if err != nil {
			return err
		}
		counts.add(at, r.via.tally())
	}
	return t.saveTallies(source, counts)
}
