package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/health"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/upkeep"
)

type dismissOptions struct {
	upkeep.Dismissal
	dead bool
	only string
}

func (a *app) dismissCommand() *cli.Command {
	var options dismissOptions
	return &cli.Command{
		Name:  "dismiss",
		Usage: "clear notices that you have seen to",
		Description: `Without --only, it clears possible gaps and quarantined entries. Their details stay in the database.

catchup dismiss --source watcher --only quarantined
catchup dismiss --source old-shop --only stale   retire a source, until it is synced again
catchup dismiss --only dead --destination billing
catchup dismiss --only held --type "cart.*"       the application doesn't want these types`,
		Flags: []cli.Flag{
			valueFlag("only", "clear only this `KIND` of notice: failing, stale, refused, silent, possible_gap, missing, quarantined, dead, lacking, held, refusing or unchecked", &options.only, dismissible),
			&cli.BoolFlag{Name: "dead", Usage: "also give up for good on dead events, which prune then no longer spares", Destination: &options.dead},
			destinationFlag("clear only the notice of the destination with this `NAME`", &options.Destination),
			typeFlag(&options.Types),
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
	case options.Destination != "" && !options.dead && !slices.Contains([]string{health.Dead, health.Lacking, health.Held, health.Refusing, health.Unchecked}, options.only):
		return exit.Usagef("--destination needs --dead, or --only with dead, lacking, held, refusing or unchecked")
	case len(options.Types) > 0 && options.only != health.Held:
		return exit.Usagef("--type needs --only held")
	}
	return a.withStore(ctx, true, func(db *store.Store) error {
		sources, err := a.scope(db).SourcesWith(ctx, options.Destination)
		if options.only == health.Lacking && errors.Is(err, reconcile.ErrUnknownDestination) { // an audit may name a destination that nothing forwards to
			all, readErr := a.pipeline.Survey().Read(ctx, db)
			for _, h := range all {
				if slices.ContainsFunc(h.Audits, func(a query.Audit) bool { return a.Destination == options.Destination }) {
					sources, err = append(sources, h.Source), nil
				}
			}
			err = cmp.Or(readErr, err)
		}
		if err == nil && options.only == health.Stale && len(sources) > 1 {
			return exit.Usagef("--only stale retires a source; pick one of %s with --source", strings.Join(sources, ", "))
		}
		for _, options.Source = range sources {
			records, err := db.Upkeep().Dismiss(ctx, options.Dismissal, options.kinds()...)
			if err == nil {
				err = a.console.Print(dismissReport{
					options.Source, records[health.PossibleGap], records[health.Quarantined], records[health.Dead], records[health.Lacking], records[health.Held], options.only, records[options.only],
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
	Held         int    `json:"held"`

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
		health.Missing:     "dismissed " + report.Count(r.ofOnly, "missing event") + "; verify finds again only those that are still in the log",
		health.Quarantined: "dismissed " + quarantined,
		health.Dead:        "dismissed " + dead,
		health.Lacking:     "dismissed " + report.Count(r.Lacking, "lacking event") + ", until the next audit",
		health.Held:        "dismissed " + report.Count(r.Held, "held event") + ", which will not be sent; where their type was the reason, later events of it raise no notice",
		health.Refusing:    "dismissed its refusals, until more events are refused",
		health.Unchecked:   "dismissed, until the next check or audit fails; any events that were gone from the records are now held",
		health.Stale:       "retired, until it is synced again",
		health.Failing:     "dismissed its failure, until its next run",
		health.Refused:     "dismissed its refused webhooks, until more are refused",
		health.Silent:      "no webhooks are expected, until one arrives again",
	}[r.only]}
}
