package deliver

import (
	"context"
	"time"

	"github.com/catchup/catchup/reconcile/internal/sparselog"
	"github.com/catchup/catchup/store/queue"
)

const (
	// maxUnrecorded is how many attempts may have ended but not be on disk yet. They
	// are still in flight as far as a crash is concerned, so that many more may repeat.
	maxUnrecorded = 256
	// recordEvery spaces the commits while attempts are under way, as each costs as much as several requests.
	recordEvery = 10 * time.Millisecond
)

// A recorder saves attempts while more are made: those that end during one commit share the next.
// Only run is called from a goroutine of its own.
type recorder struct {
	Job
	sparse *sparselog.Log

	waiting, saving []queue.Outcome
	flushedAt       time.Time
	batches         chan []queue.Outcome
	// done gets each commit's result, after which the loop calls finished.
	done chan error
}

func newRecorder(j Job, sparse *sparselog.Log) *recorder {
	return &recorder{Job: j, sparse: sparse, batches: make(chan []queue.Outcome, 1), done: make(chan error, 1)}
}

func (r *recorder) add(attempt queue.Outcome) { r.waiting = append(r.waiting, attempt) }

func (r *recorder) hasRoom() bool { return len(r.waiting)+len(r.saving) < maxUnrecorded }

func (r *recorder) isIdle() bool { return len(r.waiting)+len(r.saving) == 0 }

// flushIfDue is flush, unless the last was a moment ago and there is room to gather more. It then returns when to call again.
func (r *recorder) flushIfDue() (dueAt time.Time) {
	dueAt = r.flushedAt.Add(recordEvery)
	if len(r.waiting) > 0 && len(r.waiting) < maxUnrecorded/2 && time.Now().Before(dueAt) {
		return dueAt
	}
	r.flush()
	return time.Time{}
}

// flush starts a commit, unless one is under way.
func (r *recorder) flush() {
	if r.saving == nil && len(r.waiting) > 0 {
		r.saving, r.waiting, r.flushedAt = r.waiting, nil, time.Now()
		r.batches <- r.saving
	}
}

func (r *recorder) finished() (batch []queue.Outcome) {
	batch, r.saving = r.saving, nil
	return batch
}

func (r *recorder) close() { close(r.batches) }

func (r *recorder) run(ctx context.Context) {
	for batch := range r.batches {
		r.done <- r.save(ctx, batch)
	}
}

// save keeps trying in a job that runs for good: starting afresh would send the same events again for as long as the disk stayed full.
func (r *recorder) save(ctx context.Context, batch []queue.Outcome) error {
	for {
		err := r.Queue.Record(ctx, batch)
		if err == nil || r.Once || ctx.Err() != nil {
			return err
		}
		r.sparse.Warn("storage", "forwarding is paused, as its outcomes can't be saved", "error", err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}
