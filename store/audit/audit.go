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

// Audits are those of one source at one destination, which need not be one that catchup forwards to.
type Audits struct {
	db                  *db.DB
	source, destination string
}

// New is for package store.
func New(d *db.DB, source, destination string) Audits { return Audits{d, source, destination} }

// IsLacking is the condition that an audit found events e lacking, at a destination that meets another condition.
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

// Record replaces the latest audit. It takes the seqs of all the events that are to stand as lacking,
// and passes over those that the destination has accepted since s.At, which its list could not have held.
// The new ones are written before the old ones go, so being cut short hides none.
func (a Audits) Record(ctx context.Context, s Summary, lacking []int64) error {
	task, lacking := a.db.Task(ctx), slices.Sorted(slices.Values(lacking))
	former := slices.DeleteFunc(a.readLacking(task.Reader), func(seq int64) bool { _, found := slices.BinarySearch(lacking, seq); return found })
	summarise := func(t *db.Tx) {
		t.Exec(`INSERT INTO audits (source, destination, audited_at, since, until, expected, lacking) VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (source, destination) DO UPDATE SET audited_at = $3, since = $4, until = $5, expected = $6, lacking = $7`,
			a.source, a.destination, db.Stamp(s.At), db.Stamp(s.Since), db.Stamp(s.Until), s.Expected, s.Lacking)
	}
	for chunk := range slices.Chunk(lacking, db.RowsPerWrite) {
		task.Write(a.source, func(t *db.Tx) {
			t.Exec(`INSERT INTO lacking (seq, destination, source) SELECT seq, $2, source FROM events e
				WHERE seq = ANY($3) AND removed IS DISTINCT FROM 'erased'
					AND (SELECT count(*) FROM attempts WHERE seq = e.seq AND destination = `+queue.NumberOf+` AND accepted AND ended_at > $4) = 0
				ON CONFLICT DO NOTHING`, a.source, a.destination, chunk, db.Stamp(s.At))
			summarise(t)
		})
	}
	for chunk := range slices.Chunk(former, db.RowsPerWrite) {
		task.Write(a.source, func(t *db.Tx) {
			t.Exec(`DELETE FROM lacking WHERE seq = ANY($1) AND destination = $2`, chunk, a.destination)
		})
	}
	task.Write(a.source, summarise)
	return task.Err()
}

// Lacking returns the seqs of the events that stand as lacking, in order, and whether any of them could be sent now.
func (a Audits) Lacking(ctx context.Context) (seqs []int64, anyDue bool, _ error) {
	task := a.db.Task(ctx)
	anyDue = db.Value[bool](task.Reader, `SELECT true FROM lacking l WHERE source = $1 AND destination = $2 AND (
		SELECT state = 'pending' OR (state = 'waiting' AND due <= $3) FROM deliveries
		WHERE seq = l.seq AND destination = (SELECT number FROM destinations WHERE source = $1 AND name = $2 AND disabled_at IS NULL)
	) LIMIT 1`, a.source, a.destination, time.Now().UnixMicro())
	return a.readLacking(task.Reader), anyDue, task.Err()
}

func (a Audits) readLacking(r *db.Reader) []int64 {
	return db.Column[int64](r, `SELECT seq FROM lacking WHERE source = $1 AND destination = $2 ORDER BY seq`, a.source, a.destination)
}

// Resend has these events sent again, as far as they still stand as lacking and have a payload. It returns how many are
// to be sent, and how many it left alone because they wait for a retry. With dryRun it only counts, as if they all stood.
func (a Audits) Resend(ctx context.Context, seqs []int64, dryRun bool) (resent, waiting int, _ error) {
	task := a.db.Task(ctx)
	for chunk := range slices.Chunk(seqs, db.RowsPerWrite) {
		var found resendable
		if dryRun {
			found = a.readResendable(task.Reader, chunk, true)
		} else {
			task.Write(a.source, func(t *db.Tx) {
				found = a.readResendable(t.Reader, chunk, false)
				// A pending one keeps its version: it may be in flight, and would then go twice.
				t.Exec(`UPDATE deliveries SET requested = true WHERE seq = ANY($3) AND destination = `+queue.NumberOf, a.source, a.destination, found.pending)
				queue.Request(t, a.source, a.destination, found.others)
			})
		}
		if task.Err() != nil {
			break
		}
		resent, waiting = resent+len(found.pending)+len(found.others), waiting+found.waiting
	}
	return resent, waiting, task.Err()
}

// resendable sorts events by the state of their deliveries.
type resendable struct {
	pending, others []int64
	waiting         int
}

func (a Audits) readResendable(r *db.Reader, seqs []int64, asIfLacking bool) (found resendable) {
	states := queue.ReadStates(r, a.source, a.destination, seqs)
	for _, seq := range db.Column[int64](r, `SELECT seq FROM events e WHERE seq = ANY($1) AND payload IS NOT NULL AND ($3 OR `+IsLacking(`destination = $2`)+`)`,
		seqs, a.destination, asIfLacking) {
		switch states[seq] {
		case queue.Pending:
			found.pending = append(found.pending, seq)
		case queue.Waiting:
			found.waiting++
		default:
			found.others = append(found.others, seq)
		}
	}
	return found
}
