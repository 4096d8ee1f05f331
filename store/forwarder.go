package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Filter selects the events that go to the application. It never marks one as
// done, so a wider filter later sends the rest. No filter selects a test message.
type Filter struct {
	// Since is the provider's time of the oldest event to send. Zero means all of history.
	Since time.Time
	// Types are globs, in which * matches any text and ? one character. None means every type.
	Types []string
	// SkipDelivered leaves out what the provider's log calls delivered, unless a webhook brought it here.
	SkipDelivered bool
}

// selected is the condition that a Filter puts on events e.
const selected = `(NOT e.test AND e.payload IS NOT NULL AND +e.sort_time >= $2 AND coalesce(e.type, '') LIKE ANY($3)
	AND NOT ($4 AND e.missed AND e.log_status IS NOT DISTINCT FROM 'delivered'))`

// args returns the source as $1, the parameters of selected, and more from $5 on.
func (f Filter) args(source string, more ...any) []any {
	return append([]any{source, f.Since.UnixMicro(), globs(f.Types), f.SkipDelivered}, more...)
}

// A Forwarder is where a source's events go, and which of them.
type Forwarder struct {
	// Target names the application. It is logged, so it must hold no secret.
	Target string
	Filter
}

// String describes the forwarder. Two that do the same read the same.
func (f Forwarder) String() string {
	text := "to " + f.Target
	if !f.Since.IsZero() {
		text += " since " + f.Since.UTC().Truncate(time.Microsecond).Format(time.RFC3339Nano)
	}
	if len(f.Types) > 0 {
		text += fmt.Sprintf(", types %s", strings.Join(slices.Compact(slices.Sorted(slices.Values(f.Types))), " "))
	}
	if f.SkipDelivered {
		text += ", skipping the delivered"
	}
	return text
}

// Forwarder returns the last forwarder of source, or nil if none ever ran.
func (s *Store) Forwarder(ctx context.Context, source string) (last *Forwarder, err error) {
	err = s.query(ctx, func(row row) error {
		var types string
		last = &Forwarder{}
		if err := row.Scan(&last.Target, timeColumn{&last.Since}, &types, &last.SkipDelivered); err != nil {
			return err
		}
		return json.Unmarshal([]byte(types), &last.Types)
	}, `SELECT target, since, types, skip_delivered FROM forwarders WHERE source = $1`, source)
	return last, err
}

// SetForwarder records the forwarder of source.
func (s *Store) SetForwarder(ctx context.Context, source string, f Forwarder) error {
	return s.write(ctx, func(t *tx) error {
		return t.exec(`INSERT INTO forwarders (source, target, since, types, skip_delivered) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (source) DO UPDATE SET target = $2, since = $3, types = $4, skip_delivered = $5`,
			source, f.Target, stamp(f.Since), jsonArray(f.Types), f.SkipDelivered)
	})
}
