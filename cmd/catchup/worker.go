package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/provider"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/cmd/internal/schedule"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

// A worker reads one source's log.
type worker struct {
	*app
	source *config.Source
	access func() provider.Access
	// dispatcher is nil unless this is a sync that forwards.
	dispatcher *reconcile.Dispatcher
}

// workers returns one for each source that has a log and an API key.
func (a *app) workers() ([]*worker, error) {
	var workers []*worker
	for _, source := range a.config.Sources {
		if !source.IsSynced() {
			continue
		}
		if source.Provider.NeedsTypes && len(source.FetchTypes) == 0 {
			return nil, usagef("%s: its log must be told which events to serve; give each type with --fetch-type, as in --fetch-type user.created", source.Name)
		}
		access, err := a.access(source)
		if err != nil {
			return nil, err
		}
		workers = append(workers, &worker{app: a, source: source, access: access})
	}
	return workers, nil
}

func (w *worker) syncOnSchedule(ctx context.Context, db *store.Store, times cron.Schedule) {
	schedule.Run(ctx, times,
		func(ctx context.Context) error {
			ctx, cancel := w.withTimeout(ctx, w.config.Timeout)
			defer cancel()
			result, err := w.sync(ctx, db, reconcile.SyncOptions{})
			return several(err, w.console.Print(newSyncReport(w.source.Name, result, nil)), w.writeMetrics(db))
		},
		func(err error) {
			for _, problem := range each(err) {
				if code := exitCode(problem); code != exitFailed || ctx.Err() == nil { // being stopped is no failure
					w.console.Log.Error(problem.Error(), "source", w.source.Name, "exit_code", code)
				}
			}
		})
}

// withTimeout ends a context after some or all of --timeout, if that is set.
func (a *app) withTimeout(ctx context.Context, after time.Duration) (context.Context, context.CancelFunc) {
	if a.config.Timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeoutCause(ctx, after, fmt.Errorf("out of time (--timeout %v); progress is saved", a.config.Timeout))
}

// syncAndForward is a one-off run: it pages, sends what is due even if paging failed, and prints the result.
func (w *worker) syncAndForward(ctx context.Context, db *store.Store, options reconcile.SyncOptions) error {
	paging := ctx
	if w.dispatcher != nil {
		// A provider that hangs must leave the application some of the time.
		var cancel context.CancelFunc
		paging, cancel = w.withTimeout(ctx, w.config.Timeout-w.config.Timeout/5)
		defer cancel()
		options.Forwarding = &w.dispatcher.Filter
	}
	var announceErr error
	if w.dispatcher != nil && !options.DryRun {
		announceErr = w.explain(w.dispatcher.Announce(ctx)) // or a prune could drop what a run that was cut short has stored
	}
	result, syncErr := w.sync(paging, db, options)

	var forwarded *forwardReport
	var forwardErr error
	switch {
	case w.dispatcher == nil:
	case ctx.Err() != nil:
		forwarded = &forwardReport{Skipped: true}
	case options.DryRun:
		backlog, err := db.Backlog(ctx, w.source.Name, w.dispatcher.Filter)
		forwarded = &forwardReport{Sent: backlog.Untried + backlog.DueRetries + result.WouldOwe, Waiting: backlog.Retries - backlog.DueRetries}
		forwardErr = w.explain(err)
	default:
		drained, err := w.dispatcher.Drain(ctx)
		forwarded, forwardErr = newForwardReport(drained), several(w.explain(err), unaccepted(w.source.Name, drained))
	}
	return several(cmp.Or(syncErr, announceErr), forwardErr, w.console.Print(newSyncReport(w.source.Name, result, forwarded)))
}

func (w *worker) sync(ctx context.Context, db *store.Store, options reconcile.SyncOptions) (reconcile.SyncResult, error) {
	result, err := w.reconciler(db).Sync(ctx, options)
	var gap error
	if result.Gap != nil {
		gap = attentionError{fmt.Errorf("%s: %s", w.source.Name, report.Gap(*result.Gap))}
	}
	return result, several(w.explain(err), w.quarantined(result.Quarantined), gap)
}

func (w *worker) reconciler(db *store.Store) *reconcile.Reconciler {
	progress := w.console.Progress(w.source.Name)
	return &reconcile.Reconciler{
		Source:   w.source.Name,
		Log:      w.source.Provider.NewLog(w.access()),
		Store:    db,
		Limit:    w.source.Limit,
		Lookback: w.source.Lookback,
		Progress: func(r reconcile.SyncResult) { progress(r.Fetched, r.Reached) },
		Logger:   w.console.Log,
	}
}

// explain adds the source's name to an error, and what to do next.
func (w *worker) explain(err error) error {
	var next string
	switch {
	case err == nil:
		return nil
	case errors.Is(err, schema.ErrKeyRejected):
		next = "; check " + w.source.APIKey.Name
	case errors.Is(err, reconcile.ErrOtherLog):
		next = "; if this log is the right one, run catchup sync --source " + w.source.Name + " --accept-new-log"
	case errors.Is(err, reconcile.ErrUnknownAfter):
		next = "; check --after and the base URL"
	}
	return fmt.Errorf("%s: %w%s", w.source.Name, err, next)
}

func (w *worker) quarantined(entries int) error {
	if entries == 0 {
		return nil
	}
	return attentionError{fmt.Errorf("%s: %d of the log's entries can't be stored as events; catchup quarantine lists such entries, with the reason", w.source.Name, entries)}
}
