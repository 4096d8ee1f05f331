package reconcile_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store/ingest"
)

// eachStart runs a test for each way in which a run can come upon a lost cursor.
func eachStart(t *testing.T, test func(*testing.T, *world, reconcile.SyncOptions)) {
	for _, name := range []string{"plain", "lookback", "from start"} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.Limit = 4
			w.synced(10)
			if name == "lookback" {
				w.Lookback = time.Second
			}
			test(t, w, reconcile.SyncOptions{FromStart: name == "from start"})
		})
	}
}

func (w *world) requireUnchanged() {
	w.t.Helper()
	require.Equal(w.t, ids(history(0, 10)), w.stored())
	require.Equal(w.t, id(9), w.cursor())
	require.Equal(w.t, []string{id(3), id(7), id(9)}, w.checkpoints())
	require.Empty(w.t, w.column(`SELECT lost_cursor FROM gaps`))
}

func TestAWrongURLChangesNothing(t *testing.T) {
	eachStart(t, func(t *testing.T, w *world, options reconcile.SyncOptions) {
		w.api.BaseURL += "/wrong"
		_, err := w.try(options)
		require.ErrorContains(t, err, "base URL")
		require.NotErrorIs(t, err, reconcile.ErrOtherLog)
		w.requireUnchanged()
	})
}

func TestAnEmptiedLogKeepsTheCursorAndReportsOneGap(t *testing.T) {
	eachStart(t, func(t *testing.T, w *world, options reconcile.SyncOptions) {
		w.fake.Replace()
		assert.Equal(t, &ingest.Gap{LostCursor: id(9), From: epoch.Add(9 * time.Second)}, w.sync(options).Gap)
		assert.Nil(t, w.sync(options).Gap)
		assert.Equal(t, id(9), w.cursor())

		w.fake.Append(history(20, 21)...)
		assert.NotNil(t, w.sync(options).Gap)
		assert.Equal(t, []string{"2026-08-28T10:00:20.000000Z"}, w.column(`SELECT ends_at FROM gaps`))
	})
}

func TestALogThatReachesBackPastALostCursorHasNoGap(t *testing.T) {
	eachStart(t, func(t *testing.T, w *world, options reconcile.SyncOptions) {
		w.fake.Replace(append(history(8, 9), history(10, 20)...)...)
		w.changeKey()
		assert.Nil(t, w.sync(options).Gap)
		assert.Equal(t, ids(history(0, 20)), w.stored())
		assert.Equal(t, id(19), w.cursor())
	})
}

func TestAnAgedOutCursorCommitsAGapWithTheNewCursor(t *testing.T) {
	eachStart(t, func(t *testing.T, w *world, options reconcile.SyncOptions) {
		w.fake.Replace(history(20, 30)...)
		w.fake.Inject(func(int) watchertest.Fault {
			if afters := w.afters(); afters[len(afters)-1] == id(23) {
				return watchertest.Answer(http.StatusInternalServerError, "")
			}
			return nil
		})
		result, err := w.try(options)
		require.Error(t, err)
		assert.Equal(t, &ingest.Gap{LostCursor: id(9), From: epoch.Add(9 * time.Second), To: epoch.Add(20 * time.Second)}, result.Gap)
		assert.Equal(t, []string{id(9)}, w.column(`SELECT lost_cursor FROM gaps`))
		assert.Equal(t, []string{id(23)}, w.checkpoints())

		w.fake.Inject(nil)
		assert.Nil(t, w.sync(options).Gap)
		assert.Equal(t, id(29), w.cursor())
	})
}

func TestWebhooksShowTheSameLogButDoNotRuleOutAGap(t *testing.T) {
	eachStart(t, func(t *testing.T, w *world, options reconcile.SyncOptions) {
		w.receiveElsewhere(history(20, 30)...)
		w.fake.Replace(history(20, 30)...)
		w.changeKey()
		assert.NotNil(t, w.sync(options).Gap, "events 10 to 19 are lost")
		assert.Equal(t, id(29), w.cursor())
	})
}

