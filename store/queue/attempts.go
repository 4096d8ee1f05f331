package queue

import (
	"context"
	"slices"
	"time"

	"github.com/catchup/catchup/store/internal/db"
)

// A long outage would add attempts without end, so a delivery keeps only its first and its latest ones.
const firstAttemptsKept, latestAttemptsKept = 10, 40

// An Attempt is one request of a delivery.
type Attempt struct {
	// Number counts the delivery's attempts from 1.
	Number   int
	EndedAt  time.Time
	Accepted bool
	// Status is a failure's HTTP status, or 0, and Detail its error or an excerpt of the answer.
	Status int
	Detail string
}

// An Outcome is an attempt, and what follows from it for its delivery and the destination.
type Outcome struct {
	Attempt
	// Seq and Version are those of the [Delivery].
	Seq, Version int64
	// Failures is how many retries the delivery has used. RetryAt is when the next is due, and zero makes the delivery dead.
	Failures int
	RetryAt  time.Time
	// Outage blames the destination for the failure. Its next success then makes the delivery due.
	Outage bool
	// Unanswered means that the request may have reached the application, which gave no answer in time.
	Unanswered bool
	// PauseUntil, unless zero, pauses all sending to the destination until then. Disable stops it until it is enabled again.
	PauseUntil time.Time
	Disable    bool
	// Expired means that no request was made, because the event is past [Filter.MaxAge].
	Expired bool
	// AskFirst means that no request was made, because the records must be asked again first.
	AskFirst bool
}

// Record saves outcomes in one transaction. They are in the order in which their attempts ended.
func (q Queue) Record(ctx context.Context, outcomes []Outcome) error {
	// A success ends the outage for the failures before it, and not for those after.
	afterSuccess := 0
	var accepted []int64
	for i, o := range outcomes {
		if o.Accepted {
			afterSuccess, accepted = i+1, append(accepted, o.Seq)
		}
	}
	before, after := outcomes[:afterSuccess], outcomes[afterSuccess:]
	return q.db.Write(ctx, q.source, func(t *db.Tx) {
		d := ensureDestination(t, q.source, q.name)
		record(t, d, before)
		if len(before) > 0 && (!d.DownSince.IsZero() || slices.ContainsFunc(before, func(o Outcome) bool { return o.Outage })) {
			endOutage(t, d)
		}
		if len(before) > 0 {
			EndRefusal(t, d)
		}
		record(t, d, after)
		endLacking(t, d, accepted)
	})
}

// endLacking clears the accepted events that an audit found lacking. Their deliveries remember
// it, or a later audit would assume that the application once had them.
func endLacking(t *db.Tx, d Destination, accepted []int64) {
	if lacksAny(t, d) {
		ended := db.Column[int64](t.Reader, `DELETE FROM lacking WHERE seq = ANY($1) AND destination = $2 AND NOT dropped RETURNING seq`, accepted, d.Name)
		t.Exec(`UPDATE deliveries SET lacked = true WHERE seq = ANY($1) AND destination = $2`, ended, d.Number)
	}
}

// lacksAny spares the usual destination, which lacks nothing, a look-up for each event.
func lacksAny(t *db.Tx, d Destination) bool {
	return db.Value[bool](t.Reader, `SELECT true FROM lacking WHERE source = $1 AND destination = $2 LIMIT 1`, d.Source, d.Name)
}

func record(t *db.Tx, d Destination, outcomes []Outcome) {
	destination := d.Number
	for _, o := range outcomes {
		if !o.Expired && !o.AskFirst && !o.Accepted {
			addFailure(t, destination, o)
			t.Exec(`UPDATE destinations SET last_status = $2 WHERE number = $1`, destination, o.Status)
		}
		if o.Failures == 1 && o.Number > 0 && !o.Outage && !o.Accepted { // one event's retries say nothing of the destination
			t.Exec(`UPDATE destinations SET refused = refused + 1, refusing_since = coalesce(refusing_since, $2) WHERE number = $1`, destination, db.Stamp(o.EndedAt))
		}
		if o.AskFirst {
			t.Wake(d.Source)
		}
		if o.Outage {
			t.Exec(`UPDATE destinations SET down_since = $2 WHERE number = $1 AND down_since IS NULL`, destination, db.Stamp(o.EndedAt))
		}
		if !o.PauseUntil.IsZero() {
			t.Exec(`UPDATE destinations SET paused_until = $2 WHERE number = $1 AND (paused_until IS NULL OR paused_until < $2)`, destination, db.Stamp(o.PauseUntil))
		}
		if o.Disable {
			t.Exec(`UPDATE destinations SET disabled_at = $2 WHERE number = $1 AND disabled_at IS NULL`, destination, db.Stamp(o.EndedAt))
		}
	}
	addSuccesses(t, destination, outcomes)
	settle(t, d, outcomes)
}

