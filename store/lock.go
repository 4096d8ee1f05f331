package store

import (
	"context"
	"net/url"
	"time"

	"github.com/gofrs/flock"
)

// LockRun takes the right to read source's log, which one run has at a time.
// If another has it, LockRun waits or returns [ErrLocked]. The lock dies with its process.
func (s *Store) LockRun(ctx context.Context, source string, wait bool) (unlock func(), _ error) {
	return s.lock(ctx, "sync", source, wait)
}

// LockForwarding is LockRun for the right to hand source's events to the application.
func (s *Store) LockForwarding(ctx context.Context, source string, wait bool) (unlock func(), _ error) {
	return s.lock(ctx, "forward", source, wait)
}

// lock uses a file of its own: opening and closing one of SQLite's would drop SQLite's locks.
func (s *Store) lock(ctx context.Context, job, source string, wait bool) (unlock func(), err error) {
	file := flock.New(s.path + "-" + job + "-" + url.QueryEscape(source) + ".lock")
	var held bool
	if wait {
		held, err = file.TryLockContext(ctx, 100*time.Millisecond)
	} else {
		held, err = file.TryLock()
	}
	if err != nil {
		return nil, s.fault(err)
	}
	if !held {
		return nil, ErrLocked
	}
	return func() { _ = file.Unlock() }, nil
}
