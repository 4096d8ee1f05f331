package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/metrics"
	"github.com/catchup/catchup/cmd/internal/pipeline"
	"github.com/catchup/catchup/cmd/internal/server"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

func (a *app) serveCommand() *cli.Command {
	return &cli.Command{
		Name:  "serve",
		Usage: "take the webhooks in place of your receiver, and sync on a schedule",
		Description: `Takes POST /webhooks/SOURCE for each source whose webhook secret is set, and syncs
each source that has an API key. It forwards with the same settings as catchup sync.
The web page and /metrics are at --admin-listen.

OEX_WEBHOOK_SECRET=... OEX_API_KEY=... catchup serve
MONITO_WEBHOOK_SECRET=... RENABLE_WEBHOOK_TOKEN=... catchup serve --listen :9000`,
		Flags:  config.Flags("serve"),
		Action: a.action(a.runServe),
	}
}

// A service is what serve runs, with every setting checked and no file yet created.
type service struct {
	*app
	workers     []*pipeline.Worker
	dispatchers []*reconcile.Dispatcher
	secrets     map[*config.Source]func() []string
	certificate func() *tls.Certificate
	public      net.Listener
	admin       *admin
}

func (a *app) runServe(ctx context.Context) (err error) {
	s := &service{app: a}
	if s.workers, err = a.pipeline.Workers(); err != nil {
		return err
	}
	if s.secrets, err = a.webhookSecrets(); err != nil {
		return err
	}
	if s.dispatchers, err = a.pipeline.Dispatchers(slices.DeleteFunc(slices.Clone(a.config.Sources), func(s *config.Source) bool { return !s.IsInUse() })); err != nil {
		return err
	}
	if len(s.workers)+len(s.secrets)+len(s.dispatchers) == 0 {
		return a.nothingToServe()
	}
	if s.certificate, err = a.config.WatchCertificate(a.console.Log); err != nil {
		return exit.Usage(err)
	}
	if s.public, err = net.Listen("tcp", a.config.Listen); err != nil {
		return exit.Usagef("--listen: %w", err)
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
	log, live := s.console.Log, metrics.NewLive(s.pipeline.HealthOf(db))
	mounts := map[string]server.Mount{}
	for _, source := range s.config.Sources {
		if secrets, ok := s.secrets[source]; ok {
			mounts[source.Name] = server.Mount{TokenInPath: source.Provider.UsesToken, Handler: &reconcile.Receiver{
				Source: source.Name, Webhook: source.Provider.Webhook, Secrets: secrets, Store: db,
				MaxBody: int64(s.config.MaxBody), Observe: live.Observer(source.Name), Logger: log,
			}}
			log.Info("taking webhooks", "source", source.Name, "path", "/webhooks/"+source.Name)
		}
	}
	ready := server.Readiness(db.Probe, log)
	// Requests leave much garbage and keep almost nothing, so Go would collect after every few hundred.
	// This block spaces the collections. It is never touched, and so takes no memory itself.
	defer runtime.KeepAlive(make([]byte, 12<<20))

	group, ctx := errgroup.WithContext(ctx)
	log.Info("listening", "address", s.public.Addr().String(), "tls", s.certificate != nil, "db", db.String())
	group.Go(func() error {
		return server.Serve(ctx, s.public, server.Public(mounts, ready, log), s.certificate, log)
	})
	if s.admin != nil {
		group.Go(func() error { return s.serveAdmin(ctx, s.admin, db, live, ready) })
	}
	for _, w := range s.workers {
		if _, ok := s.secrets[w.Source]; !ok && !w.Source.Provider.ForwardsOnly {
			log.Warn("syncing, but taking no webhooks", "source", w.Source.Name, "unset", w.Source.WebhookSecret.Name)
		}
	}
	group.Go(func() error { return s.pipeline.Run(ctx, db, s.workers, s.dispatchers, s.config.Schedule) })
	return group.Wait()
}

// webhookSecrets fails only if no source can take webhooks. A source whose secret
// file is missing answers 503 until the file appears.
func (a *app) webhookSecrets() (map[*config.Source]func() []string, error) {
	all := map[*config.Source]func() []string{}
	var unread []error
	for _, source := range a.config.Sources {
		if !source.WebhookSecret.IsSet() {
			continue
		}
		secrets, err := source.WebhookSecret.Watch(a.console.Log)
		if err != nil && source.WebhookSecret.Path == "" {
			return nil, exit.Usage(err)
		} else if err != nil {
			unread = append(unread, err)
		}
		for _, secret := range secrets() { // a secret that can't sign can't verify either
			if err := source.Provider.Webhook.Sign(http.Header{}, schema.Event{}, secret, time.Now()); err != nil {
				return nil, exit.Usagef("%s: %w", source.WebhookSecret.Name, err)
			}
		}
		all[source] = secrets
	}
	for _, err := range unread {
		if len(unread) == len(all) {
			return nil, exit.Usage(err)
		}
		a.console.Log.Error("a source's webhooks are refused until its secret can be read", "error", err)
	}
	return all, nil
}

func (a *app) nothingToServe() error {
	if len(a.config.Sources) == 0 {
		return a.unknownSource()
	}
	var secrets []string
	for _, source := range a.config.Sources {
		if !source.Provider.ForwardsOnly {
			secrets = append(secrets, source.WebhookSecret.Name)
		}
	}
	advice := "nothing to serve"
	if len(secrets) > 0 {
		advice += ": to take webhooks, set " + strings.Join(secrets, " or ")
	}
	if keys := a.keyNames(); keys != "" {
		advice += "; to sync, set " + keys
	}
	return exit.Usagef("%s", advice)
}
