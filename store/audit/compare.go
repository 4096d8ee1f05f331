package audit

import (
	"context"
	"slices"
	"time"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// A Scope is the events that an audit covers.
type Scope struct {
	// Since is inclusive, and zero for all of history. Until is exclusive, and zero selects nothing. An
	// event that arrived before Until is included even if it is dated later.
	Since, Until time.Time
	// Types are globs that narrow the audit.
	Types []string
	// Filter says what the destination should have: its types, but no test message, erased event or expired one.
	Filter queue.Filter
	// LastArrival leaves out the events that arrive during the audit, as the application may not have been asked about them.
	LastArrival int64
}

// LastArrival returns that of the source's latest event.
func (a Audits) LastArrival(ctx context.Context) (int64, error) {
	task := a.db.Task(ctx)
	return db.Value[int64](task.Reader, `SELECT `+db.LastArrival(`$1`), a.source), task.Err()
}

// A Count is how many events the destination should have, and the times of the first and the last.
type Count struct {
	Events      int
	First, Last time.Time
}

// Count counts the events of a scope.
func (a Audits) Count(ctx context.Context, scope Scope) (c Count, _ error) {
	task, args := a.db.Task(ctx), db.Args{a.source, a.destination}
	expected := scope.covers(&args) + ` AND ` + scope.shouldHave(&args)
	task.Query(db.Into(&c.Events, db.Earliest(&c.First), db.Earliest(&c.Last)),
		`SELECT count(*), min(sort_time), max(sort_time) FROM events e INDEXED BY events_by_arrival WHERE e.source = $1 AND `+expected, args...)
	return c, task.Err()
}

// A Comparison is what [Audits.Compare] found.
type Comparison struct {
	// Absent has the seqs of the events that the destination should have and doesn't, in order.
	Absent []int64
	// Earlier has the seqs of the events outside the scope that an earlier audit found lacking, and that are still absent.
	Earlier []int64
}

// Compare calls has with every ID of the source. It only reads.
func (a Audits) Compare(ctx context.Context, scope Scope, has func(id string) bool) (c Comparison, _ error) {
	task := a.db.Task(ctx)
	args := db.Args{a.source, a.destination}
	covered, expected := scope.covers(&args), scope.shouldHave(&args)

	// Scanning the index of IDs is far faster than scanning the rows.
	var absent []int64
	task.Fail(a.EachID(ctx, func(id string, seq int64) {
		if !has(id) {
			absent = append(absent, seq)
		}
	}))
	slices.Sort(absent)
	for chunk := range slices.Chunk(absent, db.RowsPerWrite) {
		args := slices.Clone(args)
		these := args.Add(chunk)
		task.Query(func(row db.Row) error {
			seq, isCovered := int64(0), false
			err := row.Scan(&isCovered, &seq)
			if isCovered {
				c.Absent = append(c.Absent, seq)
			} else {
				c.Earlier = append(c.Earlier, seq)
			}
			return err
		}, `SELECT `+covered+`, seq FROM events e
			WHERE seq = ANY(`+these+`) AND `+expected+` AND (`+covered+` OR `+IsLacking(`destination = $2`)+`) ORDER BY seq`, args...)
	}
	return c, task.Err()
}

// covers is the condition that events e are in the span, are of the audit's types, and arrived in time.
func (s Scope) covers(args *db.Args) string {
	if s.Until.IsZero() {
		return `false`
	}
	return `coalesce(e.arrival, 0) <= ` + args.Add(s.LastArrival) + ` AND +e.sort_time >= ` + args.Add(s.Since.UnixMicro()) +
		` AND (+e.sort_time < ` + args.Add(s.Until.UnixMicro()) + ` OR e.received_at < ` + args.Add(db.Stamp(s.Until)) + `) AND ` + queue.Filter{Types: s.Types}.TypeCondition(args)
}

// shouldHave returns a SQL condition that the destination should have events e. An
// unsent event that is already past MaxAge counts as expired.
func (s Scope) shouldHave(args *db.Args) string {
	condition := `NOT e.test AND e.removed IS DISTINCT FROM 'erased' AND ` + s.Filter.TypeCondition(args) + `
		AND e.seq NOT IN (SELECT seq FROM deliveries WHERE destination = ` + queue.NumberOf + ` AND state = 'expired')`
	if s.Filter.MaxAge > 0 {
		condition += ` AND NOT (e.sort_time < ` + args.Add(time.Now().Add(-s.Filter.MaxAge).UnixMicro()) + ` AND coalesce(
			(SELECT state IN ('unasked', 'pending', 'waiting') AND NOT requested FROM deliveries WHERE seq = e.seq AND destination = ` + queue.NumberOf + `), ` + s.Filter.Condition(args) + `))`
	}
	return condition
}

// EachID calls each with the ID and the seq of every event of the source.
func (a Audits) EachID(ctx context.Context, each func(id string, seq int64)) error {
	var id string
	var seq int64
	task, places := a.db.Task(ctx), []any{&id, &seq}
	for after, read := `>=`, db.RowsPerRead; read == db.RowsPerRead; after = `>` {
		read = 0
		task.Query(func(row db.Row) error {
			err := row.Scan(places...)
			if read++; err == nil {
				each(id, seq)
			}
			return err
		}, `SELECT id, seq FROM events WHERE source = $1 AND id `+after+` $2 ORDER BY id LIMIT $3`, a.source, id, db.RowsPerRead)
	}
	return task.Err()
}
