package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/urfave/cli/v3"

	"github.com/catchup/catchup/cmd/internal/config"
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
		Usage: "read the log again, and report what is missing behind the cursor",
		Description: `Never moves the cursor, and changes no event unless it repairs. Exits 6 if any is missing.

catchup verify --since 7d
catchup verify --repair`,
		Flags: append([]cli.Flag{
			valueFlag("since", "check only the entries from this `TIME` on: RFC 3339, a date, or an age such as 7d", &options.Since, config.Time),
			&cli.BoolFlag{Name: "repair", Usage: "store what is missing, and refresh delivery statuses", Destination: &options.Repair},
		}, config.Flags(append([]string{"parallel"}, pagingSettings...)...)...),
		Action: a.action(func(ctx context.Context) error { return a.runVerify(ctx, options) }),
	}
}

func (a *app) runVerify(ctx context.Context, options reconcile.VerifyOptions) error {
	workers, err := a.workers()
	if err != nil {
		return err
	}
	if len(workers) == 0 {
		return a.nothingToSync()
	}
	ctx, cancel := a.withTimeout(ctx, a.config.Timeout)
	defer cancel()
	return a.withStore(ctx, true, func(db *store.Store) error {
		errs := make([]error, len(workers))
		var group sync.WaitGroup
		for i, w := range workers {
			group.Go(func() { errs[i] = w.verify(ctx, db, options) })
		}
		group.Wait()
		return several(errs...)
	})
}

func (w *worker) verify(ctx context.Context, db *store.Store, options reconcile.VerifyOptions) error {
	name := w.source.Name
	options.Parallel = w.source.Parallel
	audit, err := w.reconciler(db).Verify(ctx, options)
	if audit.CursorLost {
		w.console.Log.Warn("the log no longer holds the cursor, so time decided what is behind it; the next sync deals with that", "source", name)
	}
	var missing error
	if left := audit.Missing - audit.Repaired - audit.NewlyQuarantined; left > 0 {
		missing = attentionError{fmt.Errorf("%s: %s missing; to store what the log has, run catchup verify --repair", name, report.Count(left, "event"))}
	}
	var gap error
	if audit.PossibleGap {
		gap = attentionError{fmt.Errorf("%s: the log begins after the cursor, so entries may have aged out unread; run catchup sync, which records the span", name)}
	}
	return several(w.explain(err), missing, gap, w.quarantined(audit.NewlyQuarantined), w.console.Print(newVerifyReport(name, audit, err == nil)))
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

func newVerifyReport(source string, a reconcile.VerifyResult, complete bool) verifyReport {
	return verifyReport{
		Source: source, Checked: a.Checked, Missing: a.Missing, Repaired: a.Repaired, Newer: a.Newer, Different: a.Different,
		Quarantined: a.Quarantined + a.NewlyQuarantined, MissingIDs: append([]string{}, a.MissingIDs...), DifferentIDs: append([]string{}, a.DifferentIDs...),
		From: orNull(a.From), To: orNull(a.To), PossibleGap: a.PossibleGap, Complete: complete,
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
	parts = appendCount(parts, r.Missing, "missing")
	parts = appendCount(parts, r.Repaired, "repaired")
	parts = appendCount(parts, r.Newer, "newer than the cursor and left to the next sync")
	parts = appendCount(parts, r.Different, "different from our copy")
	parts = appendCount(parts, r.Quarantined, "in quarantine")
	lines := []string{r.Source + ": " + strings.Join(parts, ", ")}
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
