//go:build unix

package main

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher/watchertest"
)

// BenchmarkReceive measures a real serve process, alone and while another process backfills the same file.
func BenchmarkReceive(b *testing.B) {
	for _, c := range []struct {
		name              string
		senders, backfill int
		pause             time.Duration
	}{
		{"1 sender", 1, 0, 0},
		{"64 senders", 64, 0, 0},
		{"1 sender during a backfill", 1, 200_000, 0},
		{"64 senders during a backfill", 64, 200_000, 0},
		{"pausing sender during a backfill", 1, 200_000, 50 * time.Millisecond},
	} {
		b.Run(c.name, func(b *testing.B) {
			var waits []time.Duration
			var busy time.Duration
			for b.Loop() {
				s := newSite(b, "OEX_WEBHOOK_SECRET="+watchertest.Secret)
				p, address := s.serve("--source", "watcher")
				s.eventually("serve's own sync", func() bool { return len(s.column(`SELECT outcome FROM runs WHERE outcome = 'caught_up'`)) > 0 })
				s.fake.Append(watchertest.History(epoch, 0, c.backfill)...)

				began := time.Now()
				waits = append(waits, deliverDuring(b, address, c.senders, c.pause, func() {
					if c.backfill > 0 {
						s.run(0, "sync")
					} else {
						time.Sleep(3 * time.Second)
					}
				})...)
				busy += time.Since(began)
				require.NoError(b, p.Process.Kill())
			}
			slices.Sort(waits)
			b.ReportMetric(float64(len(waits))/busy.Seconds(), "webhooks/s")
			b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
			b.ReportMetric(waits[len(waits)-1].Seconds()*1000, "max-ms")
		})
	}
}

// deliverDuring has senders post new events for as long as meanwhile runs, and returns how long each answer took.
func deliverDuring(b *testing.B, address string, senders int, pause time.Duration, meanwhile func()) []time.Duration {
	var done atomic.Bool
	var next atomic.Int64
	var group sync.WaitGroup
	waits := make([][]time.Duration, senders)
	for i := range waits {
		group.Go(func() {
			for !done.Load() {
				began := time.Now()
				if status := deliver(address, 1_000_000+int(next.Add(1))); status != http.StatusOK {
					b.Errorf("a webhook got %d", status)
					return
				}
				waits[i] = append(waits[i], time.Since(began))
				time.Sleep(pause)
			}
		})
	}
	meanwhile()
	done.Store(true)
	group.Wait()
	return slices.Concat(waits...)
}
