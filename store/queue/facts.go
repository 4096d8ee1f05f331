package queue

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/catchup/catchup/store/internal/db"
)

// A Reason is why a delivery is held, or lacking with no automatic resend.
type Reason string

const (
	// TooOld means that the application may have had the event, and forgotten it.
	TooOld Reason = "old"
	// BeforeList means the same of an event that is older than where an audit's list begins.
	BeforeList Reason = "before_list"
	// UnknownType means that the records have never had an event of its type.
	UnknownType Reason = "type"
	// NoKey means that its payload has nothing at [Records.Key].
	NoKey Reason = "no_key"
	// SharedKey means that another event has the same value there, so the records can't tell which they have.
	SharedKey Reason = "shared_key"
	// Gone means that it was confirmed, and then left the records in a way that no restore explains.
	Gone Reason = "gone"
)

// Facts are all that the rules need to know of an event and its delivery.
type Facts struct {
	Seq, Version      int64
	ID, Type, Subject string
	Time              time.Time
	ByWebhook, Pruned bool

	// State is empty if the event has no delivery.
	State  State
	Reason Reason
	// Requested means that a person or an audit asked for it, Direct that it is sent without asking, and Lacked that the records lacked it before.
	Requested, Direct, Lacked bool
	// Key is the value at [Records.Key], if KeyRead. KeyShared means that another event has it too.
	Key                string
	KeyRead, KeyShared bool

	// Attempted means that it has had any attempt. Accepted counts the attempts that got a 2xx, of which the last ended at AcceptedAt.
	Attempted bool
	Accepted  int
	// AbsentAt is when the records last lacked the event while it was too young to be forgotten, and had a key of its own. QueuedAt is when the
	// delivery entered its state, not counting changes by attempts. ConfirmedAt is roughly when the application recorded it.
	AcceptedAt, AbsentAt, QueuedAt, ConfirmedAt time.Time
}

// Facts returns the facts of some events, in the order of their seqs. It leaves out any that were erased, as there is nothing to decide about those.
func (q Queue) Facts(ctx context.Context, seqs []int64) ([]Facts, error) {
	const attempts = ` FROM attempts a WHERE a.seq = d.seq AND a.destination = d.destination`
	task, accepted := q.db.Task(ctx), attempts+` AND a.accepted)`
	return db.All(task.Reader, func(row db.Row, f *Facts) error {
		return row.Scan(&f.Seq, &f.Version, &f.ID, &f.Type, &f.Subject, db.Earliest(&f.Time), &f.ByWebhook, &f.Pruned, &f.State, &f.Reason, &f.Requested, &f.Direct, &f.Lacked,
			&f.Key, &f.KeyRead, &f.KeyShared, &f.Attempted, &f.Accepted, db.Time(&f.AcceptedAt), db.Earliest(&f.AbsentAt), db.Earliest(&f.QueuedAt), db.Earliest(&f.ConfirmedAt))
	}, `SELECT e.seq, coalesce(d.version, 0), e.id, coalesce(e.type, ''), coalesce(e.subject, ''), e.sort_time, NOT (e.missed OR e.unsubscribed OR e.outside), e.removed IS NOT NULL,
			coalesce(d.state, ''), coalesce(d.reason, ''), d.requested IS TRUE, d.direct IS TRUE, d.lacked IS TRUE, coalesce(d.record_key, ''), d.record_key IS NOT NULL,
			CASE WHEN d.record_key <> '' THEN EXISTS (SELECT 1 FROM deliveries other INDEXED BY deliveries_by_key WHERE other.record_key = d.record_key AND other.seq <> d.seq
				AND other.destination IN (SELECT number FROM destinations WHERE records = (SELECT records FROM destinations WHERE source = $1 AND name = $2))) ELSE false END,
			(SELECT count(*)`+attempts+`) > 0, (SELECT count(*)`+accepted+`, (SELECT max(ended_at)`+accepted+`, d.absent_at, d.queued_at, d.confirmed_at
		FROM events e LEFT JOIN deliveries d ON d.seq = e.seq AND d.destination = `+NumberOf+`
		WHERE e.seq = ANY($3) AND coalesce(e.removed, '') <> 'erased' ORDER BY e.seq`, q.source, q.name, seqs), task.Err()
}

