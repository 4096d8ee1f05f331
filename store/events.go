package store

import (
	"context"
	"database/sql"
	"math"
	"slices"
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
	// Handoff is "owed" before any attempt, "wait" for a retry, "done", "dead", or "void" for one that will never be sent.
	Handoff string
}

// Events passes each the events that q picks, in the order of their times, in constant memory.
func (s *Store) Events(ctx context.Context, q Query, each func(Record) error) error {
	for after := (Place{Time: math.MinInt64}); ; {
		// SQLite takes one lower bound for its index, so from the second read on that must be the place reached.
		if after.Seq > 0 && !q.isNarrow() {
			q.Since = time.Time{}
		}
		condition, args := q.where()
		if after.Seq > 0 {
			condition, args = condition+` AND (`+q.timeTerm()+`, seq) > (?, ?)`, append(args, after.Time, after.Seq)
		}
		var seqs []int64
		err := s.query(ctx, func(rows *sql.Rows) error {
			err := rows.Scan(&after.Time, &after.Seq)
			seqs = append(seqs, after.Seq)
			return err
		}, `SELECT sort_time, seq FROM events WHERE `+condition+` ORDER BY `+q.timeTerm()+`, seq LIMIT ?`, append(args, placesPerRead)...)
		if err == nil {
			err = s.records(ctx, seqs, each)
		}
		if err != nil || len(seqs) < placesPerRead {
			return err
		}
	}
}

// Arrivals passes each the events that q picks among those after one seq and up to another, as they arrived.
func (s *Store) Arrivals(ctx context.Context, q Query, after, upTo int64, each func(Record) error) error {
	condition, args := q.where()
	for ; after < upTo; after += placesPerRead {
		var seqs []int64
		err := s.query(ctx, appendTo(&seqs), `SELECT seq FROM events NOT INDEXED WHERE `+condition+` AND seq > ? AND seq <= ? ORDER BY seq`,
			append(args, after, min(after+placesPerRead, upTo))...)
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
	const latest = ` AND $4 IN ('', +source) ORDER BY seq DESC LIMIT $3`
	var seqs []int64
	err = s.query(ctx, appendTo(&seqs), `SELECT seq FROM events WHERE source IN (`+distinct("source")+`) AND id = $1 AND $4 IN ('', +source)
		UNION SELECT * FROM (SELECT seq FROM events WHERE subject = $1`+latest+`) AS by_subject
		UNION SELECT * FROM (SELECT seq FROM events WHERE $1 = ''`+latest+`) AS by_arrival
		UNION SELECT e.seq FROM (`+distinct("type")+`) AS types CROSS JOIN events e
			WHERE types.name GLOB ($2 ->> 0) AND e.seq IN (SELECT seq FROM events WHERE type = types.name`+latest+`)
		ORDER BY 1 DESC LIMIT $3`, text, globArray([]string{text}), limit, source)
	if err == nil {
		err = s.records(ctx, seqs, func(r Record) error { found = append(found, r); return nil })
	}
	return found, err
}

func (s *Store) records(ctx context.Context, seqs []int64, each func(Record) error) error {
	for chunk := range slices.Chunk(seqs, recordsPerRead) {
		records := make([]Record, 0, len(chunk))
		err := s.query(ctx, func(rows *sql.Rows) error {
			var r Record
			err := rows.Scan(&r.Seq, &r.Source, &r.ID, &r.Type, &r.Subject, &r.Origin, timeColumn{&r.CreatedAt}, timeColumn{&r.ReceivedAt},
				&r.Test, &r.Missed, &r.LogStatus, &r.InLog, &r.Removed, &r.Handoff, &r.Payload)
			records = append(records, r)
			return err
		}, `SELECT e.seq, e.source, e.id, coalesce(e.type, ''), coalesce(e.subject, ''), e.origin, iif(e.adopted, e.created_at, NULL), e.received_at,
				e.test, e.missed, coalesce(e.log_status, ''), e.log_status IS NOT NULL, coalesce(e.removed, ''), e.handoff, e.payload
			FROM json_each($1) AS wanted CROSS JOIN events e ON e.seq = wanted.value`, jsonArray(chunk))
		for i := 0; err == nil && i < len(records); i++ {
			err = each(records[i])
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
		err = s.query(ctx, into(&story.Selected, &due), `SELECT coalesce(r.replayed, 0) = 1 OR `+selected+`, r.due
			FROM events e LEFT JOIN retries r USING (seq) WHERE +e.source = $1 AND e.seq = $5`, filter.args(r.Source, r.Seq)...)
		if err != nil {
			return err
		}
		if due.Valid {
			story.RetryAt = time.UnixMicro(due.Int64).UTC()
		}
		err = s.query(ctx, func(rows *sql.Rows) error {
			a := Attempt{Seq: r.Seq}
			err := rows.Scan(&a.Number, timeColumn{&a.EndedAt}, &a.Accepted, &a.Status, &a.Detail)
			story.Attempts = append(story.Attempts, a)
			return err
		}, `SELECT number, ended_at, accepted, coalesce(status, 0), coalesce(detail, '') FROM attempts WHERE seq = $1 ORDER BY number`, r.Seq)
		stories = append(stories, story)
		return err
	})
	return stories, err
}
