package reconcile

import (
	"sync"

	"github.com/catchup/catchup/store"
)

const (
	// maxQueued bounds, in bytes, the pages that wait for a commit. A commit rewrites
	// much of the subject index however little it holds, so large ones pay.
	maxQueued = 12 << 20
	// entryOverhead is about what an entry costs beyond its text.
	entryOverhead = 256
)

// A stepQueue carries pages from the fetcher to the committer. Either may close it.
type stepQueue struct {
	changed *sync.Cond
	steps   []store.Step
	bytes   int
	closed  bool
}

func newStepQueue() *stepQueue {
	return &stepQueue{changed: sync.NewCond(new(sync.Mutex))}
}

// put adds a step, waits until there is room for another, and reports whether the queue is still open.
func (q *stepQueue) put(step store.Step) bool {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.steps = append(q.steps, step)
	q.bytes += step.Page.Size + entryOverhead*(1+len(step.Page.Entries))
	q.changed.Broadcast()
	for q.bytes >= maxQueued && !q.closed {
		q.changed.Wait()
	}
	return !q.closed
}

// take waits for steps and returns them all. It returns none once the queue is closed and empty.
func (q *stepQueue) take() (steps []store.Step) {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for len(q.steps) == 0 && !q.closed {
		q.changed.Wait()
	}
	steps, q.steps, q.bytes = q.steps, nil, 0
	q.changed.Broadcast()
	return steps
}

func (q *stepQueue) close() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.closed = true
	q.changed.Broadcast()
}
