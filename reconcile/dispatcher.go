package reconcile

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/catchup/catchup/store"
)

// afterStorageFault is how long a Dispatcher that runs for good waits to try the database again.
const afterStorageFault = 5 * time.Second

var defaultRetryWaits = []time.Duration{10 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 12 * time.Hour, 24 * time.Hour}

// A Dispatcher hands one source's stored events to the application, whichever
// process stored them. Source, Parser, Store and Handler are required, and so
// is either Filter.Since or AllHistory.
//
// First attempts go oldest first, one at a time for each subject. An event that
// waits for a retry holds up no other.
type Dispatcher struct {
	Source string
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
	// Timeout ends the context of an attempt. Zero means 10 seconds.
	Timeout time.Duration
	// RetryWaits are the waits before each retry, to which up to 20% is added. After
	// the last, the event is dead. Nil means 10s, 1m, 5m, 30m, 2h, 12h and 24h.
	RetryWaits []time.Duration
	// Logger is told of failed attempts, sparingly, and of every dead event. Nil means [slog.Default].
	Logger *slog.Logger
}

// A DrainResult is what [Dispatcher.Drain] did.
type DrainResult struct {
	// Accepted counts the events that the application took, and Died those given up on.
	Accepted, Died int
	// Left is what the application is still owed.
	Left store.Backlog
	// LastFailure is the error of the last attempt that failed.
	LastFailure error
	// ApplicationDown means that so many attempts failed in a row that the rest were left untried.
	ApplicationDown bool
	// Skipped means that another process is dispatching this source.
	Skipped bool
}

// Drain sends what is due, and returns without sitting out any retry's wait.
// A failed attempt is no error of Drain's: the result tells of it.
func (d *Dispatcher) Drain(ctx context.Context) (DrainResult, error) {
	if err := d.validate(); err != nil {
		return DrainResult{}, err
	}
	ctx, unlock, err := d.Store.LockForwarding(ctx, d.Source)
	if errors.Is(err, store.ErrLocked) {
		return DrainResult{Skipped: true}, nil
	} else if err != nil {
		return DrainResult{}, err
	}
	defer unlock()

	result, err := d.dispatch(ctx, store.Share{}, true)
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		err = context.Cause(ctx)
	}
	left, countErr := d.Store.Backlog(context.WithoutCancel(ctx), d.Source, d.Filter)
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
		err := d.Store.ShareForwarding(ctx, d.Source, func(ctx context.Context, share store.Share) error {
			d.logger().InfoContext(ctx, "forwarding", "to", d.target(), "processes", share.Parts())
			_, err := d.dispatch(ctx, share, false)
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

func (d *Dispatcher) target() string { return cmp.Or(d.Target, "a Go handler") }

// Announce records the target and the filter ahead of the first Drain or Run, unless another
// process is forwarding. From then on the store counts a backlog, and a prune spares it.
func (d *Dispatcher) Announce(ctx context.Context) error {
	if err := d.validate(); err != nil {
		return err
	}
	ctx, unlock, err := d.Store.LockForwarding(ctx, d.Source)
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
	current := store.Forwarder{Target: d.target(), Filter: d.Filter}
	last, err := d.Store.Forwarder(ctx, d.Source)
	if err != nil || (last != nil && last.String() == current.String()) {
		return err
	}
	if last != nil {
		d.logger().WarnContext(ctx, "forwarding differs from last time; a source has one application, and what it accepted is not sent again",
			"was", last.String(), "now", current.String())
	}
	return d.Store.SetForwarder(ctx, d.Source, current)
}

func (d *Dispatcher) validate() error {
	switch {
	case d.Source == "" || d.Parser == nil || d.Store == nil || d.Handler == nil:
		return errors.New("a Dispatcher needs a Source, a Parser, a Store and a Handler")
	case d.Filter.Since.IsZero() != d.AllHistory:
		return errors.New("a Dispatcher needs either Filter.Since or AllHistory, so that history isn't sent by accident")
	case d.Concurrency < 0 || d.Rate < 0 || d.Timeout < 0:
		return errors.New("a Dispatcher's Concurrency, Rate and Timeout can't be negative")
	}
	return nil
}

func (d *Dispatcher) logger() *slog.Logger {
	return cmp.Or(d.Logger, slog.Default()).With("source", d.Source)
}
