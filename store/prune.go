package store

import (
	"context"
	"math"
	"time"
)

const rowsPerPrune = 500

// A Pruned says what [Store.Prune] did.
type Pruned struct {
	// Events counts the payloads that were dropped, and Bytes their size.
	Events int
	Bytes  int64
	// Spared counts those that are old enough, but that the forwarder still owes or gave up on.
	Spared int
}

// spared is the condition on events e that keeps a payload. $5 says whether there is a forwarder.
const spared = `(e.handoff = 'dead'
	OR EXISTS (SELECT 1 FROM retries r WHERE r.seq = e.seq AND r.replayed)
	OR ($5 AND e.handoff IN ('owed', 'wait') AND ` + selected + `))`

// Prune drops the payloads of source's events from before a time, in short
// transactions. The IDs stay, so no re-read brings them back. With dryRun it only counts.
func (s *Store) Prune(ctx context.Context, source string, before time.Time, dryRun bool) (p Pruned, _ error) {
	for after, read := (Place{Time: math.MinInt64}), rowsPerPrune; read == rowsPerPrune; {
		forwarder, err := s.Forwarder(ctx, source)
		if err != nil {
			return p, err
		}
		var filter Filter
		if forwarder != nil {
			filter = forwarder.Filter
		}
		var seqs []int64
		var bytes int64
		read = 0
		err = s.query(ctx, func(row row) error {
			var size int64
			var spare bool
			err := row.Scan(&after.Time, &after.Seq, &size, &spare)
			if read++; spare {
				p.Spared++
			} else {
				seqs, bytes = append(seqs, after.Seq), bytes+size
			}
			return err
		}, `SELECT e.sort_time, e.seq, octet_length(e.payload), `+spared+` FROM events e
			WHERE +e.source = $1 AND e.payload IS NOT NULL AND e.adopted AND (e.sort_time, e.seq) > ($6, $7) AND e.sort_time < $8
			ORDER BY e.sort_time, e.seq LIMIT $9`, filter.args(source, forwarder != nil, after.Time, after.Seq, before.UnixMicro(), rowsPerPrune)...)
		dropped := len(seqs)
		if err == nil && !dryRun && len(seqs) > 0 {
			err = s.write(ctx, func(t *tx) error {
				// A replay may have come between.
				var still []int64
				err := t.query(appendTo(&still), `SELECT e.seq FROM events e WHERE e.seq = ANY($6) AND +e.source = $1 AND NOT `+spared,
					filter.args(source, forwarder != nil, seqs)...)
				if dropped = len(still); err != nil {
					return err
				}
				return t.removePayloads(still, "pruned")
			})
		}
		if err != nil {
			return p, err
		}
		p.Events, p.Bytes = p.Events+dropped, p.Bytes+bytes
	}
	return p, nil
}

// removePayloads also ends the events' hand-off.
func (t *tx) removePayloads(seqs []int64, why string) error {
	// Assigning seq makes SQLite delete and insert each row, which merges the pages that
	// empty out. Changed in place, they would stay mostly empty, and never be used again.
	err := t.exec(`UPDATE events SET seq = seq, payload = NULL, removed = $2, handoff = CASE handoff WHEN 'done' THEN 'done' ELSE 'void' END
		WHERE seq = ANY($1)`, seqs, why)
	if err == nil {
		err = t.exec(`DELETE FROM retries WHERE seq = ANY($1)`, seqs)
	}
	return err
}
