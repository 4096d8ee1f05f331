package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/reconcile/internal/confirm"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/audit"
)

// checkTypes refuses globs that match no stored event, because a mistyped one would make every audit pass.
func (a *Auditor) checkTypes(ctx context.Context, db *store.Store, types []string) error {
	var unmatched []string
	for _, glob := range types {
		if matching, err := db.Query().Types(ctx, glob); err != nil {
			return err
		} else if len(matching) == 0 {
			unmatched = append(unmatched, glob)
		}
	}
	switch globs := strings.Join(unmatched, ", "); {
	case len(unmatched) == 0:
	case len(unmatched) == len(types) && !a.Force:
		return fmt.Errorf("%w %q", ErrNoSuchType, globs)
	default:
		cmp.Or(a.Logger, slog.Default()).WarnContext(ctx, "the audit asks for a type that no stored event has; check its spelling", "type", globs)
	}
	return nil
}

// settleFilters works out which events the application should have, from the Dispatcher's filter or else the recorded one.
//
// The audit itself sends under the recorded settings. Recording its own could withdraw
// deliveries that are in use, queue all of history, or narrow later audits.
func (s *sourceAudit) settleFilters(ctx context.Context) (err error) {
	d, expects := &s.dispatcher, &s.result.Filter
	if s.recorded, err = d.queue().Destination(ctx); err != nil {
		return err
	}
	inUse := s.recorded.Filter
	if *expects = d.Filter; d.Filter.Since.IsZero() && !d.AllHistory {
		if *expects = inUse; len(d.Filter.Types)+len(d.Filter.ExceptTypes) > 0 {
			expects.Types, expects.ExceptTypes = d.Filter.Types, d.Filter.ExceptTypes
		}
	}
	*expects = expects.Following(inUse)
	d.Filter, d.AllHistory, d.Have = inUse, inUse.Since.IsZero() && !inUse.OnRequest, Have{}
	if r := s.recorded.Records; s.recorded.HasRecords() {
		d.Have = Have{Records: s.records, Name: r.Name, For: r.For, Grace: cmp.Or(r.Grace, -1), Key: r.Key}
	}
	s.rules.For = cmp.Or(s.rules.For, s.recorded.Records.For)
	s.rules.AnyType = s.Force || len(s.Types)+len(expects.Types) > 0
	return nil
}

func (s *sourceAudit) settleSpan(ctx context.Context) error {
	d, r, now := &s.dispatcher, &s.result, s.rules.Now
	if d.Parser != nil && !s.DryRun {
		if err := d.Store.Source(d.Source).ParseOutsideRows(ctx, d.Parser.Parse); err != nil {
			return err
		}
	}
	if !s.DryRun { // route first, so that events which are on their way have a delivery
		if err := d.queue().Route(ctx); err != nil {
			return err
		}
	}
	status, err := d.Store.Query().Status(ctx, d.Source)
	if err != nil {
		return err
	}
	r.WebhooksOnly = status.Retired || (!status.HasRuns && !slices.Contains(s.WithLog, d.Source))
	r.HasUnstored = status.HasUnstored()
	r.Since, r.Until = cmp.Or(s.Since, r.Filter.Since).UTC(), earlier(now.Add(-s.rules.Grace), s.Until).UTC()
	if remembers := confirm.Remembered(s.rules.For, now).UTC(); s.rules.For != 0 && s.rules.For != Forever && r.Since.Before(remembers) {
		r.Since = remembers
	}
	if first := status.Cursor.Since; !r.Since.IsZero() && r.Since.Before(first) { // nothing older was read
		r.Since = first
	}
	if synced := syncedUntil(status); !r.WebhooksOnly && synced.Before(r.Until) {
		r.Until, r.EndsAtLastSync = synced, true
	}
	if !r.Since.Before(r.Until) {
		r.Since, r.Until = time.Time{}, time.Time{}
	}
	s.scope = audit.Scope{Since: r.Since, Until: r.Until, Types: s.Types, Filter: r.Filter}
	s.scope.LastArrival, err = s.audits.LastArrival(ctx)
	return err
}

// earlier returns t, unless limit is set and comes before it.
func earlier(t, limit time.Time) time.Time {
	if !limit.IsZero() && limit.Before(t) {
		return limit
	}
	return t
}