// addFailure leaves out the answer if the event was erased meanwhile, as an answer may repeat the payload.
func addFailure(t *db.Tx, destination int64, o Outcome) {
	t.Exec(`INSERT INTO attempts (seq, destination, number, ended_at, accepted, status, detail)
		VALUES ($1, $2, $3, $4, false, nullif($5, 0), (SELECT $6 FROM events WHERE $6 <> '' AND seq = $1 AND payload IS NOT NULL)) ON CONFLICT DO NOTHING`,
		o.Seq, destination, o.Number, db.Stamp(o.EndedAt), o.Status, o.Detail)
	if stale := o.Number - latestAttemptsKept; stale > firstAttemptsKept {
		t.Exec(`DELETE FROM attempts WHERE seq = $1 AND destination = $2 AND number = $3 AND NOT accepted`, o.Seq, destination, stale)
	}
}

// addSuccesses records successful attempts. Those that ended in the same hundredth of
// a second share one statement, and the time of the last.
func addSuccesses(t *db.Tx, destination int64, outcomes []Outcome) {
	var seqs []int64
	successes := slices.DeleteFunc(slices.Clone(outcomes), func(o Outcome) bool { return !o.Accepted })
	for i, o := range successes {
		seqs = append(seqs, o.Seq)
		if rest := successes[i+1:]; len(rest) == 0 || rest[0].Number != o.Number || rest[0].EndedAt.UnixMilli()/10 != o.EndedAt.UnixMilli()/10 {
			t.Exec(`INSERT OR FAIL INTO attempts (seq, destination, number, ended_at, accepted)
				SELECT value, $2, $3, $4, true FROM numbers($1) AS succeeded WHERE true ON CONFLICT DO NOTHING`, seqs, destination, o.Number, db.Stamp(o.EndedAt))
			seqs = nil
		}
	}
}

// endOutage makes the deliveries that waited for an outage due at their events' times, so that they go
// oldest first. It keeps their versions, so that an attempt under way still counts.
func endOutage(t *db.Tx, d Destination) {
	t.Exec(`UPDATE deliveries INDEXED BY deliveries_in_outage SET outage = 'over', due = greatest(least(sort_time, $2), coalesce(busy_until, least(sort_time, $2)))
		WHERE destination = $1 AND outage = 'ongoing'`, d.Number, t.Now.UnixMicro())
	t.Exec(`UPDATE destinations SET down_since = NULL, recoveries = recoveries + 1 WHERE number = $1`, d.Number)
	t.Wake(d.Source)
}

// EndRefusal forgets the destination's failures since its last success.
func EndRefusal(t *db.Tx, d Destination) int {
	return t.Count(`UPDATE destinations SET refused = 0, refusing_since = NULL, last_status = 0 WHERE number = $1 AND refused + last_status > 0`, d.Number)
}

// EndWaits ends any pause or retry wait that is longer than the maximum, as after a clock that was ahead.
func (q Queue) EndWaits(ctx context.Context, maxPause, maxWait time.Duration) error {
	return q.db.Write(ctx, q.source, func(t *db.Tx) {
		t.Exec(`UPDATE destinations SET paused_until = NULL WHERE name = $1 AND paused_until > $2`, q.name, db.Stamp(t.Now.Add(maxPause)))
		t.Exec(`UPDATE deliveries SET due = $3, queued_at = least(queued_at, $3) WHERE destination = `+NumberOf+` AND state = 'waiting' AND due > $4`,
			q.source, q.name, t.Now.UnixMicro(), t.Now.Add(maxWait).UnixMicro())
		Revise(t, q.source, q.name)
	})
}
