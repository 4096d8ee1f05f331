package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store"
)

const followEvery = 200 * time.Millisecond

type eventsOptions struct {
	query  store.Query
	follow bool
}

func (a *app) eventsCommand() *cli.Command {
	var options eventsOptions
	return &cli.Command{
		Name:  "events",
		Usage: "list stored events, in the order of the provider's time",
		Description: `catchup events --subject usr_maya --since 7d
catchup events --latest --type monitor.triggered --type monitor.cleared
catchup events --follow --json | your-program`,
		Flags: append(filterFlags(&options.query),
			&cli.BoolFlag{Name: "follow", Usage: "stream events as they arrive; with --since, the stored ones first", Destination: &options.follow}),
		Action: a.action(func(ctx context.Context) error { return a.runEvents(ctx, options) }),
	}
}

func (a *app) runEvents(ctx context.Context, options eventsOptions) error {
	query := options.query
	query.Source = a.config.Only
	if options.follow && (query.Latest || query.Dead || query.Waiting) {
		return usagef("--follow can't go with --latest, --dead or --waiting, which are about events that are already stored")
	}
	return a.withStore(ctx, true, func(db *store.Store) error {
		if options.follow {
			if err := a.follow(ctx, db, query); ctx.Err() == nil {
				return err
			}
			return nil // a signal is how following ends
		}
		if err := a.checkSource(ctx, db); err != nil {
			return err
		}
		a.adoptForLooking(ctx, db)
		listing, found := a.console.Listing(), false
		err := db.Events(ctx, query, func(r store.Record) error { found = true; return listing.Print(newEventReport(r)) })
		if err == nil && !found && !a.console.JSON {
			a.console.Log.Info("no stored event matches")
		}
		return several(err, listing.Flush())
	})
}

func (a *app) follow(ctx context.Context, db *store.Store, query store.Query) error {
	seen, err := db.Marks(ctx)
	if !query.Since.IsZero() {
		seen = store.Marks{}
	}
	listing := a.console.Listing()
	for ; err == nil; err = cmp.Or(listing.Flush(), err, pause(ctx, followEvery)) {
		var now store.Marks
		if now, err = db.Marks(ctx); err == nil {
			a.adoptForLooking(ctx, db)
			err = db.Arrivals(ctx, query, seen, now, func(r store.Record) error { return listing.Print(newEventReport(r)) })
			seen = now
		}
	}
	return err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

type eventReport struct {
	Seq        int64      `json:"seq"`
	Source     string     `json:"source"`
	ID         string     `json:"id"`
	Type       *string    `json:"type"`
	Subject    *string    `json:"subject"`
	Origin     string     `json:"origin"`
	CreatedAt  *time.Time `json:"created_at"`
	ReceivedAt time.Time  `json:"received_at"`
	Missed     bool       `json:"missed"`
	Test       bool       `json:"test"`
	Removed    *string    `json:"removed"`
	Payload    embedded   `json:"payload"`
}

func newEventReport(r store.Record) eventReport {
	return eventReport{
		Seq: r.Seq, Source: r.Source, ID: r.ID, Type: orNull(r.Type), Subject: orNull(r.Subject), Origin: r.Origin,
		CreatedAt: orNull(r.CreatedAt), ReceivedAt: r.ReceivedAt, Missed: r.Missed, Test: r.Test, Removed: orNull(r.Removed), Payload: r.Payload,
	}
}

func (r eventReport) Lines() []string {
	none := new("-")
	line := fmt.Sprintf("%s  %s  %-7s  %s  %s  %s", report.TimeOr(*cmp.Or(r.CreatedAt, &r.ReceivedAt), ""),
		r.Source, r.Origin, r.ID, *cmp.Or(r.Type, none), *cmp.Or(r.Subject, none))
	if r.Test {
		line += "  (test)"
	}
	if r.Removed != nil {
		line += "  (" + *r.Removed + ")"
	}
	return []string{line}
}
