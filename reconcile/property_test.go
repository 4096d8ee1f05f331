package reconcile_test

import (
	"context"
	"errors"
	"flag"
	"net/http"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store/query"
)

// TestMain fixes the seed. To explore, pass -rapid.seed=0 and -rapid.checks.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "20260828", "rapid.checks": "40", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// A model is a world, and what its log holds.
type model struct {
	*forwarding
	log []watchertest.Entry
	// defective lists the entries that belong in quarantine.
	defective []string
	// repeatable counts the sends whose outcome a crash kept off the disk.
	repeatable int
}

func (m *model) grow(t *rapid.T) {
	for _, entry := range history(len(m.log), len(m.log)+rapid.IntRange(1, 30).Draw(t, "new events")) {
		switch rapid.IntRange(0, 9).Draw(t, "fate") {
		case 9:
			entry.Payload = []byte("null")
			m.defective = append(m.defective, entry.ID)
		case 8, 7:
			m.receiveElsewhere(entry)
		}
		m.log = append(m.log, entry)
		m.fake.Append(entry)
	}
}

// overlap serves a page that begins with the entry asked after, which makes duplicates.
func (m *model) overlap(w http.ResponseWriter, r *http.Request, sound http.Handler) {
	query := r.URL.Query()
	if at := slices.Index(ids(m.log), query.Get("after")); at > 0 {
		query.Set("after", m.log[at-1].ID)
		r.URL.RawQuery = query.Encode()
	}
	sound.ServeHTTP(w, r)
}

func (m *model) troubledRun(t *rapid.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	troubles := []watchertest.Fault{
		nil, nil, nil, nil, m.overlap, watchertest.CutBody, watchertest.HangUp, watchertest.IgnoreAfter,
		watchertest.Answer(http.StatusTooManyRequests, ""), watchertest.Answer(http.StatusUnauthorized, ""),
		watchertest.Answer(http.StatusNotFound, ""), watchertest.Answer(http.StatusOK, `{"error":"maintenance"}`),
		func(w http.ResponseWriter, r *http.Request, sound http.Handler) {
			stop()
			watchertest.Stall(w, r, sound)
		},
	}
	plan := rapid.SliceOfN(rapid.IntRange(0, len(troubles)-1), 0, 12).Draw(t, "troubles")
	m.fake.Inject(func(nth int) watchertest.Fault {
		if nth > len(plan) {
			return nil
		}
		return troubles[plan[nth-1]]
	})

	m.Limit = rapid.SampledFrom([]int{1, 2, 3, 7, 20, 200}).Draw(t, "limit")
	m.Lookback = rapid.SampledFrom([]time.Duration{0, 0, 5 * time.Second, time.Hour}).Draw(t, "lookback")
	m.api.Client.MaxRetries = rapid.SampledFrom([]int{-1, 2}).Draw(t, "retries")
	options := rapid.SampledFrom([]reconcile.SyncOptions{plain, plain, {FromStart: true}, {DryRun: true}}).Draw(t, "options")
	// With no cursor, After is a request to skip history.
	if m.cursor() != "" && !options.FromStart && rapid.IntRange(0, 4).Draw(t, "use after") == 4 {
		options.After = m.log[rapid.IntRange(0, len(m.log)-1).Draw(t, "after")].ID
	}
	before := len(m.stored())
	result, _ := m.Sync(ctx, options)
	if options.DryRun {
		result.Stored = 0
	}
	require.Len(t, m.stored(), before+result.Stored, "the result counts what was committed")
}

func (m *model) restart(t *rapid.T) {
	require.NoError(t, m.Store.Close())
	m.Store = m.open()
	m.dispatcher.Store = m.Store
}

