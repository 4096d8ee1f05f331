package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"time"

	"github.com/catchup/catchup/cmd/internal/atomicfile"
	"github.com/catchup/catchup/cmd/internal/exit"
	"github.com/catchup/catchup/schema/bom"
	"github.com/catchup/catchup/store"
	"github.com/catchup/catchup/store/query"
)

const followEvery = 200 * time.Millisecond

// follow prints events as they arrive. The position is saved after they are printed, so a kill may repeat some, and skips none.
func (a *app) follow(ctx context.Context, db *store.Store, q query.Query, cursorFile string) error {
	seen, resumed, err := readCursorFile(cursorFile)
	if err != nil {
		return exit.Usagef("--cursor-file %s: %w", cursorFile, err)
	}
	listing := a.console.Listing()
	for first := true; ; first = false {
		now, err := db.Query().Marks(ctx)
		if err != nil {
			return err
		}
		if first && !resumed && q.Since.IsZero() {
			seen = now
		} else if !first || resumed {
			q.Since = time.Time{} // --since only says where to begin; an old event that arrives later is still printed
		}
		if first || !maps.Equal(now, seen) {
			a.parseForLooking(ctx, db)
			err = db.Query().Arrivals(ctx, q, seen, now, func(r query.Record) error { return listing.Print(newEventReport(r)) })
			if flushErr := listing.Flush(); flushErr != nil { // even after an error, to print what was read
				return flushErr
			} else if err != nil {
				return err
			}
			if err := writeCursorFile(cursorFile, now); err != nil {
				return err
			}
			seen = now
		}
		if err := pause(ctx, followEvery); err != nil {
			return err
		}
	}
}

func readCursorFile(path string) (marks query.Marks, found bool, _ error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return marks, false, nil
	} else if err == nil {
		err = marks.UnmarshalText(bom.Trim(text))
	}
	return marks, true, err
}

func writeCursorFile(path string, marks query.Marks) error {
	text, err := marks.MarshalText()
	if path == "" || err != nil {
		return err
	}
	if err := atomicfile.Write(path, append(text, '\n'), 0o600); err != nil {
		return fmt.Errorf("--cursor-file: %w", err)
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
