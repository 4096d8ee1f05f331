package main

import (
	"strings"

	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/reconcile"
)

type syncReport struct {
	Source      string  `json:"source"`
	Fetched     int     `json:"fetched"`
	Stored      int     `json:"stored"`
	Duplicates  int     `json:"duplicates"`
	Quarantined int     `json:"quarantined"`
	Pages       int     `json:"pages"`
	Cursor      *string `json:"cursor"`
	CaughtUp    bool    `json:"caught_up"`
	Skipped     bool    `json:"skipped"`
	PossibleGap bool    `json:"possible_gap"`
	DryRun      bool    `json:"dry_run"`
	*forwardReport

	line string
}

func newSyncReport(source string, r reconcile.SyncResult, forwarded *forwardReport) syncReport {
	line := source + ": " + r.String()
	if forwarded != nil && (!r.Skipped || !forwarded.Skipped) {
		line += "; " + forwarded.summary(r.DryRun)
	}
	return syncReport{
		Source: source, Fetched: r.Fetched, Stored: r.Stored, Duplicates: r.Duplicates, Quarantined: r.Quarantined, Pages: r.Pages, Cursor: orNull(r.Cursor),
		CaughtUp: r.CaughtUp, Skipped: r.Skipped, PossibleGap: r.Gap != nil, DryRun: r.DryRun, forwardReport: forwarded, line: line,
	}
}

func (r syncReport) Lines() []string { return []string{r.line} }

// forwardReport is the hand-off's part of a sync's result. In a dry run, Sent is what would be.
type forwardReport struct {
	Sent    int  `json:"forwarded"`
	Waiting int  `json:"forward_waiting"`
	Untried int  `json:"forward_untried"`
	Died    int  `json:"forward_dead"`
	Skipped bool `json:"forward_skipped"`
}

func newForwardReport(r reconcile.DrainResult) *forwardReport {
	return &forwardReport{Sent: r.Accepted, Waiting: r.Left.Retries, Untried: r.Left.Untried, Died: r.Died, Skipped: r.Skipped}
}

func (r forwardReport) summary(dryRun bool) string {
	if r.Skipped {
		return "forwarding is left to another run"
	}
	parts := []string{did(dryRun, "forwarded ", "would forward ") + report.Count(r.Sent, "event")}
	parts = appendCount(parts, r.Waiting, "waiting for a retry")
	parts = appendCount(parts, r.Untried, "not yet tried")
	return strings.Join(appendCount(parts, r.Died, "dead"), ", ")
}
