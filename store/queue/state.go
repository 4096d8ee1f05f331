package queue

import (
	"database/sql"

	"github.com/catchup/catchup/store/internal/db"
)

// A State is where a delivery stands. This file has every statement that changes one:
//
//	route     no delivery                   -> pending
//	withdraw  pending, waiting              -> no delivery
//	settle    pending, waiting              -> accepted, waiting, dead or expired
//	Request   any, or no delivery           -> waiting
//	Cancel    pending, waiting, dead        -> cancelled
//
// Deliveries are also deleted with their destination, by [Queue.Drop], and with their event.
// Each change raises the delivery's version, and an attempt settles only the version that it was made for.
type State string

// A delivery is pending until its first attempt, and waiting for a retry or a replay.
// A dead or an expired one can be replayed. A cancelled one is never sent by itself.
const (
	Pending   State = "pending"
	Waiting   State = "waiting"
	Accepted  State = "accepted"
	Dead      State = "dead"
	Expired   State = "expired"
	Cancelled State = "cancelled"
)

// StateAt returns SQL for the state of event e's delivery to a destination, or NULL if it has none. It looks the row up by its key.
// A join, or a condition that names the states to find, would let stale statistics choose a scan of the whole queue.
func StateAt(number string) string {
	return `(SELECT state FROM deliveries WHERE seq = e.seq AND destination = ` + number + `)`
}

// queuedAt is the SQL for when events e could first have been sent to the destination $1: at their arrival, or when its filter came to select them.
const queuedAt = `greatest(unix_micro(e.received_at), (SELECT filter_set_at FROM destinations WHERE number = $1))`

// route gives a delivery to each event that the filter selects, from just past the routing mark up to an arrival.
func route(t *db.Tx, d Destination, upTo int64) {
	args := db.Args{d.Number, d.Source, d.RoutedTo, upTo}
	selected := d.Condition(&args)
	routed := t.Count(`INSERT OR FAIL INTO deliveries (seq, destination, state, sort_time, due, queued_at)
		SELECT e.seq, $1, 'pending', e.sort_time, e.sort_time, `+queuedAt+` FROM events e INDEXED BY events_by_arrival
		WHERE e.source = $2 AND e.arrival > $3 AND e.arrival <= $4 AND e.parsed AND `+selected+` ON CONFLICT DO NOTHING`, args...)
	count(t, d.Number, Pending, routed)
}

// withdraw deletes the unsettled deliveries in a range that the filter no longer selects, unless a person asked for them.
func withdraw(t *db.Tx, d Destination, firstSeq, lastSeq int64) {
	args := db.Args{d.Number, firstSeq, lastSeq}
	selected := d.Condition(&args)
	t.Exec(`DELETE FROM deliveries WHERE seq BETWEEN $2 AND $3 AND +destination = $1 AND state NOT IN ('accepted', 'dead', 'expired', 'cancelled')
		AND NOT requested AND NOT (SELECT `+selected+` FROM events e WHERE e.seq = deliveries.seq)`, args...)
}

// A settlement is what an outcome makes of the delivery that has a version.
type settlement struct {
	version  int64
	state    State
	due      sql.NullInt64
	failures int
	outage   sql.NullString
}

func (o Outcome) settlement() settlement {
	s := settlement{version: o.Version, failures: o.Failures}
	switch {
	case o.Accepted:
		s.state = Accepted
	case o.Expired:
		s.state = Expired
	case o.RetryAt.IsZero():
		s.state = Dead
	default:
		s.state, s.due, s.outage = Waiting, sql.NullInt64{Int64: o.RetryAt.UnixMicro(), Valid: true}, sql.NullString{String: "ongoing", Valid: o.Outage}
	}
	return s
}

// settle applies outcomes to their deliveries, with one statement for all that ended alike.
func settle(t *db.Tx, destination int64, outcomes []Outcome) {
	alike := map[settlement][]int64{}
	for _, o := range outcomes {
		alike[o.settlement()] = append(alike[o.settlement()], o.Seq)
	}
	for s, seqs := range alike {
		left := len(seqs)
		for _, from := range []State{Pending, Waiting} {
			// IS TRUE keeps the planner from taking an index of states in place of the key.
			settled := t.Count(`UPDATE OR FAIL deliveries SET version = version + 1, state = $5, due = coalesce($6, due), failures = $7, outage = $8
				WHERE seq = ANY($2) AND destination = $1 AND version = $3 AND (state = $4) IS TRUE`,
				destination, seqs, s.version, string(from), string(s.state), s.due, s.failures, s.outage)
			count(t, destination, from, -settled)
			count(t, destination, s.state, settled)
			if left -= settled; left == 0 {
				break
			}
		}
	}
}

// Request makes events due at a destination as of their own times, so that they go oldest first, each with a full set of retries.
// A new row's version is the time, because an attempt that is under way may be of a row that routing has withdrawn since.
func Request(t *db.Tx, source, name string, seqs []int64) {
	defer recount(t, seqs)()
	t.Exec(`INSERT OR FAIL INTO deliveries AS d (seq, destination, state, requested, sort_time, queued_at, version, due)
		SELECT seq, $1, 'waiting', true, sort_time, $3, $3, least(sort_time, $3) FROM events WHERE seq = ANY($2) AND payload IS NOT NULL
		ON CONFLICT (seq, destination) DO UPDATE SET version = d.version + 1, state = 'waiting', requested = true, due = excluded.due, failures = 0, outage = NULL,
			queued_at = CASE WHEN d.state IN ('pending', 'waiting') THEN d.queued_at ELSE excluded.queued_at END`,
		ensureDestination(t, source, name).Number, seqs, t.Now.UnixMicro())
	Revise(t, source, name)
}

// Cancel gives up on some events at every destination that has yet to accept them.
func Cancel(t *db.Tx, seqs []int64) {
	defer recount(t, seqs)()
	t.Exec(`UPDATE deliveries SET state = 'cancelled', version = version + 1, outage = NULL
		WHERE seq = ANY($1) AND state NOT IN ('accepted', 'expired', 'cancelled')`, seqs)
}

// CancelDead gives up on a destination's dead deliveries, and returns how many they were.
func CancelDead(t *db.Tx, d Destination) int {
	cancelled := t.Count(`UPDATE deliveries SET state = 'cancelled', version = version + 1 WHERE destination = $1 AND state = 'dead'`, d.Number)
	count(t, d.Number, Dead, -cancelled)
	return cancelled
}
