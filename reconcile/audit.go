package reconcile

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/reconcile/internal/confirm"
	"github.com/catchup/catchup/reconcile/internal/lists"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/audit"
	"github.com/catchup/catchup/store/queue"
)

// After one of these errors an audit sends nothing, and records only that it was refused.
var (
	// ErrDoubtfulList means that the list looks like a failed export.
	ErrDoubtfulList = errors.New("the list of IDs looks wrong")
	// ErrAmbiguousList means that audited sources share IDs, so that the application may have one's event and lack another's.
	ErrAmbiguousList = errors.New("the list can't tell which source its IDs belong to")
	// ErrNoSuchType means that nothing would be checked, as none of [Auditor.Types], or none of the destination's, matches a stored event.
	ErrNoSuchType = errors.New("no stored event has a type that matches")
)

// ErrListTooLong means that a list has more different IDs than an audit can hold.
var ErrListTooLong = lists.ErrTooMany

// ErrNoList means that an audit has neither a list nor records to ask.
var ErrNoList = errors.New("there is nothing to compare the events with")

// An Auditor compares the stored events with the IDs that an application says it has handled.
type Auditor struct {
	// Dispatchers has one for each source, all on the same database. Each names the destination to audit, and its
	// filter says which events that should have. With no filter, the destination's recorded one is used. The Handler
	// is optional: without it, sending is left to a process that is forwarding.
	Dispatchers []*Dispatcher
	// WithLog names the sources that are meant to be synced. They aren't checked until a sync has succeeded. A
	// source that isn't named here and was never synced is assumed to have only webhooks.
	WithLog []string

	// Since and Until bound the span, by the provider's times. Zero means the filter's Since, and
	// now. The span begins no earlier than the Dispatcher's Have.For ago.
	Since, Until time.Time
	// Grace leaves the newest events out of an audit against a list, as they may be on
	// their way. An audit against records uses Have.Grace.
	Grace time.Duration
	// Types are globs that narrow the audit further.
	Types []string

	// Resend sends the lacking events, except those that are held, wait for a retry, or were accepted twice.
	Resend bool
	// Force goes ahead where the audit would end with [ErrDoubtfulList], [ErrAmbiguousList] or [ErrNoSuchType], and holds no event for its age or type.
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
	records    Records
	scope      audit.Scope
	rules      confirm.Rules

	// ids are the IDs that the application has. round is nil if they come from a list.
	ids      *lists.IDs
	round    *confirm.Round
	expected audit.Count
	found    audit.Comparison
	// types holds what is known of each event type. searched marks the types that were looked for in ids.
	types    map[string]queue.Type
	searched map[string]bool
	// confirmed holds the absent events that the application once had, and has merely forgotten.
	confirmed map[int64]bool
	// sent has the lacking events that are on their way, or were just accepted.
	sent   []int64
	result AuditResult
}

// Audit reads the IDs that the application has, compares them with the stored events, records the result
// and, with Resend, sends what is lacking. With a nil list it asks each Dispatcher's records. Lacking
// events and failed attempts are reported in the results, not as errors.
func (a *Auditor) Audit(ctx context.Context, have iter.Seq2[string, error]) ([]AuditResult, error) {
	if len(a.Dispatchers) == 0 || slices.ContainsFunc(a.Dispatchers, func(d *Dispatcher) bool { return d.Source == "" || d.Store == nil }) {
		return nil, errors.New("an Auditor needs Dispatchers, each with a Source and a Store")
	}
	if have == nil && slices.ContainsFunc(a.Dispatchers, func(d *Dispatcher) bool { return d.Have.Records == nil }) {
		return nil, ErrNoList
	}
	audits, err := a.compare(ctx, have)
	if err != nil {
		return nil, a.recordRefusal(ctx, err)
	}
	for _, s := range audits {
		if err := s.record(ctx); err != nil {
			return nil, err
		}
	}
	if a.Resend && !a.DryRun {
		err = resendAll(ctx, audits)
	}
	var results []AuditResult
	for _, s := range audits {
		s.result.Verdict = s.result.verdict(a.Resend && !a.DryRun)
		results = append(results, s.result)
	}
	return results, err
}

