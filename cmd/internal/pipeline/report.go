package pipeline

import (
	"cmp"
	"strings"

	"github.com/catchup/catchup/cmd/internal/config"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/reconcile"
)

// A SyncReport is what sync prints for a source.
type SyncReport struct {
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

func newSyncReport(source string, r reconcile.SyncResult, forwarded []forwardReport) SyncReport {
	s := SyncReport{
		Source: source, Fetched: r.Fetched, Stored: r.Stored, Duplicates: r.Duplicates, Quarantined: r.Quarantined, Pages: r.Pages, Cursor: report.OrNull(r.Cursor),
		CaughtUp: r.CaughtUp, Skipped: r.Skipped, PossibleGap: r.Gap != nil, DryRun: r.DryRun, line: source + ": " + r.String(),
	}
	for _, f := range forwarded {
		s.forwardReport = cmp.Or(s.forwardReport, &forwardReport{})
		s.add(f)
		if !r.Skipped || !f.Skipped {
			s.line += "; " + f.summary(r.DryRun)
		}
	}
	return s
}

// Lines returns its one line for a person.
func (r SyncReport) Lines() []string { return []string{r.line} }

// forwardReport is one destination's part of a sync's result, or the sum of them all. In a dry run, Sent is what would be.
type forwardReport struct {
	Sent    int  `json:"forwarded"`
	Waiting int  `json:"forward_waiting"`
	Untried int  `json:"forward_untried"`
	Died    int  `json:"forward_dead"`
	Expired int  `json:"forward_expired"`
	Skipped bool `json:"forward_skipped"`

	destination string
}

func newForwardReport(destination string, r reconcile.DrainResult) forwardReport {
	return forwardReport{Sent: r.Accepted, Waiting: r.Left.Waiting, Untried: r.Left.Pending, Died: r.Died, Expired: r.Expired, Skipped: r.Skipped, destination: destination}
}

func (r *forwardReport) add(more forwardReport) {
	r.Sent, r.Waiting, r.Untried, r.Died, r.Expired = r.Sent+more.Sent, r.Waiting+more.Waiting, r.Untried+more.Untried, r.Died+more.Died, r.Expired+more.Expired
	r.Skipped = r.Skipped || more.Skipped
}

func (r *forwardReport) summary(dryRun bool) string {
	to := ""
	if r.destination != config.DefaultDestination {
		to = " to " + r.destination
	}
	if r.Skipped {
		return "forwarding" + to + " is left to another run"
	}
	parts := []string{report.Did(dryRun, "forwarded ", "would forward ") + report.Count(r.Sent, "event") + to}
	parts = report.AppendCount(parts, r.Waiting, "waiting for a retry")
	parts = report.AppendCount(parts, r.Untried, "not yet tried")
	parts = report.AppendCount(parts, r.Expired, "expired")
	return strings.Join(report.AppendCount(parts, r.Died, "dead"), ", ")
}
