package store

import (
	"context"
	"database/sql"
	"slices"
	"time"
)

// An Attempt is one try at handing an event to the application.
type Attempt struct {
	Seq int64
	// Number counts the event's attempts from 1.
	Number   int
	EndedAt  time.Time
	Accepted bool
	// Status is a failure's HTTP status, or 0, and Detail its error or an excerpt of the answer.
	Status int
	Detail string

	// Failures and RetryAt are for [Store.RecordAttempts] alone, and aren't read back. They are the failures
	// since the event last became owed, this one included, and when the next attempt is due: zero makes it dead.
	Failures int
	RetryAt  time.Time
}

// RecordAttempts saves attempts at source's events, and what follows from them, in one transaction.
func (s *Store) RecordAttempts(ctx context.Context, source string, attempts []Attempt) error {
	return s.write(ctx, func(t *tx) error {
		erased, err := t.erasedMeanwhile(attempts)
		if err != nil {
			return err
		}
		var accepted, dead, waiting []int64
		for _, a := range attempts {
			if slices.Contains(erased, a.Seq) {
				a.Detail, a.RetryAt = "", time.Time{}
			}
			if err := t.recordAttempt(source, a); err != nil {
				return err
			}
			switch {
			case a.Accepted:
				accepted = append(accepted, a.Seq)
			case a.RetryAt.IsZero():
				dead = append(dead, a.Seq)
			default:
				waiting = append(waiting, a.Seq)
			}
		}
		for state, seqs := range map[Handoff][]int64{HandoffAccepted: accepted, HandoffDead: dead, HandoffWaiting: waiting} {
			if err := t.setHandoff(state, seqs); err != nil {
				return err
			}
		}
		return nil
	})
}

// erasedMeanwhile finds the failed attempts whose subjects were erased while they were under way.
func (t *tx) erasedMeanwhile(attempts []Attempt) (erased []int64, err error) {
	var failed []int64
	for _, a := range attempts {
		if !a.Accepted {
			failed = append(failed, a.Seq)
		}
	}
	if len(failed) > 0 {
		err = t.query(appendTo(&erased), `SELECT seq FROM events WHERE seq = ANY($1) AND payload IS NULL`, failed)
	}
	return erased, err
}

func (t *tx) recordAttempt(source string, a Attempt) error {
	err := t.exec(`INSERT INTO attempts (seq, number, ended_at, accepted, status, detail) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT DO NOTHING`,
		a.Seq, a.Number, stamp(a.EndedAt), a.Accepted, sql.NullInt64{Int64: int64(a.Status), Valid: a.Status != 0}, orNull(a.Detail))
	if err != nil || a.RetryAt.IsZero() {
		return err
	}
	return t.exec(`INSERT INTO retries (seq, source, due, failures, replayed) VALUES ($1, $2, $3, $4, false)
		ON CONFLICT (seq) DO UPDATE SET due = $3, failures = $4`, a.Seq, source, a.RetryAt.UnixMicro(), a.Failures)
}

func (t *tx) setHandoff(state Handoff, seqs []int64) error {
	if len(seqs) == 0 {
		return nil
	}
	err := t.exec(`UPDATE OR FAIL events SET handoff = $1
		WHERE seq = ANY($2) AND (payload IS NOT NULL OR $1 = 'done')`, string(state), seqs)
	if err == nil && state != HandoffWaiting {
		err = t.exec(`DELETE FROM retries WHERE seq = ANY($1)`, seqs)
	}
	return err
}
