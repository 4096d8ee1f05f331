package store

import (
	"context"
	"slices"

	"github.com/catchup/catchup/schema"
)

// A Holding is what the store has of a log's entry.
type Holding struct {
	// Stored means that its event is there, with this Payload, or none if that was pruned or erased.
	Stored  bool
	Payload []byte
	// Quarantined means that the entry is defective, and was kept as such.
	Quarantined bool
}

// Holdings returns what the store has of each entry.
func (s *Store) Holdings(ctx context.Context, source string, entries []schema.Entry) ([]Holding, error) {
	var ids, digests []string
	for i := range entries {
		if ids = append(ids, entries[i].ID); entries[i].Defect != "" {
			digests = append(digests, digestOf(&entries[i]))
		}
	}
	stored := map[string]Holding{}
	err := s.query(ctx, func(row row) error {
		var id string
		c := Holding{Stored: true}
		err := row.Scan(&id, &c.Payload)
		stored[id] = c
		return err
	}, `SELECT e.id, bytes(e.payload) FROM events e WHERE e.source = $1 AND e.id = ANY($2)`, source, ids)
	var kept []string
	if err == nil && len(digests) > 0 {
		err = s.query(ctx, appendTo(&kept), `SELECT digest FROM quarantine WHERE source = $1 AND digest = ANY($2)`, source, digests)
	}
	held := make([]Holding, len(entries))
	for i := range entries {
		held[i] = stored[entries[i].ID]
		held[i].Quarantined = entries[i].Defect != "" && slices.Contains(kept, digestOf(&entries[i]))
	}
	return held, err
}

// Repair stores entries as [Store.Commit] does, and leaves the cursor alone.
func (s *Store) Repair(ctx context.Context, source string, entries []schema.Entry) (counts Counts, _ error) {
	err := s.write(ctx, func(t *tx) error {
		counts = Counts{}
		return t.storePages(source, &counts, schema.Page{Entries: entries})
	})
	if err != nil {
		return Counts{}, err
	}
	return counts, nil
}
