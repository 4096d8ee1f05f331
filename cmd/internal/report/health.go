package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/store"
)

// A Survey says which sources to look at, and what to expect of them.
type Survey struct {
	// Only, unless empty, is the one source to look at.
	Only string
	// InUse are covered even before the database knows of them. Those that are true have a log to sync.
	InUse  map[string]bool
	MaxAge time.Duration
}

// Health is how a source stands, and what in that awaits a person.
type Health struct {
	store.Status
	// Synced means that the source has a log, so that it should have a recent success.
	Synced  bool
	Notices []Notice
}

// A Notice is something that awaits a person.
type Notice struct {
	// Kind is stale, gap, quarantined or dead.
	Kind    string `json:"kind"`
	Text    string `json:"text"`
	Command string `json:"command"`
}

// Read returns the health of each source, in the order of their names.
func (s Survey) Read(ctx context.Context, db *store.Store) ([]Health, error) {
	names, err := db.Sources(ctx)
	if err != nil {
		return nil, err
	}
	for name := range s.InUse {
		names = append(names, name)
	}
	slices.Sort(names)
	var all []Health
	for _, name := range slices.Compact(names) {
		if s.Only != "" && name != s.Only {
			continue
		}
		status, err := db.Status(ctx, name)
		if err != nil {
			return nil, err
		}
		h := Health{Status: status, Synced: status.HasRuns || s.InUse[name]}
		h.Notices = h.notices(s.MaxAge)
		all = append(all, h)
	}
	return all, nil
}

func (h Health) notices(maxAge time.Duration) []Notice {
	notices := []Notice{}
	add := func(kind, text, command string) {
		notices = append(notices, Notice{kind, text, "catchup " + command + " --source " + h.Source})
	}
	switch {
	case h.Synced && h.LastSuccess.IsZero():
		add("stale", "no sync has reached the end of the log yet", "sync")
	case h.Synced && time.Since(h.LastSuccess) > maxAge:
		add("stale", "the last sync that reached the end of the log was "+Ago(h.LastSuccess), "sync")
	}
	for _, gap := range h.Gaps {
		add("possible_gap", Gap(gap)+"; ask the provider for that span, and then dismiss this", "dismiss")
	}
	if h.Quarantined > 0 {
		add("quarantined", Count(h.Quarantined, "entry")+" of the log couldn't be stored; read why with catchup quarantine, and then dismiss this", "dismiss")
	}
	if h.Dead > 0 {
		add("dead", "the hand-off gave up on "+Count(h.Dead, "event")+"; catchup events --dead lists them; mend the application, and then replay", "replay --dead")
	}
	return notices
}

// Gap describes a possible gap.
func Gap(gap store.Gap) string {
	return fmt.Sprintf("possible gap from %s to %s: the log no longer holds the cursor %q, so entries after it may have aged out unread",
		TimeOr(gap.From, "an unknown time"), TimeOr(gap.To, "now"), gap.LostCursor)
}

// Events counts the source's events.
func (h Health) Events() int { return h.FromWebhook + h.FromLog }

// Owed counts the backlog.
func (h Health) Owed() int { return h.Backlog.Untried + h.Backlog.Retries }

// BacklogAge is the age of the oldest event in the backlog, or zero.
func (h Health) BacklogAge() time.Duration {
	if h.Backlog.Oldest.IsZero() {
		return 0
	}
	return max(time.Since(h.Backlog.Oldest), 0)
}

// Facts describes all but the notices.
func (h Health) Facts() []Fact {
	facts := []Fact{{"events", fmt.Sprintf("%s: %s by webhook, %s from the log; the receiver missed %s",
		Number(h.Events()), Number(h.FromWebhook), Number(h.FromLog), Number(h.Missed))}}
	if h.Synced {
		facts = append(facts, Fact{"last success", moment(h.LastSuccess, "never")})
	}
	if h.LastRun.Outcome == store.Failed {
		facts = append(facts, Fact{"last run", "failed " + Ago(h.LastRun.FinishedAt) + ": " + strings.ReplaceAll(h.LastRun.Error, "\n", "; ")})
	}
	if h.Cursor.ID != "" {
		facts = append(facts, Fact{"cursor", h.Cursor.ID + ", of " + TimeOr(h.Cursor.Time, "an unknown time")})
	}
	if h.Forwarder != nil {
		facts = append(facts, Fact{"forwarding", h.Forwarder.String()}, Fact{"backlog", h.backlog()})
	}
	return facts
}

func (h Health) backlog() string {
	if h.Owed() == 0 {
		return "none"
	}
	advice := "serve sends them, or sync with --forward-to"
	if h.Backlog.DueRetries < h.Backlog.Retries {
		advice = "catchup replay --waiting makes those due now"
	}
	return fmt.Sprintf("%s, the oldest from %s: %s not yet tried, %s waiting for a retry; %s",
		Count(h.Owed(), "event"), Ago(h.Backlog.Oldest), Number(h.Backlog.Untried), Number(h.Backlog.Retries), advice)
}

func moment(t time.Time, otherwise string) string {
	if t.IsZero() {
		return otherwise
	}
	return TimeOr(t, "") + " (" + Ago(t) + ")"
}
