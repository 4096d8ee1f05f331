package store

import (
	"context"
	"errors"
	"time"
)

const (
	syncing    = "sync"
	forwarding = "forward"

	// lockPoll is how often a process that waits for a lock tries again.
	lockPoll = 100 * time.Millisecond
)

// LockRun takes the right to read source's log, which one run has at a time.
// If another has it, LockRun waits or returns [ErrLocked]. The lock dies with its
// process. Should it be lost sooner, held ends with the cause [ErrLockLost].
func (s *Store) LockRun(ctx context.Context, source string, wait bool) (held context.Context, unlock func(), _ error) {
	return s.lock(ctx, syncing, source, wait)
}

// LockForwarding is LockRun, without the waiting, for the right to hand all of source's events to the application.
func (s *Store) LockForwarding(ctx context.Context, source string) (held context.Context, unlock func(), _ error) {
	return s.lock(ctx, forwarding, source, false)
}

func (s *Store) lock(ctx context.Context, job, source string, wait bool) (context.Context, func(), error) {
	held, unlock, err := s.engine.lock(ctx, job, source, wait)
	if !errors.Is(err, ErrLocked) {
		err = s.fault(err)
	}
	return held, unlock, err
}

// A Share is the part of a source's subjects that one process forwards. The zero Share is all of them.
type Share struct {
	rank, others int
}

// Parts returns among how many processes the subjects are divided.
func (s Share) Parts() int { return s.others + 1 }

// ShareForwarding calls work whenever this process has a share of source's forwarding. Its context
// ends when the shares are about to change, and no other process gets those subjects until it has returned.
// On SQLite one process has them all, and the others wait.
//
// It returns once ctx ends, the lock is lost, or work returns with its share unchanged.
func (s *Store) ShareForwarding(ctx context.Context, source string, work func(context.Context, Share) error) error {
	var workErr error
	err := s.engine.shareForwarding(ctx, source, func(ctx context.Context, share Share) error {
		workErr = work(ctx, share)
		return workErr
	})
	if errors.Is(err, workErr) || errors.Is(err, ErrLockLost) {
		return err
	}
	return s.fault(err)
}
