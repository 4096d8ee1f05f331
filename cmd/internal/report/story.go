package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/catchup/catchup/store"
)

// Story tells what became of an event.
func Story(s store.Story) []Fact {
	facts := []Fact{{"source", s.Source}, {"type", cmp.Or(s.Type, "none")}}
	if s.Subject != "" {
		facts = append(facts, Fact{"subject", s.Subject})
	}
	facts = append(facts, Fact{"created", moment(s.CreatedAt, "the provider gave no time")}, Fact{"arrived", arrival(s.Record)})
	if s.InLog {
		facts = append(facts, Fact{"provider's log", "shows it, with the delivery status " + cmp.Or(s.LogStatus, "left out")})
	}
	_, handoff := Handoff(s)
	facts = append(facts, Fact{"hand-off", handoff})
	for _, a := range s.Attempts {
		facts = append(facts, Fact{fmt.Sprint("attempt ", a.Number), TimeOr(a.EndedAt, "") + ", " + outcome(a)})
	}
	if s.Removed != "" {
		facts = append(facts, Fact{"payload", s.Removed})
	}
	return facts
}

func arrival(r store.Record) string {
	how := "by webhook"
	switch {
	case r.Missed:
		how = "from the log; no webhook ever brought it"
	case r.Origin == "log":
		how = "from the log, and later by webhook too"
	}
	return TimeOr(r.ReceivedAt, "") + ", " + how
}

// Handoff returns the state of an event's hand-off, as a word for scripts and as a sentence.
func Handoff(s store.Story) (state, text string) {
	switch {
	case s.Handoff == store.HandoffAccepted:
		return "accepted", "the application accepted it"
	case s.Handoff == store.HandoffDead:
		return "dead", "given up on; to try again, run catchup replay with its ID"
	case s.Handoff == store.HandoffCancelled && s.Removed != "":
		return "cancelled", "never accepted, and its payload is gone"
	case s.Handoff == store.HandoffCancelled:
		return "cancelled", "given up on, and dismissed"
	case s.Forwarder == nil:
		return "not_forwarded", "none, as nothing forwards this source"
	case !s.Selected && s.Test:
		return "not_forwarded", "none, as it is a test message"
	case !s.Selected:
		return "not_forwarded", "left out by the filters: forwarding is " + s.Forwarder.String()
	case s.Handoff == store.HandoffWaiting:
		return "waiting", "the next attempt is due at " + TimeOr(s.RetryAt, "once")
	}
	return "owed", "owed, and not yet tried"
}

func outcome(a store.Attempt) string {
	detail := strings.Join(strings.Fields(a.Detail), " ")
	switch {
	case a.Accepted:
		return "accepted"
	case a.Status != 0:
		return strings.TrimSuffix(fmt.Sprintf("refused with %d: %s", a.Status, detail), ": ")
	}
	return strings.TrimSuffix("failed: "+detail, ": ")
}
