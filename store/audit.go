package store

import (
	"context"
	"database/sql"

	"github.com/catchup/catchup/schema"
)

// A Copy is what the store has of a log's entry.
type Copy struct {
	// Stored means that its event is there, with this Payload, or none if that was pruned or erased.
	Stored  bool
	Payload []byte
	// Quarantined means that the entry is defective, and was kept as such.
	Quarantined bool
}

// Copies returns what the store has of each entry.
func (s *Store) Copies(ctx context.Context, source string, entries []schema.Entry) ([]Copy, error) {
	ids, digests := make([]string, len(entries)), make([]string, len(entries))
	for i := range entries {
		if ids[i] = entries[i].ID; entries[i].Defect != "" {
			digests[i] = digestOf(&entries[i])
		}
	}
	copies := make([]Copy, len(entries))
	err := s.query(ctx, func(rows *sql.Rows) error {
		var i int
		var c Copy
		err := rows.Scan(&i, &c.Stored, &c.Payload)
		copies[i] = c
		return err
	}, `SELECT wanted.key, true, e.payload FROM json_each($2) AS wanted CROSS JOIN events e ON e.source = $1 AND e.id = wanted.value`, source, jsonArray(ids))
	if err != nil {
		return nil, err
	}
	var kept []int
	err = s.query(ctx, appendTo(&kept), `SELECT wanted.key FROM json_each($2) AS wanted CROSS JOIN quarantine q ON q.source = $1 AND q.digest = wanted.value`,
		source, jsonArray(digests))
	for _, i := range kept {
		copies[i].Quarantined = true
	}
	return copies, err
}

// Repair stores entries as [Store.Commit] does, and leaves the cursor alone.
func (s *Store) Repair(ctx context.Context, source string, entries []schema.Entry) (counts Counts, _ error) {
	if err := s.write(ctx, func(t *tx) error { return t.storePage(source, schema.Page{Entries: entries}, &counts) }); err != nil {
		return Counts{}, err
	}
	return counts, nil
}
