package reconcile

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/catchup/catchup/reconcile/internal/confirm"
	"github.com/catchup/catchup/reconcile/internal/sparselog"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

// Records are an application's own list of the events that it has handled.
type Records interface {
	// Have returns those of the IDs that the application has, in any order. It may return more.
	// An error means that there is no answer. It is shown to people, so it must hold no secret.
	Have(ctx context.Context, ids []string) ([]string, error)
}

// RecordsFunc makes a function a [Records].
type RecordsFunc func(ctx context.Context, ids []string) ([]string, error)

// Have calls f.
func (f RecordsFunc) Have(ctx context.Context, ids []string) ([]string, error) { return f(ctx, ids) }

// Forever is the [Have.For] of an application that forgets no ID.
const Forever time.Duration = math.MaxInt64

// Have says how a [Dispatcher] asks the application's records. Its zero value asks none.
type Have struct {
	Records Records
	// Name tells these records from others. Sources whose records have one name must have no IDs in common. Empty means the destination's.
	Name string
	// For is how long the application remembers an ID. Zero means 24 hours.
	// If it is set and the filter has no beginning, what is older than this at the first run is left alone.
	For time.Duration
	// Grace is how long a webhook may be on its way, and how long the application may take to record an event. Zero means 2 minutes, and a negative one none.
	Grace time.Duration
	// Key, unless empty, is a dotted path into the payload, whose value is looked for in place of the event's ID. It needs Filter.Types.
	Key string
	// None stops asking a destination that had records. Without it, a Dispatcher that has none doesn't send there.
	None bool
}

var (
	// ErrUnchecked is wrapped by the error of a run in which the records gave no answer, or looked wrong. Nothing that needed them was sent.
	ErrUnchecked = confirm.ErrUnchecked
	// ErrRecordsSetUp marks an error of [Records.Have] as one that waiting won't mend.
	ErrRecordsSetUp = confirm.ErrSetUp
	// ErrNeedsRecords means that the destination has records, but this Dispatcher isn't set up to
	// ask them. It would send events that the application already has.
	ErrNeedsRecords = errors.New("is only sent what its records lack, and this process isn't set up to ask them")
)

// A CheckResult is what the records said in one run.
type CheckResult struct {
	// Confirmed counts the events that the records had. Repaired counts those of them that were lacking before.
	Confirmed, Repaired int
	// Lacking counts the events that newly stand as lacking, and Lost those that the records had and no longer have.
	Lacking, Lost int
	// Standing has the holds that are new in this run, and counts the events left for a later one.
	queue.Standing
}

// [Dispatcher.Run] starts a round at least every maxRoundPause, to notice a restore. It
// waits up to firstRoundWait for the first round before it sends.
const maxRoundPause, firstRoundWait = time.Minute, 2 * time.Second

func (h Have) settings(destination string) queue.Records {
	if h.Records == nil {
		return queue.Records{}
	}
	return queue.Records{Name: cmp.Or(h.Name, destination), For: cmp.Or(h.For, 24*time.Hour), Grace: max(cmp.Or(h.Grace, 2*time.Minute), 0), Key: h.Key}
}

func (d *Dispatcher) checker(settings queue.Settings) confirm.Checker {
	return confirm.Checker{Queue: d.queue(), Settings: settings, Have: d.Have.Records.Have, Running: &cmp.Or(d.Budget, &Budget{}).rounds}
}

// check runs one round, and adds it to a result.
func (d *Dispatcher) check(ctx context.Context, checker confirm.Checker, result *CheckResult) error {
	if err := d.Store.Source(d.Source).ParseOutsideRows(ctx, d.Parser.Parse); err != nil {
		return err
	}
	status, err := d.Store.Query().Status(ctx, d.Source)
	if err != nil {
		return err
	}
	readUntil := time.Now()
	if status.HasRuns && !status.Retired {
		readUntil = syncedUntil(status)
	}
	if status.HasUnstored() {
		recorded, err := d.queue().Destination(ctx)
		if readUntil = earlier(recorded.CompleteUntil, readUntil); err != nil {
			return err
		}
	}
	tally, err := checker.Run(ctx, readUntil)
	result.Lost += tally.Lost
	result.Confirmed, result.Repaired, result.Lacking = result.Confirmed+tally.Confirmed, result.Repaired+tally.Repaired, result.Lacking+tally.Lacking
	return err
}

// syncedUntil returns when the last successful sync began. Its end would be too
// late, as an event may have appeared after its last page.
func syncedUntil(status query.Status) time.Time {
	return earlier(status.LastSuccess, status.Cursor.CaughtUpAt)
}

// keepChecking runs a round whenever one is due, until ctx ends. It calls ready after each.
func (d *Dispatcher) keepChecking(ctx context.Context, checker confirm.Checker, ready func()) {
	changed, stopWatching := d.Store.Source(d.Source).Watch()
	defer stopWatching()
	for log := sparselog.New(d.logger()); ; {
		began, result := time.Now(), CheckResult{}
		err := d.check(ctx, checker, &result)
		if ready(); err != nil && ctx.Err() == nil {
			log.Warn("check", "nothing that needs the application's records is sent", "error", err)
		}
		if result.Lost+result.Repaired+result.Lacking > 0 {
			d.logger().Info("asked the application", "lost", result.Lost, "repaired", result.Repaired, "still_lacking", result.Lacking)
		}
		// Each round costs the application a connection or a process, so they are spaced out.
		pause := min(max(time.Second, checker.Settings.Records.Grace/10, 4*time.Since(began)), maxRoundPause)
		for isDue := false; !isDue; {
			if !sleep(ctx, pause, nil) {
				return
			}
			dueAt, _ := d.queue().NextDue(ctx) // a fault of the database is reported by the round
			wait := time.Until(earlier(began.Add(maxRoundPause), dueAt))
			if isDue = wait <= 0 || err != nil; !isDue {
				sleep(ctx, wait, changed)
				pause = 100 * time.Millisecond
			}
		}
	}
}

// sleep returns early when something comes from wake. It reports false once ctx has ended.
func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(duration):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
