package health

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

const (
	// A destination counts as down once it has been unreachable for downAfter, or waitingOfDown events are waiting for it.
	downAfter     = 5 * time.Minute
	waitingOfDown = 16
	// It counts as refusing after refusedInARow refusals in a row, or after
	// refusedForLong if nothing has got through for downAfter.
	refusedInARow, refusedForLong = 5, 2
)

// destinationNotices returns the notices that are about a single destination.
func (s Survey) destinationNotices(h Health, isStale bool) (notices []Notice) {
	for _, d := range h.Destinations {
		refusing, backlog := refusingNotice(d), s.backlogNotice(d)
		if refusing.Kind != "" && d.DownSince.IsZero() { // the refusals explain the backlog, so one notice is enough
			backlog = Notice{}
		}
		notices = append(notices, at(d.Name, refusing, backlog, deadNotice(d), heldNotice(d), h.subscriptionNotice(d))...)
		if !isStale && !slices.ContainsFunc(h.Unchecked, func(u queue.Unchecked) bool { return u.Destination == d.Name }) {
			notices = append(notices, at(d.Name, s.overdueNotice(d, h.Audits))...)
		}
	}
	for _, l := range h.Lacking {
		notices = append(notices, at(l.Destination, h.lackingNotice(l))...)
	}
	for _, u := range h.Unchecked {
		notices = append(notices, at(u.Destination, uncheckedNotice(u))...)
	}
	return notices
}

// at drops the empty notices, and sets the destination of the rest.
func at(destination string, notices ...Notice) []Notice {
	notices = slices.DeleteFunc(notices, func(n Notice) bool { return n.Kind == "" })
	for i := range notices {
		notices[i].Destination = &destination
	}
	return notices
}

func picked(destination string) string { return " --destination " + report.ShellWord(destination) }

func (s Survey) backlogNotice(d query.Destination) Notice {
	who, waiting := report.Who(d.Name), report.Count(d.Backlog.Events(), "event")
	late := who + " has yet to accept " + waiting + ", with the longest wait since " + report.Moment(d.Backlog.WaitingSince, "")
	down := who + " has been unreachable since " + report.Moment(d.DownSince, "")
	switch {
	case !d.DisabledAt.IsZero():
		return notice(Backlog, d.DisabledAt, "nothing has been sent to "+who+" since "+report.Moment(d.DisabledAt, "")+", when it answered 410 Gone",
			"Its events are kept. Give it another URL, or mend it and run", "destinations enable "+report.ShellWord(d.Name))
	case d.Backlog.WaitingSince.IsZero() && !d.DownSince.IsZero() && d.Expired > 0:
		return notice(Backlog, d.DownSince, down+", and the events for it have expired",
			"The next one that it accepts ends this notice. To send the expired ones after all, run", "replay --expired"+picked(d.Name))
	case d.Backlog.WaitingSince.IsZero():
		return Notice{}
	case !d.DownSince.IsZero() && (isOverdue(d.DownSince, downAfter) || d.Backlog.Waiting >= waitingOfDown):
		return notice(Backlog, d.DownSince, down+", and has yet to accept "+waiting,
			"They are sent once it is back. To list those that were tried, run", "events --waiting"+picked(d.Name))
	case !isOverdue(d.Backlog.WaitingSince, s.MaxBacklogAge):
		return Notice{}
	case d.Backlog.Due < d.Backlog.Waiting:
		return notice(Backlog, d.Backlog.WaitingSince, late, "catchup show tells why an event was refused. Once that is mended, run", "replay --waiting"+picked(d.Name))
	}
	return notice(Backlog, d.Backlog.WaitingSince, late,
		"Nothing forwards to it, or too slowly. If you took it out on purpose, catchup destinations drop forgets it. Otherwise check its settings, and run", "sync")
}

