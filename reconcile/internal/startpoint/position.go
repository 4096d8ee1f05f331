package startpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/catchup/catchup/reconcile/internal/pager"
	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store/ingest"
)

// leastRetention is how long any log is assumed to keep an entry.
const leastRetention = time.Hour

// PageAfter returns the page that follows the cursor or a checkpoint.
//
// A log may refuse a position that it doesn't hold, serve nothing, or serve its first page. The error wraps
// [schema.ErrUnknownPosition] for all three, and [pager.ErrNoProgress] if it serves its first page whatever it is asked.
func (p *Probe) PageAfter(ctx context.Context, pages *pager.Pager, after ingest.Position) (schema.Page, error) {
	p.remind(after)
	page, err := pages.After(ctx, after.ID)
	switch {
	case err != nil || after.ID == "" || p.Traits.Positions == schema.Times:
		return page, err
	case p.Traits.Positions == schema.Tokens:
		return page, p.checkTokenNotExpired(ctx, after)
	case len(page.Entries) == 0 && p.Traits.Lenient && after.ID != p.Cursor.ID: // the log can't end at a checkpoint, as the cursor comes later
		return page, unknown(after)
	case len(page.Entries) == 0:
		return page, p.checkNotAgedOut(ctx, after)
	}
	return page, p.checkNotFirstPage(ctx, after, page)
}

func (p *Probe) remind(position ingest.Position) {
	if p.sameFingerprint() && !position.Time.IsZero() {
		p.Log.Remind(position.ID, position.Time)
	}
}

// checkNotAgedOut tells the end of a log from an empty answer for a position that has aged out.
func (p *Probe) checkNotAgedOut(ctx context.Context, position ingest.Position) error {
	overdue := p.mayHaveAgedOutUnread(time.Now())
	if (!p.Traits.Lenient && !overdue) || position.Time.IsZero() {
		return nil
	}
	oldest, err := p.Log.Page(ctx, "", 1)
	switch {
	case err != nil:
		return err
	case len(oldest.Entries) == 0 && overdue:
		return unknown(position)
	case len(oldest.Entries) == 0, oldest.Entries[0].ID == position.ID:
		return nil
	case !oldest.Entries[0].CreatedAt.After(position.Time) && p.keeps(position.Time, time.Now()):
		return nil
	}
	// The oldest entry may be misdated either way, so its time alone proves nothing.
	if reaches, err := p.reachesBackTo(ctx, oldest, position); err != nil || reaches {
		return err
	}
	return p.checkStartLeadsTo(ctx, position)
}

// reachesBackTo reports whether a page holds a position, or an entry that was read before it.
func (p *Probe) reachesBackTo(ctx context.Context, page schema.Page, position ingest.Position) (bool, error) {
	_, readBefore, err := p.Source.Overlap(ctx, page.Entries, position.Time)
	return pager.Holds(page, position.ID) || (readBefore && position.ID == p.Cursor.ID), err
}

// checkStartLeadsTo reads a little way into the log. The position is gone if the end, or a newer entry, comes before it.
func (p *Probe) checkStartLeadsTo(ctx context.Context, position ingest.Position) error {
	const pages, limit = 2, 20
	isNewer := func(e schema.Entry) bool { return e.CreatedAt.After(position.Time) }
	after := ""
	for range pages {
		page, err := p.Log.Page(ctx, after, min(limit, p.Traits.MaxLimit))
		if err != nil {
			return err
		}
		switch reaches, err := p.reachesBackTo(ctx, page, position); {
		case err != nil || reaches:
			return err
		case len(page.Entries) == 0 || slices.ContainsFunc(page.Entries, isNewer):
			return unknown(position)
		}
		after = page.End()
	}
	return nil
}

// HasEmptied reports whether every entry has aged out, the cursor's too. Such a log may answer for the cursor as if it held it.
func (p *Probe) HasEmptied(ctx context.Context) (bool, error) {
	if p.keeps(p.Cursor.Time, time.Now()) {
		return false, nil
	}
	oldest, err := p.Log.Page(ctx, "", 1)
	return err == nil && len(oldest.Entries) == 0, err
}

