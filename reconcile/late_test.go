package reconcile_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
)

// dated returns entries from the nth on, each dated so long from now.
func dated(n int, offsets ...time.Duration) (entries []watchertest.Entry) {
	for i, offset := range offsets {
		entries = append(entries, watchertest.NewEntry(n+i, time.Now().Add(offset)))
	}
	return entries
}

// A logWith is a log with some of its traits changed.
type logWith struct {
	reconcile.Log
	change func(*schema.Traits)
}

func (l logWith) Traits() schema.Traits {
	traits := l.Log.Traits()
	l.change(&traits)
	return traits
}

// failFrom makes a run fail at its nth request.
func (w *world) failFrom(n int) {
	w.t.Helper()
	w.failAt(n, watchertest.Answer(http.StatusInternalServerError, ""))
	_, err := w.try(plain)
	require.ErrorContains(w.t, err, "500")
	w.fake.Inject(nil)
}

func TestAnEntryDatedBackHidesNoLateEvent(t *testing.T) {
	w, log := newWorld(t), dated(0, -2*time.Hour, -10*time.Second, -time.Hour)
	w.Log = logWith{w.api, func(traits *schema.Traits) { traits.Lag = time.Minute }}
	w.fake.Append(log[0])
	w.sync(plain)
	w.fake.Append(log[2])
	w.sync(plain)
	w.fake.Replace(log...)
	assert.Equal(t, 1, w.sync(plain).Stored)
}

func TestAnEntryDatedAheadHidesNoLateEvent(t *testing.T) {
	for _, ahead := range []time.Duration{4 * time.Minute, time.Hour} {
		for _, asLag := range []bool{false, true} {
			w, log := newWorld(t), dated(0, -time.Hour, -20*time.Second, -10*time.Second, ahead)
			if w.Limit = 1; asLag {
				w.Log = logWith{w.api, func(traits *schema.Traits) { traits.Lag = time.Minute }}
			} else {
				w.Lookback = time.Minute
			}
			w.fake.Replace(without(log, 1)...)
			w.sync(plain)
			w.fake.Replace(log...)
			assert.Equal(t, 1, w.sync(plain).Stored, "%v ahead, as a lag: %t", ahead, asLag)
		}
	}
}

func TestALagIsCountedFromWhenARunBegan(t *testing.T) {
	w, log := newWorld(t), dated(0, -3*time.Second, -2*time.Second, -time.Second)
	w.Lookback = -1
	lagEnds := time.Now().Add(300 * time.Millisecond)
	w.Log = logWith{w.api, func(traits *schema.Traits) { traits.Lag = lagEnds.Sub(log[2].CreatedAt.Truncate(time.Second)) }}
	w.fake.Replace(without(log, 1)...)
	w.Progress = func(reconcile.SyncResult) { time.Sleep(time.Until(lagEnds)) } // sockets keep a fake clock from running
	w.sync(plain)

	w.fake.Replace(log...)
	assert.Equal(t, 1, w.sync(plain).Stored)
	assert.Zero(t, w.sync(plain).Fetched, "a run that began after the lag settles it")
}

func TestInterruptedRunsInARowSkipNoLookback(t *testing.T) {
	for interruptions := 1; interruptions <= 3; interruptions++ {
		w := newWorld(t)
		w.Limit, w.Lookback = 2, 10*time.Second
		w.fake.Append(without(history(0, 100), 15)...)
		w.failFrom(11)
		w.fake.Replace(history(0, 100)...)
		for range interruptions {
			w.failFrom(11)
		}
		w.sync(plain)
		assert.ElementsMatch(t, ids(history(0, 100)), w.stored())
	}
}

func TestALookbackThatWasPutOffResumesWhereItStopped(t *testing.T) {
	w := newWorld(t)
	w.Limit, w.Lookback = 2, 4*time.Second
	w.fake.Append(without(history(0, 100), 15)...)
	w.failFrom(10)
	w.fake.Replace(history(0, 100)...)
	runs := slices.IndexFunc(make([]int, 20), func(int) bool {
		w.failAt(12, watchertest.Answer(http.StatusInternalServerError, ""))
		_, err := w.try(plain)
		return err == nil
	})
	assert.Positive(t, runs, "one of the runs gets through")
	assert.ElementsMatch(t, ids(history(0, 100)), w.stored())
}

