package queue

import (
	"context"
	"time"

	"github.com/catchup/catchup/store/internal/db"
)

// Records says how an application's own records are asked. Its zero value means that there are none.
type Records struct {
	// Name tells them from other records. It holds no secret.
	Name string
	// For is how long the application remembers an event, and Grace how long it may take to get and record one.
	For, Grace time.Duration
	// Key, unless empty, is the dotted path to the value in a payload that is looked for in place of the event's ID.
	Key string
}

// HasRecords reports whether the application is asked.
func (s Settings) HasRecords() bool { return s.Records.Name != "" }

// asStored cuts its durations to what the database keeps of them.
func (r Records) asStored() Records {
	r.For, r.Grace = r.For.Truncate(time.Microsecond), r.Grace.Truncate(time.Microsecond)
	return r
}

// configureRecords saves new settings for asking, and schedules a new check of every delivery that they may affect.
func configureRecords(t *db.Tx, d Destination, r Records) {
	t.Exec(`UPDATE destinations SET records = $2, have_for = $3, have_grace = $4, have_key = $5 WHERE number = $1`,
		d.Number, r.Name, r.For.Microseconds(), r.Grace.Microseconds(), r.Key)
	if r.Name == "" {
		stopAsking(t, d.Number)
		t.Exec(`UPDATE destinations SET checked_at = NULL, complete_until = NULL WHERE number = $1`, d.Number)
		setUnchecked(t, d.Source, d.Name, false, "")
		return
	}
	if r.Key != d.Records.Key {
		t.Exec(`UPDATE destinations SET checked_at = NULL WHERE number = $1`, d.Number) // the first round saves every key
		t.Exec(`UPDATE OR FAIL deliveries SET record_key = NULL WHERE destination = $1 AND record_key IS NOT NULL`, d.Number)
		t.Exec(`UPDATE OR FAIL deliveries SET confirmed_at = NULL WHERE destination = $1 AND confirmed_at IS NOT NULL`, d.Number)
	}
	t.Exec(`UPDATE deliveries INDEXED BY deliveries_to_ask SET ask_at = ask_at + $2 WHERE destination = $1 AND ask_at IS NOT NULL AND state IN ('unasked', 'accepted')`,
		d.Number, (r.Grace - d.Records.Grace).Microseconds())
	for _, state := range []State{Pending, Waiting, Dead, Held, Ignored, Lacking} { // one at a time, so that its index is used
		t.Exec(`UPDATE OR FAIL deliveries SET ask_at = $2 WHERE destination = $1 AND state = '`+string(state)+`'`, d.Number, t.Now.UnixMicro())
	}
}

// These are the times of the oldest such events of the source $1 at the destination $2.
const (
	oldestHeld    = `(SELECT min(+sort_time) FROM deliveries INDEXED BY deliveries_held WHERE destination = ` + NumberOf + ` AND state = 'held')`
	oldestLacking = `(SELECT min(+e.sort_time) FROM lacking l CROSS JOIN events e ON e.seq = l.seq WHERE l.source = $1 AND l.destination = $2)`
	oldestGone    = `(SELECT min(+sort_time) FROM deliveries INDEXED BY deliveries_held WHERE destination = ` + NumberOf + ` AND state = 'confirmed' AND reason = 'gone')`
)

// ReadCompleteUntil returns the destination's CompleteUntil, or the time of an older event that was found absent since its last round.
func ReadCompleteUntil(r *db.Reader, d Destination) time.Time {
	until := d.CompleteUntil
	if !until.IsZero() {
		r.Query(db.Into(db.Earliest(&until), db.Earliest(&until), db.Earliest(&until)), `SELECT `+oldestHeld+`, `+oldestLacking+`, `+oldestGone, d.Source, d.Name)
	}
	return until
}

// EndRound saves when the records were read, and up to when they are complete. That is the oldest event that they
// may lack, or readUntil if that is earlier. A zero readUntil means that nothing is known.
func (q Queue) EndRound(ctx context.Context, at, readUntil time.Time) error {
	task, until := q.db.Task(ctx), readUntil
	task.Query(db.Into(db.Earliest(&until), db.Earliest(&until), db.Earliest(&until)), `SELECT `+oldestHeld+`, `+oldestLacking+`,
		(SELECT min(sort_time) FROM deliveries INDEXED BY deliveries_to_ask WHERE destination = `+NumberOf+` AND ask_at IS NOT NULL AND state <> 'ignored')`, q.source, q.name)
	if readUntil.IsZero() {
		until = readUntil
	}
	task.Write(q.source, func(t *db.Tx) {
		t.Exec(`UPDATE destinations SET checked_at = $3, complete_until = $4 WHERE source = $1 AND name = $2`, q.source, q.name, db.Stamp(at), db.Stamp(until))
		t.Exec(`UPDATE deliveries INDEXED BY deliveries_held SET reason = NULL WHERE destination = `+NumberOf+` AND state = 'confirmed' AND reason = 'gone'`, q.source, q.name)
		setUnchecked(t, q.source, q.name, false, "")
	})
	return task.Err()
}

