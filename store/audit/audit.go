// Package audit compares one source's events with what one destination has, and keeps
// the events that stand as lacking there. It may change in any release.
package audit

import (
	"context"
	"slices"
	"time"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// Audits holds the audits of one source at one destination. catchup need not forward to that destination.
type Audits struct {
	db                  *db.DB
	source, destination string
}

// New is for package store.
func New(d *db.DB, source, destination string) Audits { return Audits{d, source, destination} }

// IsLacking returns a SQL condition that events e are lacking at a destination that meets condition.
func IsLacking(condition string) string {
	return `coalesce((SELECT true FROM lacking WHERE seq = e.seq AND ` + condition + ` LIMIT 1), false)`
}

// A Summary is what is kept of the latest audit.
type Summary struct {
	At time.Time
	// Since and Until are the span that it vouches for.
	Since, Until      time.Time
	Expected, Lacking int
}

// AddLacking marks events as lacking. The lacking ones stay so until the destination accepts them, and the dropped ones
// until it lists them. It skips lacking events that were accepted after at, as the list was made before that.
// An acceptance that is dated in the future proves nothing.
func (a Audits) AddLacking(ctx context.Context, at time.Time, lacking, dropped []int64) error {
	task := a.db.Task(ctx)
	for isDropped, seqs := range map[bool][]int64{false: lacking, true: dropped} {
		for chunk := range slices.Chunk(seqs, db.RowsPerWrite) {
			task.Write(a.source, func(t *db.Tx) {
				t.Exec(`INSERT INTO lacking AS l (seq, destination, source, dropped) SELECT seq, $2, source, $5 FROM events e
					WHERE seq = ANY($3) AND removed IS DISTINCT FROM 'erased'
						AND ($5 OR (SELECT count(*) FROM attempts WHERE seq = e.seq AND destination = `+queue.NumberOf+` AND accepted AND ended_at > $4 AND ended_at < $6) = 0)
					ON CONFLICT (seq, destination) DO UPDATE SET dropped = (l.dropped OR $5)`, a.source, a.destination, chunk, db.Stamp(at), isDropped, db.Stamp(t.Now.Add(time.Hour)))
			})
		}
	}
	return task.Err()
}

// Record replaces the latest audit, and clears any refusal. Lacking events that aren't in standing are cleared too, unless
// rounds are still asking about them. whole is nil unless the audit covered all that this filter takes.
func (a Audits) Record(ctx context.Context, s Summary, whole *queue.Filter, standing []int64) error {
	task, standing := a.db.Task(ctx), slices.Sorted(slices.Values(standing))
	former := slices.DeleteFunc(db.Column[int64](task.Reader, `SELECT seq FROM lacking WHERE source = $1 AND destination = $2`, a.source, a.destination),
		func(seq int64) bool { _, found := slices.BinarySearch(standing, seq); return found })
	for chunk := range slices.Chunk(former, db.RowsPerWrite) {
		task.Write(a.source, func(t *db.Tx) {
			t.Exec(`DELETE FROM lacking AS e WHERE seq = ANY($3) AND destination = $2 AND `+
				queue.OfDelivery(`state = 'lacking' AND ask_at IS NOT NULL`, queue.NumberOf)+` IS NOT TRUE`, a.source, a.destination, chunk)
		})
	}
	task.Write(a.source, func(t *db.Tx) {
		t.Exec(`INSERT INTO audits (source, destination, audited_at, since, until, expected, lacking) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (source, destination) DO UPDATE SET audited_at = $3, since = $4, until = $5, expected = $6, lacking = $7`,
			a.source, a.destination, db.Stamp(s.At), db.Stamp(s.Since), db.Stamp(s.Until), s.Expected, s.Lacking)
		if whole != nil {
			t.Exec(`UPDATE audits SET complete_until = until, complete_since = $3, types = $4, except_types = $5, subscription = $6 WHERE source = $1 AND destination = $2`,
				a.source, a.destination, db.Stamp(whole.Since), db.JSONArray(whole.Types), db.JSONArray(whole.ExceptTypes), whole.Subscription.AsStored())
		}
		t.Exec(`DELETE FROM unchecked WHERE source = $1 AND destination = $2 AND by_audit`, a.source, a.destination)
	})
	return task.Err()
}

// Progress counts those of some events that the destination has accepted or confirmed, and reports whether any other could be sent now.
func (a Audits) Progress(ctx context.Context, seqs []int64) (accepted int, anyDue bool, _ error) {
	task := a.db.Task(ctx)
	for chunk := range slices.Chunk(seqs, db.RowsPerRead) {
		var more, due int
		task.Query(db.Into(&more, &due), `SELECT count(*) FILTER (WHERE state IN ('accepted', 'confirmed')),
				count(*) FILTER (WHERE (state IN ('unasked', 'pending') OR (state = 'waiting' AND due <= $4)) AND (SELECT disabled_at FROM destinations WHERE number = destination) IS NULL)
			FROM deliveries WHERE seq = ANY($3) AND destination = `+queue.NumberOf, a.source, a.destination, chunk, time.Now().UnixMicro())
		accepted, anyDue = accepted+more, anyDue || due > 0
	}
	return accepted, anyDue, task.Err()
}
