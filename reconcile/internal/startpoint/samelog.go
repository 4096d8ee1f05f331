package startpoint

import (
	"context"
	"errors"
	"time"

	"github.com/catchup/catchup/reconcile/internal/pager"
	"github.com/catchup/catchup/reconcile/internal/payload"
	"github.com/catchup/catchup/schema"
)

// fewestReceived is how many of a page's events must have come by webhook, besides half of them, to vouch for its log.
const fewestReceived = 3

// IsSameLog looks for anything that ties the log to the cursor's, cheapest first. The page is one that it served, or empty.
func (p *Probe) IsSameLog(ctx context.Context, page schema.Page) (bool, error) {
	if p.sameFingerprint() {
		return true, nil
	}
	if overlap, err := p.overlap(ctx, page.Entries); err != nil || overlap.showsSameLog() {
		return overlap.showsSameLog(), err
	}
	if held, err := p.holdsCursor(ctx); err != nil || held {
		return held, err
	}
	if oldest, err := p.fetchOldest(ctx); err != nil || oldest.Overlap.showsSameLog() || !p.Traits.Lenient {
		return oldest.Overlap.showsSameLog(), err
	}
	return p.servesReadEntries(ctx)
}

// servesReadEntries asks a lenient log, whose oldest entries may never have been read, for those that follow a checkpoint.
func (p *Probe) servesReadEntries(ctx context.Context) (bool, error) {
	checkpoints, err := p.Source.CheckpointsBefore(ctx, p.Cursor.Time.Add(-time.Microsecond), 1)
	if err != nil || len(checkpoints) == 0 {
		return false, err
	}
	page, err := pager.New(p.Log, 0).After(ctx, checkpoints[0].ID)
	if errors.Is(err, schema.ErrUnknownPosition) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	overlap, err := p.overlap(ctx, page.Entries)
	return overlap.ReadBefore, err
}

func (o Overlap) showsSameLog() bool { return o.ReadBefore || o.Received }

func (p *Probe) overlap(ctx context.Context, entries []schema.Entry) (o Overlap, _ error) {
	if p.Traits.Exact && !p.sameFingerprint() {
		return o, nil
	}
	stored, readBefore, err := p.Source.Overlap(ctx, entries, p.Cursor.Time)
	if o.ReadBefore = readBefore; err == nil && stored && !readBefore && !p.sameFingerprint() {
		o.Received, err = p.wereReceived(ctx, entries)
	}
	return o, err
}

// wereReceived reports whether the entries' webhooks came here as a rule, and in the same mode as the cursor's event.
// One that strayed in, as a test event does at a live endpoint, says nothing about the log.
func (p *Probe) wereReceived(ctx context.Context, entries []schema.Entry) (bool, error) {
	copies, err := p.Source.Copies(ctx, append([]schema.Entry{{Event: schema.Event{ID: p.Cursor.ID}}}, entries...))
	if err != nil {
		return false, err
	}
	mode, received := payload.Member(copies[0].Payload, p.Traits.ModeMember), 0
	for i, entry := range entries {
		if copies[i+1].Stored && (mode == "" || payload.Member(entry.Payload, p.Traits.ModeMember) == mode) {
			received++
		}
	}
	return received >= fewestReceived && 2*received >= len(entries), nil
}
