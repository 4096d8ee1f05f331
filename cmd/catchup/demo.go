package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
)

func (a *app) demoCommand() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "play out an outage and its recovery, with no account and no network",
		Description: `Runs the real receiver and worker against a fake Watcher on loopback, with a SQLite
file in a temporary folder. It touches neither your database nor your keys.`,
		Action: a.action(func(ctx context.Context) error {
			return a.withScratchStore(ctx, func(db *store.Store) error { return a.runDemo(ctx, db) })
		}),
	}
}

// A demo is a day of a made-up organisation's events, one every three minutes.
type demo struct {
	*app
	db      *store.Store
	fake    *watchertest.Server
	began   time.Time
	emitted int
}

func (a *app) runDemo(ctx context.Context, db *store.Store) error {
	d := &demo{app: a, db: db, fake: watchertest.NewServer(), began: time.Now().UTC().Add(-24 * time.Hour)}
	defer d.fake.Close()
	receiver := httptest.NewServer(&reconcile.Receiver{
		Source: "watcher", Webhook: watcher.Webhook{}, Secrets: func() []string { return []string{watchertest.Secret} }, Store: db, Logger: a.console.Log,
	})
	defer receiver.Close()

	for _, scene := range []struct {
		title string
		play  func() (string, error)
	}{
		{"The receiver is up", func() (string, error) { return d.deliver(ctx, receiver.URL, 412) }},
		{"The receiver goes down", func() (string, error) { receiver.Close(); return d.deliver(ctx, receiver.URL, 37) }},
		{"catchup sync", func() (string, error) { return d.sync(ctx) }},
		{"catchup sync, again", func() (string, error) { return d.sync(ctx) }},
	} {
		outcome, err := scene.play()
		if err != nil {
			return err
		}
		if err := a.console.Print(demoReport{scene.title, outcome}); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) deliver(ctx context.Context, endpoint string, events int) (string, error) {
	accepted := 0
	for range events {
		if d.fake.Deliver(ctx, endpoint, watchertest.NewEntry(d.emitted, d.began.Add(time.Duration(d.emitted)*3*time.Minute))) {
			accepted++
		}
		d.emitted++
	}
	return fmt.Sprintf("Watcher sent %d signed webhooks: %d stored, %d lost", events, accepted, events-accepted), context.Cause(ctx)
}

func (d *demo) sync(ctx context.Context) (string, error) {
	worker := reconcile.Reconciler{Source: "watcher", Log: &watcher.API{Key: watchertest.Key, BaseURL: d.fake.URL}, Store: d.db, Logger: d.console.Log}
	result, err := worker.Sync(ctx, reconcile.SyncOptions{})
	return result.String(), err
}

type demoReport struct {
	Scene   string `json:"scene"`
	Outcome string `json:"outcome"`
}

func (r demoReport) Lines() []string { return []string{fmt.Sprintf("%-24s %s", r.Scene, r.Outcome)} }
