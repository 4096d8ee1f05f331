package pager

import (
	"slices"
	"sync"
	"time"

	"github.com/catchup/catchup/store/ingest"
)

const (
	// maxQueued bounds, in bytes, the pages that wait for a commit. Each byte here costs about two of peak memory.
	maxQueued = 3 << 20
	// moment is how long a transaction stays open for a page that has yet to come.
	moment = 3 * time.Millisecond
	// EntryOverhead is about how many bytes an entry takes beyond its text.
	EntryOverhead = 256
)

// A Queue carries pages from the fetcher to the committer. Either may close it.
type Queue struct {
	changed *sync.Cond
	steps   []ingest.Step
	bytes   int
	// Take stops adding pages once it has batch entries.
	batch  int
	closed bool
}

// NewQueue returns an open, empty Queue, from which about so many entries are taken at a time.
func NewQueue(batch int) *Queue {
	return &Queue{changed: sync.NewCond(new(sync.Mutex)), batch: batch}
}

// Put adds a step, waits until there is room for another, and reports whether the queue is still open.
func (q *Queue) Put(step ingest.Step) bool {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.steps = append(q.steps, step)
	q.bytes += sizeOf(step)
	q.changed.Broadcast()
	for q.bytes >= maxQueued && !q.closed {
		q.changed.Wait()
	}
	return !q.closed
}

// Take waits for steps and returns the first batch. It returns none once the queue is closed and empty.
func (q *Queue) Take() []ingest.Step {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for len(q.steps) == 0 && !q.closed {
		q.changed.Wait()
	}
	return q.take()
}

// TakeSoon is Take with only a moment's wait, which spares a commit when the next page is nearly there.
func (q *Queue) TakeSoon() []ingest.Step {
	waited := false
	defer time.AfterFunc(moment, func() {
		q.changed.L.Lock()
		defer q.changed.L.Unlock()
		waited = true
		q.changed.Broadcast()
	}).Stop()
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for len(q.steps) == 0 && !q.closed && !waited {
		q.changed.Wait()
	}
	return q.take()
}

func (q *Queue) take() []ingest.Step {
	count := 0
	for entries := 0; count < len(q.steps) && entries < q.batch; count++ {
		entries, q.bytes = entries+len(q.steps[count].Page.Entries), q.bytes-sizeOf(q.steps[count])
	}
	steps := slices.Clone(q.steps[:count])
	q.steps = slices.Delete(q.steps, 0, count)
	q.changed.Broadcast()
	return steps
}

func sizeOf(step ingest.Step) int { return step.Page.Size + EntryOverhead*(1+len(step.Page.Entries)) }

// Close ends all waiting. Steps that are in the queue can still be taken.
func (q *Queue) Close() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.closed = true
	q.changed.Broadcast()
}
