// Package confirm asks an application's own records which events it has, and decides what follows for each delivery.
//
// rules.go has the decision, which is the same for a round, a dry run and an audit. round.go reads
// the deliveries, asks, and saves. restore.go notices that the application has lost what it had.
package confirm

import (
	"time"

	"github.com/catchup/catchup/store/queue"
)

const (
	// maxAccepted is how many times an event is sent and accepted before its absence needs a person.
	maxAccepted = 2
	// trialEvery spaces the events that are sent to find out whether the application handles a type.
	trialEvery = 24 * time.Hour
	// maxRecheck is the longest time between checks of an event that is still being sent.
	maxRecheck = time.Hour
)

// Rules decide about the answers that the records gave at one time.
type Rules struct {
	Now time.Time
	queue.Records
	// Remembers is the time of the oldest event that the application is sure to remember.
	Remembers time.Time
	// MaxAge is the destination's.
	MaxAge time.Duration
	// AnyType means that a person has said which types the application handles.
	AnyType bool

	// Audit also sends dead and lacking events, which otherwise wait for a person.
	// Force also sends held events that were dismissed.
	Audit, Force bool
	// List means that the answers come from an exported list, so there may be no chance to ask again soon.
	List bool
}

// RulesFor returns the rules of a destination that has records.
func RulesFor(s queue.Settings, now time.Time) Rules {
	return Rules{Now: now, Records: s.Records, Remembers: Remembered(s.Records.For, now), MaxAge: s.MaxAge, AnyType: len(s.Types) > 0}
}

// Remembered returns the time of the oldest event that the application is sure to remember.
// It leaves a margin for the time that asking and sending take.
func Remembered(memory time.Duration, now time.Time) time.Time {
	return now.Add(-memory + min(memory/100, 10*time.Minute))
}

// Decide says what becomes of a delivery, given whether the records have its event, and what is known of its type.
func (r Rules) Decide(f *queue.Facts, present bool, t queue.Type) queue.Decision {
	isQueued := f.State == queue.Unasked || f.State == queue.Pending || f.State == queue.Waiting
	// An event that a webhook brought to catchup keeps being retried, whatever its type or key.
	isOnlyHere := isQueued && f.ByWebhook && f.Attempted && f.Accepted == 0
	isDismissed := (f.State == queue.Cancelled && f.Reason != "") || (f.State == queue.Held && f.Reason == queue.Gone)
	keyFault := r.keyFault(f)

	switch {
	case isQueued && f.Direct && f.Requested: // a person replayed it, knowing that the application has it
		return leave(f, time.Time{}, true)
	case present && isQueued && f.Direct && r.Key != "" && !f.Attempted: // its webhook came here, so the key may be another event's
		return leave(f, r.recheckAt(f), true)
	case present && keyFault == "":
		return queue.Decision{From: f, State: queue.Confirmed, Lacked: f.Lacked, Requested: f.Requested}
	case isQueued && f.Requested && !r.List && f.QueuedAt.Before(r.Remembers) && !f.AbsentAt.IsZero() && r.mayBeForgotten(f):
		return r.hold(f, queue.TooOld, t) // requested so long ago that the application may have got it and forgotten it since
	case isQueued && f.Requested && keyFault != "" && !f.AbsentAt.IsZero() && !isOnlyHere:
		return r.hold(f, keyFault, t) // its key has come to be shared since it was requested
	case isQueued && (f.Requested || f.Direct || r.List), isOnlyHere && keyFault != "":
		return r.send(f)
	case isDismissed && !r.Force, keyFault != "" && f.Requested && f.State == queue.Accepted && f.AbsentAt.IsZero():
		return leave(f, time.Time{}, false)
	case f.State == queue.Accepted && r.Now.Before(r.recordedBy(f)):
		return leave(f, r.recordedBy(f), false)
	case keyFault != "":
		return r.hold(f, keyFault, t)
	case f.State == queue.Dead && !r.Audit:
		return r.absent(f, queue.Dead, r.recheckAt(f))
	case f.State == queue.Lacking && (!r.Audit || f.Reason == queue.Gone):
		return r.Lack(f)
	case r.isExpiring(f):
		return r.send(f)
	case r.mayBeForgotten(f) && r.List:
		return r.hold(f, queue.BeforeList, t)
	case r.mayBeForgotten(f):
		return r.hold(f, queue.TooOld, t)
	case !t.Had && !r.AnyType && !isOnlyHere && (t.TriedSeq != f.Seq || f.Accepted > 0):
		return r.hold(f, queue.UnknownType, t)
	case f.State == queue.Confirmed && r.Key != "": // someone may have deleted that row on purpose
		lacking := r.Lack(f)
		lacking.Reason = queue.Gone
		return lacking
	case f.Accepted >= maxAccepted || f.Pruned:
		return r.Lack(f)
	}
	return r.send(f)
}

