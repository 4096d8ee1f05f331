package reconcile_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

// A forwarding is a database, a Dispatcher, and an application that notes each call.
type forwarding struct {
	*world
	dispatcher reconcile.Dispatcher

	mu       sync.Mutex
	answer   reconcile.HandlerFunc // nil accepts
	calls    []call
	accepted []string
}

type call struct {
	reconcile.Delivery
	at time.Time
}

// inBubble runs a test of forwarding on a fake clock, on each engine.
func inBubble(t *testing.T, test func(*testing.T, *forwarding)) {
	t.Run("sqlite", func(t *testing.T) { onSQLite(t, test) })
	t.Run("postgres", func(t *testing.T) {
		needPostgres(t)
		synctest.Test(t, func(t *testing.T) {
			t.Cleanup(func() { pass(time.Second) }) // for the goroutines that find their connection closed
			test(t, newForwarding(newPostgres(t)))
		})
	})
}

func onSQLite(t *testing.T, test func(*testing.T, *forwarding)) {
	synctest.Test(t, func(t *testing.T) { test(t, newForwarding(newDatabase(t))) })
}

func newForwarding(w *world) *forwarding {
	h := &forwarding{world: w}
	h.dispatcher = reconcile.Dispatcher{Source: "watcher", Parser: watcher.Webhook{}, Store: w.Store, Handler: h, AllHistory: true, Logger: quiet}
	return h
}

func (h *forwarding) Handle(ctx context.Context, d reconcile.Delivery) (err error) {
	h.mu.Lock()
	h.calls = append(h.calls, call{d, time.Now()})
	answer := h.answer
	h.mu.Unlock()
	if answer != nil {
		err = answer(ctx, d)
	}
	if err == nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.accepted = append(h.accepted, d.ID)
	}
	return err
}

func (h *forwarding) answerWith(answer reconcile.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

func always(err error) reconcile.HandlerFunc {
	return func(context.Context, reconcile.Delivery) error { return err }
}

// seen returns the calls so far, and the IDs that were accepted.
func (h *forwarding) seen() ([]call, []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls, h.accepted
}

func (h *forwarding) acceptedIDs() []string {
	_, accepted := h.seen()
	return accepted
}

func name(n int) string { return fmt.Sprintf("e%d", n) }

// number is the inverse of name.
func number(name string) int {
	n, _ := strconv.Atoi(name[1:])
	return n
}

func names(count int) (all []string) {
	for n := range count {
		all = append(all, name(n))
	}
	return all
}

// entries are events first up to last, a second apart, spread over so many subjects.
func entries(first, last, subjects int) (all []schema.Entry) {
	for n := first; n < last; n++ {
		all = append(all, schema.Entry{Status: "failed", Event: schema.Event{
			ID: name(n), Type: "a.b", Subject: fmt.Sprint("usr_", n%subjects),
			CreatedAt: epoch.Add(time.Duration(n) * time.Second), Payload: fmt.Appendf(nil, `{"id":%q}`, name(n)),
		}})
	}
	return all
}

func (h *forwarding) put(all ...schema.Entry) {
	h.t.Helper()
	_, err := h.Store.Source("watcher").Repair(h.t.Context(), all)
	require.NoError(h.t, err)
}

func (h *forwarding) drain() reconcile.DrainResult {
	h.t.Helper()
	result, err := h.dispatcher.Drain(h.t.Context())
	require.NoError(h.t, err)
	return result
}

// keepRunning runs a copy of the dispatcher until the test ends, or stop is called.
func (h *forwarding) keepRunning() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended, dispatcher := make(chan error), h.dispatcher
	go func() { ended <- dispatcher.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		require.NoError(h.t, <-ended)
	})
	h.t.Cleanup(stop)
	return stop
}

func (h *forwarding) queue() queue.Queue { return h.Store.Queue("watcher", queue.Default) }

func (h *forwarding) states() []string { return h.column(`SELECT state FROM deliveries ORDER BY seq`) }

func (h *forwarding) replay(ids ...string) {
	h.t.Helper()
	replayed, err := h.Store.Upkeep().Replay(h.t.Context(), query.Query{Source: "watcher", IDs: ids}, nil, false)
	require.NoError(h.t, err)
	require.Subset(h.t, replayed.FoundIDs, ids)
}

// pass lets time pass on the fake clock.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
