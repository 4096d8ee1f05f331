package store

import (
	"context"

	"github.com/catchup/catchup/schema"
)

// Rehearse counts what [Store.Commit] would do, and changes nothing. Given a
// filter, it also says by how much the owed events that it selects would grow.
func (s *Store) Rehearse(ctx context.Context, source string, steps []Step, filter *Filter) (counts Counts, moreOwed int, _ error) {
	err := s.write(ctx, func(t *tx) error {
		counts, moreOwed = Counts{}, 0
		for _, step := range steps {
			before, err := t.countOwed(source, step.Page, filter)
			if err != nil {
				return err
			}
			if err := t.storePages(source, &counts, step.Page); err != nil {
				return err
			}
			after, err := t.countOwed(source, step.Page, filter)
			if err != nil {
				return err
			}
			if moreOwed += after - before; t.shouldYield() {
				break
			}
		}
		return errRollBack
	})
	if err != nil {
		return Counts{}, 0, err
	}
	return counts, moreOwed, nil
}

func (t *tx) countOwed(source string, page schema.Page, filter *Filter) (int, error) {
	if filter == nil {
		return 0, nil
	}
	var ids []string
	for _, entry := range page.Entries {
		ids = append(ids, entry.ID)
	}
	var count int
	err := t.query(into(&count), `SELECT count(*) FROM events e
		WHERE e.source = $1 AND e.id = ANY($5) AND +e.handoff = 'owed' AND `+selected,
		filter.args(source, ids)...)
	return count, err
}
