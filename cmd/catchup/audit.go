package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v3"
	"golang.org/x/term"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/idlist"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
)

type auditOptions struct {
	reconcile.Auditor
	have, column, destination string
}

func (a *app) auditCommand() *cli.Command {
	options := auditOptions{Auditor: reconcile.Auditor{Grace: 10 * time.Minute}}
	return &cli.Command{
		Name:  "audit",
		Usage: "compare the stored events with the IDs that your application has, and resend what it lacks",
		Description: `The list may have one ID a line, or be the output of psql, mysql or sqlite3, CSV, or JSON lines.
Exits 6 if any event is lacking. With --resend it exits 0 once they are all accepted, and otherwise 7.

catchup audit --have handled.csv --column event_id --since 7d
psql -At -c 'SELECT event_id FROM handled_events' | catchup audit --have - --resend \
    --forward-to https://example.com/hooks/oex --forward-since never`,
		Flags: append([]cli.Flag{
			valueFlag("have", "read the IDs that the application has from this `FILE`, or - for a pipe", &options.have, asIs),
			valueFlag("column", "take the IDs from the column or field with this `NAME`, or this number from 1", &options.column, asIs),
			valueFlag("since", "check only events from this `TIME` on: RFC 3339, a date, or an age such as 7d (default: the destination's since)", &options.Since, config.Time),
			valueFlag("until", "check only events before this `TIME`", &options.Until, config.Time),
			valueFlag("grace", "leave out the events of the last `DURATION`, which may be on their way (default: 10m)", &options.Grace, config.Duration),
			typeFlag(&options.Types),
			destinationFlag("audit the destination with this `NAME`, where there are several", &options.destination),
			&cli.BoolFlag{Name: "resend", Usage: "send the lacking events, even those that were accepted before", Destination: &options.Resend},
			&cli.BoolFlag{Name: "yes", Usage: "go ahead even if the list is empty or lacks more than half, the list or --type matches nothing, or sources share its IDs", Destination: &options.Force},
			dryRunFlag(&options.DryRun),
		}, config.Flags("audit")...),
		Action: a.action(func(ctx context.Context) error { return a.runAudit(ctx, options) }),
	}
}

func (a *app) runAudit(ctx context.Context, options auditOptions) error {
	if !options.Until.IsZero() && !options.Since.Before(options.Until) {
		return exit.Usagef("--since must be before --until")
	}
	list, err := openList(options.have)
	if err != nil {
		return err
	}
	defer list.Close()
	ctx, cancel := a.pipeline.WithTimeout(ctx, a.config.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = list.Close() })() // an export may hang

	return a.withStore(ctx, true, func(db *store.Store) (err error) {
		if options.Dispatchers, err = a.auditedDestinations(ctx, db, options); err != nil {
			return err
		}
		if err := a.checkAuditedTypes(ctx, db, options.Auditor); err != nil {
			return err
		}
		for source, hasLog := range a.pipeline.Survey().InUse {
			if hasLog {
				options.WithLog = append(options.WithLog, source)
			}
		}
		options.Progress = a.console.Counter("IDs read or compared")
		results, err := options.Audit(ctx, readList(ctx, list, options.column))
		err = explainAudit(err)
		for i, result := range results {
			status, statusErr := db.Status(ctx, result.Source)
			r := newAuditReport(result, status, options.Auditor)
			err = exit.Join(err, statusErr, a.console.Print(r), r.problem(options.Dispatchers[i]))
		}
		if options.DryRun {
			return err
		}
		return exit.Join(err, a.pipeline.Publish(ctx, db))
	})
}

// checkAuditedTypes keeps a mistyped --type from passing every audit.
func (a *app) checkAuditedTypes(ctx context.Context, db *store.Store, options reconcile.Auditor) error {
	var unmatched []string
	for _, glob := range options.Types {
		if matching, err := db.Types(ctx, glob); err != nil {
			return err
		} else if len(matching) == 0 {
			unmatched = append(unmatched, glob)
		}
	}
	if len(unmatched) == 0 {
		return nil
	}
	if len(unmatched) == len(options.Types) && !options.Force {
		return exit.Usagef("no stored event has a type that matches --type %q, so nothing would be checked. "+
			"catchup events --count-by type lists the types. If the spelling is right, add --yes", strings.Join(unmatched, ", "))
	}
	a.console.Log.Warn("no stored event has a type that matches this --type; check its spelling", "type", strings.Join(unmatched, ", "))
	return nil
}