// LookWrong begins the cause where the records answer, but have lost all that they had.
const LookWrong = "they look wrong"

// An Unchecked is why a destination's records, or an audit's list, can't be relied on.
type Unchecked struct {
	Destination string
	ByAudit     bool
	Since       time.Time
	Cause       string
}

// ReadUnchecked returns why each of a source's destinations is unchecked, for those that are.
func ReadUnchecked(r *db.Reader, source string) []Unchecked {
	return db.All(r, func(row db.Row, u *Unchecked) error {
		return row.Scan(&u.Destination, &u.ByAudit, db.Time(&u.Since), &u.Cause)
	},
		`SELECT destination, by_audit, since, cause FROM unchecked WHERE source = $1 ORDER BY destination, by_audit`, source)
}

// IsUnchecked reports whether the latest round found that the records can't be relied on.
func (q Queue) IsUnchecked(ctx context.Context) (bool, error) {
	task := q.db.Task(ctx)
	return db.Value[bool](task.Reader, `SELECT true FROM unchecked WHERE source = $1 AND destination = $2 AND NOT by_audit`, q.source, q.name), task.Err()
}

// SetUnchecked records why the records, or an audit's list, can't be relied on. An empty cause ends that.
func (q Queue) SetUnchecked(ctx context.Context, byAudit bool, cause string) error {
	return q.db.Write(ctx, q.source, func(t *db.Tx) { setUnchecked(t, q.source, q.name, byAudit, cause) })
}

func setUnchecked(t *db.Tx, source, name string, byAudit bool, cause string) {
	if cause == "" {
		t.Exec(`DELETE FROM unchecked WHERE source = $1 AND destination = $2 AND by_audit = $3`, source, name, byAudit)
		return
	}
	t.Exec(`INSERT INTO unchecked (source, destination, by_audit, since, cause) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (source, destination, by_audit) DO UPDATE SET cause = $5`, source, name, byAudit, db.Stamp(t.Now), cause)
}

// DismissUnchecked clears the notice unchecked for one of a source's destinations or, with
// "", for all. Events that were gone from their records are held.
func DismissUnchecked(t *db.Tx, source, name string) int {
	for _, d := range ReadDestinations(t.Reader, source) {
		if name == "" || d.Name == name {
			holdGone(t, d.Number)
		}
	}
	return t.Count(`DELETE FROM unchecked WHERE source = $1 AND $2 IN ('', destination)`, source, name)
}

// A Hold is some events of one type that are held for one reason.
type Hold struct {
	Reason Reason
	Type   string
	Events int
	// Since is when the first of them was held.
	Since time.Time
}

// A Standing counts the deliveries that the records don't have.
type Standing struct {
	// Unasked wait for their grace or for an answer, and Unconfirmed were accepted and are yet to be asked about.
	Unasked, Unconfirmed int
	Holds                []Hold
	// HadNone means that the records have never had any event.
	HadNone bool
}

// Held counts the events of all the holds.
func (s Standing) Held() (events int) {
	for _, hold := range s.Holds {
		events += hold.Events
	}
	return events
}

// Standing counts the queue's unconfirmed deliveries. It includes only the holds that began at or after heldSince.
func (q Queue) Standing(ctx context.Context, heldSince time.Time) (Standing, error) {
	task := q.db.Task(ctx)
	return ReadStanding(task.Reader, ReadDestination(task.Reader, q.source, q.name), heldSince), task.Err()
}

// ReadStanding is [Queue.Standing] for the other packages of the store.
func ReadStanding(r *db.Reader, d Destination, heldSince time.Time) (s Standing) {
	if d.HasRecords() {
		r.Query(db.Into(&s.Unasked, &s.Unconfirmed), `SELECT count(*) FILTER (WHERE state = 'unasked'), count(*) FILTER (WHERE state = 'accepted')
			FROM deliveries INDEXED BY deliveries_to_ask WHERE destination = $1 AND ask_at IS NOT NULL`, d.Number)
		s.HadNone = !db.Value[bool](r, `SELECT true FROM record_types WHERE destination = $1 AND had LIMIT 1`, d.Number)
	}
	s.Holds = db.All(r, func(row db.Row, h *Hold) error { return row.Scan(&h.Reason, &h.Type, &h.Events, db.Earliest(&h.Since)) },
		`SELECT reason, coalesce(held_type, ''), count(*), min(queued_at) FROM deliveries INDEXED BY deliveries_held
		WHERE destination = $1 AND state = 'held' AND queued_at >= $2 GROUP BY reason, held_type ORDER BY reason, held_type`, d.Number, heldSince.UnixMicro())
	return s
}
