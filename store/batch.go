package store

import (
	"context"

	"github.com/catchup/catchup/schema"
)

// A Batch is consecutive pages of one source's log, and all that commits with them.
type Batch struct {
	Source string
	Pages  []schema.Page
	// Move, unless nil, is what becomes of the cursor.
	Move *Move
	// Gap, unless nil, is a possible gap to record.
	Gap *Gap
	// Forget lists remembered positions that the log no longer holds.
	Forget []string
	// DryRun counts what would change, and changes nothing.
	DryRun bool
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

// Commit stores a batch in one transaction: all of it, or after an error none of it.
func (s *Store) Commit(ctx context.Context, batch Batch) (Counts, error) {
	var counts Counts
	err := s.write(ctx, func(t *tx) (err error) {
		if counts, err = t.storePages(batch.Source, batch.Pages); err != nil {
			return err
		}
		if batch.DryRun {
			return errRollBack
		}
		if err := t.forget(batch.Source, batch.Forget); err != nil {
			return err
		}
		if batch.Gap != nil {
			if err := t.recordGap(batch.Source, *batch.Gap); err != nil {
				return err
			}
		}
		if batch.Move != nil {
			return t.moveCursor(batch.Source, *batch.Move)
		}
		return nil
	})
	if err != nil {
		return Counts{}, err
	}
	return counts, nil
}

func (t *tx) storePages(source string, pages []schema.Page) (Counts, error) {
	counts := Counts{Pages: len(pages)}
	var sound []*schema.Entry
	for _, page := range pages {
		counts.Fetched += len(page.Entries)
		for i := range page.Entries {
			entry := &page.Entries[i]
			if entry.Defect == "" {
				sound = append(sound, entry)
			} else if isNew, err := t.quarantine(source, entry); err != nil {
				return counts, err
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
	return counts, err
}
