package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/catchup/catchup/cmd/internal/metrics"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/cmd/internal/server"
	"github.com/catchup/catchup/cmd/internal/web"
	"github.com/catchup/catchup/store"
)

// survey covers the sources in the database, and those that have credentials here.
func (a *app) survey() report.Survey {
	survey := report.Survey{Only: a.config.Only, InUse: map[string]bool{}, MaxAge: a.config.MaxAge}
	for _, source := range a.config.Sources {
		if source.IsSynced() || source.WebhookSecret.IsSet() {
			survey.InUse[source.Name] = source.IsSynced()
		}
	}
	return survey
}

// healthOf returns the reader for metrics. A nil db is one that couldn't be opened.
func (a *app) healthOf(db *store.Store) metrics.Reader {
	return func(ctx context.Context) ([]report.Health, error) {
		if db == nil {
			return nil, errors.New("the database isn't open")
		}
		return a.survey().Read(ctx, db)
	}
}

func (a *app) writeMetrics(db *store.Store) error {
	if a.config.MetricsFile == "" {
		return nil
	}
	if err := metrics.WriteFile(a.config.MetricsFile, a.healthOf(db)); err != nil {
		return fmt.Errorf("--metrics-file: %w", err)
	}
	return nil
}

// An admin is the operator's listener, and what guards its page.
type admin struct {
	net.Listener
	tokens func() []string
}

// listenAdmin returns nil where --admin-listen is off.
func (a *app) listenAdmin() (_ *admin, err error) {
	if a.config.AdminListen == "" {
		return nil, nil
	}
	ad := &admin{}
	if a.config.AdminToken.IsSet() {
		if ad.tokens, err = a.config.AdminToken.Watch(a.console.Log); err != nil {
			return nil, usageError{err}
		}
	}
	if ad.Listener, err = net.Listen("tcp", a.config.AdminListen); err != nil {
		return nil, usagef("--admin-listen: %w; give another address, or off", err)
	}
	return ad, nil
}

func (a *app) serveAdmin(ctx context.Context, ad *admin, db *store.Store, live *metrics.Live, ready http.Handler) error {
	guard := web.Guard{Loopback: ad.Addr().(*net.TCPAddr).IP.IsLoopback(), Tokens: ad.tokens}
	if !guard.Loopback && guard.Tokens == nil {
		a.console.Log.Warn("the web page is closed, because beyond loopback it needs CATCHUP_ADMIN_TOKEN")
	}
	mux := server.Health(ready)
	mux.Handle("GET /metrics", live)
	mux.Handle("/", guard.Around(web.New(db, a.survey(), a.console.Log)))
	a.console.Log.Info("serving the web page and /metrics", "admin_address", ad.Addr().String())
	return server.Serve(ctx, ad, mux, nil, a.console.Log)
}
