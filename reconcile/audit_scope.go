package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/catchup/catchup/store"
)

// checkTypes keeps a mistyped glob from passing every audit.
func (a *Auditor) checkTypes(ctx context.Context, db *store.Store) error {
	var unmatched []string
	for _, glob := range a.Types {
		if matching, err := db.Query().Types(ctx, glob); err != nil {
			return err
		} else if len(matching) == 0 {
			unmatched = append(unmatched, glob)
		}
	}
	switch globs := strings.Join(unmatched, ", "); {
	case len(unmatched) == 0:
	case len(unmatched) == len(a.Types) && !a.Force:
		return fmt.Errorf("%w %q", ErrNoSuchType, globs)
	default:
		cmp.Or(a.Logger, slog.Default()).WarnContext(ctx, "the audit asks for a type that no stored event has; check its spelling", "type", globs)
	}
	return nil
}

// settleFilters works out what the application should have: what the Dispatcher's filter says, and else the recorded one.
//
// An audit sends under the recorded filter, or only on request. To record its own would withdraw
// deliveries that are in use, or queue all of history, or narrow the audits after it.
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
	d.Filter, d.AllHistory = inUse, inUse.Since.IsZero() && !inUse.OnRequest
	return nil
}

func (s *sourceAudit) settleSpan(ctx context.Context, now time.Time) error {
	d, r := &s.dispatcher, &s.result
	if d.Parser != nil && !s.DryRun {
		if err := d.Store.Source(d.Source).ParseOutsideRows(ctx, d.Parser.Parse); err != nil {
			return err
		}
	}
	status, err := d.Store.Query().Status(ctx, d.Source)
	if err != nil {
		return err
	}
	r.WebhooksOnly = status.Retired || (!status.HasRuns && !slices.Contains(s.WithLog, d.Source))
	r.HasUnstored = len(status.Gaps)+status.Quarantined > 0
	r.Since, r.Until = cmp.Or(s.Since, r.Filter.Since).UTC(), earlier(now.Add(-s.Grace), s.Until).UTC()
	// A sync vouches for the time at which it began: an event may have come between its last page and its end.
	if synced := earlier(status.LastSuccess, status.Cursor.CaughtUpAt); !r.WebhooksOnly && synced.Before(r.Until) {
		r.Until, r.EndsAtLastSync = synced, true
	}
	if !r.Since.Before(r.Until) {
		r.Since, r.Until = time.Time{}, time.Time{}
	}
	return nil
}

// earlier returns t, unless limit is set and comes before it.
func earlier(t, limit time.Time) time.Time {
	if !limit.IsZero() && limit.Before(t) {
		return limit
	}
	return t
}
