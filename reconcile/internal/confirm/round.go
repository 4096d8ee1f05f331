package confirm

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/store/queue"
)

// A Round asks the records about some deliveries, and decides about them as of the time at which it began.
type Round struct {
	asker
	*Judge
	// DryRun saves nothing.
	DryRun bool
}

func (c Checker) newRound(ctx context.Context, dryRun bool) (*Round, error) {
	types, err := c.Queue.Types(ctx)
	judge := NewJudge(RulesFor(c.Settings, time.Now().Truncate(time.Microsecond)), types)
	return &Round{asker: asker{Checker: c, firstWithKey: map[string]int64{}}, Judge: judge, DryRun: dryRun}, err
}

// Begin starts a round, by finding out whether the application has lost events that it had.
func (c Checker) Begin(ctx context.Context, dryRun bool) (*Round, error) {
	r, err := c.newRound(ctx, dryRun)
	if err != nil {
		return r, err
	}
	lost, err := r.checkRecent(ctx)
	if err != nil {
		return r, err
	}
	gone, err := r.stillGone(ctx)
	if err != nil {
		return r, err
	}
	lost = slices.Compact(slices.Sorted(slices.Values(append(lost, gone...))))
	r.tally.Lost = len(lost)
	if err := r.CheckStored(ctx, lost); err != nil || dryRun {
		return r, err
	}
	return r, c.Queue.Lost(ctx, lost)
}

// Run is a whole round: it asks about everything that is due. The log has been read up
// to readUntil. If the records give no answer, it saves why.
func (c Checker) Run(ctx context.Context, readUntil time.Time) (Tally, error) {
	c.Running.Add(1)
	defer c.Running.Add(-1)
	r, err := c.Begin(ctx, false)
	for _, step := range []func(context.Context) error{r.checkUnrouted, c.Queue.Route, r.checkDue, r.TryTypes} {
		if err == nil {
			err = step(ctx)
		}
	}
	if err == nil {
		err = c.Queue.EndRound(ctx, r.Now, readUntil)
	}
	return r.Tally(), c.report(ctx, err)
}

// report saves an error from the records, which raises the notice unchecked.
func (c Checker) report(ctx context.Context, err error) error {
	if !errors.Is(err, ErrUnchecked) || errors.Is(err, errLostMeanwhile) {
		return err
	}
	return cmp.Or(c.Queue.SetUnchecked(ctx, false, strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), ErrUnchecked.Error()+": ")), " ")), err)
}

// checkUnrouted decides about the events that have no delivery yet. It asks about one batch while it saves the one before.
func (r *Round) checkUnrouted(ctx context.Context) error {
	d, err := r.Queue.Destination(ctx)
	switch {
	case err != nil:
		return err
	case r.Key != "" && d.CheckedAt.IsZero(): // a new event may share its key with one from before the records
		return r.Queue.SaveKeys(ctx, true, r.keyOf)
	case r.Key != "": // keys are saved with the deliveries, before any is decided
		return nil
	}
	var saving errgroup.Group
	for after, size, more := d.RoutedTo, 100, true; more; size = r.batchSize() { // most rounds have few
		var events []queue.Facts
		var decisions []queue.Decision
		if events, after, err = r.Queue.Unrouted(ctx, d, after, r.Now.Add(-r.Grace), size); err == nil {
			decisions, err = r.decide(ctx, events)
		}
		if saveErr := saving.Wait(); saveErr != nil || err != nil {
			return cmp.Or(saveErr, err)
		}
		last := after
		saving.Go(func() error {
			if err := r.save(ctx, decisions); err != nil {
				return err
			}
			return r.Queue.RouteUpTo(ctx, last)
		})
		more = after > 0
	}
	return saving.Wait()
}

