package pipeline

import (
	"cmp"
	"errors"
	"slices"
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

	lines []string
}

func newSyncReport(source string, r reconcile.SyncResult, forwarded []forwardReport) SyncReport {
	s := SyncReport{
		Source: source, Fetched: r.Fetched, Stored: r.Stored, Duplicates: r.Duplicates, Quarantined: r.Quarantined, Pages: r.Pages, Cursor: report.OrNull(r.Cursor),
		CaughtUp: r.CaughtUp, Skipped: r.Skipped, PossibleGap: r.Gap != nil, DryRun: r.DryRun, lines: []string{source + ": " + r.String()},
	}
	if slices.ContainsFunc(forwarded, func(f forwardReport) bool { return f.checked != nil }) {
		s.lines[0] = source + ": " + r.Summary()
	}
	for _, f := range forwarded {
		s.forwardReport = cmp.Or(s.forwardReport, &forwardReport{})
		f.stored = r.Stored
		s.add(f)
		if !r.Skipped || !f.Skipped {
			s.lines[0] += "; " + f.summary(r.DryRun)
		}
		if r.DryRun && f.Held > 0 { // a real run reports this in its error instead
			s.lines = append(s.lines, "  "+"it would hold "+report.Holds(f.checked.Holds))
		}
		if f.checked != nil && f.checked.HadNone && r.DryRun && r.Stored+f.Sent+f.Held > 0 {
			s.lines = append(s.lines, "  its records have none of these events. Unless the application is new, check that the query selects the provider's event IDs, and the spelling of any type")
		}
	}
	return s
}

// Lines returns it for a person.
func (r SyncReport) Lines() []string { return r.lines }

// forwardReport is one destination's part of a sync's result, or the sum of them all. In a dry run, Sent is what would be.
type forwardReport struct {
	Sent    int  `json:"forwarded"`
	Waiting int  `json:"forward_waiting"`
	Untried int  `json:"forward_untried"`
	Died    int  `json:"forward_dead"`
	Expired int  `json:"forward_expired"`
	Skipped bool `json:"forward_skipped"`
	// Confirmed and Held count what the application's records had, and what was newly held.
	Confirmed int `json:"forward_confirmed"`
	Held      int `json:"forward_held"`

	destination string
	// stored is how many new events the run read.
	stored int
	// checked is nil unless the records answered.
	checked *reconcile.CheckResult
	// unchecked means that they were asked, and could not be relied on.
	unchecked bool
}

func newForwardReport(d *reconcile.Dispatcher, r reconcile.DrainResult, err error) forwardReport {
	f := forwardReport{
		Sent: r.Accepted, Waiting: r.Left.Waiting, Untried: r.Left.Pending, Died: r.Died, Expired: r.Expired, Skipped: r.Skipped,
		Confirmed: r.Checked.Confirmed, Held: r.Checked.Held(), destination: d.Destination, unchecked: errors.Is(err, reconcile.ErrUnchecked),
	}
	if d.Have.Records != nil && !f.unchecked {
		f.checked = &r.Checked
	}
	return f
}

func newForecastReport(forecast reconcile.Forecast) forwardReport {
	f := forwardReport{destination: forecast.Destination, Sent: forecast.Sent, Waiting: forecast.Waiting, Expired: forecast.Expired, checked: forecast.Checked, unchecked: forecast.Unchecked}
	if f.checked != nil {
		f.Confirmed, f.Held = f.checked.Confirmed, f.checked.Held()
	}
	return f
}

func (r *forwardReport) add(more forwardReport) {
	r.Sent, r.Waiting, r.Untried, r.Died, r.Expired = r.Sent+more.Sent, r.Waiting+more.Waiting, r.Untried+more.Untried, r.Died+more.Died, r.Expired+more.Expired
	r.Confirmed, r.Held, r.Skipped = r.Confirmed+more.Confirmed, r.Held+more.Held, r.Skipped || more.Skipped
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
	if r.checked != nil {
		parts = r.checkedSummary(dryRun)
	} else if r.unchecked {
		parts = append(parts, "leaving any that need the records, which could not be checked")
	}
	parts = report.AppendCount(parts, r.Waiting, "waiting for a retry")
	parts = report.AppendCount(parts, r.Untried, "not yet tried")
	parts = report.AppendCount(parts, r.Expired, "expired")
	return strings.Join(report.AppendCount(parts, r.Died, "dead"), ", ")
}

// checkedSummary begins the summary of a destination whose records were asked.
func (r *forwardReport) checkedSummary(dryRun bool) []string {
	c, who := r.checked, report.Who(r.destination)
	had, sent := who+report.Did(dryRun, " had ", " has ")+report.Number(c.Confirmed-c.Repaired), report.Did(dryRun, "was sent ", "would be sent ")
	rest := report.AppendCount(nil, c.Repaired, "confirmed as repaired")
	rest = report.AppendCount(rest, r.Held, report.Did(dryRun, "held", "would be held"))
	rest = report.AppendCount(rest, c.Lacking, "still lacking")
	rest = report.AppendCount(rest, c.Unasked+max(c.Unconfirmed-r.Sent, 0), "to be asked about later")
	switch isAll := len(rest)+r.Waiting+r.Untried+r.Expired+r.Died == 0 && r.Sent+c.Confirmed == r.stored; {
	case c.Lost > 0:
		return append([]string{who + " has lost " + report.Count(c.Lost, "event") + " that it had, and " + sent + report.Number(r.Sent)}, rest...)
	case c.Confirmed == c.Repaired && r.Sent > 0:
		return append([]string{who + " " + sent + report.Count(r.Sent, "event") + " that it lacked"}, rest...)
	case c.Confirmed == c.Repaired:
		return append([]string{who + " " + sent + "nothing"}, rest...)
	case r.Sent == 0:
		return append([]string{had + ", and " + sent + "nothing"}, rest...)
	case isAll:
		sent += "the other "
	}
	return append([]string{had + ", and " + sent + report.Number(r.Sent)}, rest...)
}

// Summary says what a sync and a drain did, as the command prints it.
func Summary(synced reconcile.SyncResult, d *reconcile.Dispatcher, drained reconcile.DrainResult) string {
	return strings.TrimPrefix(newSyncReport("", synced, []forwardReport{newForwardReport(d, drained, nil)}).lines[0], ": ")
}