// refusingNotice is raised by a single 401, because that status is never the event's fault.
func refusingNotice(d query.Destination) Notice {
	isRefusing := d.Refused >= refusedInARow || (d.Refused >= refusedForLong && isOverdue(d.RefusingSince, downAfter)) || (d.Refused > 0 && d.LastStatus == http.StatusUnauthorized)
	if !isRefusing || !d.DisabledAt.IsZero() {
		return Notice{}
	}
	cause := "catchup show tells what it said of an event"
	switch status := d.LastStatus; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusBadRequest:
		cause = "Most likely its signature check fails, so check that catchup has the secret which it uses"
	case status/100 == 3 || status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		cause = "Most likely the URL is not that of its receiver"
	case status/100 == 5:
		cause = "Most likely its handler fails, or checks another secret, so look in its logs"
	}
	text := report.Who(d.Name) + " has refused every event since " + report.Moment(d.RefusingSince, "") + ", " + report.Number(d.Refused) + " so far"
	if d.LastStatus != 0 {
		text += ", and last answered " + report.Status(d.LastStatus)
	}
	return notice(Refusing, d.RefusingSince, text, cause+". Once that is mended, run", "replay --dead --waiting"+picked(d.Name))
}

func deadNotice(d query.Destination) Notice {
	if d.Dead == 0 {
		return Notice{}
	}
	text := report.Count(d.Dead, "event") + " could not be delivered to " + report.Who(d.Name) + ", since " + report.Moment(d.DeadSince, "an unknown time")
	return notice(Dead, d.DeadSince, text, "catchup events --dead lists them. Once the cause is mended, run", "replay --dead"+picked(d.Name))
}

// typesInACommand is how many types a command names. With more, it would be too long to paste.
const typesInACommand = 10

// heldNotice names the held types in its command, so that pasting the command
// later can't dismiss a type that was held since.
func heldNotice(d query.Destination) Notice {
	if len(d.Holds) == 0 {
		return Notice{}
	}
	advice := "catchup events --held lists them. If it needs them, catchup replay --held sends them. If it doesn't, run"
	if slices.ContainsFunc(d.Holds, func(h queue.Hold) bool { return h.Type != d.Holds[0].Type }) {
		advice = "catchup events --held lists them. Decide for each type, and first send those that it needs with catchup replay --held --type TYPE. To give up on the rest, run"
	}
	if d.HadNone {
		advice = "Its records have had no event at all, so first check that the query selects the provider's event IDs. " + advice
	}
	if slices.ContainsFunc(d.Holds, func(h queue.Hold) bool { return h.Reason == queue.TooOld }) {
		advice = "If it keeps IDs for longer than have-for says, raise that. " + advice
	}
	var types, parts []string
	for _, hold := range d.Holds {
		types, parts = append(types, hold.Type), append(parts, string(hold.Reason)+" "+hold.Type)
	}
	command := []string{"dismiss --only held" + picked(d.Name)}
	if types = slices.Compact(slices.Sorted(slices.Values(types))); len(types) <= typesInACommand && types[0] != "" {
		for _, name := range types {
			command = append(command, report.ShellWord(strings.ReplaceAll(name, ",", "?")))
		}
	}
	first := slices.MinFunc(d.Holds, func(a, b queue.Hold) int { return a.Since.Compare(b.Since) })
	n := notice(Held, first.Since, "catchup holds back from "+report.Who(d.Name)+" "+report.Holds(d.Holds), advice, strings.Join(command, " --type "))
	n.Parts = parts
	return n
}