// Due returns the seqs of up to limit deliveries that the records are to be asked about by a time.
func (q Queue) Due(ctx context.Context, by time.Time, limit int) ([]int64, error) {
	task := q.db.Task(ctx)
	return db.Column[int64](task.Reader, `SELECT seq FROM deliveries INDEXED BY deliveries_to_ask WHERE destination = `+NumberOf+` AND ask_at <= $3 ORDER BY ask_at LIMIT $4`,
		q.source, q.name, by.UnixMicro(), limit), task.Err()
}

// AskSooner moves the checks that are set for after tooLate, which only a wrong clock can have done, to another time.
func (q Queue) AskSooner(ctx context.Context, tooLate, at time.Time) error {
	task, these := q.db.Task(ctx), ` WHERE destination = `+NumberOf+` AND ask_at > $3`
	if db.Value[bool](task.Reader, `SELECT true FROM deliveries INDEXED BY deliveries_to_ask`+these+` ORDER BY ask_at LIMIT 1`, q.source, q.name, tooLate.UnixMicro()) {
		task.Write(q.source, func(t *db.Tx) {
			t.Exec(`UPDATE deliveries INDEXED BY deliveries_to_ask SET ask_at = $4`+these, q.source, q.name, tooLate.UnixMicro(), at.UnixMicro())
		})
	}
	return task.Err()
}

// NextDue returns when the records are next to be asked about a delivery, or zero.
func (q Queue) NextDue(ctx context.Context) (at time.Time, _ error) {
	task := q.db.Task(ctx)
	task.Query(db.Into(db.Earliest(&at)), `SELECT ask_at FROM deliveries INDEXED BY deliveries_to_ask
		WHERE destination = `+NumberOf+` AND ask_at IS NOT NULL ORDER BY ask_at LIMIT 1`, q.source, q.name)
	return at, task.Err()
}

// Unrouted reads up to limit events that follow the arrival after. It returns the facts of those that came from the log,
// are selected by d, are older than before, and have no delivery. It also returns the last arrival that it read, or 0 at
// the end. Asking about events before they are routed saves a second write for each.
func (q Queue) Unrouted(ctx context.Context, d Destination, after int64, before time.Time, limit int) (events []Facts, last int64, _ error) {
	task, args := q.db.Task(ctx), db.Args{d.Number, q.source, after, before.UnixMicro(), limit}
	selected := d.Condition(&args)
	var f Facts
	var sortTime sql.NullInt64
	read, places := 0, []any{&last, &f.Seq, &f.ID, &f.Type, &sortTime}
	// The test goes in the SELECT list. In the WHERE clause it would make PostgreSQL expect few rows, and sort them all.
	task.Query(func(row db.Row) error {
		err := row.Scan(places...)
		if read++; sortTime.Valid {
			f.Time = time.UnixMicro(sortTime.Int64)
			events = append(slices.Grow(events, limit-read+1), f)
		}
		return err
	}, `SELECT e.arrival, e.seq, e.id, coalesce(e.type, ''), CASE WHEN e.origin = 'log' AND e.sort_time <= $4 AND `+selected+`
			AND (e.seq > (SELECT coalesce(max(seq), 0) FROM deliveries) OR `+StateAt(`$1`)+` IS NULL) THEN e.sort_time END
		FROM events e INDEXED BY events_by_arrival WHERE e.source = $2 AND e.arrival > $3 ORDER BY 1 LIMIT $5`, args...)
	if read < limit {
		last = 0
	}
	return events, last, task.Err()
}

// Unsettled returns, in order, the seqs of the events that would be asked about or sent under a filter. It reads all of the source's events.
func (q Queue) Unsettled(ctx context.Context, filter Filter) ([]int64, error) {
	task, args := q.db.Task(ctx), db.Args{q.source, q.name}
	selected := filter.Condition(&args)
	return db.Column[int64](task.Reader, `SELECT e.seq FROM events e WHERE e.source = $1 AND coalesce(`+
		OfDelivery(IsOpen+` AND (requested OR `+selected+`)`, NumberOf)+`, `+selected+`) ORDER BY e.seq`, args...), task.Err()
}

