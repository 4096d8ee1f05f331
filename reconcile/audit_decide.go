package reconcile

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/catchup/catchup/reconcile/internal/confirm"
	"github.com/catchup/catchup/reconcile/internal/lists"
	"github.com/catchup/catchup/reconcile/internal/pager"
	"github.com/catchup/catchup/store/audit"
	"github.com/catchup/catchup/store/queue"
)

// listedInARow is how many events in a row a list must have, for it to begin there.
const listedInARow = 5

// plan applies the rules to the absent events, and fills in the result. It changes nothing.
func (s *sourceAudit) plan(ctx context.Context) (err error) {
	r := &s.result
	if s.types, err = s.dispatcher.queue().Types(ctx); err != nil {
		return err
	}
	if s.rules.List && s.Since.IsZero() && s.rules.For == 0 && len(s.found.Absent) > 0 {
		if err := s.findListStart(ctx); err != nil {
			return err
		}
	}
	var lacking lists.Lacking
	holds, err := s.decide(ctx, func(decisions []queue.Decision) error {
		for _, d := range decisions {
			switch {
			case d.State == queue.Ignored || d.State == queue.Cancelled:
				r.Dismissed++
				continue
			case d.Send && s.Resend && d.State == queue.Waiting:
				r.Waiting++
			case d.Send && s.Resend:
				r.Resent++
			}
			if lacking.Add(d.From); isDropped(d) {
				r.Dropped++
			}
			if d.State == queue.Accepted && !isDropped(d) {
				r.Accepted++
			}
		}
		return nil
	})
	r.Holds, r.EarlierLacking, r.Since = holds, len(s.found.Earlier), earlier(cmp.Or(r.Since, s.expected.First), r.Until)
	r.Lacking, r.LackingIDs, r.Types, r.Subjects, r.Pruned = lacking.Events, lacking.IDs, lacking.Types, lacking.Subjects(), lacking.Pruned
	r.Forgotten = len(s.confirmed)
	r.Expected = max(s.expected.Events-r.Forgotten-r.Dismissed, r.Lacking) // an erasure may have run between the two counts
	r.Had = r.Expected - r.Lacking
	usualGap := earlier(s.expected.Last, r.Until).Sub(s.expected.First) / time.Duration(max(s.expected.Events, 1))
	for _, run := range lacking.Runs(max(usualGap, 0)) {
		r.Runs = append(r.Runs, AuditRun(run))
	}
	return err
}

// isDropped reports whether an event was resent because it was lacking, was accepted,
// and is still absent. Another 2xx would then prove nothing.
func isDropped(d queue.Decision) bool {
	f := d.From
	if d.State == queue.Accepted { // have-grace has not passed yet
		return f.Lacked && f.Accepted > 1
	}
	return d.State != queue.Held && f.Accepted > 0 && f.Lacked && (f.State == queue.Accepted || f.State == queue.Lacking)
}

// decide applies the rules to the absent events, passes the decisions to use in batches, and returns the holds.
// The trial event of each unknown type comes last, because only then is the newest known.
func (s *sourceAudit) decide(ctx context.Context, use func([]queue.Decision) error) ([]queue.Hold, error) {
	judge, held := confirm.NewJudge(s.rules, map[string]queue.Type{}), map[queue.Hold]int{}
	candidates := map[string]queue.Decision{}
	pass := func(decisions []queue.Decision) error {
		for _, d := range decisions {
			if d.State == queue.Held {
				held[queue.Hold{Reason: d.Reason, Type: d.From.Type}]++
			}
		}
		return use(decisions)
	}
	for chunk := range slices.Chunk(s.found.Absent, confirm.Batch) {
		events, err := s.facts(ctx, slices.DeleteFunc(slices.Clone(chunk), func(seq int64) bool { return s.confirmed[seq] }))
		if err != nil {
			return nil, err
		}
		var decisions []queue.Decision
		for i := range events {
			f := &events[i]
			if f.State == queue.Confirmed && !f.QueuedAt.Before(s.rules.Now) && time.Until(f.QueuedAt) < pager.MaxSkew { // confirmed after this audit began, and not by a clock that was ahead
				continue
			}
			if _, known := judge.Types[f.Type]; !known {
				if judge.Types[f.Type], err = s.typeOf(ctx, f.Type); err != nil {
					return nil, err
				}
			}
			d := judge.Decide(f, false)
			if judge.IsNewest(f) {
				d, candidates[f.Type] = candidates[f.Type], d
			}
			if d.From != nil {
				decisions = append(decisions, d)
			}
		}
		if err := pass(decisions); err != nil {
			return nil, err
		}
	}
	for _, f := range judge.Trials() {
		candidates[f.Type] = judge.Decide(&f, false)
	}
	err := pass(slices.Collect(maps.Values(candidates)))
	return confirm.SortedHolds(held), err
}

func (s *sourceAudit) facts(ctx context.Context, seqs []int64) ([]queue.Facts, error) {
	events, err := s.dispatcher.queue().Facts(ctx, seqs)
	if err == nil && s.round != nil {
		err = s.round.ReadKeys(ctx, events)
	}
	return events, err
}

