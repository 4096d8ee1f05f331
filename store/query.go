package store

import (
	"strings"
	"time"
)

// A Query picks stored events. Each field that is set narrows it.
type Query struct {
	Source  string
	IDs     []string
	Subject string
	// Types are globs, as in a [Filter].
	Types []string
	// Origin is "webhook" or "log".
	Origin string
	// Since is inclusive and Until exclusive. They go by the provider's time, or else the time of arrival.
	Since, Until time.Time
	// Dead picks the events that the hand-off gave up on.
	Dead bool
	// Latest keeps only the newest match of each subject, test messages aside.
	Latest bool
}

// where returns the query as a condition on the table events.
func (q Query) where() (condition string, args []any) {
	terms := []string{"true"}
	add := func(applies bool, term string, values ...any) {
		if applies {
			terms, args = append(terms, term), append(args, values...)
		}
	}
	add(q.Source != "" && q.Subject == "", `source = ?`, q.Source)
	add(q.Source != "" && q.Subject != "", `+source = ?`, q.Source) // the subject's index is far the narrower
	// The only index of IDs begins with the source.
	add(q.Source == "" && len(q.IDs) > 0, `source IN (`+allSources+`)`)
	add(len(q.IDs) > 0, `id IN (SELECT value FROM json_each(?))`, jsonArray(q.IDs))
	add(q.Subject != "", `subject = ?`, q.Subject)
	add(len(q.Types) > 0, `EXISTS (SELECT 1 FROM json_each(?) WHERE coalesce(events.type, '') GLOB value)`, globArray(q.Types))
	add(q.Origin != "", `origin = ?`, q.Origin)
	add(!q.Since.IsZero(), `sort_time >= ?`, q.Since.UnixMicro())
	add(!q.Until.IsZero(), `sort_time < ?`, q.Until.UnixMicro())
	add(q.Dead, `handoff = 'dead'`)
	condition = strings.Join(terms, " AND ")
	if q.Latest {
		condition = `seq IN (SELECT seq FROM (
			SELECT seq, row_number() OVER (PARTITION BY source, subject ORDER BY sort_time DESC, seq DESC) AS age
			FROM events WHERE ` + condition + ` AND test = 0 AND subject IS NOT NULL) WHERE age = 1)`
	}
	return condition, args
}

// allSources lists the sources that have events, with one step through the index for each.
const allSources = `WITH RECURSIVE found(name) AS (
		SELECT min(source) FROM events
		UNION ALL SELECT (SELECT min(source) FROM events WHERE source > name) FROM found WHERE name IS NOT NULL
	) SELECT name FROM found WHERE name IS NOT NULL`
