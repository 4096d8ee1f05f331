package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/catchup/catchup/schema"
)

// A Step is one page of a log, and all that must commit with it.
type Step struct {
	Page schema.Page
	// From is the ID that the cursor must still have, and To is what it becomes.
	From string
	To   Cursor
	// Restart, unless nil, is where reading began afresh. It replaces the trail.
	Restart *Position
	// Gap, unless nil, is a possible gap to record.
	Gap *Gap
	// Forget lists remembered positions that the log no longer holds.
	Forget []string
}

// Counts say what became of a log's entries.
type Counts struct {
	// Pages and Fetched count the pages and all their entries.
	Pages, Fetched int
	// Stored counts the new events, and Duplicates those that were there already.
	Stored, Duplicates int
	// Quarantined counts the defective entries that hadn't been seen before.
	Quarantined int
}

// Add adds more to the counts.
func (c *Counts) Add(more Counts) {
	c.Pages += more.Pages
	c.Fetched += more.Fetched
	c.Stored += more.Stored
	c.Duplicates += more.Duplicates
	c.Quarantined += more.Quarantined
}

// Commit takes steps in one transaction, or after an error none. It takes at
// least one, and stops early if another writer is waiting: Counts.Pages says how many it took.
func (s *Store) Commit(ctx context.Context, source string, steps []Step) (Counts, error) {
	if len(steps) == 0 {
		return Counts{}, nil
	}
	var counts Counts
	err := s.write(ctx, func(t *tx) error {
		counts = Counts{}
		for group := range slices.Chunk(steps, max(t.session.entriesAtOnce()/max(len(steps[0].Page.Entries), 1), 1)) {
			pages := make([]schema.Page, len(group))
			for i, step := range group {
				pages[i] = step.Page
			}
			if err := cmp.Or(t.storePages(source, &counts, pages...), t.advance(source, group)); err != nil {
				return err
			}
			if t.shouldYield() {
				break
			}
		}
		return t.thinTrail(source)
	})
	if err != nil {
		return Counts{}, err
	}
	return counts, nil
}

func (t *tx) storePages(source string, counts *Counts, pages ...schema.Page) error {
	var sound []*schema.Entry
	for _, page := range pages {
		counts.Pages++
		counts.Fetched += len(page.Entries)
		for i := range page.Entries {
			entry := &page.Entries[i]
			if entry.Defect == "" {
				sound = append(sound, entry)
			} else if isNew, err := t.quarantine(source, entry); err != nil {
				return err
			} else if isNew {
				counts.Quarantined++
			}
		}
	}
	isNew, err := t.insert(source, fromLog, sound)
	for _, added := range isNew {
		if added {
			counts.Stored++
		} else {
			counts.Duplicates++
		}
	}
	return err
}

// advance does all of some steps but their pages.
func (t *tx) advance(source string, steps []Step) error {
	for i, step := range steps {
		if i > 0 && step.From != steps[i-1].To.ID {
			return errCursorMoved
		}
		if step.Gap != nil {
			_ = t.recordGap(source, *step.Gap)
		}
	}
	return cmp.Or(t.swapCursor(source, steps[0].From, steps[len(steps)-1].To), t.updateTrail(source, steps))
}
