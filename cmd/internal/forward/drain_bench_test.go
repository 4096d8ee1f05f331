package forward

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

const concurrency = 8

// BenchmarkDrain forwards a backlog to an application on loopback that does nothing,
// beside a bare loop that posts the same bodies, unsigned and unrecorded.
func BenchmarkDrain(b *testing.B) {
	application := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }))
	defer application.Close()
	for _, events := range []int{10_000, 100_000} {
		for name, run := range map[string]func(*testing.B, string, []schema.Entry){"bare loop": bareLoop, "many subjects": drain} {
			b.Run(fmt.Sprint(events, "/", name), func(b *testing.B) { perEvent(b, run, application.URL, backlog(b, events, false)) })
		}
		b.Run(fmt.Sprint(events, "/one subject"), func(b *testing.B) { perEvent(b, drain, application.URL, backlog(b, events, true)) })
	}
}

func backlog(b *testing.B, events int, oneSubject bool) (entries []schema.Entry) {
	for _, entry := range watchertest.History(time.Now(), 0, events) {
		event, err := watcher.Webhook{}.Parse(entry.Payload)
		require.NoError(b, err)
		if oneSubject {
			event.Subject = "usr_only"
		}
		entries = append(entries, schema.Entry{Event: event})
	}
	return entries
}

func perEvent(b *testing.B, run func(*testing.B, string, []schema.Entry), to string, entries []schema.Entry) {
	for b.Loop() {
		run(b, to, entries)
	}
	b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(entries)), "µs/event")
}

func drain(b *testing.B, to string, entries []schema.Entry) {
	b.StopTimer()
	db, err := store.Open(b.Context(), filepath.Join(b.TempDir(), "events.db"), store.Options{})
	require.NoError(b, err)
	for chunk := range slices.Chunk(entries, 10_000) {
		_, err = db.Source("watcher").Repair(b.Context(), chunk)
		require.NoError(b, err)
	}
	parsed, err := url.Parse(to)
	require.NoError(b, err)
	target, err := NewTarget(Options{URL: parsed, Signer: watcher.Webhook{}, Secret: func() string { return secret }, Connections: concurrency})
	require.NoError(b, err)
	dispatcher := reconcile.Dispatcher{Source: "watcher", Parser: watcher.Webhook{}, Store: db, Handler: target, AllHistory: true, Concurrency: concurrency}
	b.StartTimer()

	result, err := dispatcher.Drain(b.Context())
	require.NoError(b, err)
	require.Equal(b, len(entries), result.Accepted)
	require.NoError(b, db.Close())
}

func bareLoop(b *testing.B, to string, entries []schema.Entry) {
	client := http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: concurrency}}
	defer client.CloseIdleConnections()
	var next atomic.Int64
	var group errgroup.Group
	for range concurrency {
		group.Go(func() error {
			for n := int(next.Add(1)); n <= len(entries); n = int(next.Add(1)) {
				response, err := client.Post(to, "application/json", bytes.NewReader(entries[n-1].Payload))
				if err != nil {
					return err
				}
				_ = response.Body.Close()
			}
			return nil
		})
	}
	require.NoError(b, group.Wait())
}
