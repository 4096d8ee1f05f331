package store

import (
	"context"
	"database/sql"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/catchup/catchup/schema"
)

const (
	// A listing reads in short spells: one long read would keep the write-ahead log from starting over.
	placesPerRead  = 50_000
	recordsPerRead = 64
)

// A Record is a stored event.
type Record struct {
	// Event has a nil Payload once it is Removed.
	schema.Event
	Seq    int64
	Source string
	// Origin is "webhook" or "log", whichever came first, at ReceivedAt.
	Origin     string
	ReceivedAt time.Time
	// Missed means that no webhook ever brought it.
	Missed bool
	// LogStatus is the provider's word on its delivery, when InLog says that the log has shown it.
	LogStatus string
	InLog     bool
	// Removed is "pruned" or "erased", or empty.
	Removed string
	Handoff Handoff
}

// A Handoff is how far an event has come on its way to the application.
type Handoff string

// An event is owed until its first attempt, and waiting for a retry. A dead one can be replayed; a cancelled one is never sent.
const (
	HandoffOwed      Handoff = "owed"
	HandoffWaiting   Handoff = "wait"
	HandoffAccepted  Handoff = "done"
	HandoffDead      Handoff = "dead"
	HandoffCancelled Handoff = "void"
)

// Events passes each the events that q picks, in the order of their times, in constant memory.
func (s *Store) Events(ctx context.Context, q Query, each func(Record) error) error {
	for after := (Place{Time: math.MinInt64}); ; {
		// SQLite takes one lower bound for its index, so from the second read on that must be the place reached.
		if after.Seq > 0 && !q.isNarrow() {
			q.Since = time.Time{}
		}
		var args parameters
		condition := q.where(&args)
		if after.Seq > 0 {
			condition += ` AND (` + q.timeTerm() + `, seq) > (` + args.add(after.Time) + `, ` + args.add(after.Seq) + `)`
		}
		var seqs []int64
		err := s.query(ctx, func(row row) error {
			err := row.Scan(&after.Time, &after.Seq)
			seqs = append(seqs, after.Seq)
			return err
		}, `SELECT sort_time, seq FROM events e WHERE `+condition+` ORDER BY `+q.timeTerm()+`, seq LIMIT `+strconv.Itoa(placesPerRead), args...)
		if err == nil {
			err = s.records(ctx, seqs, each)
		}
		if err != nil || len(seqs) < placesPerRead {
			return err
		}
	}
}

// Arrivals passes each the events that q picks among those that arrived between two readings of the marks, in that order.
func (s *Store) Arrivals(ctx context.Context, q Query, since, upTo Marks, each func(Record) error) error {
	for after := since.lastArrival; after < upTo.lastArrival; after += placesPerRead {
		args := parameters{after, min(after+placesPerRead, upTo.lastArrival)}
		condition := q.where(&args)
		var seqs []int64
		err := s.query(ctx, appendTo(&seqs),
			`SELECT seq FROM events e NOT INDEXED WHERE e.arrival > $1 AND e.arrival <= $2 AND `+condition+` ORDER BY e.arrival`, args...)
		if err == nil {
			err = s.records(ctx, seqs, each)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Search returns the events of one source or, with "", of any, whose ID or subject is text, or whose type
// matches it as a glob: up to limit of those that arrived last, in that order. An empty text finds any event.
func (s *Store) Search(ctx context.Context, source, text string, limit int) (found []Record, err error) {
	var seqs []int64
	collect := func(condition, value, order string) {
		if err == nil {
			err = s.query(ctx, appendTo(&seqs),
				`SELECT seq FROM events WHERE `+condition+` AND $2 IN ('', +source) ORDER BY `+order+` DESC LIMIT $3`, value, source, limit)
		}
	}
	if text == "" {
		collect(`$1 = ''`, text, `seq`)
	} else {
		var types []string
		err = s.query(ctx, appendTo(&types), `SELECT name FROM (`+distinct("type")+`) AS types WHERE name LIKE ANY($1)`, globs{text})
		for _, name := range types {
			collect(`type = $1`, name, `seq`)
		}
		collect(`source IN (`+distinct("source")+`) AND id = $1`, text, `+seq`)
		collect(`subject = $1`, label(text), `+seq`)
	}
	slices.Sort(seqs)
	slices.Reverse(seqs)
	seqs = slices.Compact(seqs)
	seqs = seqs[:min(len(seqs), limit)]
	if err == nil {
		err = s.records(ctx, seqs, func(r Record) error { found = append(found, r); return nil })
	}
	return found, err
}

// records passes each the events with these seqs, in that order.
func (s *Store) records(ctx context.Context, seqs []int64, each func(Record) error) error {
	for chunk := range slices.Chunk(seqs, recordsPerRead) {
		records := make([]*Record, len(chunk))
		err := s.query(ctx, func(row row) error {
			var r Record
			err := row.Scan(&r.Seq, &r.Source, &r.ID, &r.Type, &r.Subject, &r.Origin, foreignTime{&r.CreatedAt}, timeColumn{&r.ReceivedAt},
				&r.Test, &r.Missed, &r.LogStatus, &r.InLog, &r.Removed, &r.Handoff, &r.Payload)
			if err == nil {
				records[slices.Index(chunk, r.Seq)] = &r
			}
			return err
		}, `SELECT e.seq, e.source, e.id, coalesce(e.type, ''), coalesce(e.subject, ''), e.origin, e.created_at, e.received_at,
				e.test, e.missed, coalesce(e.log_status, ''), e.log_status IS NOT NULL, coalesce(e.removed, ''), e.handoff, bytes(e.payload)
			FROM events e WHERE e.seq = ANY($1)`, chunk)
		for _, r := range records {
			if err == nil && r != nil { // a person may have deleted it meanwhile
				err = each(*r)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// A Story is all that is known of an event.
type Story struct {
	Record
	Attempts []Attempt
	// RetryAt is when the next attempt is due, or zero.
	RetryAt time.Time
	// Forwarder is the source's, or nil, and Selected says whether it sends this event.
	Forwarder *Forwarder
	Selected  bool
}

// Stories returns the story of the event with an ID in one source or, with "", in each that has it.
func (s *Store) Stories(ctx context.Context, source, id string) (stories []Story, err error) {
	err = s.Events(ctx, Query{Source: source, IDs: []string{id}}, func(r Record) (err error) {
		story := Story{Record: r}
		if story.Forwarder, err = s.Forwarder(ctx, r.Source); err != nil {
			return err
		}
		var filter Filter
		if story.Forwarder != nil {
			filter = story.Forwarder.Filter
		}
		var due sql.NullInt64
		err = s.query(ctx, into(&story.Selected, &due), `SELECT coalesce(r.replayed, false) OR `+selected+`, r.due
			FROM events e LEFT JOIN retries r USING (seq) WHERE +e.source = $1 AND e.seq = $5`, filter.args(r.Source, r.Seq)...)
		if err != nil {
			return err
		}
		if due.Valid {
			story.RetryAt = time.UnixMicro(due.Int64).UTC()
		}
		err = s.query(ctx, func(row row) error {
			a := Attempt{Seq: r.Seq}
			err := row.Scan(&a.Number, timeColumn{&a.EndedAt}, &a.Accepted, &a.Status, &a.Detail)
			story.Attempts = append(story.Attempts, a)
			return err
		}, `SELECT number, ended_at, accepted, coalesce(status, 0), coalesce(detail, '') FROM attempts WHERE seq = $1 ORDER BY number`, r.Seq)
		stories = append(stories, story)
		return err
	})
	return stories, err
}