// troubledDrain forwards to an application that refuses, panics or hangs. In a crash, no outcome reaches the disk.
func (m *model) troubledDrain(t *rapid.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	troubles := []reconcile.HandlerFunc{
		always(nil), always(nil), always(nil), always(unavailable), always(errors.New("refused")), always(reconcile.ErrDoNotRetry),
		func(context.Context, reconcile.Delivery) error { panic("oops") },
		func(context.Context, reconcile.Delivery) error { stop(); return nil },
	}
	plan := rapid.SliceOfN(rapid.IntRange(0, len(troubles)-1), 1, 12).Draw(t, "answers")
	var calls atomic.Int64
	m.answerWith(func(ctx context.Context, d reconcile.Delivery) error {
		return troubles[plan[int(calls.Add(1))%len(plan)]](ctx, d)
	})
	m.dispatcher.Concurrency = rapid.IntRange(1, 8).Draw(t, "concurrency")
	if rapid.IntRange(0, 3).Draw(t, "crash") < 3 {
		_, _ = m.dispatcher.Drain(ctx)
		return
	}
	before := len(m.acceptedIDs())
	m.column(`ALTER TABLE attempts RENAME COLUMN accepted TO crashed`)
	_, _ = m.dispatcher.Drain(ctx)
	m.column(`ALTER TABLE attempts RENAME COLUMN crashed TO accepted`)
	m.repeatable += len(m.acceptedIDs()) - before
}

func (m *model) replayDead(t *rapid.T) {
	_, err := m.Store.Upkeep().Replay(t.Context(), query.Query{Source: "watcher", Dead: true}, nil, false)
	require.NoError(t, err)
}

func (m *model) requireEachAcceptedOrDead(t *rapid.T) {
	m.answerWith(nil)
	m.dispatcher.Concurrency = 8
	require.Zero(t, m.drain().Left)
	accepted := m.acceptedIDs()
	require.Empty(t, m.column(`SELECT id FROM events WHERE seq NOT IN (SELECT seq FROM deliveries WHERE state IN ('accepted', 'dead'))`))
	require.Subset(t, accepted, m.column(`SELECT id FROM events JOIN deliveries USING (seq) WHERE state = 'accepted'`))
	require.Empty(t, m.column(`SELECT id FROM events e JOIN deliveries USING (seq) WHERE state = 'dead'
		AND NOT EXISTS (SELECT 1 FROM attempts a WHERE a.seq = e.seq AND (number >= 3 OR detail = 'do not retry'))`), "dead too soon")
	repeats := len(accepted) - len(slices.Compact(slices.Sorted(slices.Values(accepted))))
	require.LessOrEqual(t, repeats, m.repeatable)
}

func (m *model) checkNoHoleBehindTheCursor(t *rapid.T) {
	kept := append(m.stored(), m.column(`SELECT event_id FROM quarantine`)...)
	require.Subset(t, kept, ids(m.log[:slices.Index(ids(m.log), m.cursor())+1]))
}

func TestUnderAnyTroubleTheStoreEndsUpEqualToTheLogAndEachEventAcceptedOrDead(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) { checkUnderAnyTrouble(t, newDatabase) })
	t.Run("postgres", func(t *testing.T) { needPostgres(t); checkUnderAnyTrouble(t, newPostgres) })
}

func checkUnderAnyTrouble(t *testing.T, newDatabase func(tester) *world) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &model{forwarding: newForwarding(newDatabase(t).withProvider())}
		m.dispatcher.RetryWaits = []time.Duration{0, 0}
		m.grow(t)
		t.Repeat(map[string]func(*rapid.T){
			"grow": m.grow, "sync": m.troubledRun, "forward": m.troubledDrain, "replay": m.replayDead, "restart": m.restart,
			"": m.checkNoHoleBehindTheCursor,
		})

		m.fake.Inject(nil)
		m.sync(plain)
		var want []string
		for _, entry := range m.log {
			if !slices.Contains(m.defective, entry.ID) {
				want = append(want, entry.ID+string(entry.Payload))
			}
		}
		slices.Sort(want)
		require.Equal(t, want, m.column(`SELECT id || payload FROM events ORDER BY id`))
		require.ElementsMatch(t, m.defective, m.column(`SELECT event_id FROM quarantine`))
		require.Equal(t, m.log[len(m.log)-1].ID, m.cursor())
		require.Equal(t, m.column(`SELECT count(*) FROM events`), m.column(`SELECT coalesce(sum(from_webhook + from_log), 0) FROM counters`))
		m.requireEachAcceptedOrDead(t)
	})
}
