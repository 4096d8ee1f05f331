package queue

import (
	"database/sql"
	"math"
	"time"

	"github.com/catchup/catchup/store/internal/db"
)

// A State is where a delivery stands. This file has every statement that changes one:
//
//	route       no delivery              -> pending, or unasked where there are records
//	withdraw    any that is yet to go    -> no delivery
//	settle      pending, waiting         -> accepted, waiting, dead, expired or unasked
//	apply       any, or no delivery      -> confirmed, pending, held, ignored or lacking, by the records' answer
//	stopAsking  unasked                  -> pending
//	Request     any, or no delivery      -> waiting
//	holdGone    confirmed                -> held
//	Cancel      any that is yet to go    -> cancelled
//	Dismiss     dead, held, lacking      -> cancelled
//
// Deliveries are also deleted with their destination, by [Queue.Drop], with their event, and by [Forget].
// Each change raises the delivery's version, and an attempt or an answer counts only for the version that it was about.
type State string

// A delivery is pending until it is attempted, and waiting for a retry or a replay.
// A dead or an expired one can be replayed. A cancelled one is never sent by itself.
const (
	Pending   State = "pending"
	Waiting   State = "waiting"
	Accepted  State = "accepted"
	Dead      State = "dead"
	Expired   State = "expired"
	Cancelled State = "cancelled"
)

// These follow from the application's records.
const (
	// Unasked waits for their answer.
	Unasked State = "unasked"
	// Confirmed is in them.
	Confirmed State = "confirmed"
	// Held is absent, but not sent by itself, for a [Reason]. Ignored is held for a type that a person dismissed, and raises no notice.
	Held    State = "held"
	Ignored State = "ignored"
	// Lacking is absent, and sent again only on request.
	Lacking State = "lacking"
)

// StateAt returns SQL for the state of event e's delivery to a destination, or NULL if it has none. It looks the row up by its key.
// A join, or a condition that names the states to find, would let stale statistics choose a scan of the whole queue.
func StateAt(number string) string { return OfDelivery(`state`, number) }

// OfDelivery is [StateAt] for any expression of the delivery's columns.
func OfDelivery(expression, number string) string {
	return `(SELECT ` + expression + ` FROM deliveries WHERE seq = e.seq AND destination = ` + number + `)`
}

// IsOpen is the SQL for a delivery that may still be sent, by itself or on request.
const IsOpen = `(state IN ('unasked', 'pending', 'waiting', 'dead', 'held', 'lacking') OR (state = 'accepted' AND ask_at IS NOT NULL))`

// IsAbsent is the SQL for a delivery whose event the records lacked, and that is neither confirmed since nor set aside. It is spelt as its index is.
const IsAbsent = `lacked AND state NOT IN ('confirmed', 'held', 'ignored', 'cancelled')`

// queuedAt is the SQL for when events e could first have been sent to the destination $1: at their arrival, or when its filter came to select them.
const queuedAt = `greatest(unix_micro(e.received_at), (SELECT filter_set_at FROM destinations WHERE number = $1))`

// route gives a delivery to each event that the filter selects, from just past the routing mark up to an arrival.
func route(t *db.Tx, d Destination, upTo int64) {
	args := db.Args{d.Number, d.Source, d.RoutedTo, upTo}
	unrouted := ` FROM events e INDEXED BY events_by_arrival WHERE e.source = $2 AND e.arrival > $3 AND e.arrival <= $4`
	selected := ` AND e.parsed AND ` + d.Condition(&args)
	insert := `INSERT OR FAIL INTO deliveries (seq, destination, sort_time, due, queued_at, state, direct, ask_at) SELECT e.seq, $1, e.sort_time, e.sort_time, ` + queuedAt
	if !d.HasRecords() {
		count(t, d.Number, Pending, t.Count(insert+`, 'pending', false, NULL`+unrouted+selected+` ON CONFLICT DO NOTHING`, args...))
		return
	}
	// A round has already given most events a delivery. Find the others first, to avoid reading every event's row again.
	seqs := db.Column[int64](t.Reader, `SELECT e.seq`+unrouted+` AND `+StateAt(`$1`)+` IS NULL`, args[:4]...)
	if len(seqs) == 0 {
		return
	}
	args = db.Args{d.Number, seqs, d.Records.Grace.Microseconds()}
	selected = ` FROM events e WHERE e.seq = ANY($2) AND e.parsed AND ` + d.Condition(&args)
	// An event that a webhook brought to catchup is sent without asking, as the application had no other way to get it. That
	// holds only if the destination's filter was already set by then, or was set just afterwards.
	isOnlyHere := ` AND e.origin <> 'log' AND NOT e.outside AND unix_micro(e.received_at) + $3 + 10000000 >= (SELECT filter_set_at FROM destinations WHERE number = $1)`
	count(t, d.Number, Pending, t.Count(insert+`, 'pending', true, unix_micro(e.received_at)`+selected+isOnlyHere+` ON CONFLICT DO NOTHING`, args...))
	t.Exec(insert+`, 'unasked', false, least(e.sort_time, unix_micro(e.received_at)) + $3`+selected+` ON CONFLICT DO NOTHING`, args...)
}

