package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/catchup/catchup/reconcile/internal/lists"
	"github.com/catchup/catchup/store/audit"
	"github.com/catchup/catchup/store/queue"
)

// With these an audit stops before it records or sends anything.
var (
	// ErrDoubtfulList means that the list looks like a failed export.
	ErrDoubtfulList = errors.New("the list of IDs looks wrong")
	// ErrAmbiguousList means that audited sources share IDs, so that the application may have one's event and lack another's.
	ErrAmbiguousList = errors.New("the list can't tell which source its IDs belong to")
	// ErrNoSuchType means that nothing would be checked, as none of [Auditor.Types] matches a stored event.
	ErrNoSuchType = errors.New("no stored event has a type that matches")
)

// An Auditor compares the stored events with the IDs that an application says it has handled.
type Auditor struct {
	// Dispatchers has one for each source, all on the same database. Each says which destination is
	// audited and, by its filter, what that should have. With no filter, the destination's recorded one counts.
	// One that only says that needs no Handler, and then leaves any sending to a process that is forwarding.
	Dispatchers []*Dispatcher
	// WithLog names sources that are meant to be synced. Nothing of theirs is checked until a sync has
	// succeeded. Without it, a source that no sync was ever begun for passes for one that has only webhooks.
	WithLog []string

	// Since and Until bound the span, by the provider's times. Zero means the filter's Since, and now.
	Since, Until time.Time
	// Grace ends the span this long before now at the latest, as newer events may be on their way.
	Grace time.Duration
	// Types are globs that narrow the audit further.
	Types []string

	// Resend sends the lacking events, but for those that wait for a retry.
	Resend bool
	// Force goes ahead where the audit would end with [ErrDoubtfulList], [ErrAmbiguousList] or [ErrNoSuchType].
	Force bool
	// DryRun records and sends nothing.
	DryRun bool
	// Progress, unless nil, is told now and then how many IDs have been read and compared.
	Progress func(ids int)
	// Logger takes warnings. Nil means [slog.Default].
	Logger *slog.Logger
}

// A sourceAudit is one source's part of an audit.
type sourceAudit struct {
	*Auditor
	dispatcher Dispatcher
	audits     audit.Audits
	recorded   queue.Destination
	lacking    lists.Lacking
	earlier    []int64
	result     AuditResult
}

// Audit reads the IDs that the application has, compares, records the result and, with Resend, sends what is lacking.
// Lacking events and failed attempts are no errors of Audit's: the results tell of them.
func (a *Auditor) Audit(ctx context.Context, have iter.Seq2[string, error]) ([]AuditResult, error) {
	began := time.Now() // the list may be slow to come, and is no newer than this
	audits, err := a.prepare(ctx, began)
	if err != nil {
		return nil, err
	}
	counted := 0
	progress := func() {
		if counted++; a.Progress != nil && counted%4096 == 0 {
			a.Progress(counted)
		}
	}
	ids, err := lists.ReadIDs(have, progress)
	if err != nil {
		return nil, err
	}
	has := func(id string) bool { progress(); return ids.Match(id) }
	for _, s := range audits {
		if err := s.compare(ctx, has); err != nil {
			return nil, err
		}
	}
	ambiguous := ids.Rematched
	if err := matchOtherSources(ctx, audits, has); err != nil {
		return nil, err
	}
	if err := a.checkList(ids, ambiguous, audits); err != nil && !a.Force {
		return nil, err
	}
	for _, s := range audits {
		if err := s.record(ctx, began); err != nil {
			return nil, err
		}
	}
	if a.Resend {
		err = resendAll(ctx, audits)
	}
	var results []AuditResult
	for _, s := range audits {
		s.result.Unknown, s.result.Verdict = ids.Unmatched(), s.result.verdict(a.Resend && !a.DryRun)
		results = append(results, s.result)
	}
	return results, err
}

