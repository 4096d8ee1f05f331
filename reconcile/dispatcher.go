package reconcile

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/catchup/catchup/reconcile/internal/deliver"
	"github.com/catchup/catchup/reconcile/internal/sparselog"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/queue"
)

// afterStorageFault is how long a Dispatcher that runs for good waits to try the database again.
const afterStorageFault = 5 * time.Second

var defaultRetryWaits = []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 12 * time.Hour, 24 * time.Hour}

// A Dispatcher sends one source's stored events to one destination, whichever process stored them.
// Source, Parser, Store and Handler are required, and so is one of Filter.Since, AllHistory and Filter.OnRequest.
//
// First attempts go oldest first, one at a time for each subject. An event that waits for a
// retry holds up no other. While the destination is unreachable and accepts nothing, no event dies.
type Dispatcher struct {
	Source string
	// Destination names this one among the source's. It holds no dot. Empty means "default".
	Destination string
	// Parser is the source's Webhook or Log. It completes rows from someone's own receiver.
	Parser  Parser
	Store   *store.Store
	Handler Handler

	Filter store.Filter
	// AllHistory confirms that Filter.Since is zero on purpose: to a new database, months of events look missed.
	AllHistory bool
	// Target names the application in the database and in logs. Empty means "a Go handler".
	Target string

	// Concurrency is how many attempts may be under way at once. Zero means 8.
	Concurrency int
	// Rate is how many attempts may start in a second. Zero means no limit.
	Rate float64
	// Pace, unless nil, makes the Rate and any Retry-After count for all the Dispatchers that have the same one.
	Pace *Pace
	// Timeout ends the context of an attempt. Zero means 10 seconds.
	Timeout time.Duration
	// RetryWaits are the waits before each retry, to which up to 20% is added. After
	// the last, the event is dead. Nil means 10s, 1m, 5m, 30m, 2h, 12h and 24h.
	RetryWaits []time.Duration
	// Logger is told of failed attempts, sparingly, and of every dead event. Nil means [slog.Default].
	Logger *slog.Logger
}

// A Pace lets the Dispatchers of several sources, in one process, share a destination. Its zero value is ready for use.
type Pace struct{ shared deliver.Pace }

// A DrainResult is what [Dispatcher.Drain] did.
type DrainResult struct {
	// Accepted counts the events that the destination took, Died those given up on, and Expired those past Filter.MaxAge.
	Accepted, Died, Expired int
	// Left is what the destination has yet to accept.
	Left queue.Backlog
	// LastFailure is the error of the last attempt that failed.
	LastFailure error
	// ApplicationDown means that the destination was unreachable, or asked for a long pause, so the rest were left untried.
	ApplicationDown bool
	// Disabled means that nothing more is sent, because the destination has answered 410 Gone.
	Disabled bool
	// Skipped means that another process is sending this source's events to the destination.
	Skipped bool
}

// Drain sends what is due, and returns without sitting out any retry's wait, though it does keep to a
// Retry-After of up to a minute. A failed attempt is no error of Drain's: the result tells of it.
func (d *Dispatcher) Drain(ctx context.Context) (DrainResult, error) {
	return d.drain(ctx, deliver.Job{Once: true})
}

func (d *Dispatcher) drain(ctx context.Context, job deliver.Job) (DrainResult, error) {
	if err := d.validate(); err != nil {
		return DrainResult{}, err
	}
	ctx, unlock, err := d.queue().Lock(ctx)
	if errors.Is(err, store.ErrLocked) {
		return DrainResult{Skipped: true}, nil
	} else if err != nil {
		return DrainResult{}, err
	}
	defer unlock()

	result, err := d.dispatch(ctx, job)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = context.Cause(ctx)
	}
	left, countErr := d.queue().Backlog(context.WithoutCancel(ctx), d.Filter)
	result.Left = left
	return result, cmp.Or(err, countErr)
}

