package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/provider"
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
}

// workers returns one for each source that has a log and an API key.
func (a *app) workers() ([]*worker, error) {
	var workers []*worker
	for _, source := range a.config.Sources {
		if source.Provider.NewLog == nil || !source.APIKey.IsSet() {
			continue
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
		func(ctx context.Context) error { return w.syncOnce(ctx, db, reconcile.SyncOptions{}) },
		func(err error) {
			for _, problem := range each(err) {
				if code := exitCode(problem); code != exitFailed || ctx.Err() == nil { // being stopped is no failure
					w.console.Log.Error(problem.Error(), "source", w.source.Name, "exit_code", code)
				}
			}
		})
}

// syncOnce runs once, and prints the result.
func (w *worker) syncOnce(ctx context.Context, db *store.Store, options reconcile.SyncOptions) error {
	if timeout := w.config.Timeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("out of time (--timeout %v); progress is saved", timeout))
		defer cancel()
	}
	progress := w.console.Progress(w.source.Name)
	reconciler := reconcile.Reconciler{
		Source:   w.source.Name,
		Log:      w.source.Provider.NewLog(w.access()),
		Store:    db,
		Limit:    w.source.Limit,
		Lookback: w.source.Lookback,
		Progress: func(r reconcile.Result) { progress(r.Fetched, r.Reached) },
		Logger:   w.console.Log,
	}
	result, err := reconciler.Sync(ctx, options)
	return several(w.explain(err), w.findings(result), w.console.Print(newSyncReport(w.source.Name, result)))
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

// findings returns what a run found that needs a person.
func (w *worker) findings(result reconcile.Result) error {
	var found []error
	if result.Quarantined > 0 {
		found = append(found, attentionError{fmt.Errorf("%s: %d of the log's entries can't be stored as events; the quarantine table keeps such entries, with the reason",
			w.source.Name, result.Quarantined)})
	}
	if gap := result.Gap; gap != nil {
		found = append(found, attentionError{fmt.Errorf("%s: possible gap from %s to %s: the log no longer holds the cursor %q, so entries after it may have aged out unread",
			w.source.Name, timeOr(gap.From, "an unknown time"), timeOr(gap.To, "now"), gap.LostCursor)})
	}
	return several(found...)
}

func timeOr(t time.Time, otherwise string) string {
	if t.IsZero() {
		return otherwise
	}
	return t.UTC().Format(time.RFC3339)
}

type syncReport struct {
	Source      string  `json:"source"`
	Fetched     int     `json:"fetched"`
	Stored      int     `json:"stored"`
	Duplicates  int     `json:"duplicates"`
	Quarantined int     `json:"quarantined"`
	Pages       int     `json:"pages"`
	Cursor      *string `json:"cursor"`
	CaughtUp    bool    `json:"caught_up"`
	Skipped     bool    `json:"skipped"`
	PossibleGap bool    `json:"possible_gap"`
	DryRun      bool    `json:"dry_run"`

	summary string
}

func newSyncReport(source string, r reconcile.Result) syncReport {
	report := syncReport{
		Source: source, Fetched: r.Fetched, Stored: r.Stored, Duplicates: r.Duplicates, Quarantined: r.Quarantined, Pages: r.Pages,
		CaughtUp: r.CaughtUp, Skipped: r.Skipped, PossibleGap: r.Gap != nil, DryRun: r.DryRun, summary: r.String(),
	}
	if r.Cursor != "" {
		report.Cursor = &r.Cursor
	}
	return report
}

func (r syncReport) Lines() []string { return []string{r.Source + ": " + r.summary} }
