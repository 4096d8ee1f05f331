package store

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/catchup/catchup/schema"
)

// A Place is where an event stands among a source's: by time, and then by arrival.
type Place struct {
	// Time is in Unix microseconds.
	Time, Seq int64
}

// Compare orders places, oldest first.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Time, other.Time), cmp.Compare(p.Seq, other.Seq))
}

// An Owed is an event that the application has yet to accept.
type Owed struct {
	schema.Event
	Place
	// IsRetry means that it failed before, or that a person replayed it.
	IsRetry bool
	// Attempts counts all that were made, and Failures those since it last became owed.
	Attempts, Failures int
}

const owedColumns = `e.seq, e.sort_time, e.id, coalesce(e.type, ''), coalesce(e.subject, ''), e.created_at, e.test, e.payload`

// Untried passes take the selected events that never had an attempt, oldest
// first from just after a place, until take returns false.
func (s *Store) Untried(ctx context.Context, source string, filter Filter, after Place, take func(*Owed) bool) error {
	return s.query(ctx, scanOwed(take), `SELECT `+owedColumns+`, false, 0, 0 FROM events e
		WHERE e.source = $1 AND e.handoff = 'owed' AND (e.sort_time, e.seq) > ($5, $6) AND e.adopted = 1 AND `+selected+`
		ORDER BY e.sort_time, e.seq`, filter.args(source, after.Time, after.Seq)...)
}

// selectedRetries are the rows r of retries that a Filter lets through, each with its event e.
const selectedRetries = `retries r CROSS JOIN events e ON e.seq = r.seq
	WHERE r.source = $1 AND e.payload IS NOT NULL AND (r.replayed = 1 OR ` + selected + `)`

// DueRetries passes take the events whose next attempt is due, longest due first, until take returns false.
func (s *Store) DueRetries(ctx context.Context, source string, filter Filter, take func(*Owed) bool) error {
	return s.query(ctx, scanOwed(take), `SELECT `+owedColumns+`, true, (SELECT count(*) FROM attempts a WHERE a.seq = r.seq), r.failures
		FROM `+selectedRetries+` AND r.due <= $5 ORDER BY r.due, r.seq`, filter.args(source, time.Now().UnixMicro())...)
}

func scanOwed(take func(*Owed) bool) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		o := &Owed{}
		err := rows.Scan(&o.Seq, &o.Time, &o.ID, &o.Type, &o.Subject, timeColumn{&o.CreatedAt}, &o.Test, &o.Payload, &o.IsRetry, &o.Attempts, &o.Failures)
		if err == nil && !take(o) {
			return errEnough
		}
		return err
	}
}

// Marks tell, by changing, that a reader's picture of the events is out of date.
type Marks struct {
	// LastArrival is that of the event that arrived last, from any source.
	LastArrival int64
	Erasures    int
}

// Marks returns the current marks.
func (s *Store) Marks(ctx context.Context) (m Marks, err error) {
	err = s.query(ctx, into(&m.LastArrival, &m.Erasures),
		`SELECT (SELECT coalesce(max(seq), 0) FROM events), (SELECT coalesce(max(number), 0) FROM erasures)`)
	return m, err
}

// OldestUntriedAfter returns the earliest time of the selected, untried events that arrived after seq, if there are any.
func (s *Store) OldestUntriedAfter(ctx context.Context, source string, filter Filter, seq int64) (unixMicro int64, found bool, _ error) {
	var oldest sql.NullInt64
	err := s.query(ctx, into(&oldest), `SELECT min(e.sort_time) FROM events e
		WHERE e.seq > $5 AND +e.source = $1 AND +e.handoff = 'owed' AND `+selected, filter.args(source, seq)...)
	return oldest.Int64, oldest.Valid, err
}