// compare finds out what each source's audit would do, and whether it can be trusted.
func (a *Auditor) compare(ctx context.Context, list iter.Seq2[string, error]) (audits []*sourceAudit, err error) {
	began := time.Now().Truncate(time.Microsecond) // the list may be slow to come, and is no newer than this
	if audits, err = a.prepare(ctx, began, list != nil); err != nil {
		return nil, err
	}
	// Counting takes about as long as all the rest, so it runs meanwhile.
	ctx, cancel := context.WithCancel(ctx)
	var counting errgroup.Group
	defer func() { cancel(); _ = counting.Wait() }()
	toCount := audits // a return writes to audits while the count may still be running
	counting.Go(func() (err error) {
		for _, s := range toCount {
			if s.expected, err = s.audits.Count(ctx, s.scope); err != nil {
				break
			}
		}
		return err
	})
	counted := 0
	progress := func() {
		if counted++; a.Progress != nil && counted%4096 == 0 {
			a.Progress(counted)
		}
	}
	var ids *lists.IDs
	has := func(id string) bool { progress(); return ids.Match(id) }
	for i, s := range audits {
		if list == nil {
			ids, err = lists.ReadIDs(s.askRecords(ctx), progress)
		} else if i == 0 {
			ids, err = lists.ReadIDs(list, progress)
		}
		if err != nil {
			return nil, err
		}
		s.ids = ids
		if s.found, err = s.audits.Compare(ctx, s.scope, has); err != nil {
			return nil, err
		}
	}
	ambiguous := ids.Rematched
	if list != nil {
		err = matchOtherSources(ctx, audits, has)
	}
	if err == nil {
		err = counting.Wait()
	}
	for _, s := range audits {
		if err == nil {
			s.result.Unknown, err = ids.Unmatched(), s.plan(ctx)
		}
	}
	if err == nil && list != nil && !a.Force {
		err = a.checkList(ids, ambiguous, audits)
	}
	return audits, err
}

func (a *Auditor) prepare(ctx context.Context, now time.Time, isList bool) (audits []*sourceAudit, _ error) {
	var filtered []string
	for _, d := range a.Dispatchers {
		s := &sourceAudit{Auditor: a, dispatcher: *d, audits: d.Store.Audits(d.Source, d.destination()), result: AuditResult{Source: d.Source, Destination: d.destination()}}
		s.records, s.searched = d.Have.Records, map[string]bool{}
		s.rules = confirm.Rules{Now: now, Records: d.Have.settings(d.destination()), Audit: true, Force: a.Force, List: isList}
		if isList {
			s.rules.Records = queue.Records{For: d.Have.For, Grace: a.Grace}
		}
		for _, step := range []func(context.Context) error{s.settleFilters, s.checkResend, s.settleSpan} {
			if err := step(ctx); err != nil {
				return nil, err
			}
		}
		audits, filtered = append(audits, s), append(filtered, s.result.Filter.Types...)
	}
	if err := a.checkTypes(ctx, a.Dispatchers[0].Store, a.Types); err != nil {
		return nil, err
	}
	return audits, a.checkTypes(ctx, a.Dispatchers[0].Store, slices.Compact(slices.Sorted(slices.Values(filtered))))
}

// askRecords lists the IDs of the span's events that the records have.
func (s *sourceAudit) askRecords(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		d := &s.dispatcher
		checker := confirm.Checker{Queue: d.queue(), Settings: queue.Settings{Filter: s.recorded.Filter, Records: s.rules.Records}, Have: s.records.Have}
		var err error
		// Check for a restore first. Otherwise the events that this audit confirms would
		// become the most recent, and later rounds would miss the loss.
		if s.round, err = checker.Begin(ctx, s.DryRun || !s.recorded.HasRecords()); err == nil {
			err = s.round.SaveKeys(ctx)
		}
		if err == nil {
			err = s.audits.EachExpected(ctx, s.scope, confirm.Batch, func(events []queue.Facts) (bool, error) {
				var present []bool
				var err error
				if s.rules.Key != "" { // the full facts are needed to tell which keys are shared
					events, err = d.queue().Facts(ctx, queue.Seqs(events))
				}
				if err == nil {
					present, err = s.round.Has(ctx, events)
				}
				for i := range present {
					if present[i] && !yield(events[i].ID, nil) {
						return false, nil
					}
				}
				return true, err
			})
		}
		if err != nil {
			yield("", err)
		}
	}
}

// matchOtherSources matches the IDs of the sources that aren't audited, so that they don't count as unknown.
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

// checkList refuses a list that looks like a failed export, which would flood the
// application, or whose IDs could belong to several sources.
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
		if r := s.result; r.Resent+r.Waiting > r.Had {
			return fmt.Errorf("%w: it lacks %d of the %d events of %s, which is more than half", ErrDoubtfulList, r.Resent+r.Waiting, r.Resent+r.Waiting+r.Had, r.Source)
		}
	}
	return nil
}

// recordRefusal raises a notice, because an audit on a timer has nobody to read its error. It returns that error.
func (a *Auditor) recordRefusal(ctx context.Context, refusal error) error {
	if a.DryRun || errors.Is(refusal, store.ErrStorage) || errors.Is(ctx.Err(), context.Canceled) {
		return refusal
	}
	for _, d := range a.Dispatchers {
		if err := d.queue().SetUnchecked(context.WithoutCancel(ctx), true, refusal.Error()); err != nil {
			return errors.Join(refusal, err)
		}
	}
	return refusal
}