// Run sends events as they become due, until ctx ends. It outlasts storage
// faults, and fails only for wrong settings. Processes that run one source divide
// its subjects and its Rate on PostgreSQL. On SQLite one works, and the others stand by.
func (d *Dispatcher) Run(ctx context.Context) error {
	if err := d.validate(); err != nil {
		return err
	}
	for {
		err := d.queue().Share(ctx, func(ctx context.Context, share queue.Share) error {
			d.logger().InfoContext(ctx, "forwarding", "to", d.target(), "processes", share.Parts())
			_, err := d.dispatch(ctx, deliver.Job{Share: share})
			return err
		})
		if ctx.Err() == nil || errors.Is(err, store.ErrStorage) {
			d.logger().Error("forwarding is interrupted", "error", err)
		}
		select {
		case <-time.After(afterStorageFault):
		case <-ctx.Done():
			return nil
		}
	}
}

// dispatch fills in the rest of a job, and runs it.
func (d *Dispatcher) dispatch(ctx context.Context, job deliver.Job) (DrainResult, error) {
	if err := d.announce(ctx); err != nil {
		return DrainResult{}, err
	}
	panics := sparselog.New(d.logger())
	job.Source, job.Queue, job.Parse, job.Log = d.Store.Source(d.Source), d.queue(), d.Parser.Parse, d.logger()
	job.Concurrency, job.Rate, job.Pace = cmp.Or(d.Concurrency, 8), d.Rate, &cmp.Or(d.Pace, &Pace{}).shared
	job.RetryWaits, job.MaxAge = d.RetryWaits, d.Filter.MaxAge
	job.Send = func(ctx context.Context, next *queue.Delivery) *deliver.Failure {
		return failureOf(d.attempt(ctx, next, panics))
	}
	if job.RetryWaits == nil {
		job.RetryWaits = defaultRetryWaits
	}
	r, err := job.Run(ctx)
	return DrainResult{Accepted: r.Accepted, Died: r.Died, Expired: r.Expired, LastFailure: r.LastFailure, ApplicationDown: r.Down, Disabled: r.Disabled}, err
}

func (d *Dispatcher) destination() string { return cmp.Or(d.Destination, queue.Default) }

func (d *Dispatcher) queue() queue.Queue { return d.Store.Queue(d.Source, d.destination()) }

func (d *Dispatcher) target() string { return cmp.Or(d.Target, "a Go handler") }

// Announce records the target and the filter ahead of the first Drain or Run, unless another
// process is forwarding. From then on the store counts a backlog, and a prune spares it.
func (d *Dispatcher) Announce(ctx context.Context) error {
	if err := d.validate(); err != nil {
		return err
	}
	ctx, unlock, err := d.queue().Lock(ctx)
	if errors.Is(err, store.ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	return d.announce(ctx)
}

// announce records the target and the filter, and warns if they have changed.
func (d *Dispatcher) announce(ctx context.Context) error {
	current := queue.Settings{Target: d.target(), Filter: d.Filter}
	last, err := d.queue().Destination(ctx)
	if err != nil || (last.Configured && last.Equal(current)) {
		return err
	}
	if last.Configured {
		d.logger().WarnContext(ctx, "the destination's URL or filters differ from last time; what it has accepted is not sent again",
			"was", last.String(), "now", current.String())
	}
	return d.queue().Configure(ctx, current)
}

func (d *Dispatcher) validate() error {
	switch {
	case d.Source == "" || d.Parser == nil || d.Store == nil || d.Handler == nil:
		return errors.New("a Dispatcher needs a Source, a Parser, a Store and a Handler")
	case strings.Contains(d.Destination, "."):
		return errors.New("a Dispatcher's Destination can't hold a dot")
	case d.Filter.Since.IsZero() != (d.AllHistory || d.Filter.OnRequest), d.AllHistory && d.Filter.OnRequest:
		return errors.New("a Dispatcher needs one of Filter.Since, AllHistory and Filter.OnRequest, so that history isn't sent by accident")
	case d.Concurrency < 0 || d.Rate < 0 || d.Timeout < 0 || d.Filter.MaxAge < 0:
		return errors.New("a Dispatcher's Concurrency, Rate, Timeout and Filter.MaxAge can't be negative")
	}
	return nil
}

func (d *Dispatcher) logger() *slog.Logger {
	return cmp.Or(d.Logger, slog.Default()).With("source", d.Source, "destination", d.destination())
}
