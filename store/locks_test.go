package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/queue"
)

func TestASourceHasOneRunAtATime(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		other := openAt(t, locationOf(s))
		_, unlock, err := s.Source(source).Lock(t.Context(), false)
		require.NoError(t, err)
		_, _, err = other.Source(source).Lock(t.Context(), false)
		require.ErrorIs(t, err, ErrLocked)
		_, unlockAnother, err := other.Source("another").Lock(t.Context(), false)
		require.NoError(t, err)
		unlockAnother()

		go unlock()
		_, unlock, err = other.Source(source).Lock(t.Context(), true)
		require.NoError(t, err)
		unlock()
	})
}

func TestProcessesDivideTheSubjectsAndNeverHoldOneTogether(t *testing.T) {
	s := newPostgres(t)
	page := step(0, 299)
	for i := range page.Page.Entries {
		page.Page.Entries[i].Subject = fmt.Sprint("usr_", i%100)
	}
	commit(t, s, page)
	forward(t, app(s), Filter{})

	var mu sync.Mutex
	owners := map[string]int{}
	join := func(process int) (leave func()) {
		ctx, cancel := context.WithCancel(t.Context())
		s := openAt(t, locationOf(s))
		var running sync.WaitGroup
		running.Go(func() {
			_ = app(s).Share(ctx, func(ctx context.Context, share queue.Share) error {
				err := app(s).Read(ctx, queue.Pending, share, queue.Place{}, func(o *queue.Delivery) bool {
					mu.Lock()
					defer mu.Unlock()
					assert.Contains(t, []int{0, process}, owners[o.Subject], "two processes have %s", o.Subject)
					owners[o.Subject] = process
					return true
				})
				<-ctx.Done()
				mu.Lock()
				defer mu.Unlock()
				maps.DeleteFunc(owners, func(_ string, owner int) bool { return owner == process })
				return err
			})
		})
		return func() { cancel(); running.Wait() }
	}
	requireDividedAmong := func(processes ...int) {
		require.Eventually(t, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(owners) == 100 && slices.Equal(processes, slices.Compact(slices.Sorted(maps.Values(owners))))
		}, time.Minute, time.Millisecond)
	}

	leave := join(1)
	requireDividedAmong(1)
	defer join(2)()
	defer join(3)()
	requireDividedAmong(1, 2, 3)
	_, _, err := app(s).Lock(t.Context())
	require.ErrorIs(t, err, ErrLocked)
	leave()
	requireDividedAmong(2, 3)
}
