package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/catchup/catchup/schema"
	"github.com/catchup/catchup/store"
)

// ErrUnknownAfter means that the log doesn't hold the ID given as [SyncOptions.After].
var ErrUnknownAfter = errors.New("the log holds no such entry")

// lookbackTries is how many remembered positions a lookback tries before it reads from the start.
const lookbackTries = 3

// An opening is a run's first page, from a log that is known to be the right one.
type opening struct {
	after store.Position
	page  schema.Page
	// restart makes this reading replace the cursor and the trail.
	restart bool
	gap     *store.Gap
	// forget lists remembered positions that turned out to be gone.
	forget []string
	// until, unless empty, is an entry at which the reading stops.
	until string
}

// open decides where the run starts, and fetches the page there.
func (r *run) open(ctx context.Context) (opening, error) {
	switch {
	case r.options.After != "":
		return r.openAfter(ctx)
	case r.cursor.ID == "":
		start, err := r.openAt(ctx, store.Position{})
		start.restart = true
		return start, err
	case r.cursor.Scope != r.traits.Scope:
		return r.openNewScope(ctx)
	case r.options.FromStart:
		return r.openAtStart(ctx)
	case r.Lookback > 0 && !r.lookBackLast:
		return r.openEarlier(ctx, r.cursor.Time)
	}
	start, err := r.openAt(ctx, r.cursor.Position)
	if errors.Is(err, schema.ErrUnknownPosition) {
		return r.recoverLostCursor(ctx)
	} else if err != nil {
		return start, err
	}
	return r.checkAnswered(ctx, start)
}

func (r *run) openAt(ctx context.Context, position store.Position) (opening, error) {
	page, err := r.pager.after(ctx, position.ID)
	return opening{after: position, page: page}, err
}

// openEarlier starts at a remembered position that is older than at by the lookback.
func (r *run) openEarlier(ctx context.Context, at time.Time) (opening, error) {
	positions, err := r.Store.PositionsBefore(ctx, r.Source, at.Add(-r.Lookback), lookbackTries)
	if err != nil {
		return opening{}, err
	}
	var gone []string
	for _, position := range positions {
		start, err := r.openAt(ctx, position)
		if err == nil && !r.sameFingerprint() {
			start, err = r.checkAnswered(ctx, start)
		}
		if !errors.Is(err, schema.ErrUnknownPosition) {
			start.forget = gone
			return start, err
		}
		gone = append(gone, position.ID)
	}
	start, err := r.openAtStart(ctx)
	start.forget = gone
	return start, err
}

// openAtStart begins a re-read, which must not paper over a lost cursor.
func (r *run) openAtStart(ctx context.Context) (opening, error) {
	start, err := r.openAt(ctx, store.Position{})
	if err != nil {
		return start, err
	}
	known, err := r.recognise(ctx, start.page)
	if err != nil || known.readBefore {
		return start, err
	}
	if held, err := r.holdsCursor(ctx); err != nil || held {
		return start, err
	}
	return r.replaceCursor(ctx, start, known)
}

// openNewScope takes the cursor back to the start: what is asked for now may lie unread behind it.
func (r *run) openNewScope(ctx context.Context) (opening, error) {
	r.logger.InfoContext(ctx, "what is fetched has changed, so the log is read from its start", "was", r.cursor.Scope, "now", r.traits.Scope)
	start, err := r.openAt(ctx, store.Position{})
	if err != nil {
		return start, err
	}
	known, err := r.recognise(ctx, start.page)
	if err != nil {
		return start, err
	}
	// Its oldest entries may all be of a new kind, and then only their time shows how far back the log reaches.
	if entries := start.page.Entries; len(entries) > 0 && r.sameFingerprint() && !entries[0].CreatedAt.After(r.cursor.Time) {
		known.readBefore = true
	}
	return r.replaceCursor(ctx, start, known)
}

func (r *run) openAfter(ctx context.Context) (opening, error) {
	start, err := r.openAt(ctx, store.Position{ID: r.options.After})
	if errors.Is(err, schema.ErrUnknownPosition) {
		return start, fmt.Errorf("reading after %q: %w", r.options.After, ErrUnknownAfter)
	}
	if err != nil || r.cursor.ID == "" {
		start.restart = true
		return start, err
	}
	if same, err := r.isSameLog(ctx, start.page); err != nil || same {
		return start, err
	}
	return r.replaceCursor(ctx, start, acquaintance{})
}
