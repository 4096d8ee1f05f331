package reconcile_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/reconcile"
)

var repair = reconcile.VerifyOptions{Repair: true}

func (w *world) verify(options reconcile.VerifyOptions) reconcile.VerifyResult {
	w.t.Helper()
	result, err := w.Verify(w.t.Context(), options)
	require.NoError(w.t, err)
	return result
}

// without returns the entries but for those at some indexes.
func without(entries []watchertest.Entry, indexes ...int) (rest []watchertest.Entry) {
	for i, entry := range entries {
		if !slices.Contains(indexes, i) {
			rest = append(rest, entry)
		}
	}
	return rest
}

// withHoles syncs n events, some of which become visible only afterwards.
func (w *world) withHoles(n int, holes ...int) *world {
	w.fake.Replace(without(history(0, n), holes...)...)
	w.sync(plain)
	w.fake.Replace(history(0, n)...)
	w.fake.Inject(nil)
	return w
}

func TestVerifyTellsTheMissingFromTheMerelyNewerAndChangesNoEvent(t *testing.T) {
	w := newWorld(t).withHoles(30, 0, 17)
	w.fake.Append(history(30, 33)...)
	assert.Equal(t, reconcile.VerifyResult{
		Complete: true,
		Checked:  33, From: epoch, To: epoch.Add(32 * time.Second), Missing: 2, Newer: 3, MissingIDs: []string{id(0), id(17)}, DifferentIDs: []string{},
	}, w.verify(reconcile.VerifyOptions{}))
	assert.Len(t, w.stored(), 28)

	assert.Equal(t, 2, w.verify(repair).Repaired)
	assert.ElementsMatch(t, ids(history(0, 30)), w.stored(), "what is newer is left to sync")
	assert.Equal(t, id(29), w.cursor())
}

func TestWhatVerifyFindsMissingStandsUntilItIsStored(t *testing.T) {
	for name, open := range map[string]func(tester) *world{"sqlite": newDatabase, "postgres": newPostgres} {
		t.Run(name, func(t *testing.T) {
			w := open(t).withProvider().withHoles(30, 0, 17, 25)
			missing := func() int {
				status, err := w.Store.Query().Status(t.Context(), "watcher")
				require.NoError(t, err)
				return status.Missing.Events
			}
			w.verify(reconcile.VerifyOptions{})
			w.verify(reconcile.VerifyOptions{Since: epoch.Add(20 * time.Second)})
			assert.Equal(t, 3, missing(), "a narrower look neither repeats nor forgets any")

			w.fake.Replace(history(1, 30)...)
			w.verify(reconcile.VerifyOptions{Since: epoch.Add(20 * time.Second), Repair: true})
			assert.Equal(t, 2, missing())
			w.sync(reconcile.SyncOptions{FromStart: true})
			w.verify(repair)
			assert.Equal(t, 1, missing(), "the one that aged out is still lost")
		})
	}
}

func TestEveryMissingEntryCountsThoughItsIDIsInQuarantineOrTooManyAreListed(t *testing.T) {
	const count = 10_010
	w, log := newWorld(t), history(0, count+1)
	w.fake.Replace(watchertest.Entry{ID: id(0), Raw: fmt.Appendf(nil, `{"id":%q}`, id(0))}, log[count])
	require.Equal(t, 1, w.sync(plain).Quarantined)
	w.fake.Replace(log...)
	w.verify(reconcile.VerifyOptions{})
	status, err := w.Store.Query().Status(t.Context(), "watcher")
	require.NoError(t, err)
	assert.Equal(t, count, status.Missing.Events)

	w.verify(repair)
	assert.Empty(t, w.column(`SELECT event_id FROM missing`))
}

func TestVerifyComparesPayloadsAsJSONAndARepairRefreshesOnlyStatuses(t *testing.T) {
	w := newWorld(t).synced(3)
	log := history(0, 3)
	log[0].Payload = bytes.ReplaceAll(log[0].Payload, []byte(`,"`), []byte(`, "`))
	log[1].Payload = bytes.ReplaceAll(log[1].Payload, []byte("USD"), []byte("EUR"))
	log[2].Status = "delivered"
	w.fake.Replace(log...)

	assert.Equal(t, []string{id(1)}, w.verify(reconcile.VerifyOptions{}).DifferentIDs)
	assert.Empty(t, w.column(`SELECT id FROM events WHERE log_status = 'delivered'`))
	assert.Zero(t, w.verify(repair).Missing)
	assert.Equal(t, []string{id(2)}, w.column(`SELECT id FROM events WHERE log_status = 'delivered'`))
	assert.Empty(t, w.column(`SELECT id FROM events WHERE payload LIKE '%EUR%'`))
}