func TestAnotherOrganisationsLogIsRefusedUntilAccepted(t *testing.T) {
	for _, theirs := range [][]watchertest.Entry{history(100, 103), nil} {
		eachStart(t, func(t *testing.T, w *world, options reconcile.SyncOptions) {
			w.fake.Replace(theirs...)
			w.changeKey()
			_, err := w.try(options)
			require.ErrorIs(t, err, reconcile.ErrOtherLog)
			w.requireUnchanged()

			options.AcceptNewLog = true
			assert.NotNil(t, w.sync(options).Gap)
			assert.NotContains(t, w.checkpoints(), id(9))
			w.fake.Append(history(103, 104)...)
			assert.Nil(t, w.sync(plain).Gap)
			assert.Len(t, w.stored(), 11+len(theirs))
			assert.Equal(t, id(103), w.cursor())
		})
	}
}

func TestAfterStoresNothingFromAnotherOrganisation(t *testing.T) {
	w := newWorld(t)
	w.Limit = 4
	w.synced(10).changeKey()
	w.fake.Replace(history(100, 110)...)
	_, err := w.try(reconcile.SyncOptions{After: id(104)})
	require.ErrorIs(t, err, reconcile.ErrOtherLog)
	w.requireUnchanged()

	assert.Equal(t, 5, w.sync(reconcile.SyncOptions{After: id(104), AcceptNewLog: true}).Stored)
	assert.Equal(t, id(109), w.cursor())
}

func TestARotatedKeyIsTrustedOnceTheLogHoldsTheCursor(t *testing.T) {
	for _, options := range []reconcile.SyncOptions{plain, {FromStart: true}, {After: id(14)}, {AcceptNewLog: true}} {
		w := newWorld(t).synced(10)
		w.fake.Append(history(10, 20)...)
		w.changeKey()
		assert.Nil(t, w.sync(options).Gap)

		w.fake.Replace(history(30, 31)...)
		assert.NotNil(t, w.sync(plain).Gap, "the same key as last time, so a gap and no refusal")
	}
}

func TestACursorThatAgesOutDuringARunIsRecoveredInThatRun(t *testing.T) {
	w := newWorld(t)
	w.Limit = 5
	w.fake.Append(history(0, 20)...)
	w.failAt(2, func(rw http.ResponseWriter, r *http.Request, sound http.Handler) {
		w.fake.Replace(history(8, 20)...)
		sound.ServeHTTP(rw, r)
	})
	result := w.sync(plain)
	assert.Equal(t, id(4), result.Gap.LostCursor)
	assert.Equal(t, 17, result.Stored)
}

func TestEntriesReadAheadOfTheCursorDoNotRuleOutAGap(t *testing.T) {
	eachStart(t, func(t *testing.T, w *world, options reconcile.SyncOptions) {
		w.fake.Replace(history(50, 60)...)
		w.sync(reconcile.SyncOptions{After: id(50)})
		assert.NotNil(t, w.sync(options).Gap, "events 10 to 49 are lost")
	})
}

// Providers ration requests, and a timer pays for these at every run.
// A re-read that fits in one page also asks after that page, as only an empty one ends it.
func TestFindingTheStartPointMakesNoNeedlessRequest(t *testing.T) {
	ageOut := func(w *world) { w.fake.Replace(history(20, 22)...) }
	for _, c := range []struct {
		name    string
		change  func(*world)
		options reconcile.SyncOptions
		want    []string
	}{
		{"at the cursor", func(*world) {}, plain, []string{id(9)}},
		{"at the cursor with a new key", (*world).changeKey, plain, []string{id(9), ""}},
		{"at a checkpoint", func(w *world) { w.Lookback = time.Second }, plain, []string{id(7), id(11)}},
		{"from the start", func(*world) {}, reconcile.SyncOptions{FromStart: true}, []string{"", id(11)}},
		{"after an ID", func(*world) {}, reconcile.SyncOptions{After: id(5)}, []string{id(5), id(11)}},
		{"a lost cursor", ageOut, plain, []string{id(9), ""}},
		{"a lost cursor, from the start", ageOut, reconcile.SyncOptions{FromStart: true}, []string{"", id(9)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.Limit = 4
			w.synced(10)
			w.Limit = 200
			w.fake.Append(history(10, 12)...)
			c.change(w)
			w.sync(c.options)
			assert.Equal(t, c.want, w.afters())
		})
	}
}
