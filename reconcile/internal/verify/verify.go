// Package verify reads a log again, several segments at a time, and compares each entry with the store.
package verify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/catchup/catchup/reconcile/internal/payload"
	"github.com/catchup/catchup/reconcile/internal/startpoint"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// Config says what to verify. The caller has checked that the log is the cursor's, and holds the lock for a repair.
type Config struct {
	// Probe has the source, its log, the store and the cursor.
	*startpoint.Probe
	// Checkpoints are those that lead up to that cursor.
	Checkpoints []ingest.Checkpoint
	// FetchPayload completes the entries that a repair stores. It is nil for a log whose pages have their payloads.
	FetchPayload payload.FetchFunc

	// Since leaves out the entries before it. Zero means the whole log.
	Since time.Time
	// Repair stores what is missing and refreshes delivery statuses.
	Repair bool
	// Parallel is how many segments are read at once. Zero means 4.
	Parallel int
	// Progress, unless nil, is told how many entries were checked and the newest one's time. Calls never overlap.
	Progress func(checked int, reached time.Time)
}

// A verification is one call of Run.
type verification struct {
	Config
	saving   context.Context
	compared []string
	findings *findings
	// cursorLost is set before any segment is checked, so it needs no lock.
	cursorLost bool
	// repairing makes the segments repair one at a time, because FetchPayload must not be called concurrently.
	repairing sync.Mutex

	mu   sync.Mutex
	gone []string // checkpoints that the log no longer holds
}

// Run compares the log with the store. It reads under ctx, and writes under saving, which may last longer.
// Along with an error, the result says what was found before it.
func Run(ctx, saving context.Context, config Config) (Result, error) {
	v := &verification{Config: config, saving: saving, compared: config.Traits.Compared, findings: newFindings(config.Progress)}
	read := v.readSegments
	if v.Traits.Positions != 0 {
		read = v.readInOrder
	}
	err := read(ctx)
	if err == nil {
		err = v.Source.ForgetFound(saving)
	}
	if err == nil && len(v.gone) > 0 {
		err = v.Source.ForgetCheckpoints(saving, v.gone)
	}
	result := v.findings.result()
	result.CursorLost, result.Complete = v.cursorLost, err == nil
	result.PossibleGap = err == nil && v.cursorLost && !v.Since.After(v.Cursor.Time) && result.From.After(v.Cursor.Time) &&
		!v.WasQuiet(result.From, time.Now())
	return result, err
}

// bytesAtOnce bounds the payloads whose stored copies are read together.
const bytesAtOnce = 2 << 20

// check compares entries, all on one side of the cursor, with the store.
func (v *verification) check(ctx context.Context, entries []schema.Entry, ahead bool) (err error) {
	for len(entries) > 0 && err == nil {
		count := 0
		for bytes := 0; count < len(entries) && bytes < bytesAtOnce; count++ {
			bytes += len(entries[count].Payload)
		}
		entries, err = entries[count:], v.checkTogether(ctx, entries[:count], ahead)
	}
	return err
}

func (v *verification) checkTogether(ctx context.Context, entries []schema.Entry, ahead bool) error {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e schema.Entry) bool {
		return !e.CreatedAt.IsZero() && e.CreatedAt.Before(v.Since)
	})
	copies, err := v.Source.Copies(ctx, entries)
	if err != nil {
		return err
	}
	found := make([]finding, len(entries))
	var behind, unstored []schema.Entry
	for i, entry := range entries {
		isAhead := ahead || (v.cursorLost && entry.CreatedAt.After(v.Cursor.Time))
		found[i] = compare(entry, copies[i], isAhead, v.compared)
		if !isAhead && (entry.Defect == "" || found[i] == missing) {
			behind = append(behind, entry)
		}
		if found[i] == missing {
			unstored = append(unstored, entry)
		}
	}
	var repaired ingest.Counts
	if v.Repair {
		repaired, err = v.repair(ctx, behind)
	}
	if len(unstored) > repaired.Stored+repaired.Quarantined { // so that nothing says "healthy" until they are stored
		err = cmp.Or(err, v.Source.RecordMissing(v.saving, unstored))
	}
	v.findings.add(entries, copies, found, repaired)
	return err
}

func (v *verification) repair(ctx context.Context, entries []schema.Entry) (total ingest.Counts, err error) {
	v.repairing.Lock()
	defer v.repairing.Unlock()
	payloads := payload.Fetcher{Fetch: v.FetchPayload, Source: v.Source} // a new Fetcher, because another segment's payloads may have failed to commit
	for len(entries) > 0 && err == nil {
		fetched, rest, fetchErr := payloads.Complete(ctx, entries)
		counts, storeErr := v.Source.Repair(v.saving, fetched.Entries)
		total.Add(counts)
		entries, err = rest, cmp.Or(storeErr, fetchErr)
	}
	return total, err
}
