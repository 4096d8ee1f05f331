package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/cmd/internal/pipeline"
	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/reconcile"
	"github.com/catchup/catchup/store/queue"
)

// typesForAPerson is how many of the lacking events' types are printed without --json.
const typesForAPerson = 10

type auditReport struct {
	Source         string         `json:"source"`
	Destination    string         `json:"destination"`
	Expected       int            `json:"expected"`
	Had            int            `json:"had"`
	Lacking        int            `json:"lacking"`
	EarlierLacking int            `json:"earlier_lacking"`
	Resent         int            `json:"resent"`
	Accepted       int            `json:"accepted"`
	Held           int            `json:"held"`
	Forgotten      int            `json:"forgotten"`
	Pruned         int            `json:"pruned"`
	Unknown        int            `json:"unknown"`
	Since          *time.Time     `json:"since"`
	Until          *time.Time     `json:"until"`
	EndsAtLastSync bool           `json:"ends_at_last_sync"`
	Runs           []runReport    `json:"runs"`
	Types          map[string]int `json:"types"`
	Subjects       int            `json:"subjects"`
	LackingIDs     []string       `json:"lacking_ids"`
	DryRun         bool           `json:"dry_run"`

	result  reconcile.AuditResult
	options reconcile.Auditor
}

type runReport struct {
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Events int       `json:"events"`
}

func newAuditReport(r reconcile.AuditResult, options reconcile.Auditor) auditReport {
	a := auditReport{
		Source: r.Source, Destination: r.Destination, Expected: r.Expected, Had: r.Had, Lacking: r.Lacking, Resent: r.Resent, Accepted: r.Accepted,
		EarlierLacking: r.EarlierLacking, Pruned: r.Pruned, Unknown: r.Unknown, Since: report.OrNull(r.Since), Until: report.OrNull(r.Until), EndsAtLastSync: r.EndsAtLastSync,
		Runs: []runReport{}, Types: map[string]int{}, Subjects: r.Subjects, LackingIDs: append([]string{}, r.LackingIDs...), DryRun: options.DryRun,
		Held: queue.Standing{Holds: r.Holds}.Held(), Forgotten: r.Forgotten, result: r, options: options,
	}
	maps.Copy(a.Types, r.Types)
	for _, run := range r.Runs {
		a.Runs = append(a.Runs, runReport(run))
	}
	return a
}

func (r auditReport) Lines() []string {
	who := report.Who(r.Destination)
	heading := fmt.Sprintf("%s: %s should have %s, has %s and lacks %s", r.Source, who, report.Count(r.Expected, "event"), report.Number(r.Had), report.Number(r.Lacking))
	if r.Expected == 0 {
		heading = r.Source + ": there is no event to check"
	} else if r.Lacking == 0 {
		heading = fmt.Sprintf("%s: %s should have %s, and lacks none", r.Source, who, report.Count(r.Expected, "event"))
	}
	var facts []report.Fact
	add := func(label, text string) { facts = append(facts, report.Fact{Label: label, Text: text}) }
	add("span", report.Span(r.result.Since, r.result.Until))
	for _, limit := range r.limits() {
		add("", limit)
	}
	for i, run := range r.Runs {
		when := "from " + report.TimeOr(run.From, "") + " to " + report.TimeOr(run.To, "")
		if run.To.Sub(run.From) < time.Second {
			when = "at " + report.TimeOr(run.From, "")
		}
		add(labelOfFirst(i, "lacking"), report.Count(run.Events, "event")+" "+when)
	}
	types := slices.SortedFunc(maps.Keys(r.Types), func(a, b string) int { return cmp.Or(cmp.Compare(r.Types[b], r.Types[a]), cmp.Compare(a, b)) })
	for i, name := range types[:min(len(types), typesForAPerson)] {
		add(labelOfFirst(i, "their types"), report.Number(r.Types[name])+" "+cmp.Or(name, "with no type"))
	}
	if len(types) > typesForAPerson {
		add("", "and "+report.Count(len(types)-typesForAPerson, "more type"))
	}
	if r.Subjects > 0 {
		add("they concern", report.Count(r.Subjects, "subject"))
	}
	if r.Pruned > 0 {
		add("can't be sent", report.Count(r.Pruned, "event")+", whose payloads were pruned")
	}
	if r.Held > 0 {
		add("held", report.Holds(r.result.Holds))
		add("", r.toSendHeld())
	}
	if r.result.Dropped > 0 {
		add("dropped", report.Count(r.result.Dropped, "event")+" that it accepted after an earlier resend. Each stays lacking until the application lists it.")
	}
	if r.options.Resend && r.Lacking > 0 {
		add(report.Did(r.DryRun, "resent", "would resend"), r.resent())
	}
	if r.EarlierLacking > 0 {
		add("still lacking", report.Count(r.EarlierLacking, "event")+" that an earlier audit found, outside this one's span or types. See catchup events --lacking.")
	}
	left := report.AppendCount(report.AppendCount(nil, r.Forgotten, "that it had and has since forgotten"), r.result.Dismissed, "that a person dismissed")
	if len(left) > 0 {
		add("not expected", strings.Join(left, ", "))
	}
	if r.Unknown > 0 {
		add("unknown", report.Count(r.Unknown, "ID")+" in the list that no source has stored")
	}
	return factLines(heading, facts)
}

