package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// Dismiss clears some kinds of source's notices in one transaction, and returns how many records each concerned.
// The kinds are "possible_gap", "quarantined" and "refused"; "dead" and "lacking", at one destination or, with "",
// at all; "stale" and "failing", until the next run; and "silent", until the next webhook.
func (u Upkeep) Dismiss(ctx context.Context, source, destination string, kinds ...string) (records map[string]int, _ error) {
	err := u.db.Write(ctx, source, func(t *db.Tx) {
		records = map[string]int{}
		for _, kind := range kinds {
			records[kind] = dismiss(t, source, destination, kind)
		}
	})
	return records, err
}

func dismiss(t *db.Tx, source, destination, kind string) (records int) {
	switch kind {
	case "possible_gap":
		return t.Count(`UPDATE gaps SET seen_at = $2 WHERE source = $1 AND seen_at IS NULL`, source, db.Stamp(t.Now))
	case "quarantined":
		return t.Count(`UPDATE quarantine SET seen_at = $2 WHERE source = $1 AND seen_at IS NULL`, source, db.Stamp(t.Now))
	case "refused":
		return t.Count(`DELETE FROM refusals WHERE source = $1`, source)
	case "lacking":
		return t.Count(`DELETE FROM lacking WHERE source = $1 AND $2 IN ('', destination)`, source, destination)
	case "stale", "failing", "silent":
		return t.Count(`INSERT INTO dismissals (source, kind, dismissed_at) VALUES ($1, $2, $3)
			ON CONFLICT (source, kind) DO UPDATE SET dismissed_at = $3`, source, kind, db.Stamp(t.Now))
	case "dead":
		for _, d := range queue.ReadDestinations(t.Reader, source) {
			if destination == "" || d.Name == destination {
				records += queue.CancelDead(t, d)
			}
		}
		return records
	}
	t.Fail(fmt.Errorf("%w: a notice of the kind %q can't be dismissed", errors.ErrUnsupported, kind))
	return 0
}

// WithNotifications calls use with the text that it last saved, while no other process is in such a call.
// It is where the command remembers which notices it has told a person of.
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
