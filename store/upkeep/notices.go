package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// A Dismissal picks some of a source's notices.
type Dismissal struct {
	Source string
	// Destination, unless empty, narrows the kinds that concern one. Types are globs that narrow "held".
	Destination string
	Types       []string
}

// Dismiss clears some kinds of notices in one transaction, and returns how many records each concerned.
// The kinds are "possible_gap", "missing", "quarantined" and "refused"; "dead", "held", "lacking", "refusing" and "unchecked",
// which concern destinations; "stale" and "failing", until the next run; and "silent", until the next webhook.
func (u Upkeep) Dismiss(ctx context.Context, which Dismissal, kinds ...string) (records map[string]int, _ error) {
	err := u.db.Write(ctx, which.Source, func(t *db.Tx) {
		records = map[string]int{}
		for _, kind := range kinds {
			records[kind] = which.dismiss(t, kind)
		}
	})
	return records, err
}

func (which Dismissal) dismiss(t *db.Tx, kind string) (records int) {
	source := which.Source
	atEach := func(dismiss func(queue.Destination) int) (records int) {
		for _, d := range queue.ReadDestinations(t.Reader, source) {
			if which.Destination == "" || d.Name == which.Destination {
				records += dismiss(d)
			}
		}
		return records
	}
	cancel := func(d queue.Destination) int { return queue.Dismiss(t, d, queue.State(kind), which.Types) }
	remember := func(kind string) int {
		return t.Count(`INSERT INTO dismissals (source, kind, dismissed_at) VALUES ($1, $2, $3)
			ON CONFLICT (source, kind) DO UPDATE SET dismissed_at = $3`, source, kind, db.Stamp(t.Now))
	}
	switch kind {
	case "possible_gap":
		return t.Count(`UPDATE gaps SET seen_at = $2 WHERE source = $1 AND seen_at IS NULL`, source, db.Stamp(t.Now))
	case "missing":
		records = ingest.ReadMissing(t.Reader, source).Events
		t.Exec(`DELETE FROM missing WHERE source = $1`, source)
		return records
	case "quarantined":
		return t.Count(`UPDATE quarantine SET seen_at = $2 WHERE source = $1 AND seen_at IS NULL`, source, db.Stamp(t.Now))
	case "refused":
		return t.Count(`DELETE FROM refusals WHERE source = $1`, source)
	case "stale", "failing", "silent":
		return remember(kind)
	case "dead", "held":
		return atEach(cancel)
	case "lacking":
		atEach(cancel)
		return t.Count(`DELETE FROM lacking WHERE source = $1 AND $2 IN ('', destination)`, source, which.Destination)
	case "refusing":
		return atEach(func(d queue.Destination) int { return queue.EndRefusal(t, d) })
	case "unchecked": // an overdue check has no row to delete, so save the dismissal too
		return max(queue.DismissUnchecked(t, source, which.Destination), atEach(func(d queue.Destination) int { return remember(kind + " " + d.Name) }))
	}
	t.Fail(fmt.Errorf("%w: a notice of the kind %q can't be dismissed", errors.ErrUnsupported, kind))
	return 0
}

// WithNotifications calls use with the saved text, under a lock that all processes
// share. The command keeps there which notices it has announced.
func (u Upkeep) WithNotifications(ctx context.Context, use func(saved string, save func(string) error) error) error {
	ctx, unlock, err := u.db.Lock(ctx, "notify", "all", true)
	if err != nil {
		return err
	}
	defer unlock()
	task := u.db.Task(ctx)
	saved := db.Value[string](task.Reader, `SELECT state FROM notifications`)
	if task.Err() != nil {
		return task.Err()
	}
	return use(saved, func(state string) error {
		// What was sent must be recorded even if the time is up.
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		return u.db.Write(saving, db.NoSource, func(t *db.Tx) {
			t.Exec(`INSERT INTO notifications (one, state) VALUES (1, $1) ON CONFLICT (one) DO UPDATE SET state = $1`, state)
		})
	})
}
