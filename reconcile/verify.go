package reconcile

import (
	"context"
	"time"

	"github.com/catchup/catchup/reconcile/internal/verify"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// VerifyOptions adjust [Reconciler.Verify].
type VerifyOptions struct {
	// Since leaves out the entries before it. Zero means the whole log, less any history that [SyncOptions.Since] left out.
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
	// Complete means that the whole span was read.
	Complete bool
}

// StillMissing counts the entries behind the cursor that are neither stored nor in quarantine, now that any repair is done.
func (r VerifyResult) StillMissing() int { return r.Missing - r.Repaired - r.NewlyQuarantined }

// Passed is the verdict: all was read, nothing is missing, and nothing else was found that needs a person.
func (r VerifyResult) Passed() bool {
	return r.Complete && r.StillMissing() <= 0 && r.NewlyQuarantined == 0 && !r.PossibleGap
}

// Verify reads the log again, up to an empty page, and compares it with the
// store. It never moves the cursor, and changes no event unless it repairs. What stays missing raises a notice.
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
	checkpoints, err := run.loadCursorAndCheckpoints(ctx)
	if err != nil {
		return VerifyResult{}, err
	}
	if err := run.checkScope(); err != nil {
		return VerifyResult{}, err
	}
	probe := run.newProbe(run.startRequest())
	if run.cursor.ID != "" {
		if same, err := probe.IsSameLog(ctx, schema.Page{}); err != nil {
			return VerifyResult{}, err
		} else if !same {
			return VerifyResult{}, run.otherLogError()
		}
	}
	probe.Cursor.Fingerprint = run.traits.Fingerprint // the log is known to be the same, so the segments needn't check again
	config := verify.Config{
		Probe: probe, Checkpoints: checkpoints, FetchPayload: run.payloads.Fetch,
		Since: options.Since, Repair: options.Repair, Parallel: options.Parallel,
	}
	if run.cursor.Since.After(config.Since) {
		config.Since = run.cursor.Since
	}
	if r.Progress != nil {
		config.Progress = func(checked int, reached time.Time) {
			r.Progress(SyncResult{Counts: ingest.Counts{Fetched: checked}, Reached: reached})
		}
	}
	result, err := verify.Run(ctx, run.saving, config)
	return VerifyResult(result), blameLostLock(ctx, err)
}

// loadCursorAndCheckpoints reads the two as of one moment, though a sync may be moving both.
func (r *run) loadCursorAndCheckpoints(ctx context.Context) (checkpoints []ingest.Checkpoint, err error) {
	for first := true; ; first = false {
		before := r.cursor.ID
		if err := r.loadCursor(ctx); err != nil || (!first && r.cursor.ID == before) {
			return checkpoints, err
		}
		if checkpoints, err = r.source.Checkpoints(ctx); err != nil {
			return nil, err
		}
	}
}
