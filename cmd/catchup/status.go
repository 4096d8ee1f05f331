package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store"
)

func (a *app) statusCommand() *cli.Command {
	var check bool
	return &cli.Command{
		Name:  "status",
		Usage: "show how each source stands, and what awaits a person",
		Description: `catchup status
catchup status --check --max-age 1h   for a monitor: exits 6 unless all is well`,
		Flags: append([]cli.Flag{
			&cli.BoolFlag{Name: "check", Usage: "exit 6 if the last success is too old, or something awaits a person", Destination: &check},
		}, config.Flags("max-age")...),
		Action: a.action(func(ctx context.Context) error {
			return a.withStore(ctx, true, func(db *store.Store) error { return a.runStatus(ctx, db, check) })
		}),
	}
}

func (a *app) runStatus(ctx context.Context, db *store.Store, check bool) error {
	all, err := a.survey().Read(ctx, db)
	switch {
	case err != nil:
		return err
	case len(all) == 0 && a.config.Only != "":
		return a.notInDatabase()
	case len(all) == 0 && check:
		return attentionError{errors.New("the database has no source yet: nothing was ever synced or received")}
	case len(all) == 0:
		a.console.Log.Info("the database has no source yet")
	}
	var found []error
	for _, h := range all {
		if err := a.console.Print(newStatusReport(h)); err != nil {
			return err
		}
		for _, notice := range h.Notices {
			if check {
				found = append(found, attentionError{fmt.Errorf("%s: %s", h.Source, notice.Text)})
			}
		}
	}
	return several(found...)
}

type statusReport struct {
	Source            string          `json:"source"`
	Healthy           bool            `json:"healthy"`
	Events            int             `json:"events"`
	FromWebhook       int             `json:"from_webhook"`
	FromLog           int             `json:"from_log"`
	Missed            int             `json:"missed"`
	Cursor            *string         `json:"cursor"`
	LastSuccessAt     *time.Time      `json:"last_success_at"`
	LastError         *string         `json:"last_error"`
	Backlog           int             `json:"backlog"`
	BacklogAgeSeconds int64           `json:"backlog_age_seconds"`
	Dead              int             `json:"dead"`
	Quarantined       int             `json:"quarantined"`
	PossibleGaps      int             `json:"possible_gaps"`
	Notices           []report.Notice `json:"notices"`

	facts []report.Fact
}

func newStatusReport(h report.Health) statusReport {
	return statusReport{
		Source: h.Source, Healthy: len(h.Notices) == 0, Events: h.Events(), FromWebhook: h.FromWebhook, FromLog: h.FromLog, Missed: h.Missed,
		Cursor: orNull(h.Cursor.ID), LastSuccessAt: orNull(h.LastSuccess), LastError: orNull(h.LastRun.Error),
		Backlog: h.Owed(), BacklogAgeSeconds: int64(h.BacklogAge().Seconds()),
		Dead: h.Dead, Quarantined: h.Quarantined, PossibleGaps: len(h.Gaps), Notices: h.Notices, facts: h.Facts(),
	}
}

func (r statusReport) Lines() []string {
	heading := r.Source + ": healthy"
	if !r.Healthy {
		heading = r.Source + ": needs attention"
	}
	lines := factLines(heading, r.facts)
	for _, notice := range r.Notices {
		lines = append(lines, "  ! "+notice.Text+":", "      "+notice.Command)
	}
	return lines
}
