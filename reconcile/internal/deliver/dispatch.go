// Package deliver sends one destination's deliveries.
//
// The prefetcher reads them from the store into a queue for each subject. The loop in this file starts
// attempts as fast as the throttle and the breaker allow. retry.go decides what follows from
// each attempt, and the recorder saves that.
package deliver

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"time"

	"github.com/catchup/catchup/reconcile/internal/grace"
	"github.com/catchup/catchup/reconcile/internal/sparselog"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/queue"
)

// A Job is one process's share of the deliveries from a source to a destination.
type Job struct {
	Source ingest.Source
	Queue  queue.Queue
	Share  queue.Share
	Parse  func(payload []byte) (schema.Event, error)
	// Send makes an attempt. It returns nil if the destination accepted the event.
	Send func(context.Context, *queue.Delivery) *Failure
	// Sendable, unless nil, asks the application's records which of some deliveries may be sent now.
	Sendable func(ctx context.Context, seqs []int64) (map[int64]bool, error)
	// Settings end the job with [ErrReconfigured] once the destination has others.
	Settings queue.Settings

	Concurrency int
	Rate        float64
	Pace        *Pace
	Budget      *Budget
	RetryWaits  []time.Duration
	// Once ends the job when nothing more is due.
	Once bool
	// OnlyRequested passes over all but what a replay or an audit asked for.
	OnlyRequested bool
	Log           *slog.Logger
}

// ErrReconfigured means that another process has given the destination other settings.
var ErrReconfigured = errors.New("another process has given the destination other settings")

// A Result is what a job did.
type Result struct {
	Accepted, Died, Expired int
	// AskFirst counts the deliveries that were left to the next round of asking the records.
	AskFirst    int
	LastFailure error
	// Down and Disabled say why a job that runs once left some that were due.
	Down, Disabled bool
}

// A dispatch is a job under way. One goroutine runs the loop and owns all of this.
// The senders and the recorder report to it by channel.
type dispatch struct {
	Job
	sparse *sparselog.Log

	account    *account
	prefetcher *prefetcher
	recorder   *recorder
	breaker    breaker
	throttle   throttle
	clearance  clearance

	toSend   chan *delivery
	sent     chan outcome
	inFlight int
	// addSender starts one more of the senders. Most jobs never need them all.
	addSender func()
	senders   int

	// inOutage means that deliveries may be waiting for a success. After that success, recovering
	// holds sending back until the store has made them due, so that the oldest go first.
	inOutage, recovering bool

	result Result
}

// Run sends until ctx ends or, with Once, until nothing is due.
func (j Job) Run(ctx context.Context) (Result, error) {
	account := j.Budget.newAccount()
	defer account.close()
	d := &dispatch{
		Job: j, sparse: sparselog.New(j.Log), account: account,
		breaker: breaker{account: account, impatient: j.Once}, throttle: throttle{rate: j.Rate / float64(j.Share.Parts()), shared: j.Pace},
		toSend: make(chan *delivery, j.Concurrency), sent: make(chan outcome, j.Concurrency),
	}
	d.prefetcher, d.recorder = newPrefetcher(j, account, d.breaker.holds), newRecorder(j, d.sparse)

	// Attempts under way get a while to end, and then their outcomes a while to be saved.
	sending, stopSending := grace.Extend(ctx)
	defer stopSending()
	saving, stopSaving := grace.Extend(sending)
	defer stopSaving()

	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() { d.recorder.run(saving) })
	defer d.recorder.close()
	d.addSender = func() {
		d.senders++
		helpers.Go(func() {
			for next := range d.toSend {
				failure := j.Send(sending, next.Delivery)
				d.sent <- outcome{delivery: next, failure: failure, abandoned: failure != nil && sending.Err() != nil}
			}
		})
	}
	defer close(d.toSend)

	err := d.loop(ctx)
	saveErr := d.finish()
	return d.result, cmp.Or(saveErr, err)
}

func (d *dispatch) loop(ctx context.Context) error {
	changed, stopWatching := d.Source.Watch()
	defer stopWatching()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		looked, err := d.read(ctx)
		if err != nil {
			return err
		}
		startAt, err := d.startAttempts(ctx)
		if err != nil {
			return err
		}
		if d.inFlight == 0 || d.recovering {
			d.recorder.flush()
		}
		flushAt := d.recorder.flushIfDue()
		if d.Once && d.hasNothingToDo(ctx) {
			if looked {
				return nil
			}
			d.prefetcher.lookNow() // one last time
		}

		timer.Reset(time.Until(earliest(startAt, flushAt, d.prefetcher.nextRead(d.hasIdleSender()))))
		select {
		case o := <-d.sent:
			runtime.Gosched() // attempts that end together then share one round of the loop
			d.settle(o)
			d.settleEnded()
		case err := <-d.recorder.done:
			if err := d.afterRecording(err); err != nil {
				return err
			}
		case <-changed:
			d.prefetcher.lookBy(time.Now())
		case <-timer.C:
		case <-ctx.Done():
		}
	}
}

