package main

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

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

func newSyncReport(source string, r reconcile.Result, forwarded *forwardReport) syncReport {
	report := syncReport{
		Source: source, Fetched: r.Fetched, Stored: r.Stored, Duplicates: r.Duplicates, Quarantined: r.Quarantined, Pages: r.Pages,
		CaughtUp: r.CaughtUp, Skipped: r.Skipped, PossibleGap: r.Gap != nil, DryRun: r.DryRun, forwardReport: forwarded,
		line: source + ": " + r.String(),
	}
	if r.Cursor != "" {
		report.Cursor = &r.Cursor
	}
	if forwarded != nil && !r.Skipped {
		report.line += "; " + forwarded.summary(r.DryRun)
	}
	return report
}

func (r syncReport) Lines() []string { return []string{r.line} }

// forwardReport is the hand-off's part of a sync's result. In a dry run, Sent is what would be.
type forwardReport struct {
	Sent    int  `json:"forwarded"`
	Waiting int  `json:"forward_waiting"`
	Untried int  `json:"forward_untried"`
	Died    int  `json:"forward_died"`
	Skipped bool `json:"forward_skipped"`
}

func newForwardReport(r reconcile.DrainResult) *forwardReport {
	return &forwardReport{Sent: r.Accepted, Waiting: r.Left.Retries, Untried: r.Left.Untried, Died: r.Died, Skipped: r.Skipped}
}

func (r forwardReport) summary(dryRun bool) string {
	if r.Skipped {
		return "forwarding is left to another run"
	}
	parts := []string{"forwarded " + count(r.Sent, "event")}
	if dryRun {
		parts[0] = "would forward " + count(r.Sent, "event")
	}
	for _, part := range []struct {
		n    int
		what string
	}{{r.Waiting, "waiting for a retry"}, {r.Untried, "not yet tried"}, {r.Died, "dead"}} {
		if part.n > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", humanize.Comma(int64(part.n)), part.what))
		}
	}
	return strings.Join(parts, ", ")
}

func count(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}