func (a *Auditor) prepare(ctx context.Context, now time.Time) (audits []*sourceAudit, _ error) {
	if len(a.Dispatchers) == 0 || slices.ContainsFunc(a.Dispatchers, func(d *Dispatcher) bool { return d.Source == "" || d.Store == nil }) {
		return nil, errors.New("an Auditor needs Dispatchers, each with a Source and a Store")
	}
	if err := a.checkTypes(ctx, a.Dispatchers[0].Store); err != nil {
		return nil, err
	}
	for _, d := range a.Dispatchers {
		s := &sourceAudit{Auditor: a, dispatcher: *d, audits: d.Store.Audits(d.Source, d.destination()), result: AuditResult{Source: d.Source, Destination: d.destination()}}
		if err := s.settleFilters(ctx); err != nil {
			return nil, err
		}
		if err := s.checkResend(ctx); err != nil {
			return nil, err
		}
		if err := s.settleSpan(ctx, now); err != nil {
			return nil, err
		}
		audits = append(audits, s)
	}
	return audits, nil
}

// matchOtherSources goes through the sources that aren't audited, or their IDs would count as unknown.
func matchOtherSources(ctx context.Context, audits []*sourceAudit, has func(id string) bool) error {
	db := audits[0].dispatcher.Store
	sources, err := db.Query().Sources(ctx)
	for _, source := range sources {
		if err == nil && !slices.ContainsFunc(audits, func(s *sourceAudit) bool { return s.result.Source == source }) {
			err = db.Audits(source, queue.Default).EachID(ctx, func(id string, _ int64) { has(id) })
		}
	}
	return err
}

func (s *sourceAudit) compare(ctx context.Context, has func(id string) bool) error {
	r, l := &s.result, &s.lacking
	c, err := s.audits.Compare(ctx, audit.Scope{Since: r.Since, Until: r.Until, Types: s.Types, Filter: r.Filter}, has, l.Add)
	r.Since, r.EarlierLacking, s.earlier = earlier(cmp.Or(r.Since, c.First), r.Until), len(c.Earlier), c.Earlier
	r.Lacking, r.LackingIDs, r.Types, r.Subjects, r.Pruned = len(l.Seqs), l.IDs, l.Types, l.Subjects(), l.Pruned
	r.Expected = max(c.Expected, r.Lacking) // an erasure may have come between the two
	r.Had = r.Expected - r.Lacking
	usualGap := earlier(c.Last, r.Until).Sub(c.First) / time.Duration(max(r.Expected, 1))
	for _, run := range l.Runs(max(usualGap, 0)) {
		r.Runs = append(r.Runs, AuditRun(run))
	}
	return err
}

// checkList keeps a failed export from flooding the application, and one source's event from standing in for another's.
func (a *Auditor) checkList(ids *lists.IDs, ambiguous int, audits []*sourceAudit) error {
	switch ids.Len() {
	case 0:
		return fmt.Errorf("%w: it is empty", ErrDoubtfulList)
	case ids.Unmatched():
		return fmt.Errorf("%w: it holds no ID of a stored event", ErrDoubtfulList)
	}
	if ambiguous > 0 {
		return fmt.Errorf("%w: more than one source has stored %d of them", ErrAmbiguousList, ambiguous)
	}
	for _, s := range audits {
		if r := s.result; a.Resend && r.Lacking > r.Had {
			return fmt.Errorf("%w: it lacks %d of the %d events of %s, which is more than half", ErrDoubtfulList, r.Lacking, r.Expected, r.Source)
		}
	}
	return nil
}

// record leaves the last audit standing if this one has no span, and so proves nothing.
func (s *sourceAudit) record(ctx context.Context, at time.Time) error {
	r := &s.result
	if s.DryRun || r.Until.IsZero() {
		return nil
	}
	latest := audit.Summary{At: at, Since: r.Since, Until: r.Until, Expected: r.Expected, Lacking: r.Lacking}
	return s.audits.Record(ctx, latest, slices.Concat(s.lacking.Seqs, s.earlier))
}
