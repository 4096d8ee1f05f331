package main

import (
	"context"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store"
)

func (a *app) dismissCommand() *cli.Command {
	var dead bool
	return &cli.Command{
		Name:  "dismiss",
		Usage: "clear the notices of possible gaps and quarantined entries, once seen",
		Description: `Their records stay in the database.

catchup dismiss --source watcher
catchup dismiss --dead`,
		Flags: []cli.Flag{
			&cli.BoolFlag{Name: "dead", Usage: "also give up for good on dead events, which prune then no longer spares", Destination: &dead},
		},
		Action: a.action(func(ctx context.Context) error {
			return a.forStoredSources(ctx, func(db *store.Store, source string) error {
				d, err := db.Dismiss(ctx, source, dead)
				if err != nil {
					return err
				}
				return a.console.Print(dismissReport{source, d.Gaps, d.Quarantined, d.Dead})
			})
		}),
	}
}

type dismissReport struct {
	Source       string `json:"source"`
	PossibleGaps int    `json:"possible_gaps"`
	Quarantined  int    `json:"quarantined"`
	Dead         int    `json:"dead"`
}

func (r dismissReport) Lines() []string {
	if r.PossibleGaps+r.Quarantined+r.Dead == 0 {
		return []string{r.Source + ": nothing to dismiss"}
	}
	return []string{fmt.Sprintf("%s: dismissed %s, %s and %s", r.Source,
		report.Count(r.PossibleGaps, "possible gap"), report.Count(r.Quarantined, "quarantined entry"), report.Count(r.Dead, "dead event"))}
}
