package ingest

import (
	"context"
	"time"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// isStillMissing holds for a row of the source $1 until its event is stored or put in quarantine, by whatever means.
const isStillMissing = `(SELECT true FROM events e WHERE e.source = missing.source AND e.id = missing.event_id) IS NULL
	AND event_id NOT IN (SELECT q.event_id FROM quarantine q WHERE q.source = $1 AND q.event_id IS NOT NULL)`

// RecordMissing remembers entries that the log has behind the cursor and that weren't stored, the oldest of which is from the time given.
func (s Source) RecordMissing(ctx context.Context, ids []string, oldest time.Time) error {
	return s.db.Write(ctx, s.name, func(t *db.Tx) {
		t.Exec(`INSERT INTO missing (source, event_id, found_at) SELECT $1, value, $3 FROM texts($2) AS found
			WHERE value NOT IN (SELECT event_id FROM missing WHERE source = $1)`, s.name, ids, db.Stamp(t.Now))
		t.Exec(`DELETE FROM missing WHERE source = $1 AND NOT (`+isStillMissing+`)`, s.name)
		queue.IncompleteFrom(t, s.name, "", oldest)
	})
}

// Missing is what verifications found in the log, and is still not stored.
type Missing struct {
	Events int
	// ExampleID is one of them, and FoundAt is when the first was found.
	ExampleID string
	FoundAt   time.Time
}

// ReadMissing returns that for a source.
func ReadMissing(r *db.Reader, source string) (m Missing) {
	r.Query(db.Into(&m.Events, &m.ExampleID, db.Time(&m.FoundAt)),
		`SELECT count(*), coalesce(min(event_id), ''), min(found_at) FROM missing WHERE source = $1 AND `+isStillMissing, source)
	return m
}
