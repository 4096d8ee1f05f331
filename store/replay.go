package store

import (
	"context"
	"maps"
	"slices"
)

const rowsPerReplay = 1000

// A Replayed says what [Store.Replay] did for one source.
type Replayed struct {
	Source string
	// Owed counts the events that are owed again.
	Owed int
	// Gone counts the matches whose payload was pruned or erased.
	Gone int
}

// Replay makes the events that q picks owed again, whatever the forwarder's filter says, each
// with a full set of retries. With dryRun it only counts. It also returns those of q.IDs that matched nothing.
func (s *Store) Replay(ctx context.Context, q Query, dryRun bool) (_ []Replayed, unmatched []string, _ error) {
	var seqs []int64
	bySource, matched := map[string]Replayed{}, map[string]bool{}
	var args parameters
	condition := q.where(&args)
	err := s.query(ctx, func(row row) error {
		var seq int64
		var source, id string
		var gone bool
		if err := row.Scan(&seq, &source, &id, &gone); err != nil {
			return err
		}
		counts := bySource[source]
		if counts.Source = source; gone {
			counts.Gone++
		} else {
			counts.Owed++
			seqs = append(seqs, seq)
		}
		bySource[source] = counts
		if len(q.IDs) > 0 {
			matched[id] = true
		}
		return nil
	}, `SELECT seq, source, id, payload IS NULL FROM events e WHERE `+condition+` ORDER BY +seq`, args...)

	for chunk := range slices.Chunk(seqs, rowsPerReplay) {
		if err == nil && !dryRun {
			err = s.write(ctx, func(t *tx) error { return t.replay(chunk) })
		}
	}
	if err != nil {
		return nil, nil, err
	}
	var all []Replayed
	for _, source := range slices.Sorted(maps.Keys(bySource)) {
		all = append(all, bySource[source])
	}
	return all, slices.DeleteFunc(slices.Clone(q.IDs), func(id string) bool { return matched[id] }), nil
}

// replay makes each event due as of its own time, so that they go oldest first.
func (t *tx) replay(seqs []int64) error {
	err := t.exec(`INSERT INTO retries (seq, source, due, failures, replayed)
		SELECT seq, source, CASE WHEN sort_time < $2 THEN sort_time ELSE $2 END, 0, true FROM events WHERE seq = ANY($1) AND payload IS NOT NULL
		ON CONFLICT (seq) DO UPDATE SET due = excluded.due, failures = 0, replayed = true`, seqs, t.now.UnixMicro())
	if err != nil {
		return err
	}
	return t.setHandoff(HandoffWaiting, seqs)
}
