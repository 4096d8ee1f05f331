package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"net/url"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/client/watcher"
	"github.com/catchup/catchup/client/watcher/watchertest"
	"github.com/catchup/catchup/cmd/internal/forward"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
)

func (a *app) demoCommand() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "play out an outage and its recovery, with no account and no network",
		Description: `Runs the real receiver, worker and hand-off against a fake Watcher on loopback, with a SQLite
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

	application *watchertest.Application
	dispatcher  *reconcile.Dispatcher
}

func (a *app) runDemo(ctx context.Context, db *store.Store) error {
	d := &demo{app: a, db: db, fake: watchertest.NewServer(), began: time.Now().UTC().Add(-24 * time.Hour)}
	defer d.fake.Close()
	d.application = watchertest.NewApplication()
	defer d.application.Close()
	if err := d.connectApplication(); err != nil {
		return err
	}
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
		{"The application", d.audit},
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
		if d.fake.Deliver(ctx, endpoint, d.entry(d.emitted)) {
			accepted++
		}
		d.emitted++
	}
	outcome := fmt.Sprintf("Watcher sent %d signed webhooks: %d stored, %d lost", events, accepted, events-accepted)
	return d.forward(ctx, outcome)
}

func (d *demo) sync(ctx context.Context) (string, error) {
	worker := reconcile.Reconciler{Source: "watcher", Log: &watcher.API{Key: watchertest.Key, BaseURL: d.fake.URL}, Store: d.db, Logger: d.console.Log}
	result, err := worker.Sync(ctx, reconcile.SyncOptions{})
	if err != nil {
		return "", err
	}
	return d.forward(ctx, result.String())
}

func (d *demo) connectApplication() error {
	to, err := url.Parse(d.application.URL)
	if err != nil {
		return err
	}
	target, err := forward.NewTarget(to, watcher.Webhook{}, func() string { return watchertest.Secret }, 8)
	d.dispatcher = &reconcile.Dispatcher{Source: "watcher", Parser: watcher.Webhook{}, Store: d.db, Handler: target, AllHistory: true, Logger: d.console.Log}
	return err
}

// forward hands what is owed to the application, and adds that to a scene's outcome.
func (d *demo) forward(ctx context.Context, outcome string) (string, error) {
	drained, err := d.dispatcher.Drain(ctx)
	if drained.Accepted > 0 {
		outcome += "; " + newForwardReport(drained).summary(false)
	}
	return outcome, err
}

// audit compares what the application got with what Watcher emitted.
func (d *demo) audit() (string, error) {
	times := map[string]int{}
	for _, payload := range d.application.Accepted() {
		times[string(payload)]++
	}
	for n := range d.emitted {
		if entry := d.entry(n); times[string(entry.Payload)] != 1 {
			return "", fmt.Errorf("the application got %s %d times", entry.ID, times[string(entry.Payload)])
		}
	}
	return fmt.Sprintf("holds all %d events, each exactly once and byte for byte", d.emitted), nil
}

func (d *demo) entry(n int) watchertest.Entry {
	return watchertest.NewEntry(n, d.began.Add(time.Duration(n)*3*time.Minute))
}

type demoReport struct {
	Scene   string `json:"scene"`
	Outcome string `json:"outcome"`
}

func (r demoReport) Lines() []string { return []string{fmt.Sprintf("%-24s %s", r.Scene, r.Outcome)} }