// LatestConfirmed returns the facts of up to limit confirmed deliveries, the most recently confirmed first.
// after is the last one of the previous call, or has only a ConfirmedAt to start from.
func (q Queue) LatestConfirmed(ctx context.Context, after Facts, limit int) ([]Facts, error) {
	task := q.db.Task(ctx)
	seqs := db.Column[int64](task.Reader, `SELECT seq FROM deliveries INDEXED BY deliveries_confirmed WHERE destination = `+NumberOf+`
		AND confirmed_at IS NOT NULL AND (confirmed_at, seq) < ($3, $4) ORDER BY confirmed_at DESC, seq DESC LIMIT $5`, q.source, q.name, after.ConfirmedAt.UnixMicro(), after.Seq, limit)
	if len(seqs) == 0 {
		return nil, task.Err()
	}
	facts, err := q.Facts(ctx, seqs)
	facts = slices.DeleteFunc(facts, func(f Facts) bool { return f.ConfirmedAt.IsZero() }) // lost or forgotten meanwhile
	slices.SortFunc(facts, func(a, b Facts) int { return cmp.Or(b.ConfirmedAt.Compare(a.ConfirmedAt), cmp.Compare(b.Seq, a.Seq)) })
	return facts, err
}

// NewestHad returns the facts of the newest confirmed events before a time that needed no repair, up to limit.
func (q Queue) NewestHad(ctx context.Context, before time.Time, limit int) ([]Facts, error) {
	task := q.db.Task(ctx)
	seqs := db.Column[int64](task.Reader, `SELECT seq FROM deliveries INDEXED BY deliveries_had WHERE destination = `+NumberOf+`
		AND NOT lacked AND state = 'confirmed' AND sort_time < $3 ORDER BY sort_time DESC LIMIT $4`, q.source, q.name, before.UnixMicro(), limit)
	if len(seqs) == 0 {
		return nil, task.Err()
	}
	return q.Facts(ctx, seqs)
}

// EachPayload calls each with the payloads of some events.
func (q Queue) EachPayload(ctx context.Context, seqs []int64, each func(seq int64, payload []byte)) error {
	task := q.db.Task(ctx)
	task.Query(func(row db.Row) error {
		var seq int64
		var payload []byte
		err := row.Scan(&seq, &payload)
		each(seq, payload)
		return err
	}, `SELECT seq, e.payload_bytes FROM events e WHERE seq = ANY($1)`, seqs)
	return task.Err()
}

// SaveKeys saves the key of each delivery that is still to be asked about or, with all, of
// every delivery. Shared keys can be found only once they are saved.
func (q Queue) SaveKeys(ctx context.Context, all bool, keyOf func(payload []byte) string) error {
	task, these := q.db.Task(ctx), `INDEXED BY deliveries_to_ask WHERE ask_at IS NOT NULL AND `
	if all {
		these = `WHERE seq IN (SELECT seq FROM events WHERE source = $1) AND `
	}
	keyless := db.Column[int64](task.Reader, `SELECT seq FROM deliveries `+these+`destination = `+NumberOf+` AND record_key IS NULL`, q.source, q.name)
	for chunk := range slices.Chunk(keyless, db.RowsPerWrite) {
		keys := map[int64]string{}
		task.Fail(q.EachPayload(ctx, chunk, func(seq int64, payload []byte) { keys[seq] = keyOf(payload) }))
		task.Write(q.source, func(t *db.Tx) {
			for seq, key := range keys { // an event that was erased meanwhile must not get its key back
				t.Exec(`UPDATE deliveries SET record_key = coalesce((SELECT $4 FROM events WHERE $4 <> '' AND seq = $3 AND removed IS NULL), '')
					WHERE seq = $3 AND destination = `+NumberOf, q.source, q.name, seq, key)
			}
		})
	}
	return task.Err()
}

// SourceWithSameID returns another source that has the same records and one of the IDs, or "".
func (q Queue) SourceWithSameID(ctx context.Context, records string, ids []string) (string, error) {
	task := q.db.Task(ctx)
	return db.Value[string](task.Reader, `SELECT source FROM destinations d WHERE records = $2 AND source <> $1
		AND (SELECT count(*) FROM events e WHERE e.source = d.source AND e.id = ANY($3)) > 0 LIMIT 1`, q.source, records, ids), task.Err()
}

// Seqs returns the seqs of some events.
func Seqs(events []Facts) (seqs []int64) {
	for i := range events {
		seqs = append(seqs, events[i].Seq)
	}
	return seqs
}