func (h Health) lackingNotice(l query.Lacking) Notice {
	var since time.Time
	text, d := report.Who(l.Destination)+" lacks "+report.Count(l.Events, "event"), h.destination(l.Destination)
	if a, found := auditOf(l.Destination, h.Audits); found && !d.HasRecords() && a.Lacking >= l.Events {
		since, text = a.At, text+", as the audit of "+report.Moment(a.At, "")+" found"
	} else if found && !d.HasRecords() {
		since, text = a.At, text+", as audits up to that of "+report.Moment(a.At, "")+" found"
	}
	switch replay := "replay --lacking" + picked(l.Destination); {
	case l.Pruned == l.Events:
		return notice(Lacking, since, text+", and their payloads were pruned", "Ask the provider for them, and then run", "dismiss --only lacking"+picked(l.Destination))
	case !d.Configured:
		return notice(Lacking, since, text, "To send them, run the audit again with --resend, --forward-to URL and --forward-since never. To list them, run", "events --lacking")
	case l.Dropped > 0:
		return notice(Lacking, since, text+", including "+report.Number(l.Dropped)+" that it had accepted or recorded before",
			"Unless its database was just restored, find out why it drops them. The notice ends when its records have them. To send them again, run", replay)
	default:
		return notice(Lacking, since, text, "Run the audit again with --resend, or run", replay)
	}
}

func (h Health) destination(name string) query.Destination {
	if at := slices.IndexFunc(h.Destinations, func(d query.Destination) bool { return d.Name == name }); at >= 0 {
		return h.Destinations[at]
	}
	return query.Destination{}
}

func auditOf(destination string, audits []query.Audit) (query.Audit, bool) {
	if at := slices.IndexFunc(audits, func(a query.Audit) bool { return a.Destination == destination }); at >= 0 {
		return audits[at], true
	}
	return query.Audit{}, false
}

func uncheckedNotice(u queue.Unchecked) Notice {
	who, since := report.Who(u.Destination), report.Moment(u.Since, "")
	if u.ByAudit {
		return notice(Unchecked, u.Since, "audits of "+who+" have been refused since "+since+": "+u.Cause,
			"Run the audit by hand to see what to do. One that goes through ends this notice. If none is to follow, run", "dismiss --only unchecked")
	}
	text := "the records of " + who + " could not be checked since " + since + ": " + u.Cause
	if strings.HasPrefix(u.Cause, queue.LookWrong) {
		return notice(Unchecked, u.Since, text, "Nothing that needs them is sent meanwhile. If this is the wrong database, the notice ends once that is mended. "+
			"If the application really lost them, catchup can hold them, and then tells you how to send them. To have them held, run", "dismiss --only unchecked"+picked(u.Destination))
	}
	return notice(Unchecked, u.Since, text,
		"Nothing that needs them is sent, and nothing is lost meanwhile. Once that is mended, the next run of its timer or serve carries on. To see that it has, run", "status")
}

// overdueNotice returns an unchecked notice if the records haven't been asked lately, if the type filter
// matches no stored event, or if a destination that relies on audits has had none lately.
func (s Survey) overdueNotice(d query.Destination, audits []query.Audit) Notice {
	a, isAudited := auditOf(d.Name, audits)
	switch who, asked := report.Who(d.Name), cmp.Or(d.CheckedAt, d.RecordsSince); {
	case d.HasRecords() && isOverdue(asked, s.MaxAge) && d.UncheckedDismissedAt.Before(asked):
		return notice(Unchecked, asked, "the records of "+who+" have not been asked since "+report.Moment(asked, ""),
			"Check that its timer or serve is running, with have-query or have-command set. To see that it has asked again, run", "status")
	case d.HadNone && d.TakesNoStoredType && d.UncheckedDismissedAt.Before(d.RecordsSince):
		return notice(Unchecked, d.RecordsSince, "no stored event has a type that "+who+" takes: "+strings.Join(d.Types, ", "),
			"Check the spelling against catchup events --count-by type. If such events are merely yet to come, run", "dismiss --only unchecked"+picked(d.Name))
	case d.Configured && d.OnRequest && isAudited && s.MaxAuditAge > 0 && isOverdue(a.At, s.MaxAuditAge) && d.UncheckedDismissedAt.Before(a.At):
		return notice(Unchecked, a.At, who+" gets only what audits find, and none has run since "+report.Moment(a.At, ""),
			"Check the audit's timer, and the export of its list. If no more audits are to run, run", "dismiss --only unchecked"+picked(d.Name))
	}
	return Notice{}
}
