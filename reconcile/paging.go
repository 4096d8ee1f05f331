package reconcile

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"
)

// fetchPages follows the log from the opening page until a short one.
func (r *run) fetchPages(ctx context.Context, start opening, queue *pageQueue) (err error) {
	page, progress := start.page, progressCheck{at: start.after.ID}
	for queue.put(page) && !page.Last {
		if err := progress.to(page.End()); err != nil {
			return err
		}
		if page, err = r.pager.after(ctx, page.End()); err != nil {
			return err
		}
	}
	return nil
}

// commitPages stores whatever pages are waiting, with the cursor, in one transaction.
func (r *run) commitPages(start opening, queue *pageQueue) error {
	tracker := r.newTracker(start)
	for pages := range queue.batches {
		batch := tracker.batch(pages)
		counts, err := r.Store.Commit(r.saving, batch)
		if err != nil {
			return err
		}
		r.committed(batch, counts, tracker)
	}
	return nil
}

// readLog runs the two side by side, so that the network never waits for the
// disk. Pages already fetched are committed even if a later request fails.
func (r *run) readLog(ctx context.Context, start opening) (err error) {
	queue := newPageQueue()
	committer, ctx := errgroup.WithContext(ctx)
	committer.Go(func() error {
		defer queue.close()
		return r.commitPages(start, queue)
	})
	defer func() {
		queue.close()
		err = cmp.Or(committer.Wait(), err)
	}()
	return r.fetchPages(ctx, start, queue)
}
