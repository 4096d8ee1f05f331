package reconcile_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/storetest"
)

// A memoryLog is a provider's log with no socket.
type memoryLog struct {
	watcher.Webhook
	entries []schema.Entry
	// positions is zero for IDs. A token is the number of entries before it.
	positions schema.PositionKind
	requests  atomic.Int64
}

func (l *memoryLog) Traits() schema.Traits {
	return schema.Traits{MaxLimit: 100, Fingerprint: "memory", Positions: l.positions}
}

func (l *memoryLog) Page(_ context.Context, after string, limit int) (schema.Page, error) {
	l.requests.Add(1)
	first, _ := strconv.Atoi(after)
	if l.positions != schema.Tokens && after != "" {
		if first = 1 + slices.IndexFunc(l.entries, func(e schema.Entry) bool { return e.ID == after }); first == 0 {
			return schema.Page{}, schema.ErrUnknownPosition
		}
	}
	end := min(first+limit, len(l.entries))
	page := schema.Page{Entries: slices.Clone(l.entries[first:end]), Last: end-first < limit}
	if l.positions == schema.Tokens && end > first {
		page.Next = strconv.Itoa(end)
	}
	return page, nil
}

// A listingLog lists its entries without their payloads, and gets each from fetch.
type listingLog struct {
	*memoryLog
	fetch func(listed schema.Entry) schema.Entry
}

func (l listingLog) Page(ctx context.Context, after string, limit int) (schema.Page, error) {
	page, err := l.memoryLog.Page(ctx, after, limit)
	for i := range page.Entries {
		page.Entries[i].Payload = nil
	}
	return page, err
}

func (l listingLog) FetchPayload(_ context.Context, listed schema.Entry) (schema.Entry, error) {
	return l.fetch(listed), nil
}

func withPayload(listed schema.Entry) schema.Entry {
	listed.Payload = []byte(`{"id":"` + listed.ID + `"}`)
	return listed
}

// listingWithHoles syncs n events, of which the late ones become visible only afterwards.
func listingWithHoles(t *testing.T, n int, isLate func(n int) bool) (*world, *memoryLog) {
	w := newDatabase(t)
	log := &memoryLog{entries: slices.DeleteFunc(entries(0, n, 1), func(e schema.Entry) bool { return isLate(number(e.ID)) })}
	w.Log = listingLog{log, withPayload}
	w.sync(plain)
	log.entries = entries(0, n, 1)
	return w, log
}

func TestALogThatGivesNoPayloadIsRefusedAndNothingOfItIsStored(t *testing.T) {
	hiding := func(log *memoryLog) reconcile.Log { return struct{ reconcile.Log }{listingLog{log, withPayload}} }
	emptyHanded := func(log *memoryLog) reconcile.Log {
		return listingLog{log, func(listed schema.Entry) schema.Entry { return listed }}
	}
	syncing := func(options reconcile.SyncOptions) func(*world) error {
		return func(w *world) error { _, err := w.try(options); return err }
	}
	verifying := func(options reconcile.VerifyOptions) func(*world) error {
		return func(w *world) error { _, err := w.Verify(w.t.Context(), options); return err }
	}
	// Only a sync and a repair ask for payloads.
	for name, row := range map[string]struct {
		log  func(*memoryLog) reconcile.Log
		run  func(*world) error
		says string
	}{
		"a sync through a wrapper":    {hiding, syncing(plain), "must pass that method on"},
		"a dry run through a wrapper": {hiding, syncing(reconcile.SyncOptions{DryRun: true}), "must pass that method on"},
		"verify through a wrapper":    {hiding, verifying(reconcile.VerifyOptions{}), "must pass that method on"},
		"a repair through a wrapper":  {hiding, verifying(repair), "must pass that method on"},
		"a sync that gets nothing":    {emptyHanded, syncing(plain), `"e5" when it was asked for one`},
		"a repair that gets nothing":  {emptyHanded, verifying(repair), `"e2" when it was asked for one`},
	} {
		t.Run(name, func(t *testing.T) {
			w, log := listingWithHoles(t, 5, func(n int) bool { return n == 2 })
			log.entries = entries(0, 8, 1)
			w.Log = row.log(log)

			err := row.run(w)
			require.ErrorIs(t, err, reconcile.ErrNoPayload)
			require.ErrorContains(t, err, row.says)
			assert.Equal(t, []string{"e0", "e1", "e3", "e4"}, w.stored())
			assert.Empty(t, w.column(`SELECT digest FROM quarantine`))
			assert.Equal(t, "e4", w.cursor())
		})
	}
}

