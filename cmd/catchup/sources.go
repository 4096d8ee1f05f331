package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/store"
)

func (a *app) unknownSource() error {
	return exit.Usagef("--source: there is no source %q; a source has its provider's name, or is declared in the --config file", a.config.Only)
}

// oneSource returns the only source that fits, for a command that works on just one.
func (a *app) oneSource(lacking string, fits func(*config.Source) bool) (*config.Source, error) {
	if len(a.config.Sources) == 0 {
		return nil, a.unknownSource()
	}
	fitting := slices.DeleteFunc(slices.Clone(a.config.Sources), func(s *config.Source) bool { return !fits(s) })
	switch len(fitting) {
	case 0:
		return nil, exit.Usagef("%s: %s", names(a.config.Sources), lacking)
	case 1:
		return fitting[0], nil
	}
	return nil, exit.Usagef("pick one of %s with --source", names(fitting))
}

func names(sources []*config.Source) string {
	var all []string
	for _, source := range sources {
		all = append(all, source.Name)
	}
	return strings.Join(all, ", ")
}

// keyNames says where the API keys of the sources that have a log would be.
func (a *app) keyNames() string {
	var keys []string
	for _, source := range a.config.Sources {
		if source.Provider.NewLog != nil {
			keys = append(keys, source.APIKey.Name)
		}
	}
	return strings.Join(keys, " or ")
}

// parseOutsideRows completes the rows that someone's own receiver has inserted. That is a write, so a dry run goes without.
func (a *app) parseOutsideRows(ctx context.Context, db *store.Store, dryRun bool) error {
	if dryRun {
		return nil
	}
	for _, source := range a.config.Sources {
		if err := db.Adopt(ctx, source.Name, source.Provider.Webhook.Parse); err != nil {
			return err
		}
	}
	return nil
}

// parseForLooking is parseOutsideRows for a command that only looks, and so must work while the database can't be written.
func (a *app) parseForLooking(ctx context.Context, db *store.Store) {
	limited, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := a.parseOutsideRows(limited, db, false); err != nil && ctx.Err() == nil {
		a.console.Log.Warn("some rows from your own receiver still lack their subject and time", "error", err)
	}
}

func (a *app) isDeclared(name string) bool {
	return slices.ContainsFunc(a.config.Sources, func(s *config.Source) bool { return s.Name == name })
}

func (a *app) notInDatabase() error {
	return exit.Usagef("--source: the database has no source %q; catchup status lists those that it has", a.config.Only)
}

// storedSources returns the sources in the database, or the one of them that --source picks.
func (a *app) storedSources(ctx context.Context, db *store.Store) ([]string, error) {
	all, err := db.Sources(ctx)
	switch {
	case err != nil || a.config.Only == "":
		return all, err
	case !slices.Contains(all, a.config.Only) && !a.isDeclared(a.config.Only):
		return nil, a.notInDatabase()
	}
	return []string{a.config.Only}, nil
}

// checkSource keeps a misspelt --source from passing for one with no events.
func (a *app) checkSource(ctx context.Context, db *store.Store) error {
	_, err := a.storedSources(ctx, db)
	return err
}

// forStoredSources opens the database, and runs do for each of storedSources.
func (a *app) forStoredSources(ctx context.Context, do func(db *store.Store, source string) error) error {
	return a.withStore(ctx, true, func(db *store.Store) error {
		sources, err := a.storedSources(ctx, db)
		for _, source := range sources {
			err = exit.Join(err, do(db, source))
		}
		return err
	})
}
