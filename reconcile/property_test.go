package reconcile_test

import (
	"context"
	"flag"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/reconcile"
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
	*world
	log []watchertest.Entry
	// defective lists the entries that belong in quarantine.
	defective []string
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
}

func (m *model) checkNoHoleBehindTheCursor(t *rapid.T) {
	kept := append(m.stored(), m.column(`SELECT event_id FROM quarantine`)...)
	require.Subset(t, kept, ids(m.log[:slices.Index(ids(m.log), m.cursor())+1]))
}

func TestUnderAnyTroubleTheStoreEndsUpEqualToTheLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{world: newWorld(t)}
		m.grow(t)
		t.Repeat(map[string]func(*rapid.T){"grow": m.grow, "sync": m.troubledRun, "restart": m.restart, "": m.checkNoHoleBehindTheCursor})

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
		require.Equal(t, m.column(`SELECT count(*) FROM events`), m.column(`SELECT coalesce(sum(from_webhook + from_log), 0) FROM tallies`))
	})
}