// toSendHeld names the flag that would send the held events.
func (r auditReport) toSendHeld() string {
	var ways []string
	for reason, way := range map[queue.Reason]string{
		queue.BeforeList:  "The list begins at " + report.TimeOr(r.result.ListStart, "no known time") + ". If it goes back further, say how far with --since.",
		queue.UnknownType: "If it handles those types, name them with --type.",
	} {
		if slices.ContainsFunc(r.result.Holds, func(h queue.Hold) bool { return h.Reason == reason }) {
			ways = append(ways, way)
		}
	}
	slices.Sort(ways)
	return strings.Join(append(ways, "catchup replay --held sends them as they are."), " ")
}

func labelOfFirst(i int, label string) string {
	if i > 0 {
		return ""
	}
	return label
}

// limits says what the audit can't vouch for.
func (r auditReport) limits() (limits []string) {
	switch {
	case r.EndsAtLastSync && r.Until != nil:
		limits = append(limits, "It ends at the last successful sync, "+report.Ago(*r.Until)+". To check newer events, run catchup sync first.")
	case r.result.WebhooksOnly:
		limits = append(limits, "No log is read for this source, so an event that no webhook brought is not checked.")
	}
	if r.Expected == 0 && r.Until != nil && !r.EndsAtLastSync && r.options.Grace > 0 && r.options.Until.IsZero() {
		limits = append(limits, "The newest events are left out, as they may be on their way. To check them too, add --grace 0s.")
	}
	for _, globs := range [][]string{r.result.Filter.Types, r.options.Types} {
		if len(globs) > 0 {
			limits = append(limits, "Only these types are checked: "+strings.Join(globs, ", "))
		}
	}
	if globs := r.result.Filter.ExceptTypes; len(globs) > 0 {
		limits = append(limits, "These types are not checked: "+strings.Join(globs, ", "))
	}
	if r.result.HasUnstored {
		limits = append(limits, "Events that are missing, in a possible gap or in quarantine are not stored, so they are not checked. See catchup status.")
	}
	return limits
}

func (r auditReport) resent() string {
	parts := []string{report.Count(r.Resent, "event")}
	if !r.DryRun {
		parts = append(parts, report.Number(r.Accepted)+" accepted")
	}
	return strings.Join(report.AppendCount(parts, r.result.Waiting, "already waiting for a retry"), ", ")
}

// problem returns the error that sets the exit code, or nil.
func (r auditReport) problem(d *reconcile.Dispatcher) error {
	who, picked := report.Who(r.Destination), report.Picked(r.Destination)
	switch left, verdict := r.Lacking-r.Accepted, r.result.Verdict; {
	case verdict == reconcile.AuditPassed:
		return nil
	case verdict == reconcile.AuditNotSynced:
		return exit.Attentionf("%s: nothing was checked, as no sync has reached the end of the log in that span; run catchup sync first", r.Source)
	case verdict == reconcile.AuditEmptySpan:
		return exit.Attentionf("%s: nothing was checked, as the span would begin after it ends; give an earlier --since, or a shorter --grace", r.Source)
	case verdict == reconcile.AuditLacking && r.DryRun:
		return exit.Attentionf("%s: %s lacks %s", r.Source, who, report.Count(left, "event"))
	case verdict == reconcile.AuditLacking && (r.options.Resend || r.Held == r.Lacking):
		return exit.Attentionf("%s: %s lacks %s that an audit doesn't send; catchup status says what to do", r.Source, who, report.Count(min(left+r.result.Dropped, r.Lacking), "event"))
	case verdict == reconcile.AuditLacking:
		return exit.Attentionf("%s: %s lacks %s; catchup events --lacking%s lists them, and --resend sends them", r.Source, who, report.Count(left, "event"), picked)
	case r.result.Sending.Disabled:
		return pipeline.Unaccepted(d, r.result.Sending)
	}
	cause := ""
	if failure := r.result.Sending.LastFailure; failure != nil {
		cause = " (" + failure.Error() + ")"
	} else if r.Pruned > 0 {
		cause = " (" + report.Number(r.Pruned) + " pruned, which can't be sent)"
	}
	return exit.Unacceptedf("%s: %s still lacks %s%s; catchup events --lacking%s lists them", r.Source, who, report.Count(r.Lacking-r.Accepted, "event"), cause, picked)
}
