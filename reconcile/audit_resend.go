package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/reconcile/internal/deliver"
	"github.com/catchup/catchup/store"
)

// ErrCannotResend means that an audit stopped before it began, because what it resent would go nowhere, or to the wrong place.
var ErrCannotResend = errors.New("nothing can be resent")

// An audit waits for another process to send its events for as long as some are being accepted.
const (
	checkResentEvery = 100 * time.Millisecond
	maxResendStall   = 30 * time.Second
)

func (s *sourceAudit) checkResend(ctx context.Context) error {
	if !s.Resend {
		return nil
	}
	d, recorded := &s.dispatcher, s.recorded
	isRunning, err := s.isForwardedElsewhere(ctx)
	switch {
	case err != nil:
		return err
	case d.Handler == nil && !isRunning:
		return fmt.Errorf("%s: %w: there is no URL for %s, and no running process forwards to it", d.Source, ErrCannotResend, d.destination())
	case d.Handler == nil:
		return nil
	case recorded.Configured && recorded.Target != d.target() && (isRunning || !recorded.OnRequest):
		return fmt.Errorf("%s: %w: the destination %s is %s, and not %s", d.Source, ErrCannotResend, d.destination(), recorded.Target, d.target())
	}
	return d.validate()
}

func (s *sourceAudit) isForwardedElsewhere(ctx context.Context) (bool, error) {
	_, unlock, err := s.dispatcher.queue().Lock(ctx)
	if err == nil {
		unlock()
	} else if errors.Is(err, store.ErrLocked) {
		return true, nil
	}
	return false, err
}

func resendAll(ctx context.Context, audits []*sourceAudit) error {
	var group errgroup.Group
	for _, s := range audits {
		group.Go(func() error { return s.resend(ctx) })
	}
	return group.Wait()
}

// resend sends even when nothing is lacking: where only audits send, nothing else would make a retry that is due.
func (s *sourceAudit) resend(ctx context.Context) (err error) {
	d, r := &s.dispatcher, &s.result
	if r.Until.IsZero() {
		return nil
	}
	if r.Resent, r.Waiting, err = s.audits.Resend(ctx, s.lacking.Seqs, s.DryRun); err != nil || s.DryRun {
		return err
	}
	for progressAt := time.Now(); ; {
		r.Sending.Skipped = true
		if d.Handler != nil {
			r.Sending, err = d.drain(ctx, deliver.Job{Once: true, OnlyRequested: true})
		}
		standing, due, readErr := s.audits.Lacking(context.WithoutCancel(ctx))
		if readErr != nil {
			return cmp.Or(err, readErr)
		}
		if accepted := s.countAccepted(standing); accepted > r.Accepted {
			r.Accepted, progressAt = accepted, time.Now()
		}
		if err != nil || !r.Sending.Skipped || !due || r.Accepted == r.Lacking || time.Since(progressAt) > maxResendStall {
			return err
		}
		select {
		case <-time.After(checkResentEvery * time.Duration(1+r.Lacking/10_000)): // the count takes longer too
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// countAccepted counts the events that this audit found lacking, and that no longer stand as such.
func (s *sourceAudit) countAccepted(standing []int64) (accepted int) {
	for _, seq := range s.lacking.Seqs {
		if _, stands := slices.BinarySearch(standing, seq); !stands {
			accepted++
		}
	}
	return accepted
}