// withdraw deletes the unsettled deliveries in a range that the filter no longer selects, unless a person asked for them.
func withdraw(t *db.Tx, d Destination, next batch) {
	args, these := db.Args{d.Number, next.firstSeq, next.lastSeq}, `seq BETWEEN $2 AND $3`
	if !next.isContiguous() { // the range may be mostly other sources'
		args = db.Args{d.Number, d.RoutedTo, next.lastArrival, d.Source}
		these = `seq IN (SELECT seq FROM events e INDEXED BY events_by_arrival WHERE source = $4 AND e.arrival > $2 AND e.arrival <= $3)`
	}
	selected := d.Condition(&args)
	if d.OnRequest { // the filter selects nothing, so keep the holds that audits made
		selected = `deliveries.state IN ('held', 'ignored')`
	}
	if d.HasRecords() && !d.OnRequest { // a shorter have-for moves Since forward, which must not drop events that are absent, or held for their key
		selected += ` OR ((deliveries.absent_at IS NOT NULL OR coalesce(deliveries.reason, '') IN ('no_key', 'shared_key')) AND ` + d.TypeCondition(&args) + `)`
	}
	t.Exec(`DELETE FROM deliveries WHERE `+these+` AND +destination = $1 AND state NOT IN ('accepted', 'confirmed', 'lacking', 'dead', 'expired', 'cancelled')
		AND NOT requested AND NOT (SELECT `+selected+` FROM events e WHERE e.seq = deliveries.seq)`, args...)
}

// A settlement is what an outcome makes of the delivery that has a version.
type settlement struct {
	version               int64
	state                 State
	due, askAt, busyUntil sql.NullInt64
	failures              int
	outage                sql.NullString
}

func (o Outcome) settlement(now time.Time, d Destination) settlement {
	s := settlement{version: o.Version, failures: o.Failures}
	if d.HasRecords() {
		s.askAt = micros(now.Add(d.Records.Grace))
	}
	switch {
	case o.Accepted:
		s.state = Accepted
	case o.Expired:
		s.state, s.askAt = Expired, sql.NullInt64{}
	case o.AskFirst && d.HasRecords():
		s.state, s.askAt = Unasked, micros(now)
	case o.AskFirst:
		s.state = Pending
	case o.RetryAt.IsZero():
		s.state = Dead
	default:
		s.state, s.due, s.outage = Waiting, micros(o.RetryAt), sql.NullString{String: "ongoing", Valid: o.Outage}
		if o.Unanswered && d.HasRecords() { // the application may be handling it still, and the records don't have it yet
			s.busyUntil, s.due.Int64 = s.askAt, max(s.due.Int64, s.askAt.Int64)
		}
	}
	return s
}

// micros returns a time as deliveries hold it, with NULL for the zero time.
func micros(t time.Time) sql.NullInt64 {
	return sql.NullInt64{Int64: t.UnixMicro(), Valid: !t.IsZero()}
}

// settle applies outcomes to their deliveries, with one statement for all that ended alike.
func settle(t *db.Tx, d Destination, outcomes []Outcome) {
	alike := map[settlement][]int64{}
	for _, o := range outcomes {
		s := o.settlement(t.Now, d)
		alike[s] = append(alike[s], o.Seq)
	}
	for s, seqs := range alike {
		left := len(seqs)
		for _, from := range []State{Pending, Waiting} {
			// IS TRUE keeps the planner from taking an index of states in place of the key.
			settled := t.Count(`UPDATE OR FAIL deliveries SET version = version + 1, state = $5, due = coalesce($6, due), failures = $7, outage = $8,
					ask_at = $9, busy_until = $11, direct = (direct AND requested AND $10)
				WHERE seq = ANY($2) AND destination = $1 AND version = $3 AND (state = $4) IS TRUE`,
				d.Number, seqs, s.version, string(from), string(s.state), s.due, s.failures, s.outage, s.askAt, s.state == Waiting, s.busyUntil)
			count(t, d.Number, from, -settled)
			count(t, d.Number, s.state, settled)
			if left -= settled; left == 0 {
				break
			}
		}
	}
}

