package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/store"
)

func (a *app) backupCommand() *cli.Command {
	return &cli.Command{
		Name:      "backup",
		Usage:     "write a consistent copy of a live SQLite database to a new file",
		ArgsUsage: "FILE",
		Description: `Only you can read the copy, and nothing is overwritten. An older release's database is copied as it is.

catchup backup catchup-2026-08-28.db`,
		Action: a.action(a.runBackup),
	}
}

func (a *app) runBackup(ctx context.Context) error {
	if len(a.args) != 1 || strings.TrimSpace(a.args[0]) == "" {
		return exit.Usagef("name one file to create, as in catchup backup copy.db")
	}
	path := strings.TrimSpace(a.args[0])
	return a.withStoreAt(ctx, a.config.DB, store.Options{ReadOnly: true, AnyFormat: true}, func(db *store.Store) error {
		size, err := db.Upkeep().Backup(ctx, path)
		switch {
		case errors.Is(err, os.ErrExist):
			return exit.Usagef("%s exists, and a backup overwrites nothing; name a new file", path)
		case errors.Is(err, errors.ErrUnsupported):
			return exit.Usagef("backup is for SQLite; back PostgreSQL up with pg_dump, as in pg_dump --format=custom --schema=SCHEMA --file=FILE DATABASE")
		case err != nil:
			return err
		}
		return a.console.Print(backupReport{path, size})
	})
}

type backupReport struct {
	File  string `json:"file"`
	Bytes int64  `json:"bytes"`
}

func (r backupReport) Lines() []string {
	return []string{fmt.Sprintf("wrote %s (%s)", r.File, humanize.IBytes(uint64(r.Bytes)))}
}