// read tops up the subject queues. When it is time, it first asks the store what is new.
func (d *dispatch) read(ctx context.Context) (looked bool, _ error) {
	if looked = d.prefetcher.isTimeToLook(); looked {
		news, err := d.prefetcher.look(ctx)
		if err != nil {
			return false, err
		}
		if !news.Destination.Equal(d.Settings) {
			return false, ErrReconfigured
		}
		d.throttle.follow(news)
		d.inOutage = d.inOutage || (!news.Destination.DownSince.IsZero() && d.result.Accepted == 0)
	}
	if ctx.Err() != nil {
		return looked, ctx.Err()
	}
	return looked, d.prefetcher.fill(ctx, d.hasIdleSender())
}

// hasIdleSender reports whether a sender waits only because all that was read is for busy subjects, or held by the breaker.
func (d *dispatch) hasIdleSender() bool {
	next := d.prefetcher.queues.next()
	return d.inFlight < d.Concurrency && d.account.allows(d.inFlight) && (next == nil || d.breaker.holds(next.Delivery)) && !d.breaker.holdsAll() && !d.throttle.disabled
}

// startAttempts starts as many as it may. If it must wait before the next, it returns until when.
func (d *dispatch) startAttempts(ctx context.Context) (startAt time.Time, err error) {
	queues := &d.prefetcher.queues
	for checked := false; !d.recovering && d.recorder.hasRoom() && d.throttle.allows(d.inFlight, d.Concurrency) && d.account.allows(d.inFlight); {
		next := queues.next()
		if next == nil {
			break
		}
		if d.isTooOld(next) {
			d.passOver(next, queue.Outcome{Expired: true})
			d.result.Expired++
			continue
		}
		isProbe := d.breaker.holds(next.Delivery)
		if isProbe && !d.breaker.mayProbe() {
			break
		} else if isProbe && time.Now().Before(d.breaker.probeAt) {
			return d.breaker.probeAt, nil
		}
		if d.throttle.isPaused() {
			return d.throttle.pausedUntil, nil
		}
		if isProbe || d.throttle.repeatedPauses > 0 {
			next = queues.leastTried(d.breaker.probes%2 == 0, d.isTooOld)
		}
		answered := d.clearance.until
		cleared, err := d.isCleared(ctx, next)
		if err != nil {
			return time.Time{}, err
		}
		if wasAsked := !answered.Equal(d.clearance.until); wasAsked { // much can happen during a question, such as an answer that asks for a pause
			if checked = false; len(d.sent) > 0 {
				d.settleEnded()
				continue
			}
		}
		if !cleared {
			d.passOver(next, queue.Outcome{AskFirst: true})
			d.result.AskFirst++
			continue
		}
		if startAt = d.throttle.start(); !startAt.IsZero() {
			return startAt, nil
		}
		if next.lacksPayload {
			if found, err := d.prefetcher.readPayload(ctx, next); !found {
				return time.Now(), err
			}
			checked = false
		}
		// Once for all that start together, even if the answer takes longer than its lease.
		if !checked {
			if checked, err = d.prefetcher.isCurrent(ctx); !checked {
				return time.Time{}, err
			}
		}
		queues.take(next)
		next.isProbe, next.isAfterPause, next.acceptedBefore = isProbe, d.throttle.alone, d.result.Accepted
		d.breaker.start(next)
		if d.inFlight++; d.inFlight > d.senders {
			d.addSender()
		}
		d.toSend <- next
	}
	return time.Time{}, nil
}

func (d *dispatch) afterRecording(err error) error {
	recorded := d.recorder.finished()
	if err != nil {
		return err
	}
	d.prefetcher.forget(recorded)
	if d.recovering && d.recorder.isIdle() {
		d.recovering = false
		d.prefetcher.reload()
		d.prefetcher.lookNow()
	}
	return nil
}

// hasNothingToDo reports whether a job that runs once may end, and notes why if it leaves some that are due.
func (d *dispatch) hasNothingToDo(ctx context.Context) bool {
	if d.inFlight > 0 || !d.recorder.isIdle() {
		return false
	}
	next := d.prefetcher.queues.next()
	pauseHoldsSome := d.throttle.isPaused() && (next != nil || d.prefetcher.hasRetryBy(d.throttle.pausedUntil))
	isOutOfProbes := next != nil && d.breaker.holds(next.Delivery) && !d.breaker.mayProbe()
	hasMoreToRead := d.prefetcher.hasMore(d.hasIdleSender())
	d.result.Disabled, d.result.Down = d.throttle.disabled, false
	switch {
	case d.throttle.disabled:
		return true
	case pauseHoldsSome:
		d.result.Down = (isOutOfProbes && !hasMoreToRead) || !d.throttle.isWorthWaiting(ctx)
		return d.result.Down
	case hasMoreToRead:
		return false
	}
	d.result.Down = isOutOfProbes
	return next == nil || d.result.Down
}

// finish waits for the attempts under way, and saves every outcome.
func (d *dispatch) finish() (err error) {
	for d.recorder.flush(); d.inFlight > 0 || !d.recorder.isIdle(); d.recorder.flush() {
		select {
		case o := <-d.sent:
			d.settle(o)
		case recordErr := <-d.recorder.done:
			d.recorder.finished()
			err = cmp.Or(err, recordErr)
		}
	}
	return err
}

// earliest ignores the times that are zero.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if first.IsZero() || (!t.IsZero() && t.Before(first)) {
			first = t
		}
	}
	return first
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
