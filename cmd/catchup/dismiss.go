package main

import (
	"context"
	"errors"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store"
)

type dismissOptions struct {
	dead              bool
	only, destination string
}

func (a *app) dismissCommand() *cli.Command {
	var options dismissOptions
	return &cli.Command{
		Name:  "dismiss",
		Usage: "clear notices that you have seen to",
		Description: `Without --only, it clears possible gaps and quarantined entries. Their records stay in the database.

catchup dismiss --source watcher --only quarantined
catchup dismiss --source old-shop --only stale   retire a source, until it is synced again
catchup dismiss --only dead --destination billing`,
		Flags: []cli.Flag{
			valueFlag("only", "clear only this `KIND` of notice: failing, stale, refused, silent, possible_gap, quarantined, dead or lacking", &options.only, dismissible),
			&cli.BoolFlag{Name: "dead", Usage: "also give up for good on dead events, which prune then no longer spares", Destination: &options.dead},
			destinationFlag("for dead or lacking events, only those of the destination with this `NAME`", &options.destination),
		},
		Action: a.action(func(ctx context.Context) error { return a.runDismiss(ctx, options) }),
	}
}

func dismissible(value string) (string, error) {
	kind, err := config.OneOf(health.Kinds...)(strings.NewReplacer("-", "_", " ", "_").Replace(value))
	if kind == health.Backlog {
		err = errors.New("a backlog ends when its events are delivered; to give up on a destination, run catchup destinations drop NAME")
	}
	return kind, err
}

func (a *app) runDismiss(ctx context.Context, options dismissOptions) error {
	switch {
	case options.only != "" && options.dead:
		return exit.Usagef("--only clears one kind, so it can't go with --dead; for dead events alone, use --only dead")
	case options.destination != "" && !options.dead && options.only != health.Dead && options.only != health.Lacking:
		return exit.Usagef("--destination needs --dead, --only dead or --only lacking")
	}
	return a.withStore(ctx, true, func(db *store.Store) error {
		sources, err := a.scope(db).SourcesWith(ctx, options.destination)
		if err == nil && options.only == health.Stale && len(sources) > 1 {
			return exit.Usagef("--only stale retires a source; pick one of %s with --source", strings.Join(sources, ", "))
		}
		for _, source := range sources {
			records, err := db.Upkeep().Dismiss(ctx, source, options.destination, options.kinds()...)
			if err == nil {
				err = a.console.Print(dismissReport{
					source, records[health.PossibleGap], records[health.Quarantined], records[health.Dead], records[health.Lacking], options.only, records[options.only],
				})
			}
			if err != nil {
				return err
			}
		}
		return err
	})
}

func (o dismissOptions) kinds() []string {
	switch {
	case o.only != "":
		return []string{o.only}
	case o.dead:
		return []string{health.PossibleGap, health.Quarantined, health.Dead}
	}
	return []string{health.PossibleGap, health.Quarantined}
}

type dismissReport struct {
	Source       string `json:"source"`
	PossibleGaps int    `json:"possible_gaps"`
	Quarantined  int    `json:"quarantined"`
	Dead         int    `json:"dead"`
	Lacking      int    `json:"lacking"`

	only   string
	ofOnly int
}

func (r dismissReport) Lines() []string {
	if r.PossibleGaps+r.Quarantined+r.Dead+r.Lacking+r.ofOnly == 0 {
		return []string{r.Source + ": nothing to dismiss"}
	}
	gaps, quarantined, dead := report.Count(r.PossibleGaps, "possible gap"), report.Count(r.Quarantined, "quarantined entry"), report.Count(r.Dead, "dead event")
	return []string{r.Source + ": " + map[string]string{
		"":                 "dismissed " + gaps + ", " + quarantined + " and " + dead,
		health.PossibleGap: "dismissed " + gaps,
		health.Quarantined: "dismissed " + quarantined,
		health.Dead:        "dismissed " + dead,
		health.Lacking:     "dismissed " + report.Count(r.Lacking, "lacking event") + ", until the next audit",
		health.Stale:       "retired, until it is synced again",
		health.Failing:     "dismissed its failure, until its next run",
		health.Refused:     "dismissed its refused webhooks, until more are refused",
		health.Silent:      "no webhooks are expected, until one arrives again",
	}[r.only]}
}
