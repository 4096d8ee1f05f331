package pager

import (
	"sync"

	"github.com/catchup/catchup/store/ingest"
)

const (
	// maxQueued bounds, in bytes, the pages that wait for a commit. Each byte here costs about four of peak memory.
	maxQueued = 2 << 20
	// EntryOverhead is about how many bytes an entry takes beyond its text.
	EntryOverhead = 256
)

// A Queue carries pages from the fetcher to the committer. Either may close it.
type Queue struct {
	changed *sync.Cond
	steps   []ingest.Step
	bytes   int
	closed  bool
}

// NewQueue returns an open, empty Queue.
func NewQueue() *Queue {
	return &Queue{changed: sync.NewCond(new(sync.Mutex))}
}

// Put adds a step, waits until there is room for another, and reports whether the queue is still open.
func (q *Queue) Put(step ingest.Step) bool {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.steps = append(q.steps, step)
	q.bytes += step.Page.Size + EntryOverhead*(1+len(step.Page.Entries))
	q.changed.Broadcast()
	for q.bytes >= maxQueued && !q.closed {
		q.changed.Wait()
	}
	return !q.closed
}

// Take waits for steps and returns them all. It returns none once the queue is closed and empty.
func (q *Queue) Take() []ingest.Step {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	for len(q.steps) == 0 && !q.closed {
		q.changed.Wait()
	}
	return q.take()
}

// TakeReady is Take without the wait.
func (q *Queue) TakeReady() []ingest.Step {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	return q.take()
}

func (q *Queue) take() (steps []ingest.Step) {
	steps, q.steps, q.bytes = q.steps, nil, 0
	q.changed.Broadcast()
	return steps
}

// Close ends all waiting. Steps that are in the queue can still be taken.
func (q *Queue) Close() {
	q.changed.L.Lock()
	defer q.changed.L.Unlock()
	q.closed = true
	q.changed.Broadcast()
}