func openList(path string) (io.ReadCloser, error) {
	switch {
	case path == "":
		return nil, exit.Usagef("give the IDs that your application has, with --have FILE, or --have - for a pipe; see catchup audit --help")
	case path == "-" && term.IsTerminal(int(os.Stdin.Fd())):
		return nil, exit.Usagef("--have -: nothing is piped in")
	case path == "-":
		// Closing a pipe of our own ends a read that is under way, as closing standard input doesn't.
		list, piped := io.Pipe()
		go func() {
			_, err := io.Copy(piped, os.Stdin)
			piped.CloseWithError(err)
		}()
		return list, nil
	}
	list, err := os.Open(path)
	if err != nil {
		return nil, exit.Usagef("--have: %w", err)
	}
	return list, nil
}

func readList(ctx context.Context, list io.Reader, column string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for id, err := range idlist.Read(list, column) {
			if err != nil && ctx.Err() != nil {
				err = context.Cause(ctx)
			} else if err != nil {
				err = exit.Usagef("--have: %w", err)
			}
			if !yield(id, err) {
				return
			}
		}
	}
}

func explainAudit(err error) error {
	switch {
	case errors.Is(err, reconcile.ErrDoubtfulList):
		return exit.Usagef("%w; nothing was recorded or sent. The export may have failed or been cut short, hold other IDs than the provider's (see --column), "+
			"or cover less time or fewer types (see --since, --type and --source). If the list is right, add --yes", err)
	case errors.Is(err, reconcile.ErrAmbiguousList):
		return exit.Usagef("%w; nothing was recorded or sent. Export a list for each source, and audit it with --source. "+
			"If an ID is the same event in every source, add --yes", err)
	case errors.Is(err, reconcile.ErrCannotResend):
		return exit.Usagef("%w; give the application's own URL, as in --forward-to URL --forward-since never. If its URL has changed, run a sync with the new one first. "+
			"Another application needs a [destinations.NAME] table of its own", err)
	}
	return err
}

// auditedDestinations returns a Dispatcher for each source that has the destination. It has a Handler only if it is to send.
func (a *app) auditedDestinations(ctx context.Context, db *store.Store, options auditOptions) (all []*reconcile.Dispatcher, err error) {
	name := options.destination
	if name == "" {
		if name, err = a.onlyDestination(ctx, db); err != nil {
			return nil, err
		}
	}
	sources, err := a.auditedSources(ctx, db, name)
	if err != nil {
		return nil, err
	}
	for _, source := range sources {
		d, err := a.pipeline.AuditDispatcher(source, name, options.Resend)
		if err != nil {
			return nil, err
		}
		d.Store, all = db, append(all, d)
	}
	return all, nil
}

// auditedSources includes sources that have a key but were never synced. They would otherwise pass the audit, as they have no events.
func (a *app) auditedSources(ctx context.Context, db *store.Store, destination string) ([]string, error) {
	sources, err := a.storedSources(ctx, db)
	if err == nil && len(sources) == 0 {
		return nil, exit.Usagef("the database has no source yet, so there is nothing to compare with; run catchup sync first")
	}
	if destination != config.DefaultDestination {
		sources, err = a.sourcesWith(ctx, db, destination)
	}
	for _, source := range a.config.Sources {
		if source.IsSynced() && (destination == config.DefaultDestination || source.Destination(destination) != nil) {
			sources = append(sources, source.Name)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(sources))), err
}

// onlyDestination returns the one that the settings have or, if they have none, the database.
func (a *app) onlyDestination(ctx context.Context, db *store.Store) (string, error) {
	if a.config.NamesURL {
		return config.DefaultDestination, nil
	}
	var names []string
	for _, source := range a.config.Sources {
		for _, d := range source.Destinations {
			names = append(names, d.Name)
		}
	}
	if len(names) == 0 {
		sources, err := a.storedSources(ctx, db)
		for _, source := range sources {
			recorded, readErr := db.Destinations(ctx, source)
			for _, d := range recorded {
				names = append(names, d.Name)
			}
			err = exit.Join(err, readErr)
		}
		if err != nil || len(names) == 0 {
			return config.DefaultDestination, err
		}
	}
	if names = slices.Compact(slices.Sorted(slices.Values(names))); len(names) > 1 {
		return "", exit.Usagef("whose list is this? Pick one of %s with --destination", strings.Join(names, ", "))
	}
	return names[0], nil
}
