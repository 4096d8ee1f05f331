package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/metrics"
	"github.com/catchup/catchup/cmd/internal/server"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

func (a *app) serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "receive webhooks, and sync on a schedule",
		Description: `Takes POST /webhooks/SOURCE for each source whose webhook secret is set, and syncs
each source that has an API key. Each secret may also come from the file that NAME_FILE names.

OEX_WEBHOOK_SECRET=... OEX_API_KEY=... catchup serve
MONITO_WEBHOOK_SECRET=... RENABLE_WEBHOOK_TOKEN=... catchup serve --listen :9000`,
		Flags:  config.Flags(slices.Concat([]string{"listen", "admin-listen", "tls-cert", "tls-key", "max-body", "schedule", "max-age"}, syncSettings)...),
		Action: a.action(a.runServe),
	}
}

// A service is what serve runs, with every setting checked and no file yet created.
type service struct {
	*app
	workers     []*worker
	dispatchers []*reconcile.Dispatcher
	secrets     map[*config.Source]func() []string
	certificate func() *tls.Certificate
	public      net.Listener
	admin       *admin
}

func (a *app) runServe(ctx context.Context) (err error) {
	s := &service{app: a}
	if s.workers, err = a.workers(); err != nil {
		return err
	}
	if s.secrets, err = a.webhookSecrets(); err != nil {
		return err
	}
	if s.dispatchers, err = a.dispatchers(); err != nil {
		return err
	}
	if len(s.workers)+len(s.secrets)+len(s.dispatchers) == 0 {
		return a.nothingToServe()
	}
	if s.certificate, err = a.config.WatchCertificate(a.console.Log); err != nil {
		return usageError{err}
	}
	if s.public, err = net.Listen("tcp", a.config.Listen); err != nil {
		return usagef("--listen: %w", err)
	}
	defer s.public.Close()
	if s.admin, err = a.listenAdmin(); err != nil {
		return err
	} else if s.admin != nil {
		defer s.admin.Close()
	}
	return a.withStore(ctx, a.config.RequireDB, func(db *store.Store) error { return s.run(ctx, db) })
}

func (s *service) run(ctx context.Context, db *store.Store) error {
	log, live := s.console.Log, metrics.NewLive(s.healthOf(db))
	mounts := map[string]server.Mount{}
	for _, source := range s.config.Sources {
		if secrets, ok := s.secrets[source]; ok {
			mounts[source.Name] = server.Mount{TokenInPath: source.Provider.UsesToken, Handler: &reconcile.Receiver{
				Source: source.Name, Webhook: source.Provider.Webhook, Secrets: secrets, Store: db,
				MaxBody: s.config.MaxBody, Observe: live.Observer(source.Name), Logger: log,
			}}
			log.Info("taking webhooks", "source", source.Name, "path", "/webhooks/"+source.Name)
		}
	}
	ready := server.Readiness(db.Probe, log)

	group, ctx := errgroup.WithContext(ctx)
	log.Info("listening", "address", s.public.Addr().String(), "tls", s.certificate != nil, "db", db.String())
	group.Go(func() error {
		return server.Serve(ctx, s.public, server.Public(mounts, ready, log), s.certificate, log)
	})
	if s.admin != nil {
		group.Go(func() error { return s.serveAdmin(ctx, s.admin, db, live, ready) })
	}
	for _, w := range s.workers {
		if _, ok := s.secrets[w.source]; !ok {
			log.Warn("syncing, but taking no webhooks", "source", w.source.Name, "unset", w.source.WebhookSecret.Name)
		}
		group.Go(func() error { w.syncOnSchedule(ctx, db, s.config.Schedule); return nil })
	}
	for _, d := range s.dispatchers {
		d.Store = db
		group.Go(func() error { return d.Run(ctx) })
	}
	group.Go(func() error { s.keepAdopting(ctx, db); return nil })
	return group.Wait()
}

// keepAdopting completes the rows that someone's own receiver inserts.
func (s *service) keepAdopting(ctx context.Context, db *store.Store) {
	var adoptedTo store.Marks
	for wait := time.Duration(0); pause(ctx, wait) == nil; {
		wait = time.Second
		marks, err := db.Marks(ctx)
		if err == nil && marks != adoptedTo {
			err = s.adoptAll(ctx, db)
		}
		if err == nil {
			adoptedTo = marks
		} else if ctx.Err() == nil {
			s.console.Log.Error("can't complete the rows of another receiver", "error", err)
			wait = time.Minute
		}
	}
}

func (a *app) webhookSecrets() (map[*config.Source]func() []string, error) {
	all := map[*config.Source]func() []string{}
	for _, source := range a.config.Sources {
		if !source.WebhookSecret.IsSet() {
			continue
		}
		secrets, err := source.WebhookSecret.Watch(a.console.Log)
		if err != nil {
			return nil, usageError{err}
		}
		for _, secret := range secrets() { // one that can't sign can't verify either
			if err := source.Provider.Webhook.Sign(http.Header{}, schema.Event{}, secret, time.Now()); err != nil {
				return nil, usagef("%s: %w", source.WebhookSecret.Name, err)
			}
		}
		all[source] = secrets
	}
	return all, nil
}

// dispatchers returns one for each source that is in use and forwards.
func (a *app) dispatchers() (all []*reconcile.Dispatcher, _ error) {
	for _, source := range a.config.Sources {
		if !source.Chosen && !source.WebhookSecret.IsSet() && !source.IsSynced() {
			continue
		}
		d, err := a.dispatcher(source)
		if err != nil {
			return nil, err
		}
		if d != nil {
			all = append(all, d)
		}
	}
	return all, nil
}

func (a *app) nothingToServe() error {
	if len(a.config.Sources) == 0 {
		return a.unknownSource()
	}
	var secrets []string
	for _, source := range a.config.Sources {
		secrets = append(secrets, source.WebhookSecret.Name)
	}
	advice := "nothing to serve: to take webhooks, set " + strings.Join(secrets, " or ")
	if keys := a.keyNames(); keys != "" {
		advice += "; to sync, set " + keys
	}
	return usagef("%s", advice)
}
