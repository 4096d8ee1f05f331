package reconcile

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/catchup/catchup/store"
)

const (
	// pollEvery is how soon an event from any process, a replay or a due retry is noticed.
	pollEvery = 200 * time.Millisecond
	// maxUnrecorded is how many attempts may have ended but not be on disk yet. They
	// are still in flight as far as a crash is concerned, so that many more may repeat.
	maxUnrecorded = 256
	// recordEvery spaces the commits of a fast dispatch, whose flushes would cost as much as its requests.
	recordEvery = 2 * time.Millisecond
	// probesOfADrain is how often a drain probes an application that is down, before it gives up.
	probesOfADrain = 3
)

// A dispatch is one spell of holding a share of the forwarding. One goroutine runs the
// loop and owns all of this; senders and the recorder report to it by channel.
type dispatch struct {
	*Dispatcher
	once     bool
	log      *slog.Logger
	failures *sparseLog

	feed *feed
	pace pace

	toSend   chan *store.Owed
	sent     chan outcome
	inFlight int

	toRecord              chan []store.Attempt
	recorded              chan error
	unrecorded, recording []store.Attempt

	result DrainResult
}

// dispatch sends until ctx ends or, with once, until nothing is due.
func (d *Dispatcher) dispatch(ctx context.Context, share store.Share, once bool) (DrainResult, error) {
	if err := d.announce(ctx); err != nil {
		return DrainResult{}, err
	}
	concurrency := cmp.Or(d.Concurrency, 8)
	p := &dispatch{
		Dispatcher: d, once: once, log: d.logger(), failures: newSparseLog(d.logger()),
		feed: newFeed(d, share), pace: pace{rate: d.Rate / float64(share.Parts()), impatient: once},
		toSend: make(chan *store.Owed, concurrency), sent: make(chan outcome, concurrency),
		toRecord: make(chan []store.Attempt, 1), recorded: make(chan error, 1),
	}

	// Attempts under way get a while to end, and then their outcomes a while to be saved.
	sending, stopSending := withGrace(ctx, savingGrace)
	defer stopSending()
	saving, stopSaving := withGrace(sending, savingGrace)
	defer stopSaving()
	var helpers sync.WaitGroup
	for range concurrency {
		helpers.Go(func() {
			for owed := range p.toSend {
				p.sent <- p.attempt(sending, owed)
			}
		})
	}
	helpers.Go(func() {
		for attempts := range p.toRecord {
			began := time.Now()
			err := p.record(saving, attempts)
			time.Sleep(recordEvery - time.Since(began))
			p.recorded <- err
		}
	})
	defer helpers.Wait()
	defer close(p.toSend)
	defer close(p.toRecord)

	err := p.loop(ctx)
	return p.result, cmp.Or(p.finish(), err)
}

func (p *dispatch) loop(ctx context.Context) error {
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for look := true; ; {
		if err := cmp.Or(ctx.Err(), p.feed.fill(ctx, look)); err != nil {
			return err
		}
		p.startRecording()
		if p.once && p.pace.probes >= probesOfADrain && p.inFlight == 0 && !p.feed.lanes.isEmpty() {
			p.result.ApplicationDown = true
			return nil
		}
		paced := p.startAttempts()
		if p.once && p.feed.isIdle() {
			if look {
				return nil
			}
			look = true // one last time
			continue
		}

		look = false
		select {
		case o := <-p.sent:
			p.settle(o)
		case err := <-p.recorded:
			if err != nil {
				p.recording = nil
				return err
			}
			p.feed.forget(p.recording)
			p.recording = nil
		case <-poll.C:
			look = true
		case <-paced:
		case <-ctx.Done():
		}
	}
}

// startAttempts starts as many as it may. If it is the pace that stops it, it returns when to try again.
func (p *dispatch) startAttempts() (paced <-chan time.Time) {
	limit := cap(p.toSend)
	if p.pace.isDown() {
		limit = 1
	}
	for p.inFlight < limit && len(p.unrecorded)+len(p.recording) < maxUnrecorded && p.feed.lanes.hasReady() {
		if wait := p.pace.start(); wait > 0 {
			return time.After(wait)
		}
		if p.pace.isDown() {
			p.toSend <- p.feed.lanes.takeProbe(p.pace.probes%2 == 1)
		} else {
			p.toSend <- p.feed.lanes.takeOldest()
		}
		p.inFlight++
	}
	return nil
}

func (p *dispatch) startRecording() {
	if p.recording == nil && len(p.unrecorded) > 0 {
		p.recording, p.unrecorded = p.unrecorded, nil
		p.toRecord <- p.recording
	}
}

// record saves attempts. A dispatch that runs for good keeps trying: starting
// afresh would send the same events again for as long as the disk stayed full.
func (p *dispatch) record(ctx context.Context, attempts []store.Attempt) error {
	for {
		err := p.Store.RecordAttempts(ctx, p.Source, attempts)
		if err == nil || p.once || ctx.Err() != nil {
			return err
		}
		p.failures.warn("storage", "forwarding is paused, as its outcomes can't be saved", "error", err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// finish waits for the attempts under way, and saves every outcome.
func (p *dispatch) finish() (err error) {
	for p.startRecording(); p.inFlight > 0 || p.recording != nil; p.startRecording() {
		select {
		case o := <-p.sent:
			p.settle(o)
		case recordErr := <-p.recorded:
			p.recording, err = nil, cmp.Or(err, recordErr)
		}
	}
	return err
}
