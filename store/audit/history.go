package audit

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"time"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// EachExpected calls each with the events of a scope, in batches and oldest first, until it
// returns false. Only Seq, ID, Type, Time and Requested are filled in.
func (a Audits) EachExpected(ctx context.Context, scope Scope, limit int, each func([]queue.Facts) (more bool, _ error)) error {
	task := a.db.Task(ctx)
	if db.IsSmallSource(task.Reader, a.source) {
		seqs := db.Column[int64](task.Reader, `SELECT seq FROM events e INDEXED BY events_by_arrival
			WHERE source = $1 AND +sort_time >= $2 ORDER BY +sort_time, seq`, a.source, scope.Since.UnixMicro())
		for chunk := range slices.Chunk(seqs, limit) {
			events, _, _ := a.readExpected(task.Reader, scope, `WHERE e.seq = ANY($3) ORDER BY +e.sort_time, e.seq`, chunk)
			if task.Err() != nil {
				break
			} else if more, err := each(events); !more || err != nil {
				return err
			}
		}
		return task.Err()
	}
	for after, read := (queue.Place{Time: scope.Since.UnixMicro() - 1, Seq: math.MaxInt64}), limit; read == limit; {
		var events []queue.Facts
		events, after, read = a.readExpected(task.Reader, scope,
			`INDEXED BY events_by_time WHERE (e.sort_time, e.seq) > ($3, $4) ORDER BY e.sort_time, e.seq LIMIT $5`, after.Time, after.Seq, limit)
		if task.Err() != nil {
			break
		} else if more, err := each(events); !more || err != nil {
			return err
		}
	}
	return task.Err()
}

// readExpected returns those that a scope expects of the events e that the end of a query picks, whose
// parameters begin at $3. It also returns the place of the last event that it read, and how many it read.
func (a Audits) readExpected(r *db.Reader, scope Scope, which string, parameters ...any) (events []queue.Facts, last queue.Place, read int) {
	args := append(db.Args{a.source, a.destination}, parameters...)
	// This goes in the SELECT list. In the WHERE clause it would make PostgreSQL expect few rows, and sort them all.
	expected := `e.source = $1 AND ` + scope.covers(&args) + ` AND ` + scope.shouldHave(&args)
	var f queue.Facts
	var requested sql.NullBool
	places := []any{&last.Time, &last.Seq, &f.ID, &f.Type, &requested}
	r.Query(func(row db.Row) error {
		err := row.Scan(places...)
		if read++; requested.Valid {
			f.Seq, f.Time, f.Requested = last.Seq, time.UnixMicro(last.Time).UTC(), requested.Bool
			events = append(events, f)
		}
		return err
	}, `SELECT e.sort_time, e.seq, e.id, coalesce(e.type, ''), CASE WHEN `+expected+` THEN `+queue.OfDelivery(`requested`, queue.NumberOf)+` IS TRUE END
		FROM events e `+which, args...)
	return events, last, read
}

// HasType reports whether has is true of any event of a type. It begins with the newest.
func (a Audits) HasType(ctx context.Context, name string, has func(id string) bool) (found bool, _ error) {
	task, index, order := a.db.Task(ctx), `events_by_type`, `seq`
	if db.IsSmallSource(task.Reader, a.source) {
		index, order = `events_by_arrival`, `e.arrival`
	}
	for before, read := int64(math.MaxInt64), db.RowsPerWrite; read == db.RowsPerWrite && !found; {
		read = 0
		task.Query(func(row db.Row) error {
			var id string
			err := row.Scan(&before, &id)
			if read, found = read+1, err == nil && has(id); found {
				return db.ErrEnough
			}
			return err
		}, `SELECT `+order+`, id FROM events e INDEXED BY `+index+` WHERE type IS NOT DISTINCT FROM $2 AND source = $1 AND `+order+` < $3 ORDER BY 1 DESC LIMIT $4`,
			a.source, db.OrNull(name), before, db.RowsPerWrite)
	}
	return found, task.Err()
}

// Confirmed returns those of seqs that are older than a list's start, and that the application had at
// an earlier audit or round. The last whole audit counts only for what its filter took. The list must also
// overlap it, because otherwise the application's table may have been emptied since.
func (a Audits) Confirmed(ctx context.Context, seqs []int64, start time.Time, grace time.Duration) (map[int64]bool, error) {
	task, confirmed := a.db.Task(ctx), map[int64]bool{}
	var until time.Time
	var took queue.Filter
	task.Query(db.Into(db.Time(&until), db.Time(&took.Since), db.Texts(&took.Types), db.Texts(&took.ExceptTypes), &took.Subscription),
		`SELECT complete_until, complete_since, types, except_types, subscription FROM audits WHERE source = $1 AND destination = $2`, a.source, a.destination)
	for chunk := range slices.Chunk(seqs, db.RowsPerRead) {
		args := db.Args{a.source, a.destination, chunk, start.UnixMicro(), start.Before(until), db.Stamp(until.Add(grace)), took.Since.UnixMicro()}
		wasAudited := `$5 AND e.received_at <= $6 AND +e.sort_time >= $7 AND ` + took.TypeCondition(&args)
		for _, seq := range db.Column[int64](task.Reader, `SELECT seq FROM events e WHERE seq = ANY($3) AND +e.sort_time < $4 AND NOT `+IsLacking(`destination = $2`)+` AND coalesce(`+
			queue.OfDelivery(`CASE WHEN state = 'confirmed' THEN true WHEN lacked OR state <> 'accepted' THEN false END`, queue.NumberOf)+`, `+wasAudited+`)`, args...) {
			confirmed[seq] = true
		}
	}
	return confirmed, task.Err()
}

// Unconfirmed returns the seqs of the events for which has is true, and whose deliveries are open or were sent because they were lacking.
func (a Audits) Unconfirmed(ctx context.Context, has func(id string) bool) (seqs []int64, _ error) {
	task := a.db.Task(ctx)
	// Each condition has an index. One query for them all would read every destination's deliveries.
	for _, these := range []string{
		`state = 'pending'`, `state = 'waiting'`, `state = 'dead'`, `state = 'held'`, `state = 'lacking'`, `state = 'ignored' AND lacked`,
		`ask_at IS NOT NULL AND state IN ('unasked', 'accepted')`, queue.IsAbsent + ` AND state = 'accepted' AND ask_at IS NULL`,
	} {
		task.Query(func(row db.Row) error {
			var seq int64
			var id string
			err := row.Scan(&seq, &id)
			if has(id) {
				seqs = append(seqs, seq)
			}
			return err
		}, `SELECT d.seq, e.id FROM deliveries d CROSS JOIN events e ON e.seq = d.seq WHERE destination = `+queue.NumberOf+` AND `+these, a.source, a.destination)
	}
	slices.Sort(seqs)
	return slices.Compact(seqs), task.Err()
}
