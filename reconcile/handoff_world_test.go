package reconcile_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

// A handoff is a database, a Dispatcher, and an application that notes each call.
type handoff struct {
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

// inBubble runs a test of the hand-off on a fake clock.
func inBubble(t *testing.T, test func(*testing.T, *handoff)) {
	synctest.Test(t, func(t *testing.T) { test(t, newHandoff(newDatabase(t))) })
}

func newHandoff(w *world) *handoff {
	h := &handoff{world: w}
	h.dispatcher = reconcile.Dispatcher{Source: "watcher", Parser: watcher.Webhook{}, Store: w.Store, Handler: h, AllHistory: true, Logger: quiet}
	return h
}

func (h *handoff) Handle(ctx context.Context, d reconcile.Delivery) (err error) {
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

func (h *handoff) answerWith(answer reconcile.HandlerFunc) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answer = answer
}

func always(err error) reconcile.HandlerFunc {
	return func(context.Context, reconcile.Delivery) error { return err }
}

// seen returns the calls so far, and the IDs that were accepted.
func (h *handoff) seen() ([]call, []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls, h.accepted
}

func (h *handoff) acceptedIDs() []string {
	_, accepted := h.seen()
	return accepted
}

func name(n int) string { return fmt.Sprintf("e%d", n) }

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

func (h *handoff) put(all ...schema.Entry) {
	h.t.Helper()
	_, err := h.Store.Commit(h.t.Context(), "watcher", []store.Step{{Page: schema.Page{Entries: all}}})
	require.NoError(h.t, err)
}

func (h *handoff) drain() reconcile.DrainResult {
	h.t.Helper()
	result, err := h.dispatcher.Drain(h.t.Context())
	require.NoError(h.t, err)
	return result
}

// keepRunning runs a copy of the dispatcher until the test ends, or stop is called.
func (h *handoff) keepRunning() (stop func()) {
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

// pass lets time pass on the fake clock.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}
