package ingest

import (
	"context"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/internal/db"
)

// isStillMissing holds for a row until its entry is stored or put in quarantine, by whatever means.
const isStillMissing = `(SELECT true FROM events e WHERE e.source = missing.source AND e.id = missing.event_id) IS NULL
	AND (SELECT true FROM quarantine q WHERE q.source = missing.source AND q.digest = missing.digest) IS NULL`

// RecordMissing remembers entries that the log has behind the cursor, and that aren't stored.
func (s Source) RecordMissing(ctx context.Context, entries []schema.Entry) error {
	return s.db.Write(ctx, s.name, func(t *db.Tx) {
		for i, entry := range entries {
			t.Exec(`INSERT INTO missing (source, digest, event_id, sort_time, found_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING`,
				s.name, Digest(&entries[i]), entry.ID, db.SortTime(entry.Event, t.Now), db.Stamp(t.Now))
		}
	})
}

// ForgetFound deletes the rows of the entries that are no longer missing, which every status would otherwise look up again.
func (s Source) ForgetFound(ctx context.Context) error {
	const found = ` FROM missing WHERE source = $1 AND NOT (` + isStillMissing + `)`
	task := s.db.Task(ctx)
	if db.Value[bool](task.Reader, `SELECT true`+found+` LIMIT 1`, s.name) {
		task.Write(s.name, func(t *db.Tx) { t.Exec(`DELETE`+found, s.name) })
	}
	return task.Err()
}

// Missing is what verifications found in the log, and is still not stored.
type Missing struct {
	Events int
	// Oldest is the time of the oldest, and FoundAt is when the first was found.
	Oldest, FoundAt time.Time
}

// ReadMissing returns that for a source.
func ReadMissing(r *db.Reader, source string) (m Missing) {
	r.Query(db.Into(&m.Events, db.Earliest(&m.Oldest), db.Time(&m.FoundAt)),
		`SELECT count(*), min(sort_time), min(found_at) FROM missing WHERE source = $1 AND `+isStillMissing, source)
	return m
}
