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
		receivedAt time.Time
		schema.Event
	}
	var found []row
	err := t.query(func(rows *sql.Rows) error {
		var r row
		var payload []byte
		var theirTime string
		if err := rows.Scan(&r.seq, timeColumn{&r.receivedAt}, &theirTime, &payload); err != nil {
			return err
		}
		r.Event, _ = parse(payload) // an odd payload is adopted with whatever could be read
		r.Payload = nil
		if r.CreatedAt.IsZero() {
			r.CreatedAt, _ = time.Parse(time.RFC3339, theirTime)
		}
		found = append(found, r)
		return nil
	}, `SELECT seq, received_at, coalesce(created_at, ''), payload
		FROM events WHERE source = $1 AND adopted = 0 ORDER BY seq LIMIT $2`, source, rowsPerAdoption)
	if err != nil {
		return err
	}

	for _, r := range found {
		_, err := t.exec(`UPDATE events SET adopted = 1, missed = (origin = 'log'), created_at = $2, sort_time = $3,
				type = coalesce(type, $4), subject = coalesce(subject, $5), test = $6
			WHERE seq = $1`, r.seq, stamp(r.CreatedAt), sortTime(r.Event, r.receivedAt), orNull(r.Type), orNull(r.Subject), r.Test)
		if err != nil {
			return err
		}
	}
	return nil
}
