package reconcile_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// nextYear is what a clock that was ahead has saved.
func nextYear() string { return time.Now().AddDate(1, 0, 0).UTC().Format(time.RFC3339) }

func TestAClockThatWasAheadHidesNoLateEvent(t *testing.T) {
	w, log := newWorld(t), dated(0, -time.Hour, -20*time.Second, -10*time.Second)
	w.fake.Replace(without(log, 1)...)
	w.sync(plain)
	w.column(`UPDATE cursors SET caught_up_at = $1, reread_from = $1`, nextYear())
	w.fake.Replace(log...)
	assert.Equal(t, 1, w.sync(plain).Stored)
}

func TestAClockThatWasAheadHidesNoGap(t *testing.T) {
	w := newWorld(t)
	w.Log = logWith{w.api, func(traits *schema.Traits) { traits.Retention = 30 * day }}
	w.fake.Replace(dated(0, -90*day)...)
	w.sync(plain)
	w.column(`UPDATE cursors SET caught_up_at = $1`, nextYear())
	w.fake.Replace()
	assert.NotNil(t, w.sync(plain).Gap)
}

func TestAClockThatWasAheadLeavesOutNothing(t *testing.T) {
	w := newWorld(t)
	w.fake.Append(history(0, 10)...)
	w.sync(since(20))
	w.column(`UPDATE cursors SET since = $1`, nextYear())
	assert.Equal(t, 10, w.sync(plain).Stored)
}

func TestAClockThatWasAheadLeavesNoCheckpointInTheFuture(t *testing.T) {
	w := newWorld(t).synced(10)
	w.column(`UPDATE checkpoints SET entry_time = $1`, nextYear())
	w.sync(plain)
	usable, err := w.Store.Source(w.Source).CheckpointsBefore(t.Context(), time.Now(), 1)
	require.NoError(t, err)
	assert.Len(t, usable, 1)
}

func TestAClockThatWasAheadHidesNoFailedRun(t *testing.T) {
	w := newWorld(t).synced(10)
	w.column(`UPDATE runs SET started_at = $1, finished_at = $1`, nextYear())
	w.failAt(1, watchertest.Answer(http.StatusUnauthorized, ""))
	_, err := w.try(plain)
	require.Error(t, err)
	status, err := w.Store.Query().Status(t.Context(), w.Source)
	require.NoError(t, err)
	assert.Equal(t, ingest.Failed, status.LastRun.Outcome)
	assert.Zero(t, status.LastSuccess)
}

func TestAnEventThatWasReadWhileTheClockWasAheadStillWaitsForItsWebhook(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.put(entry("new", "a.b", time.Now()))
		b.drain()
		b.column(`UPDATE deliveries SET ask_at = ask_at + $1`, (365 * day).Microseconds())
		b.drain()
		assert.Empty(t, b.sent())
		b.runs(1)
		assert.Equal(t, []string{"new"}, b.sent())
	})
}

func TestAClockThatWasAheadHidesNoLateEventBehindOneDatedBack(t *testing.T) {
	w, log := newWorld(t), dated(0, -time.Hour, -20*time.Second, -3*time.Hour)
	w.fake.Append(log[0])
	w.sync(plain)
	w.column(`UPDATE cursors SET caught_up_at = $1, reread_from = $1`, nextYear())
	w.fake.Append(log[2])
	w.sync(plain)
	w.fake.Replace(log...)
	assert.Equal(t, 1, w.sync(plain).Stored)
}

func TestAClockThatWasAheadHidesNoLateEventBehindOneDatedAhead(t *testing.T) {
	w, log := newWorld(t), dated(0, -3*time.Hour, -62*time.Minute, -61*time.Minute, -time.Minute)
	w.Limit = 1
	w.fake.Replace(without(log, 1)...)
	w.sync(plain)
	w.column(`UPDATE runs SET started_at = $1`, time.Now().Add(-time.Hour).UTC().Format(time.RFC3339))
	w.column(`UPDATE cursors SET caught_up_at = $1, reread_from = $1`, nextYear())
	w.fake.Replace(log...)
	assert.Equal(t, 1, w.sync(plain).Stored)
}

func TestAnAuditFindsWhatWasConfirmedWhileTheClockWasAhead(t *testing.T) {
	asking(t, func(t *testing.T, b *bookkeeper) {
		b.runs(1)
		b.column(`UPDATE deliveries SET queued_at = queued_at + $1`, (365 * day).Microseconds())
		b.record(false, "e1")
		b.audit(resending, nil)
		assert.Equal(t, []string{"e1"}, b.sent())
	})
}