// A change is what a [Decision] makes of the delivery that has a version.
type change struct {
	version                    int64
	from, to                   State
	reason                     Reason
	heldType                   string
	askAt, absentAt            sql.NullInt64
	lacked, requested, repairs bool
	// moves is false if only the next check is rescheduled. The version then
	// stays, so that an attempt under way still counts.
	moves bool
}

// apply makes a change to those of the deliveries that still have its version, and returns how many they were.
func apply(t *db.Tx, destination int64, c change, seqs []int64, at time.Time) (changed int) {
	// confirmed_at estimates when the application recorded the event. An old event that was present at its first check gets
	// a time near its own, so that it isn't taken for one of the most recent. A replayed event keeps its time.
	const recordedAt = `CASE WHEN $8 = 'confirmed' THEN least(CAST($11 AS bigint), CASE WHEN $6 THEN CAST($11 AS bigint) ELSE sort_time + 3600000000 END) END`
	args := db.Args{destination, seqs, c.version, c.askAt, c.absentAt, c.lacked, c.requested, string(c.to), db.OrNull(string(c.reason)), db.OrNull(c.heldType), at.UnixMicro()}
	switch {
	case c.from == "": // its version is the time, as in Request
		args[2] = t.Now.UnixMicro()
		changed = t.Count(`INSERT OR FAIL INTO deliveries (seq, destination, version, ask_at, absent_at, lacked, requested, state, reason, held_type, confirmed_at, queued_at, sort_time, due)
			SELECT e.seq, $1, $3, $4, $5, $6, $7, $8, $9, $10, `+recordedAt+`, $11, e.sort_time, e.sort_time
			FROM numbers($2) AS decided CROSS JOIN events e ON e.seq = decided.value WHERE e.removed IS DISTINCT FROM 'erased' ON CONFLICT DO NOTHING`, args...)
	case c.moves: // one that the dispatcher handed back to be asked about keeps its age, or a backlog could stay young for ever
		changed = t.Count(`UPDATE OR FAIL deliveries SET ask_at = $4, absent_at = $5, lacked = $6, requested = $7, state = $8, reason = $9, held_type = $10,
				confirmed_at = CASE WHEN $8 = 'confirmed' THEN coalesce(confirmed_at, `+recordedAt+`) END,
				queued_at = CASE WHEN state = 'unasked' AND version > 1 AND $8 = 'pending' THEN queued_at ELSE $11 END,
				version = version + 1, due = sort_time, direct = false, outage = NULL, failures = CASE state WHEN 'unasked' THEN failures ELSE 0 END
			WHERE seq = ANY($2) AND destination = $1 AND version = $3`, args...)
	default:
		// When an audit requests an event that a webhook brought, clear direct. Otherwise it would look
		// like the replay of an accepted event, and be sent without asking.
		return t.Count(`UPDATE OR FAIL deliveries SET ask_at = $4, absent_at = $5, lacked = $6, requested = $7, direct = (direct AND requested = $7)
			WHERE seq = ANY($2) AND destination = $1 AND version = $3`, args[:7]...)
	}
	count(t, destination, c.from, -changed)
	count(t, destination, c.to, changed)
	return changed
}

// stopAsking is for a destination that no longer has records. What waited for their answer is sent, and what is held stays so.
func stopAsking(t *db.Tx, destination int64) {
	count(t, destination, Pending, t.Count(`UPDATE deliveries INDEXED BY deliveries_to_ask SET state = 'pending', version = version + 1
		WHERE destination = $1 AND ask_at IS NOT NULL AND state = 'unasked'`, destination))
	t.Exec(`UPDATE deliveries INDEXED BY deliveries_to_ask SET ask_at = NULL WHERE destination = $1 AND ask_at IS NOT NULL`, destination)
}

