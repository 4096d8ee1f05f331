package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// maxBusyWait is how long a write waits for other processes.
const maxBusyWait = 30 * time.Second

// whileBusy repeats try for as long as another process is in its way.
func whileBusy(ctx context.Context, try func() error) error {
	for start := time.Now(); ; {
		err := try()
		if !errors.Is(err, errBusy) && !sqliteIsBusy(err) && !postgresIsBusy(err) {
			return err
		}
		waited := time.Since(start)
		if waited > maxBusyWait {
			return fmt.Errorf("%w, for over %v now", errBusy, maxBusyWait)
		}
		select {
		case <-time.After(min(500*time.Microsecond+waited/20, 50*time.Millisecond)):
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", errBusy, ctx.Err())
		}
	}
}
