package store

import (
	"context"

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
	var counts Counts
	err := s.write(ctx, func(t *tx) error {
		counts = Counts{}
		for _, step := range steps {
			if err := t.storePage(source, step.Page, &counts); err != nil {
				return err
			}
			if err := t.advance(source, step); err != nil {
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

func (t *tx) storePage(source string, page schema.Page, counts *Counts) error {
	counts.Pages++
	counts.Fetched += len(page.Entries)
	sound := make([]*schema.Entry, 0, len(page.Entries))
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

// advance does all of a step but its page.
func (t *tx) advance(source string, step Step) error {
	if err := t.swapCursor(source, step.From, step.To); err != nil {
		return err
	}
	if step.Gap != nil {
		if err := t.recordGap(source, *step.Gap); err != nil {
			return err
		}
	}
	return t.updateTrail(source, step)
}
