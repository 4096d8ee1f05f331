package store

import (
	"cmp"
	"context"
	"time"

	"github.com/catchup/catchup/schema"
)

const rowsPerAdoption = 1000

// Adopt completes the rows that someone's own receiver inserted for source: it
// fills in the type, subject and time that parse finds, and counts them.
func (s *Store) Adopt(ctx context.Context, source string, parse func(payload []byte) (schema.Event, error)) error {
	for {
		var waiting bool
		err := s.query(ctx, into(&waiting), `SELECT EXISTS (SELECT 1 FROM events WHERE source = $1 AND NOT adopted)`, source)
		if err != nil || !waiting {
			return err
		}
		if err := s.write(ctx, func(t *tx) error { return t.adopt(source, parse) }); err != nil {
			return err
		}
	}
}

func (t *tx) adopt(source string, parse func([]byte) (schema.Event, error)) error {
	type foreignRow struct {
		seq        int64
		receivedAt time.Time
		schema.Event
	}
	var found []foreignRow
	err := t.query(func(row row) error {
		var r foreignRow
		var payload []byte
		var theirTime time.Time
		if err := row.Scan(&r.seq, timeColumn{&r.receivedAt}, foreignTime{&theirTime}, &payload); err != nil {
			return err
		}
		r.Event, _ = parse(payload) // an odd payload is adopted with whatever could be read
		r.Payload = nil
		r.CreatedAt = cmp.Or(r.CreatedAt, theirTime)
		found = append(found, r)
		return nil
	}, `SELECT seq, received_at, created_at, bytes(e.payload)
		FROM events e WHERE source = $1 AND NOT adopted ORDER BY seq LIMIT $2`, source, rowsPerAdoption)
	if err != nil {
		return err
	}

	for _, r := range found {
		err := t.exec(`UPDATE events SET adopted = true, missed = (origin = 'log'), created_at = $2, sort_time = $3,
				type = substr(coalesce(type, $4), 1, $7), subject = substr(coalesce(subject, $5), 1, $7), test = $6
			WHERE seq = $1`, r.seq, stamp(r.CreatedAt), sortTime(r.Event, r.receivedAt), orNull(label(r.Type)), orNull(label(r.Subject)), r.Test, maxLabel)
		if err != nil {
			return err
		}
	}
	return nil
}
