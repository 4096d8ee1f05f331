package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/query"
)

func (a *app) quarantineCommand() *cli.Command {
	return &cli.Command{
		Name:  "quarantine",
		Usage: "list the log's entries that couldn't be stored as events, and why",
		Description: `catchup quarantine
catchup quarantine --json   with each entry as the provider served it`,
		Action: a.action(func(ctx context.Context) error {
			return a.withStore(ctx, true, func(db *store.Store) error {
				if err := a.checkSource(ctx, db); err != nil {
					return err
				}
				found := false
				err := db.Query().Quarantined(ctx, a.config.Only, "", func(q query.Quarantined) error {
					found = true
					return a.console.Print(quarantineReport{q.Source, report.OrNull(q.ID), q.Reason, q.FoundAt, q.Dismissed, q.Entry})
				})
				if err == nil && !found && !a.console.JSON {
					a.console.Log.Info("nothing is in quarantine")
				}
				return err
			})
		}),
	}
}

type quarantineReport struct {
	Source    string    `json:"source"`
	ID        *string   `json:"id"`
	Reason    string    `json:"reason"`
	FoundAt   time.Time `json:"found_at"`
	Dismissed bool      `json:"dismissed"`
	Entry     embedded  `json:"entry"`
}

func (r quarantineReport) Lines() []string {
	line := fmt.Sprintf("%s  %s  %s  %s", report.TimeOr(r.FoundAt, ""), r.Source, *cmp.Or(r.ID, new("-")), r.Reason)
	if r.Dismissed {
		line += " (dismissed)"
	}
	return []string{line}
}
