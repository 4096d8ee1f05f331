package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/pipeline"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store"
)

// idsForAPerson is how many IDs of each kind are printed without --json.
const idsForAPerson = 20

func (a *app) verifyCommand() *cli.Command {
	var options reconcile.VerifyOptions
	return &cli.Command{
		Name:  "verify",
		Usage: "read the whole log again, and report the events that catchup has not stored",
		Description: `Finds events that showed up in the log late. Exits 6 if any is missing, unless --repair stores it.

catchup verify --since 7d
catchup verify --repair`,
		Flags: append([]cli.Flag{
			valueFlag("since", "check only the entries from this `TIME` on: RFC 3339, a date, or an age such as 7d", &options.Since, config.Time),
			&cli.BoolFlag{Name: "repair", Usage: "store what is missing, and refresh delivery statuses", Destination: &options.Repair},
		}, config.Flags("verify")...),
		Action: a.action(func(ctx context.Context) error { return a.runVerify(ctx, options) }),
	}
}

func (a *app) runVerify(ctx context.Context, options reconcile.VerifyOptions) error {
	workers, err := a.workers()
	if err != nil {
		return err
	}
	ctx, cancel := a.pipeline.WithTimeout(ctx, a.config.Timeout)
	defer cancel()
	return a.withStore(ctx, true, func(db *store.Store) error {
		return pipeline.Each(workers, func(w *pipeline.Worker) error { return a.verify(ctx, db, w, options) })
	})
}

func (a *app) verify(ctx context.Context, db *store.Store, w *pipeline.Worker, options reconcile.VerifyOptions) error {
	name := w.Source.Name
	result, err := w.Verify(ctx, db, options)
	if result.CursorLost {
		a.console.Log.Warn("the log no longer holds the cursor, so time decided what is behind it; the next sync deals with that", "source", name)
	}
	return exit.Join(err, verifyProblem(w, result), a.console.Print(newVerifyReport(name, result)))
}

// verifyProblem returns the error for a verification that didn't pass.
func verifyProblem(w *pipeline.Worker, result reconcile.VerifyResult) error {
	if result.Passed() {
		return nil
	}
	var missing, gap error
	if left := result.StillMissing(); left > 0 {
		missing = exit.Attentionf("%s: %s missing; to store what the log has, run catchup verify --repair", w.Source.Name, report.Count(left, "event"))
	}
	if result.PossibleGap {
		gap = exit.Attentionf("%s: the log begins after the cursor, so entries may have aged out unread; run catchup sync, which records the span", w.Source.Name)
	}
	return exit.Join(missing, gap, w.Quarantined(result.NewlyQuarantined))
}

type verifyReport struct {
	Source       string     `json:"source"`
	Checked      int        `json:"checked"`
	Missing      int        `json:"missing"`
	Repaired     int        `json:"repaired"`
	Newer        int        `json:"newer"`
	Different    int        `json:"different"`
	Quarantined  int        `json:"quarantined"`
	MissingIDs   []string   `json:"missing_ids"`
	DifferentIDs []string   `json:"different_ids"`
	From         *time.Time `json:"oldest_at"`
	To           *time.Time `json:"newest_at"`
	PossibleGap  bool       `json:"possible_gap"`
	Complete     bool       `json:"complete"`
}

func newVerifyReport(source string, a reconcile.VerifyResult) verifyReport {
	return verifyReport{
		Source: source, Checked: a.Checked, Missing: a.Missing, Repaired: a.Repaired, Newer: a.Newer, Different: a.Different,
		Quarantined: a.Quarantined + a.NewlyQuarantined, MissingIDs: append([]string{}, a.MissingIDs...), DifferentIDs: append([]string{}, a.DifferentIDs...),
		From: report.OrNull(a.From), To: report.OrNull(a.To), PossibleGap: a.PossibleGap, Complete: a.Complete,
	}
}

func (r verifyReport) Lines() []string {
	parts := []string{"checked " + report.Count(r.Checked, "entry")}
	if r.From != nil {
		parts[0] += " from " + report.TimeOr(*r.From, "") + " to " + report.TimeOr(*r.To, "")
	}
	switch {
	case !r.Complete:
		parts = append(parts, "but stopped before the end")
	case r.PossibleGap:
		parts = append(parts, "found a possible gap")
	case r.Missing == 0:
		parts = append(parts, "nothing missing")
	}
	parts = report.AppendCount(parts, r.Missing, "missing")
	parts = report.AppendCount(parts, r.Repaired, "repaired")
	parts = report.AppendCount(parts, r.Newer, "newer than the cursor and left to the next sync")
	parts = report.AppendCount(parts, r.Different, "different from our copy")
	parts = report.AppendCount(parts, r.Quarantined, "in quarantine")
	lines := []string{r.Source + ": " + strings.Join(parts, ", ")}
	if r.Repaired > 0 {
		lines = append(lines, "  catchup has stored what it repaired. Where you forward events, the next sync or a running serve sends it on.")
	}
	return appendIDs(appendIDs(lines, "missing", r.MissingIDs), "different", r.DifferentIDs)
}

func appendIDs(lines []string, kind string, ids []string) []string {
	for i, id := range ids {
		if i == idsForAPerson {
			return append(lines, "  and more; --json lists up to 10,000")
		}
		lines = append(lines, fmt.Sprintf("  %-10s %s", kind, id))
	}
	return lines
}