func (r Rules) keyFault(f *queue.Facts) queue.Reason {
	switch {
	case r.Key == "":
		return ""
	case f.Key == "":
		return queue.NoKey
	case f.KeyShared:
		return queue.SharedKey
	}
	return ""
}

// isExpiring reports whether an event will expire when its turn comes, so that it needn't be held.
func (r Rules) isExpiring(f *queue.Facts) bool { return r.MaxAge > 0 && r.Now.Sub(f.Time) > r.MaxAge }

// recordedBy returns when the records should have an accepted event. The
// first resend from a list doesn't wait for the grace.
func (r Rules) recordedBy(f *queue.Facts) time.Time {
	switch {
	case f.AcceptedAt.After(r.Now.Add(trialEvery)): // the clock was ahead
		return r.Now
	case r.List && !f.Lacked:
		return f.AcceptedAt
	}
	return f.AcceptedAt.Add(r.Grace)
}

// mayBeForgotten reports whether the application may have handled an old event and then forgotten it. That is
// ruled out if a recent check found the event absent, unless that check's clock was ahead.
func (r Rules) mayBeForgotten(f *queue.Facts) bool {
	return f.Time.Before(r.Remembers) && (f.AbsentAt.Before(r.Remembers) || f.AbsentAt.After(r.Now.Add(time.Hour)))
}

func leave(f *queue.Facts, askAt time.Time, send bool) queue.Decision {
	return queue.Decision{From: f, State: f.State, Reason: f.Reason, AskAt: askAt, AbsentAt: f.AbsentAt, Lacked: f.Lacked, Requested: f.Requested, Send: send}
}

func (r Rules) absent(f *queue.Facts, state queue.State, askAt time.Time) queue.Decision {
	d := queue.Decision{From: f, State: state, AskAt: askAt, Lacked: f.Lacked || (!f.Direct && r.keyFault(f) == "")}
	if !r.mayBeForgotten(f) && r.keyFault(f) == "" {
		d.AbsentAt = r.Now
	}
	return d
}

func (r Rules) send(f *queue.Facts) queue.Decision {
	d := r.absent(f, queue.Pending, r.recheckAt(f))
	if f.State == queue.Waiting {
		d.State = queue.Waiting
	}
	d.Send, d.Requested = true, f.Requested || r.Audit
	return d
}

// Lack marks an absent event as lacking, so that it is sent again only on request.
func (r Rules) Lack(f *queue.Facts) queue.Decision {
	d := r.absent(f, queue.Lacking, r.after(0))
	if d.Requested = f.Requested; f.State == queue.Lacking {
		d.Reason = f.Reason
	}
	return d
}

func (r Rules) hold(f *queue.Facts, why queue.Reason, t queue.Type) queue.Decision {
	d := r.absent(f, queue.Held, time.Time{})
	d.Reason = why
	if isAboutKey := why == queue.NoKey || why == queue.SharedKey; f.State == queue.Ignored || (t.Dismissed && !t.Had && !r.AnyType && !isAboutKey) {
		d.State = queue.Ignored
	}
	switch nextTrial := t.TriedAt.Add(trialEvery); {
	case why != queue.UnknownType:
	case d.State == queue.Held && f.State == queue.Held: // the application may be slow to record it, or get it some other way
		d.AskAt = r.after(min(3*r.Now.Sub(f.QueuedAt).Truncate(time.Minute), trialEvery))
	case d.State == queue.Held: // if this round ends before the trial, the next one tries it
		d.AskAt = r.after(0)
	case f.Accepted == 0 && nextTrial.After(r.Now) && t.TriedAt.Before(r.Now.Add(trialEvery)): // it may be the event to try at the next trial
		d.AskAt = nextTrial
	}
	return d
}

// recheckAt returns when to ask again about an event that is still being sent. The gaps grow, but stay well under
// have-for, so the application can't get the event and forget it between two checks.
func (r Rules) recheckAt(f *queue.Facts) time.Time {
	if f.QueuedAt.IsZero() {
		return r.after(0)
	}
	return r.after(min((r.Now.Sub(f.QueuedAt) / 8).Truncate(time.Minute), maxRecheck, r.For/4))
}

// after returns the time of the next check: wait from now, but at least the grace, and always after this round.
func (r Rules) after(wait time.Duration) time.Time {
	return r.Now.Add(max(wait, r.Grace, time.Microsecond))
}