func TestAFetchedPayloadIsStoredUnderTheIDThatWasListed(t *testing.T) {
	w := newDatabase(t)
	w.Log = listingLog{&memoryLog{entries: entries(0, 3, 1)}, func(listed schema.Entry) schema.Entry {
		return schema.Entry{Event: schema.Event{Payload: withPayload(listed).Payload}}
	}}
	w.sync(plain)
	assert.Equal(t, names(3), w.stored())
}

func TestARepairOfSeveralSegmentsFetchesEachMissingPayloadOnceAndOneAtATime(t *testing.T) {
	const events = 3000
	w, log := listingWithHoles(t, events, func(n int) bool { return n%3 == 0 })
	var fetching, fetched, overlaps atomic.Int64
	w.Log = listingLog{log, func(listed schema.Entry) schema.Entry {
		if fetched.Add(1); fetching.Add(1) > 1 {
			overlaps.Add(1)
		}
		defer fetching.Add(-1)
		runtime.Gosched() // as a request would
		return withPayload(listed)
	}}

	result := w.verify(reconcile.VerifyOptions{Repair: true, Parallel: 4})
	assert.Equal(t, []int{events, 1000, 1000}, []int{result.Checked, result.Missing, result.Repaired})
	assert.True(t, result.Passed())
	assert.Equal(t, []int64{1000, 0}, []int64{fetched.Load(), overlaps.Load()})
	assert.Equal(t, slices.Sorted(slices.Values(names(events))), w.column(`SELECT id FROM events WHERE payload = '{"id":"' || id || '"}' ORDER BY id`))
}

// A gatedLog calls before ahead of each request for a page.
type gatedLog struct {
	listingLog
	before func(after string)
}

func (l gatedLog) Page(ctx context.Context, after string, limit int) (schema.Page, error) {
	l.before(after)
	return l.listingLog.Page(ctx, after, limit)
}

func TestAFailedRepairLeavesNoRepeatToBeStoredWithoutItsPayload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The late entry is in the log twice: in the first segment, and some way into the last.
		w, log := listingWithHoles(t, 1500, func(n int) bool { return n == 10 })
		log.entries = slices.Insert(log.entries, 1450, log.entries[10])
		var diskFull atomic.Bool
		failed := make(chan struct{})
		fillDiskOnce := sync.OnceFunc(func() { diskFull.Store(true) })
		faults := storetest.Faults{Locked: func(_, _ func()) {}, Transact: func(run func(commit bool) error) error {
			if diskFull.Swap(false) {
				close(failed)
				return errors.New("the disk is full")
			}
			return run(true)
		}}
		faulty, err := store.Open(storetest.With(t.Context(), faults), w.path, store.Options{})
		require.NoError(t, err)
		defer faulty.Close()

		r := w.Reconciler
		r.Store, r.Log = faulty, gatedLog{
			listingLog{log, func(listed schema.Entry) schema.Entry { fillDiskOnce(); return withPayload(listed) }},
			func(after string) {
				if after == "e99" { // the first segment hears of its failure only after this request
					time.Sleep(time.Minute)
				} else if after != "" && number(after) > 1300 && number(after) < 1499 {
					<-failed
				}
			},
		}
		_, err = r.Verify(t.Context(), repair)
		require.ErrorContains(t, err, "the disk is full")
		assert.Empty(t, w.column(`SELECT id FROM events WHERE payload IS NULL`))
	})
}