func TestPrunedErasedAndQuarantinedEntriesAreNotMissing(t *testing.T) {
	w := newWorld(t)
	log := history(0, 10)
	log[5].Payload = []byte("null")
	w.fake.Append(log...)
	w.sync(plain)
	_, err := w.Store.Upkeep().Prune(t.Context(), "watcher", nil, epoch.Add(2*time.Second), false)
	require.NoError(t, err)
	_, err = w.Store.Upkeep().Erase(t.Context(), []string{"watcher"}, "usr_0007", false)
	require.NoError(t, err)

	result := w.verify(repair)
	assert.Equal(t, []int{10, 0, 0, 1, 0}, []int{result.Checked, result.Missing, result.Different, result.Quarantined, result.NewlyQuarantined})
	assert.Equal(t, []string{id(0), id(1), id(7)}, w.column(`SELECT id FROM events WHERE payload IS NULL ORDER BY seq`))
}

func TestVerifySinceStartsAtACheckpoint(t *testing.T) {
	w := newWorld(t).withHoles(2000, 100, 1700)
	result := w.verify(reconcile.VerifyOptions{Since: epoch.Add(1700 * time.Second)})
	assert.Equal(t, []string{id(1700)}, result.MissingIDs)
	assert.Equal(t, 300, result.Checked)
	assert.NotContains(t, w.afters(), "")
}

func TestOnlyAnEmptyPageEndsAVerification(t *testing.T) {
	w := newWorld(t).withHoles(300, 250)
	w.fake.Append(history(300, 420)...)
	w.fake.Inject(func(int) watchertest.Fault {
		return func(rw http.ResponseWriter, r *http.Request, sound http.Handler) {
			query := r.URL.Query()
			query.Set("limit", "50")
			r.URL.RawQuery = query.Encode()
			sound.ServeHTTP(rw, r)
		}
	})
	result := w.verify(reconcile.VerifyOptions{})
	assert.Equal(t, []int{420, 1, 120}, []int{result.Checked, result.Missing, result.Newer})
}

func TestAVerificationThatFailsSaysSo(t *testing.T) {
	w := newWorld(t).synced(3000)
	w.failAt(6, watchertest.Answer(http.StatusInternalServerError, ""))
	_, err := w.Verify(t.Context(), reconcile.VerifyOptions{})
	require.ErrorContains(t, err, "500")
}

func TestARepairStoresNothingFromAnotherOrganisation(t *testing.T) {
	w := newWorld(t).synced(5)
	w.changeKey()
	w.fake.Replace(history(-20, -10)...)
	_, err := w.Verify(t.Context(), repair)
	require.ErrorIs(t, err, reconcile.ErrOtherLog)
	assert.Len(t, w.stored(), 5)
}

func TestOnlyARepairWaitsForTheRunLock(t *testing.T) {
	w := newWorld(t).withHoles(5, 2)
	_, unlock, err := w.Store.Source("watcher").Lock(t.Context(), false)
	require.NoError(t, err)
	defer unlock()
	assert.Equal(t, 1, w.verify(reconcile.VerifyOptions{}).Missing)

	ctx, cancel := context.WithCancel(t.Context())
	w.Logger = onLog(cancel)
	_, err = w.Verify(ctx, repair)
	require.ErrorContains(t, err, "waiting for another run")
	assert.Len(t, w.stored(), 4)
}

