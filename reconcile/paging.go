package reconcile

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"
)

// fetchPages follows the log from the opening page until a short one.
func (r *run) fetchPages(ctx context.Context, start opening, queue *stepQueue) (err error) {
	tracker, progress := r.newTracker(start), progressCheck{at: start.after.ID}
	page := start.page
	for {
		step, last := tracker.step(page)
		if open := queue.put(step); last || !open {
			return nil
		}
		if err := progress.to(page.End()); err != nil {
			return err
		}
		if page, err = r.pager.after(ctx, page.End()); err != nil {
			return err
		}
	}
}

// commitPages stores the pages that are waiting, each in one transaction with its move of the cursor.
func (r *run) commitPages(queue *stepQueue) error {
	for steps := queue.take(); len(steps) > 0; steps = queue.take() {
		for len(steps) > 0 {
			counts, err := r.commit(steps)
			if err != nil {
				return err
			}
			r.committed(steps[:counts.Pages], counts)
			steps = steps[counts.Pages:]
		}
	}
	return nil
}

// readLog runs the two side by side, so that the network never waits for the
// disk. Pages already fetched are committed even if a later request fails.
func (r *run) readLog(ctx context.Context, start opening) (err error) {
	queue := newStepQueue()
	committer, ctx := errgroup.WithContext(ctx)
	committer.Go(func() error {
		defer queue.close()
		return r.commitPages(queue)
	})
	defer func() {
		queue.close()
		err = cmp.Or(committer.Wait(), err)
	}()
	return r.fetchPages(ctx, start, queue)
}
