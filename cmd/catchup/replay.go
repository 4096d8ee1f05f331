package main

import (
	"context"
	"reflect"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store"
)

type replayOptions struct {
	query  store.Query
	dryRun bool
}

func (a *app) replayCommand() *cli.Command {
	var options replayOptions
	return &cli.Command{
		Name:      "replay",
		Usage:     "make stored events owed to the application again",
		ArgsUsage: "[ID...]",
		Description: `A running serve sends them within a second, or else the next sync with --forward-to does,
whatever the forwarding filters say.

catchup replay --dead --waiting
catchup replay --subject usr_maya --since 7d --dry-run`,
		Flags:  append(filterFlags(&options.query), dryRunFlag(&options.dryRun)),
		Action: a.action(func(ctx context.Context) error { return a.runReplay(ctx, options) }),
	}
}

func (a *app) runReplay(ctx context.Context, options replayOptions) error {
	query := options.query
	for _, id := range a.args {
		query.IDs = append(query.IDs, strings.TrimSpace(id))
	}
	if reflect.ValueOf(query).IsZero() {
		return usagef("say what to replay: IDs, --dead, or a filter such as --since; see catchup replay --help")
	}
	query.Source = a.config.Only

	return a.withStore(ctx, true, func(db *store.Store) error {
		if err := several(a.checkSource(ctx, db), a.adoptAll(ctx, db)); err != nil {
			return err
		}
		results, unmatched, err := db.Replay(ctx, query, options.dryRun)
		if err != nil {
			return err
		}
		if len(results) == 0 {
			results = []store.Replayed{{Source: query.Source}}
		}
		for _, result := range results {
			forwarder, err := db.Forwarder(ctx, result.Source)
			if err != nil {
				return err
			}
			if err := a.console.Print(replayReport{result.Source, result.Owed, result.Gone, options.dryRun, forwarder != nil}); err != nil {
				return err
			}
		}
		if len(unmatched) > 0 {
			return usagef("these IDs are not stored, or the filters leave them out: %s", strings.Join(unmatched, ", "))
		}
		return nil
	})
}

type replayReport struct {
	Source   string `json:"source"`
	Replayed int    `json:"replayed"`
	// Gone counts the events whose payload was pruned or erased.
	Gone   int  `json:"gone"`
	DryRun bool `json:"dry_run"`

	hasForwarder bool
}

func (r replayReport) Lines() []string {
	if r.Replayed+r.Gone == 0 {
		return []string{"no event matches, so there is nothing to replay"}
	}
	line := r.Source + ": " + report.Count(r.Replayed, "event") + " owed again"
	if r.DryRun {
		line = r.Source + ": would make " + report.Count(r.Replayed, "event") + " owed again"
	}
	if r.Gone > 0 {
		line += ", skipping " + report.Count(r.Gone, "event") + " with a pruned or erased payload"
	}
	if !r.hasForwarder && r.Replayed > 0 {
		line += "; nothing is sent until this source is forwarded, with --forward-to"
	}
	return []string{line}
}