// checkDue asks about the deliveries that are due. The loop ends because each
// decision schedules the next check after this round.
func (r *Round) checkDue(ctx context.Context) error {
	if err := r.Queue.AskSooner(ctx, time.Now().Add(r.Grace+4*trialEvery), r.Now.Add(r.Grace)); err != nil {
		return err
	}
	for {
		seqs, err := r.Queue.Due(ctx, r.Now, r.batchSize())
		if err != nil || len(seqs) == 0 {
			return err
		}
		events, err := r.Queue.Facts(ctx, seqs)
		if err == nil && r.Key != "" && slices.ContainsFunc(events, func(f queue.Facts) bool { return !f.KeyRead }) {
			if err = r.SaveKeys(ctx); err == nil {
				events, err = r.Queue.Facts(ctx, seqs)
			}
		}
		if err != nil || len(events) == 0 {
			return err
		}
		if err := r.Check(ctx, events); err != nil {
			return err
		}
	}
}

// SaveKeys saves the keys of the deliveries that are yet to be confirmed, so that a later event is seen to share one.
func (r *Round) SaveKeys(ctx context.Context) error {
	if r.Key == "" || r.DryRun {
		return nil
	}
	return r.Queue.SaveKeys(ctx, false, r.keyOf)
}

// TryTypes ends a round. For each type that the records never had, it queues the newest event as a trial.
func (r *Round) TryTypes(ctx context.Context) error {
	trials := r.Trials()
	if r.DryRun {
		return r.Check(ctx, trials)
	}
	return r.CheckStored(ctx, queue.Seqs(trials))
}

// CheckStored is [Round.Check] for stored events.
func (r *Round) CheckStored(ctx context.Context, seqs []int64) error {
	for chunk := range slices.Chunk(seqs, Batch) {
		events, err := r.Queue.Facts(ctx, chunk)
		if err == nil {
			err = r.Check(ctx, events)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Check asks about some events, and saves what follows.
func (r *Round) Check(ctx context.Context, events []queue.Facts) error {
	decisions, err := r.decide(ctx, events)
	if err != nil {
		return err
	}
	return r.save(ctx, decisions)
}

// Has reports which of some events are confirmed by the records.
func (r *Round) Has(ctx context.Context, events []queue.Facts) ([]bool, error) {
	present, err := r.ask(ctx, events)
	for i := range present {
		if present[i] = present[i] && r.keyFault(&events[i]) == ""; present[i] {
			r.Had(events[i].Type)
		}
	}
	return present, err
}

func (r *Round) decide(ctx context.Context, events []queue.Facts) ([]queue.Decision, error) {
	present, err := r.Has(ctx, events)
	decisions := make([]queue.Decision, len(present))
	for i := range present {
		decisions[i] = r.Decide(&events[i], present[i])
	}
	return decisions, err
}

func (r *Round) save(ctx context.Context, decisions []queue.Decision) error {
	if r.DryRun {
		return nil
	}
	return r.Queue.Save(ctx, decisions, r.Now)
}

// Sendable asks the records once more just before some deliveries are attempted, and returns those that may be sent now. It
// changes no delivery: the others are left to the next round. While the records give no answer, none may be sent.
func (c Checker) Sendable(ctx context.Context, seqs []int64) (map[int64]bool, error) {
	if unchecked, err := c.Queue.IsUnchecked(ctx); unchecked || err != nil {
		return nil, err
	}
	decisions, err := c.decideAgain(ctx, seqs)
	if err = c.report(ctx, err); errors.Is(err, ErrUnchecked) {
		return nil, nil
	}
	sendable := map[int64]bool{}
	for _, d := range decisions {
		sendable[d.From.Seq] = d.Send
	}
	return sendable, err
}

func (c Checker) decideAgain(ctx context.Context, seqs []int64) ([]queue.Decision, error) {
	r, err := c.newRound(ctx, true)
	if err != nil {
		return nil, err
	}
	latest, err := c.Queue.LatestConfirmed(ctx, r.top(), recentEvents)
	if err != nil {
		return nil, err
	}
	r.keepRecent(latest, slices.Repeat([]bool{true}, len(latest)))
	events, err := c.Queue.Facts(ctx, seqs)
	if err != nil {
		return nil, err
	}
	return r.decide(ctx, events)
}
