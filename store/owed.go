package store

import (
	"cmp"
	"context"
	"database/sql"
	"math"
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

const (
	owedColumns = `e.seq, e.sort_time, e.id, coalesce(e.type, ''), coalesce(e.subject, ''), e.created_at, e.test, bytes(e.payload)`
	inShare     = `slot(coalesce(e.subject, e.id)) % $5 = $6`

	// selectedRetries are the rows r of retries that a Filter lets through, each with its event e.
	selectedRetries = `retries r CROSS JOIN events e ON e.seq = r.seq
		WHERE r.source = $1 AND e.payload IS NOT NULL AND (r.replayed OR ` + selected + `)`
)

// Untried passes take the share's selected events that never had an attempt, oldest
// first from just after a place, until take returns false.
func (s *Store) Untried(ctx context.Context, source string, filter Filter, share Share, after Place, take func(*Owed) bool) error {
	return s.readOwed(ctx, after, take, `SELECT e.sort_time, `+owedColumns+`, false, 0, 0 FROM events e
		WHERE e.source = $1 AND e.handoff = 'owed' AND e.adopted AND `+selected+` AND `+inShare+` AND (e.sort_time, e.seq) > ($7, $8)
		ORDER BY e.sort_time, e.seq LIMIT $9`, filter.args(source, share.Parts(), share.rank))
}

// DueRetries passes take the share's events whose next attempt is due, longest due first, until take returns false.
func (s *Store) DueRetries(ctx context.Context, source string, filter Filter, share Share, take func(*Owed) bool) error {
	return s.readOwed(ctx, Place{Time: math.MinInt64}, take, `SELECT r.due, `+owedColumns+`, true, (SELECT count(*) FROM attempts a WHERE a.seq = r.seq), r.failures
		FROM `+selectedRetries+` AND `+inShare+` AND r.due <= $7 AND (r.due, r.seq) > ($8, $9)
		ORDER BY r.due, r.seq LIMIT $10`, filter.args(source, share.Parts(), share.rank, time.Now().UnixMicro()))
}

// readOwed runs a query whose last parameters are a place and a limit. A server sends all that it
// is asked for, taken or not, so the limit starts low, and rises only while the payloads are small.
func (s *Store) readOwed(ctx context.Context, after Place, take func(*Owed) bool, query string, args []any) error {
	for limit := 16; ; {
		read, bytes, wanted := 0, 0, true
		err := s.query(ctx, func(row row) error {
			o := &Owed{}
			err := row.Scan(&after.Time, &o.Seq, &o.Time, &o.ID, &o.Type, &o.Subject, timeColumn{&o.CreatedAt}, &o.Test, &o.Payload, &o.IsRetry, &o.Attempts, &o.Failures)
			if err != nil {
				return err
			}
			after.Seq, read, bytes = o.Seq, read+1, bytes+len(o.Payload)
			if wanted = take(o); !wanted {
				return errEnough
			}
			return nil
		}, query, append(args, after.Time, after.Seq, limit)...)
		if err != nil || !wanted || read < limit {
			return err
		}
		if limit < 1024 && bytes < 256<<10 {
			limit *= 4
		}
	}
}

// Marks tell, by changing, that a reader's picture of the events is out of date.
type Marks struct {
	// lastArrival rises with each event from any source. An event that commits later always counts as arriving later.
	lastArrival int64
	Erasures    int
}

// Marks returns the current marks.
func (s *Store) Marks(ctx context.Context) (m Marks, err error) {
	if err := s.engine.numberArrivals(ctx); err != nil {
		return m, s.fault(err)
	}
	err = s.query(ctx, into(&m.lastArrival, &m.Erasures),
		`SELECT (SELECT coalesce(max(e.arrival), 0) FROM events e), (SELECT coalesce(max(number), 0) FROM erasures)`)
	return m, err
}

// OldestUntriedSince returns the earliest time of the selected, untried events that arrived since a reading of the marks, if there are any.
func (s *Store) OldestUntriedSince(ctx context.Context, source string, filter Filter, since Marks) (unixMicro int64, found bool, _ error) {
	var oldest sql.NullInt64
	err := s.query(ctx, into(&oldest), `SELECT min(+e.sort_time) FROM events e
		WHERE e.arrival > $5 AND +e.source = $1 AND +e.handoff = 'owed' AND `+selected, filter.args(source, since.lastArrival)...)
	return oldest.Int64, oldest.Valid, err
}