// checkTokenNotExpired looks at the log's oldest entry, as nothing in a page shows whether its token still stood for what it did.
func (p *Probe) checkTokenNotExpired(ctx context.Context, position ingest.Position) error {
	if !p.mayHaveAgedOutUnread(time.Now()) {
		return nil
	}
	oldest, err := p.Log.Page(ctx, "", 1)
	switch {
	case err != nil:
		return err
	case len(oldest.Entries) == 0 && oldest.Last && p.Traits.Retention > 0:
		return unknown(position)
	case len(oldest.Entries) > 0 && oldest.Entries[0].CreatedAt.After(position.Time):
		return p.checkStartLeadsTo(ctx, position)
	}
	return nil
}

// checkNotFirstPage spends a request on it only where the page is not what should follow the position.
func (p *Probe) checkNotFirstPage(ctx context.Context, after ingest.Position, page schema.Page) error {
	_, readBefore, err := p.Source.Overlap(ctx, page.Entries[:1], p.Cursor.Time)
	if err != nil {
		return err
	}
	readBefore = readBefore || p.Cursor.LeavesOut(page.Entries[0])
	holdsPosition := pager.Holds(page, after.ID)
	expected := readBefore || pager.Holds(page, p.Cursor.ID)
	if after.ID == p.Cursor.ID {
		expected = !readBefore && !p.mayHaveAgedOutUnread(time.Now())
	}
	if expected && !holdsPosition && p.sameFingerprint() {
		return nil
	}
	if oldest, err := p.isOldest(ctx, page); err != nil || !oldest {
		return err
	}
	ignored := holdsPosition
	if readBefore && !ignored {
		// A proxy that drops the query gets the first page even for an entry of that page.
		next, err := p.Log.Page(ctx, page.Entries[0].ID, 1)
		if err != nil {
			return err
		}
		ignored = pager.Holds(next, page.Entries[0].ID)
	}
	if ignored {
		return fmt.Errorf("%w: asked for what follows %q, it serves its oldest entries", pager.ErrNoProgress, after.ID)
	}
	return unknown(after)
}

// mayHaveAgedOutUnread reports whether an entry that follows the cursor has had time to come and go.
func (r Request) mayHaveAgedOutUnread(now time.Time) bool {
	return now.Sub(r.Cursor.CaughtUpAt) > leastRetention && !r.keeps(r.Cursor.CaughtUpAt, now) && !r.keeps(r.Cursor.Time, now)
}

func (p *Probe) holdsCursor(ctx context.Context) (bool, error) {
	if p.Traits.Lenient && !p.sameFingerprint() {
		return false, nil // its answer would prove nothing
	}
	if p.Traits.Positions != 0 {
		_, err := p.PageAfter(ctx, p.Pager, p.Cursor.Position)
		if errors.Is(err, schema.ErrUnknownPosition) {
			return false, nil
		}
		return err == nil, err
	}
	p.remind(p.Cursor.Position)
	page, err := p.Log.Page(ctx, p.Cursor.ID, 1)
	if err == nil && len(page.Entries) == 0 {
		err = p.checkNotAgedOut(ctx, p.Cursor.Position)
	}
	if errors.Is(err, schema.ErrUnknownPosition) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	ignored, err := p.isOldest(ctx, page)
	return err == nil && !ignored, err
}

// isOldest reports whether a page begins where the log does.
func (p *Probe) isOldest(ctx context.Context, page schema.Page) (bool, error) {
	if len(page.Entries) == 0 || page.Entries[0].ID == "" {
		return false, nil
	}
	oldest, err := p.Log.Page(ctx, "", 1)
	return err == nil && len(oldest.Entries) > 0 && oldest.Entries[0].ID == page.Entries[0].ID, err
}

func unknown(position ingest.Position) error {
	return fmt.Errorf("reading after %q: %w", position.ID, schema.ErrUnknownPosition)
}
