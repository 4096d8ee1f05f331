package reconcile

import (
	"sync"

	"github.com/catchup/catchup/schema"
)

const (
	// maxQueued bounds, in bytes, the pages that wait for a commit, and so a
	// transaction's length: a receiver may be waiting for the write lock.
	maxQueued = 8 << 20
	// entryOverhead is about what an entry costs beyond its text.
	entryOverhead = 256
)

// A pageQueue carries pages from the fetcher to the committer. Either may close it.
type pageQueue struct {
	changed *sync.Cond
	pages   []schema.Page
	bytes   int
	closed  bool
}

func newPageQueue() *pageQueue {
	return &pageQueue{changed: sync.NewCond(new(sync.Mutex))}
}

// put adds a page, and then waits until there is room for another. It reports whether the queue is still open.
func (q *pageQueue) put(page schema.Page) bool {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.pages = append(q.pages, page)
	q.bytes += page.Size + entryOverhead*len(page.Entries)
	q.changed.Broadcast()
	for q.bytes >= maxQueued && !q.closed {
		q.changed.Wait()
	}
	return !q.closed
}

// batches yields all the pages that are waiting, again and again, until the queue is closed and empty.
func (q *pageQueue) batches(yield func([]schema.Page) bool) {
	for {
		if pages := q.take(); len(pages) == 0 || !yield(pages) {
			return
		}
	}
}

func (q *pageQueue) take() (pages []schema.Page) {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for len(q.pages) == 0 && !q.closed {
		q.changed.Wait()
	}
	pages, q.pages, q.bytes = q.pages, nil, 0
	q.changed.Broadcast()
	return pages
}

func (q *pageQueue) close() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.closed = true
	q.changed.Broadcast()
}