func TestReadingAfterAnIDLeavesTheLookbackToTheNextRun(t *testing.T) {
	w := newWorld(t)
	w.Limit, w.Lookback = 2, 10*time.Second
	w.withHoles(20, 15).fake.Append(history(20, 60)...)
	w.sync(reconcile.SyncOptions{After: id(19)})
	assert.Equal(t, 1, w.sync(plain).Stored)
}

func TestALateEventThatAgesOutJustBeforeTheCursorIsAGap(t *testing.T) {
	for _, log := range []struct {
		retention time.Duration
		limit     int
	}{{0, 1}, {0, 200}, {30 * day, 1}} { // a log that is read in one page leaves no checkpoint before the cursor
		for _, afterFailure := range []bool{false, true} {
			w, entries := newWorld(t), dated(0, -31*day, -30*day-time.Minute, -30*day+time.Minute)
			w.Log, w.Lookback, w.Limit = logWith{w.api, func(traits *schema.Traits) { traits.Retention = log.retention }}, 10*time.Minute, log.limit
			w.fake.Replace(without(entries, 1)...)
			w.sync(plain)
			if afterFailure {
				w.failFrom(1)
			}
			w.lastCaughtUp(30*day - 2*time.Minute)
			w.column(`UPDATE cursors SET reread_from = $1`, time.Now().Add(-30*day-8*time.Minute).UTC().Format(time.RFC3339))
			w.fake.Replace(entries[2])
			assert.NotNil(t, w.sync(plain).Gap, "%+v, after a failure: %t", log, afterFailure)
			assert.Nil(t, w.sync(plain).Gap)
		}
	}
}

func TestAnOldestEntryThatIsDatedAheadLosesNoCursor(t *testing.T) {
	w, log := newWorld(t), dated(0, time.Hour, -3*time.Minute, -2*time.Minute)
	w.Log = logWith{w.api, func(traits *schema.Traits) { traits.Lenient, traits.Retention = true, 30*day }}
	w.fake.Replace(log[1:]...)
	w.sync(plain)
	w.fake.Replace(log...)
	result, err := w.Verify(t.Context(), reconcile.VerifyOptions{Repair: true})
	require.NoError(t, err)
	assert.Equal(t, []any{false, 1}, []any{result.CursorLost, result.Repaired})
}

func TestAnOldestEntryThatIsDatedAheadLosesNoToken(t *testing.T) {
	onSQLite(t, func(t *testing.T, h *forwarding) {
		log := &memoryLog{positions: schema.Tokens, entries: entries(0, 3, 1)}
		log.entries[0].CreatedAt = log.entries[2].CreatedAt.Add(time.Minute)
		h.Log, h.Lookback = log, -1
		h.sync(plain)
		pass(2 * time.Hour)
		result := h.sync(plain)
		assert.Nil(t, result.Gap)
		assert.Zero(t, result.Fetched, "the log is not read again from its start")
	})
}

func TestACheckpointThatAgedOutOfALenientLogIsNotTakenForItsEnd(t *testing.T) {
	w, log := newWorld(t), dated(0, -3*time.Hour, -50*time.Minute, -time.Minute, 0)
	w.becomeLenient()
	w.Log = logWith{w.Log, func(traits *schema.Traits) { traits.Retention = 3 * time.Hour }}
	for n := range 3 {
		w.fake.Append(log[n])
		w.sync(plain)
	}
	w.column(`DELETE FROM checkpoints WHERE event_id = $1`, id(1))
	w.column(`UPDATE checkpoints SET entry_time = $1 WHERE event_id = $2`, time.Now().Add(-30*time.Minute).UTC().Format(time.RFC3339), id(0)) // as for an entry that was dated back
	w.fake.Replace(log[1:]...)
	assert.Equal(t, 1, w.sync(plain).Stored)
	assert.Equal(t, id(3), w.cursor())
}