// Request makes events due at a destination, oldest first, each with a full set of retries. An event that was accepted or
// confirmed is sent without asking the records, which would otherwise stop the replay. A new row gets the time as its
// version, so that it can't match an attempt still under way for a row that routing withdrew.
func Request(t *db.Tx, source, name string, seqs []int64) {
	defer recount(t, seqs)()
	// A delivery in the backlog keeps its age, unless a round would soon take the request for one that has outlasted have-for.
	d, askAt, keptSince := ensureDestination(t, source, name), sql.NullInt64{}, int64(math.MinInt64)
	if d.HasRecords() {
		askAt, keptSince = micros(t.Now), t.Now.Add(-d.Records.For/2).UnixMicro()
	}
	t.Exec(`INSERT OR FAIL INTO deliveries AS d (seq, destination, state, requested, sort_time, queued_at, version, due, ask_at, direct)
		SELECT seq, $1, 'waiting', true, sort_time, $3, $3, least(sort_time, $3), $4,
			coalesce(`+OfDelivery(`(direct AND requested) OR state IN ('accepted', 'confirmed') OR $5`, `$1`)+`, $5) AND NOT EXISTS (SELECT 1 FROM lacking WHERE seq = e.seq AND destination = $6)
		FROM events e WHERE seq = ANY($2) AND payload IS NOT NULL
		ON CONFLICT (seq, destination) DO UPDATE SET version = d.version + 1, state = 'waiting', requested = true, due = excluded.due, failures = 0, outage = NULL,
			queued_at = CASE WHEN d.state IN ('pending', 'waiting') AND d.queued_at >= $7 THEN d.queued_at ELSE excluded.queued_at END,
			direct = excluded.direct, ask_at = $4, busy_until = NULL, reason = NULL, held_type = NULL`,
		d.Number, seqs, t.Now.UnixMicro(), askAt, !d.HasRecords(), name, keptSince)
	Revise(t, source, name)
}

// holdGone holds the confirmed events that were gone from records which looked wrong.
func holdGone(t *db.Tx, destination int64) {
	t.Exec(`UPDATE deliveries INDEXED BY deliveries_held SET state = 'held', version = version + 1, confirmed_at = NULL, requested = false, queued_at = $2,
			held_type = (SELECT type FROM events WHERE seq = deliveries.seq)
		WHERE destination = $1 AND state = 'confirmed' AND reason = 'gone'`, destination, t.Now.UnixMicro())
	// One that was replayed since it was confirmed goes on as any other that is sent. Left as it is, it would keep the records looking wrong.
	t.Exec(`UPDATE deliveries INDEXED BY deliveries_confirmed SET confirmed_at = NULL WHERE destination = $1 AND confirmed_at IS NOT NULL AND state <> 'confirmed'`, destination)
}

// Cancel gives up on some events at every destination that has yet to accept them.
func Cancel(t *db.Tx, seqs []int64) {
	defer recount(t, seqs)()
	t.Exec(`UPDATE deliveries SET version = version + 1, outage = NULL, ask_at = NULL,
		state = CASE WHEN state IN ('accepted', 'confirmed', 'expired') THEN state ELSE 'cancelled' END WHERE seq = ANY($1)`, seqs)
}

// Forget deletes the attempts and the deliveries of pruned events, which can't be sent again. It keeps the
// deliveries that audits and rounds still need: those that expired, were dismissed as held, or were resent and never confirmed, those with a key that
// a later event may share, and the most recently confirmed, which reveal a restore.
func Forget(t *db.Tx, seqs []int64) {
	t.Exec(`DELETE FROM attempts WHERE seq = ANY($1)`, seqs)
	t.Exec(`DELETE FROM deliveries WHERE seq = ANY($1) AND state <> 'expired' AND record_key IS NULL AND (reason IS NULL OR reason = 'type') AND NOT (lacked AND state = 'accepted')
		AND (confirmed_at IS NULL OR seq NOT IN (SELECT seq FROM deliveries latest INDEXED BY deliveries_confirmed
			WHERE latest.destination = deliveries.destination AND latest.confirmed_at IS NOT NULL ORDER BY latest.confirmed_at DESC, latest.seq DESC LIMIT 10))`, seqs)
}

// Dismiss gives up on a destination's deliveries that are dead, held or lacking, and returns how many they were. Globs narrow the held ones by their type.
func Dismiss(t *db.Tx, d Destination, state State, globs []string) int {
	args, these := db.Args{d.Number}, ` WHERE destination = $1 AND state = '`+string(state)+`'`
	if state == Held && len(globs) > 0 {
		these += ` AND matches(coalesce(held_type, ''), ` + args.Add(db.Globs(globs)) + `)`
	}
	if state == Held {
		t.Exec(`INSERT INTO record_types (destination, type, dismissed) SELECT DISTINCT destination, coalesce(held_type, ''), true FROM deliveries`+these+` AND reason = 'type'
			ON CONFLICT (destination, type) DO UPDATE SET dismissed = true`, args...)
	}
	cancelled := t.Count(`UPDATE OR FAIL deliveries SET state = 'cancelled', version = version + 1, ask_at = NULL`+these, args...)
	count(t, d.Number, state, -cancelled)
	return cancelled
}
