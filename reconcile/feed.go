package reconcile

import (
	"context"
	"math"
	"time"

	"github.com/catchup/catchup/store"
)

const (
	// The lanes hold this many bytes of each kind of event, and are topped up a refill at a time.
	untriedWindow = 8 << 20
	retryWindow   = 4 << 20
	refill        = 1 << 20

	// A sweep rereads every untried event, for one that a change made selected. Events
	// that no filter selects make that slow, so sweeps keep to a small share of the time.
	minSweepPause   = time.Second
	sweepPauseRatio = 400
)

// A feed keeps the lanes filled from the store.
type feed struct {
	*Dispatcher
	share store.Share
	lanes lanes
	// held are the events in the lanes, in flight, or not yet recorded: the store still shows them as owed.
	held map[int64]bool

	untried, retries window
	// readTo is the last untried event that was read, and marks say what has been taken into account.
	readTo    store.Place
	marks     store.Marks
	nextSweep time.Time
}

// A window is the room for one kind of event.
type window struct {
	free int
	// more means that the store may have more of them.
	more bool
}

func newFeed(d *Dispatcher, share store.Share) *feed {
	return &feed{
		Dispatcher: d, share: share, lanes: lanes{bySubject: map[laneKey]*lane{}}, held: map[int64]bool{},
		untried: window{free: untriedWindow}, retries: window{free: retryWindow},
		readTo: store.Place{Time: math.MaxInt64}, marks: store.Marks{Erasures: -1}, // the first look starts from the beginning
	}
}

func (f *feed) isIdle() bool { return len(f.held) == 0 }

// fill tops up the lanes. With look, it first asks the store what is new.
func (f *feed) fill(ctx context.Context, look bool) error {
	if look {
		f.retries.more = true
		if err := f.noticeArrivals(ctx); err != nil {
			return err
		}
	}
	// Those already held are read again and passed over, so wait until half are gone.
	if f.retries.more && f.retries.free >= retryWindow/2 {
		f.retries.more = false
		if err := f.Store.DueRetries(ctx, f.Source, f.Filter, f.share, f.hold); err != nil {
			return err
		}
	}
	if look && time.Now().After(f.nextSweep) {
		f.rewind(math.MinInt64)
		defer f.scheduleSweep(time.Now())
	}
	if !f.untried.more || f.untried.free < refill {
		return nil
	}
	f.untried.more = false
	return f.Store.Untried(ctx, f.Source, f.Filter, f.share, f.readTo, func(o *store.Owed) bool {
		f.readTo = o.Place
		return f.hold(o)
	})
}

func (f *feed) scheduleSweep(began time.Time) {
	f.nextSweep = time.Now().Add(max(minSweepPause, sweepPauseRatio*time.Since(began)))
}

// noticeArrivals goes back for events that arrived late: a backfill's are older than a webhook's.
func (f *feed) noticeArrivals(ctx context.Context) error {
	marks, err := f.Store.Marks(ctx)
	if err != nil || marks == f.marks {
		return err
	}
	if err := f.Store.Adopt(ctx, f.Source, f.Parser.Parse); err != nil {
		return err
	}
	before := f.marks
	f.marks = marks
	if marks.Erasures != before.Erasures {
		f.drop(func(*store.Owed) bool { return true })
		f.rewind(math.MinInt64)
		return nil
	}
	oldest, found, err := f.Store.OldestUntriedSince(ctx, f.Source, f.Filter, before)
	if found {
		f.rewind(oldest)
	}
	return err
}

// rewind has the untried events from a time on read again, and makes room for them.
func (f *feed) rewind(unixMicro int64) {
	f.untried.more = true
	to := store.Place{Time: max(unixMicro, f.Filter.Since.UnixMicro())}
	if to.Compare(f.readTo) > 0 {
		return
	}
	f.readTo = to
	f.drop(func(o *store.Owed) bool { return !o.IsRetry && o.Compare(to) >= 0 })
}

func (f *feed) drop(unwanted func(*store.Owed) bool) {
	f.lanes.drop(func(o *store.Owed) bool {
		if !unwanted(o) {
			return false
		}
		delete(f.held, o.Seq)
		f.windowOf(o).free += sizeOf(o)
		return true
	})
}

// hold puts an event in its lane, and reports whether there is room for another of its kind.
func (f *feed) hold(o *store.Owed) bool {
	room := f.windowOf(o)
	if !f.held[o.Seq] {
		f.held[o.Seq] = true
		f.lanes.add(o)
		room.free -= sizeOf(o)
	}
	room.more = room.free <= 0
	return !room.more
}

// release frees the subject and the room of an event whose attempt has ended.
func (f *feed) release(o *store.Owed) {
	f.lanes.release(o)
	f.windowOf(o).free += sizeOf(o)
}

// forget lets go of events whose attempts are on disk.
func (f *feed) forget(attempts []store.Attempt) {
	for _, attempt := range attempts {
		delete(f.held, attempt.Seq)
	}
}

func (f *feed) windowOf(o *store.Owed) *window {
	if o.IsRetry {
		return &f.retries
	}
	return &f.untried
}

func sizeOf(o *store.Owed) int { return len(o.Payload) + entryOverhead }