func TestWhicheverCheckpointsAreGoneNoSpanGoesUnread(t *testing.T) {
	const events = 2500
	whole := history(0, events)
	rapid.Check(t, func(t *rapid.T) {
		holes := rapid.SliceOfNDistinct(rapid.IntRange(0, events-2), 0, 6, rapid.ID).Draw(t, "holes")
		w := newWorld(t)
		w.Limit = rapid.SampledFrom([]int{97, 200}).Draw(t, "limit")
		w.withHoles(events, holes...)

		gone := rapid.SliceOf(rapid.SampledFrom(w.checkpoints())).Draw(t, "gone checkpoints")
		aged := rapid.SampledFrom([]int{0, 0, 450, 1900}).Draw(t, "aged out")
		log := slices.DeleteFunc(slices.Clone(whole[aged:]), func(e watchertest.Entry) bool { return slices.Contains(gone, e.ID) })
		w.fake.Replace(log...)
		since := rapid.SampledFrom([]int{0, 0, 700, 2400}).Draw(t, "since")

		result := w.verify(reconcile.VerifyOptions{
			Parallel: rapid.IntRange(1, 6).Draw(t, "parallel"), Since: map[bool]time.Time{true: whole[since].CreatedAt}[since > 0],
		})
		log = slices.DeleteFunc(log, func(e watchertest.Entry) bool { return e.CreatedAt.Before(whole[since].CreatedAt) })
		require.Equal(t, len(log), result.Checked)
		want := []string{}
		for _, hole := range slices.Sorted(slices.Values(holes)) {
			if hole >= max(aged, since) {
				want = append(want, whole[hole].ID)
			}
		}
		require.Equal(t, want, result.MissingIDs)
	})
}

func TestAnEmptyPageBeforeALiveCursorIsNoEndOfTheLog(t *testing.T) {
	w := newWorld(t).withHoles(500, 350)
	w.failAt(3, watchertest.Answer(http.StatusOK, `{"data":[]}`))
	_, err := w.Verify(t.Context(), reconcile.VerifyOptions{Parallel: 1})
	assert.ErrorContains(t, err, "without reaching it")
}

func TestSinceDoesNotTrustAnOldTimeAtAPagesEnd(t *testing.T) {
	w, log := newWorld(t), history(0, 600)
	log[400] = watchertest.NewEntry(400, epoch)
	w.fake.Replace(without(log, 350)...)
	w.sync(plain)
	w.fake.Replace(log...)
	assert.Equal(t, []string{id(350)}, w.verify(reconcile.VerifyOptions{Since: epoch.Add(300 * time.Second)}).MissingIDs)
}

func TestVerifySaysWhenEntriesMayHaveAgedOutUnread(t *testing.T) {
	w := newWorld(t).synced(10)
	w.fake.Replace(history(30, 40)...)
	assert.True(t, w.verify(reconcile.VerifyOptions{}).PossibleGap)
}

func TestASyncThatCommitsWhileVerifyChecksANewKeyIsNoFailure(t *testing.T) {
	w := newWorld(t).synced(10)
	w.fake.Append(history(10, 3000)...)
	w.changeKey()
	w.failAt(1, func(rw http.ResponseWriter, r *http.Request, sound http.Handler) {
		synced, _ := w.try(plain)
		assert.True(t, synced.CaughtUp)
		sound.ServeHTTP(rw, r)
	})
	result := w.verify(reconcile.VerifyOptions{})
	assert.Equal(t, []int{3000, 0}, []int{result.Checked, result.Missing})
}

func TestAVerificationPassesUnlessSomethingNeedsAPerson(t *testing.T) {
	for name, row := range map[string]struct {
		result reconcile.VerifyResult
		passed bool
	}{
		"all stored":                {reconcile.VerifyResult{Checked: 5}, true},
		"newer entries":             {reconcile.VerifyResult{Newer: 2}, true},
		"a payload that differs":    {reconcile.VerifyResult{Different: 1}, true},
		"an entry in quarantine":    {reconcile.VerifyResult{Quarantined: 1}, true},
		"a lost cursor with no gap": {reconcile.VerifyResult{CursorLost: true}, true},
		"a whole repair":            {reconcile.VerifyResult{Missing: 2, Repaired: 2}, true},
		"a missing event":           {reconcile.VerifyResult{Missing: 1}, false},
		"a partial repair":          {reconcile.VerifyResult{Missing: 2, Repaired: 1}, false},
		"a repair that quarantines": {reconcile.VerifyResult{Missing: 1, NewlyQuarantined: 1}, false},
		"a possible gap":            {reconcile.VerifyResult{CursorLost: true, PossibleGap: true}, false},
	} {
		assert.False(t, row.result.Passed(), "%s, in a log that wasn't read to its end", name)
		row.result.Complete = true
		assert.Equal(t, row.passed, row.result.Passed(), name)
	}
}
