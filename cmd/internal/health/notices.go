package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/catchup/catchup/cmd/internal/report"
	"github.com/catchup/catchup/store/ingest"
)

// The kinds of notice.
const (
	Failing     = "failing"
	Stale       = "stale"
	Refused     = "refused"
	Silent      = "silent"
	PossibleGap = "possible_gap"
	Missing     = "missing"
	Quarantined = "quarantined"
	Backlog     = "backlog"
	Dead        = "dead"
	Lacking     = "lacking"
	Refusing    = "refusing"
	Held        = "held"
	Unchecked   = "unchecked"
)

// Kinds lists them all.
var Kinds = []string{Failing, Stale, Refused, Silent, PossibleGap, Missing, Quarantined, Backlog, Dead, Lacking, Refusing, Held, Unchecked}

const (
	// webhookDelay is how long after its event a webhook may still arrive. A source is
	// silent once missedForSilence events have waited longer.
	webhookDelay     = 15 * time.Minute
	missedForSilence = 5
	// maxClockSkew is how far ahead another machine's clock may be.
	maxClockSkew = 5 * time.Minute
)

// A Notice is something that awaits a person.
type Notice struct {
	Kind string `json:"kind"`
	// Destination is set for the kinds that concern one.
	Destination *string    `json:"destination"`
	Since       *time.Time `json:"since"`
	// Text says what is wrong and since when. Advice leads up to the Command that helps.
	Text    string `json:"text"`
	Advice  string `json:"advice"`
	Command string `json:"command"`
	// Parts lists what the notice is about, such as the held types. It is announced again when it gains one.
	Parts []string `json:"-"`
	// Early means that the source's first sync may still be under way, so nobody should be alerted yet.
	Early bool `json:"-"`
}

// Judge returns a source's notices.
func (s Survey) Judge(h Health) []Notice {
	notices := slices.Concat([]Notice{}, h.syncNotices(), h.webhookNotices(), h.logNotices())
	notices = append(notices, s.destinationNotices(h, slices.ContainsFunc(notices, func(n Notice) bool { return n.Kind == Stale }))...)
	for i := range notices {
		notices[i].Command = "catchup " + notices[i].Command + " --source " + report.ShellWord(h.Source)
	}
	return append([]Notice{}, notices...)
}

func notice(kind string, since time.Time, text, advice, command string) Notice {
	return Notice{Kind: kind, Since: report.OrNull(since), Text: text, Advice: advice, Command: command}
}

// isOverdue reports whether last is more than limit ago. A time in the future counts too,
// because it was saved while the clock was ahead and can't be trusted.
func isOverdue(last time.Time, limit time.Duration) bool {
	return time.Since(last) > limit || time.Until(last) > maxClockSkew
}

// failures has what is wrong, the advice and the command for each [ingest.Run.Cause].
var failures = map[string][3]string{
	"settings":  {"of its settings", "See the error of its last run, mend that setting, and run", "sync"},
	"key":       {"the provider rejects the API key", "Give catchup a valid key, restart any serve that has the key from its environment, and run", "sync"},
	"storage":   {"the database can't be written", "Check the disk and the error of its last run, and run", "sync"},
	"other_log": {"the log is not the one that it read before", "Check the API key and the base URL. If this log is the right one, run", "sync --accept-new-log"},
}

func (h Health) syncNotices() (notices []Notice) {
	if !h.Synced {
		return nil
	}
	if f, lasts := failures[h.LastRun.Cause]; lasts && !h.FailureDismissed {
		since := cmp.Or(h.FailingSince, h.LastRun.FinishedAt)
		notices = append(notices, notice(Failing, since, "syncing has failed since "+report.Moment(since, "")+", because "+f[0], f[1], f[2]))
	}
	advice := "Check that its timer or serve is running, or run"
	if h.LastRun.Outcome == ingest.Failed {
		advice = "Its last run failed. To see why, run"
	}
	switch {
	case h.LastSuccess.IsZero():
		n := notice(Stale, h.FailingSince, "no sync has reached the end of the log yet", advice, "sync")
		n.Early = h.FailingSince.IsZero() || !isOverdue(h.FailingSince, h.MaxAge)
		notices = append(notices, n)
	case isOverdue(h.LastSuccess, h.MaxAge):
		notices = append(notices, notice(Stale, h.LastSuccess, "no sync has reached the end of the log since "+report.Moment(h.LastSuccess, ""), advice, "sync"))
	}
	return notices
}

// refusals has what is wrong and the advice for each cause of refusal.
var refusals = map[string][2]string{
	"wrong_secret": {"their signatures match no secret", "Give catchup the provider's current webhook secret; if serve has it from its environment, restart it"},
	"unsigned":     {"they have no signature or token", "Check that a proxy passes their headers on, and that the URL names the right source"},
	"clock_skew":   {"their time is too far from this machine's", "Set this machine's clock"},
	"too_large":    {"they are too large", "Raise --max-body"},
	"encoding":     {"they are compressed with something other than gzip", "Have the sender use gzip, or no compression"},
	"no_event_id":  {"they hold no event ID", "Check that the source has the right provider"},
	"no_secret":    {"the webhook secret can't be read", "Restore the secret's file"},
	"storage":      {"they can't be stored", "Check the database and its disk"},
}

func (h Health) webhookNotices() []Notice {
	if r, stands := refusals[h.RefusalCause]; stands {
		text := "every webhook has been refused since " + report.Moment(h.RefusedSince, "") + ", because " + r[0]
		if h.Synced {
			return []Notice{notice(Refused, h.RefusedSince, text, r[1]+". To fetch those events from the log, run", "sync")}
		}
		return []Notice{notice(Refused, h.RefusedSince, text, r[1]+", and have the provider send them again. To see them arrive, run", "events --follow")}
	}
	if n := h.disabledNotice(); n.Kind != "" {
		return []Notice{n}
	}
	if h.MissedSince < missedForSilence || h.Retired {
		return nil
	}
	return []Notice{notice(Silent, h.LastWebhook,
		"webhooks seem to have stopped: every event that is newer than "+report.Moment(h.LastWebhook, "")+" came from the log alone",
		"Check that the provider's webhook is enabled and reaches catchup: the next one ends this notice. If you turned it off, run", "dismiss --only silent")}
}

func (h Health) logNotices() (notices []Notice) {
	for _, gap := range h.Gaps {
		notices = append(notices, notice(PossibleGap, h.GapFoundAt, report.Gap(gap), "Ask the provider for that span, and then run", "dismiss --only possible_gap"))
	}
	if m := h.Missing; m.Events > 0 {
		notices = append(notices, notice(Missing, m.FoundAt,
			"verify found "+report.Count(m.Events, "event")+" in the provider's log that catchup has not stored, the oldest from "+report.Moment(m.Oldest, ""),
			"If a repair doesn't end this notice, they have left the log: then ask the provider for them, and run catchup dismiss --only missing. First, run", "verify --repair"))
	}
	if h.Quarantined > 0 {
		notices = append(notices, notice(Quarantined, h.QuarantinedAt,
			report.Count(h.Quarantined, "entry")+" of the log couldn't be stored, since "+report.Moment(h.QuarantinedAt, ""),
			"Read why with catchup quarantine, and then run", "dismiss --only quarantined"))
	}
	return notices
}
