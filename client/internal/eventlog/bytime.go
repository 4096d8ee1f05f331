package eventlog

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/catchup/catchup/schema"
)

// maxReadings is how many readings may be under way at once. One that is dropped begins again from its time.
const maxReadings = 4

// A Reading returns one page after another, oldest first, and with each the time up to which the log has then been read.
type Reading func(ctx context.Context, limit int) (page schema.Page, reached time.Time, _ error)

// ByTime keeps the place in a log whose positions are [schema.Times].
//
// A position is "TIME" or "TIME~MARK". A later run uses only the time, and so reads that time's entries again.
// Within a run, the mark names the reading to continue, so any number of entries may share one time.
type ByTime struct {
	mu       sync.Mutex
	readings []markedReading
}

type markedReading struct {
	position string
	read     Reading
}

// Page returns what follows a position. Begin starts a reading that has all the entries from a time on, or from the start if that is zero.
func (b *ByTime) Page(ctx context.Context, after string, limit int, begin func(at time.Time) Reading) (schema.Page, error) {
	written, _, _ := strings.Cut(after, "~")
	at, err := time.Parse(time.RFC3339Nano, written)
	if (err != nil && after != "") || at.After(time.Now()) {
		return schema.Page{}, Unknown(after)
	}
	read := b.take(after)
	if read == nil {
		read = begin(at)
	}
	page, reached, err := read(ctx, limit)
	if err != nil {
		if errors.Is(err, schema.ErrPageTooLarge) && after != written && limit > 1 {
			b.keep(after, read) // for the next try, with a lower limit
		}
		return schema.Page{}, err
	}
	if reached.After(at) {
		at = reached
	}
	page.Next = at.UTC().Format(time.RFC3339Nano)
	if !page.Last {
		page.Next += "~" + strings.ToLower(rand.Text()[:8])
		b.keep(page.Next, read)
	} else if after == "" && len(page.Entries) == 0 {
		page.Next = ""
	}
	return page, nil
}

func (b *ByTime) keep(position string, read Reading) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readings = append(slices.Delete(b.readings, 0, max(len(b.readings)+1-maxReadings, 0)), markedReading{position, read})
}

func (b *ByTime) take(position string) (read Reading) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := slices.IndexFunc(b.readings, func(r markedReading) bool { return r.position == position }); at >= 0 {
		read = b.readings[at].read
		b.readings = slices.Delete(b.readings, at, at+1)
	}
	return read
}

// Reached returns the time of the last entry that has one, and isn't dated ahead. Going by such a date would skip what comes before it.
func Reached(entries []schema.Entry) time.Time {
	now := time.Now()
	for _, entry := range slices.Backward(entries) {
		if IsBy(entry, now) {
			return entry.CreatedAt
		}
	}
	return time.Time{}
}

// IsBy reports whether an entry has a time, and it is no later than at.
func IsBy(entry schema.Entry, at time.Time) bool {
	return !entry.CreatedAt.IsZero() && !entry.CreatedAt.After(at)
}

// Gone returns the error for a time that the log no longer reaches back to.
func Gone(at time.Time) error { return Unknown(at.UTC().Format(time.RFC3339Nano)) }
