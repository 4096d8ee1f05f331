package reconcile

import (
	"cmp"
	"context"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

// maxListed is how many IDs of each kind a VerifyResult names.
const maxListed = 10_000

// VerifyOptions adjust [Reconciler.Verify].
type VerifyOptions struct {
	// Since leaves out the entries before it. Zero means the whole log.
	Since time.Time
	// Repair stores what is missing and refreshes delivery statuses. It waits for the source's lock.
	Repair bool
	// Parallel is how many stretches of the log are read at once. Zero means 4.
	Parallel int
}

// A VerifyResult is how the store compares with the log. It counts each entry once.
type VerifyResult struct {
	// Checked counts the entries that were read, From the oldest To the newest.
	Checked  int
	From, To time.Time
	// Missing counts the entries behind the cursor that weren't stored, and Repaired those of them that now are.
	Missing, Repaired int
	// Newer counts those that aren't stored because the cursor hasn't reached them.
	Newer int
	// Different counts those whose payload is not the same JSON as the stored one.
	Different int
	// Quarantined counts the defective entries that are in quarantine, and NewlyQuarantined those that a repair put there.
	Quarantined, NewlyQuarantined int
	// MissingIDs and DifferentIDs name up to 10,000 of each, oldest first.
	MissingIDs, DifferentIDs []string
	// CursorLost means that the log doesn't hold the cursor, so time decided what is behind it.
	CursorLost bool
	// PossibleGap means that its oldest entry is newer than that cursor, too: entries may have aged out unread.
	PossibleGap bool
}

// Verify reads the log again, up to an empty page, and compares it with the
// store. It never moves the cursor, and changes no event unless it repairs.
func (r *Reconciler) Verify(ctx context.Context, options VerifyOptions) (VerifyResult, error) {
	if err := r.validate(SyncOptions{}); err != nil {
		return VerifyResult{}, err
	}
	run, done := r.newRun(ctx, SyncOptions{})
	defer done()
	if options.Repair {
		held, unlock, err := run.lock(ctx, true)
		if err != nil {
			return VerifyResult{}, err
		}
		ctx = held
		defer unlock()
	}
	if err := cmp.Or(run.loadCursor(ctx), run.checkScope()); err != nil {
		return VerifyResult{}, err
	}
	if run.cursor.ID != "" {
		if same, err := run.isSameLog(ctx, schema.Page{}); err != nil || !same {
			return VerifyResult{}, cmp.Or(err, run.otherLogError())
		}
	}
	v := &verification{run: run, options: options, seed: maphash.MakeSeed(), seen: map[uint64]finding{}}
	err := v.readSegments(ctx)
	v.audit.MissingIDs, v.audit.DifferentIDs = oldestFirst(v.missing), oldestFirst(v.different)
	v.audit.PossibleGap = err == nil && v.audit.CursorLost && !options.Since.After(run.cursor.Time) && v.audit.From.After(run.cursor.Time)
	return v.audit, err
}

// A verification is one call of Verify.
type verification struct {
	*run
	options VerifyOptions
	seed    maphash.Seed

	mu                 sync.Mutex
	audit              VerifyResult
	seen               map[uint64]finding // by a hash of the ID, which is a fraction of its size
	missing, different []store.Position
	gone               []string // positions that the log no longer holds
}

type finding uint8

const (
	present finding = iota + 1
	newer
	quarantined
	different
	missing
)

// check compares consecutive entries, all on one side of the cursor, with the store.
func (v *verification) check(ctx context.Context, entries []schema.Entry, ahead bool) error {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e schema.Entry) bool {
		return !e.CreatedAt.IsZero() && e.CreatedAt.Before(v.options.Since)
	})
	held, err := v.Store.Holdings(ctx, v.Source, entries)
	if err != nil {
		return err
	}
	findings := make([]finding, len(entries))
	var behind []schema.Entry
	for i, entry := range entries {
		isAhead := ahead || (v.audit.CursorLost && entry.CreatedAt.After(v.cursor.Time))
		findings[i] = v.judge(entry, held[i], isAhead)
		if !isAhead && (entry.Defect == "" || findings[i] == missing) {
			behind = append(behind, entry)
		}
	}
	var repaired store.Counts
	if v.options.Repair && len(behind) > 0 {
		repaired, err = v.Store.Repair(v.saving, v.Source, behind)
	}
	v.note(entries, findings, repaired)
	return err
}

func (v *verification) judge(entry schema.Entry, ours store.Holding, ahead bool) finding {
	switch {
	case ours.Stored && entry.Defect == "" && ours.Payload != nil && !samePayload(entry.Payload, ours.Payload, v.traits.Compared):
		return different
	case ours.Stored:
		return present
	case ours.Quarantined:
		return quarantined
	case ahead:
		return newer
	}
	return missing
}

// note adds findings to the audit. Of those about an entry that was read twice, the gravest counts.
func (v *verification) note(entries []schema.Entry, findings []finding, repaired store.Counts) {
	v.mu.Lock()
	defer v.mu.Unlock()
	a := &v.audit
	var unlisted int
	counters := [...]*int{0: &unlisted, present: &unlisted, newer: &a.Newer, quarantined: &a.Quarantined, different: &a.Different, missing: &a.Missing}
	for i, entry := range entries {
		key := maphash.String(v.seed, entry.ID)
		if entry.ID == "" {
			key = maphash.Bytes(v.seed, entry.Raw)
		}
		before, found := v.seen[key], findings[i]
		if found <= before {
			continue
		}
		v.seen[key] = found
		*counters[before]--
		*counters[found]++

		at := store.Position{ID: entry.ID, Time: entry.CreatedAt}
		if found == missing && at.ID != "" && len(v.missing) < maxListed {
			v.missing = append(v.missing, at)
		} else if found == different && len(v.different) < maxListed {
			v.different = append(v.different, at)
		}
		if !at.Time.IsZero() && (a.From.IsZero() || at.Time.Before(a.From)) {
			a.From = at.Time
		}
		if at.Time.After(a.To) {
			a.To = at.Time
		}
	}
	a.Checked, a.Repaired, a.NewlyQuarantined = len(v.seen), a.Repaired+repaired.Stored, a.NewlyQuarantined+repaired.Quarantined
	if v.Progress != nil {
		v.Progress(SyncResult{Counts: store.Counts{Fetched: a.Checked}, Reached: a.To})
	}
}

func oldestFirst(positions []store.Position) []string {
	slices.SortStableFunc(positions, func(a, b store.Position) int { return a.Time.Compare(b.Time) })
	ids := make([]string, len(positions))
	for i, position := range positions {
		ids[i] = position.ID
	}
	return ids
}