// typeOf returns what is known of a type. It counts as had if the application
// has any stored event of it, even outside the span.
func (s *sourceAudit) typeOf(ctx context.Context, name string) (t queue.Type, err error) {
	if t = s.types[name]; !t.Had && !s.rules.AnyType && !s.searched[name] {
		t.Had, err = s.audits.HasType(ctx, name, s.ids.Match)
		s.types[name], s.searched[name] = t, true
	}
	return t, err
}

// findListStart works out how far back the list goes, and which absent events before that were once confirmed, and so are
// merely forgotten. It skips resent events and ignored types, which say nothing of how far back the list goes.
func (s *sourceAudit) findListStart(ctx context.Context) error {
	var runStart, start time.Time
	run, longest, seen := 0, 0, 0
	err := s.audits.EachExpected(ctx, s.scope, 1000, func(events []queue.Facts) (bool, error) {
		for _, f := range events {
			present := s.ids.Match(f.ID)
			if t, err := s.typeOf(ctx, f.Type); err != nil {
				return false, err
			} else if (present && f.Requested) || (!t.Had && !s.rules.AnyType) {
				continue
			}
			if seen, run = seen+1, run+1; !present {
				run = 0
			} else if run == 1 {
				runStart = f.Time
			}
			if run > longest {
				longest, start = run, runStart
			}
			if run == listedInARow || run == seen {
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil || run == seen {
		return err
	}
	if !s.Force {
		s.rules.Remembers = cmp.Or(start, s.rules.Now)
		s.result.ListStart = start
	}
	if !start.IsZero() {
		s.confirmed, err = s.audits.Confirmed(ctx, s.found.Absent, start, s.Grace)
	}
	return err
}

// record saves what the audit found. It leaves the last audit standing if this one has no span, and so proves nothing.
func (s *sourceAudit) record(ctx context.Context) error {
	r, q := &s.result, s.dispatcher.queue()
	if s.DryRun || r.Until.IsZero() {
		return nil
	}
	// If the destination has records, leave confirming to the next round.
	// Confirming from a list could hide a restore from it.
	if !s.rules.List || !s.recorded.HasRecords() {
		if err := s.confirmPresent(ctx); err != nil {
			return err
		}
	}
	standing := s.found.Earlier
	_, err := s.decide(ctx, func(decisions []queue.Decision) error {
		var lacking, dropped []int64
		var changes []queue.Decision
		for _, d := range decisions {
			if isDropped(d) {
				dropped = append(dropped, d.From.Seq)
			} else if d.Send || d.State == queue.Lacking {
				lacking = append(lacking, d.From.Seq)
			}
			if d.Send || d.State == queue.Accepted {
				s.sent = append(s.sent, d.From.Seq)
			}
			if change, changed := s.changeFor(d); changed {
				changes = append(changes, change)
			}
		}
		standing = slices.Concat(standing, lacking, dropped)
		if err := s.audits.AddLacking(ctx, s.rules.Now, lacking, dropped); err != nil {
			return err
		}
		return q.Save(ctx, changes, s.rules.Now)
	})
	if err != nil {
		return err
	}
	var whole *queue.Filter
	if s.Since.IsZero() && s.rules.For == 0 && len(s.Types) == 0 {
		whole = &r.Filter
	}
	return s.audits.Record(ctx, audit.Summary{At: s.rules.Now, Since: r.Since, Until: r.Until, Expected: r.Expected, Lacking: r.Lacking}, whole, standing)
}

// changeFor returns the part of a decision to save. Without Resend, it queues nothing for sending.
func (s *sourceAudit) changeFor(d queue.Decision) (_ queue.Decision, changed bool) {
	from := d.From.State
	if s.rules.List && s.recorded.Records.Key != "" { // a list of IDs says nothing of the key
		d.AbsentAt = time.Time{}
	}
	switch {
	case d.Send && s.Resend:
		return d, from != queue.Waiting
	case d.State == queue.Lacking && s.recorded.HasRecords():
		return d, d.Moves()
	case d.Send || d.State == queue.Lacking:
		// Without records to ask again, the audit's entry in the lacking table is enough.
		isSettled := from == "" || from == queue.Accepted
		return s.rules.Lack(d.From), from == queue.Confirmed || (isSettled && s.recorded.HasRecords())
	}
	return d, d.Moves()
}

// confirmPresent confirms the events that the application has, so that they are no longer sent or held.
func (s *sourceAudit) confirmPresent(ctx context.Context) error {
	q := s.dispatcher.queue()
	seqs, err := s.audits.Unconfirmed(ctx, s.ids.Match)
	for chunk := range slices.Chunk(seqs, confirm.Batch) {
		var decisions []queue.Decision
		events, err := s.facts(ctx, chunk)
		for i := range events {
			decisions = append(decisions, s.rules.Decide(&events[i], true, queue.Type{}))
		}
		if err == nil {
			err = q.Save(ctx, decisions, s.rules.Now)
		}
		if err != nil {
			return err
		}
	}
	return err
}
