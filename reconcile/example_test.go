package reconcile_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
)

// A program embeds the worker. Against the real Watcher, give your own key and no BaseURL.
func Example() {
	ctx := context.Background()
	fake := watchertest.NewServer()
	defer fake.Close()
	fake.Append(watchertest.History(time.Now(), 0, 37)...)
	path, remove := temporaryPath()
	defer remove()

	db, err := store.Open(ctx, path, store.Options{})
	if err != nil {
		panic(err)
	}
	defer db.Close()

	worker := reconcile.Reconciler{
		Source: "watcher",
		Log:    &watcher.API{Key: watchertest.Key, BaseURL: fake.URL},
		Store:  db,
	}
	result, err := worker.Sync(ctx, reconcile.SyncOptions{})
	if err != nil {
		panic(err)
	}
	fmt.Println(result)
	// Output: recovered 37 events that the receiver missed, caught up
}

// A program takes webhooks in its own server.
func ExampleReceiver() {
	ctx := context.Background()
	path, remove := temporaryPath()
	defer remove()
	db, err := store.Open(ctx, path, store.Options{})
	if err != nil {
		panic(err)
	}
	defer db.Close()

	mux := http.NewServeMux()
	mux.Handle("POST /hooks/oex", &reconcile.Receiver{
		Source:  "watcher",
		Webhook: watcher.Webhook{},
		Secrets: func() []string { return []string{watchertest.Secret} },
		Store:   db,
	})
	server := httptest.NewServer(mux)
	defer server.Close()

	fake := watchertest.NewServer()
	defer fake.Close()
	fmt.Println("accepted:", fake.Deliver(ctx, server.URL+"/hooks/oex", watchertest.NewEntry(0, time.Now())))
	// Output: accepted: true
}

func temporaryPath() (path string, remove func()) {
	folder, err := os.MkdirTemp("", "catchup-example")
	if err != nil {
		panic(err)
	}
	return filepath.Join(folder, "catchup.db"), func() { _ = os.RemoveAll(folder) }
}
