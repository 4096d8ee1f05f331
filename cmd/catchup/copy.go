package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store"
)

func (a *app) copyCommand() *cli.Command {
	var to string
	return &cli.Command{
		Name:  "copy",
		Usage: "move a SQLite database to PostgreSQL",
		Description: `Copies the events, cursors and deliveries in one transaction, and checks the counts. First stop every
process that uses the file. The new database must be empty, and the file keeps all that it has.
An older release's file is upgraded first.

PGPASSWORD=... catchup copy --db catchup.db --to 'postgres://catchup@db.example.com/app?search_path=catchup'`,
		Flags:  []cli.Flag{valueFlag("to", "the postgres:// `URL` of the new database", &to, config.Database)},
		Action: a.action(func(ctx context.Context) error { return a.runCopy(ctx, to) }),
	}
}

func (a *app) runCopy(ctx context.Context, to string) error {
	if !strings.Contains(to, "://") || strings.Contains(a.config.DB, "://") {
		return exit.Usagef("a copy goes from the SQLite file at --db to the postgres:// URL at --to")
	}
	return a.withStore(ctx, true, func(from *store.Store) error {
		return a.withStoreAt(ctx, to, store.Options{}, func(target *store.Store) error {
			copied, err := from.Upkeep().CopyTo(ctx, target.Upkeep())
			if errors.Is(err, errors.ErrUnsupported) {
				return exit.Usage(err)
			} else if err != nil {
				return err
			}
			return a.console.Print(copyReport{target.String(), copied.Events, copied.Rows})
		})
	})
}

type copyReport struct {
	To     string `json:"to"`
	Events int    `json:"events"`
	Rows   int    `json:"rows"`
}

func (r copyReport) Lines() []string {
	return []string{fmt.Sprintf("copied %s, and %s in all, to %s; every table's count matches, so point --db there",
		report.Count(r.Events, "event"), report.Count(r.Rows, "row"), r.To)}
}
