package store

import (
	"fmt"
	"slices"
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

// isNarrow reports whether some index finds the matches faster than the order of time does.
func (q Query) isNarrow() bool { return len(q.IDs) > 0 || q.Subject != "" || q.Dead || q.Latest }

// timeTerm is the column of time, hidden from SQLite's planner where its index is the wrong one.
func (q Query) timeTerm() string {
	if q.isNarrow() {
		return "+sort_time"
	}
	return "sort_time"
}

// where returns the query as a condition on the table events.
func (q Query) where() (condition string, args []any) {
	terms := []string{"true"}
	add := func(applies bool, term string, values ...any) {
		if applies {
			terms, args = append(terms, term), append(args, values...)
		}
	}
	add(q.Source != "", `+source = ?`, q.Source)
	// The indexes of IDs and of the dead begin with the source.
	add(len(q.IDs) > 0 || q.Dead, `source IN (`+distinct("source")+`)`)
	add(len(q.IDs) > 0, `id IN (SELECT value FROM json_each(?))`, jsonArray(q.IDs))
	add(q.Subject != "", `subject = ?`, q.Subject)
	add(len(q.Types) > 0, `EXISTS (SELECT 1 FROM json_each(?) WHERE coalesce(events.type, '') GLOB value)`, globArray(q.Types))
	add(q.Origin != "", `origin = ?`, q.Origin)
	add(!q.Since.IsZero(), q.timeTerm()+` >= ?`, q.Since.UnixMicro())
	add(!q.Until.IsZero(), q.timeTerm()+` < ?`, q.Until.UnixMicro())
	add(q.Dead, `handoff = 'dead'`)
	add(q.Latest, `test = 0`)
	condition = strings.Join(terms, " AND ")
	if !q.Latest {
		return condition, args
	}
	return `seq IN (SELECT (
			SELECT seq FROM events WHERE subject = each.subject AND +source = each.source AND ` + condition + `
			ORDER BY +sort_time DESC, seq DESC LIMIT 1
		) FROM (SELECT DISTINCT source, subject FROM events WHERE ` + condition + `) AS each)`, slices.Concat(args, args)
}

// distinct is the query for the values of an indexed column of events, with one step through the index for each.
func distinct(column string) string {
	return fmt.Sprintf(`WITH RECURSIVE found(name) AS (
		SELECT min(%[1]s) FROM events
		UNION ALL SELECT (SELECT min(%[1]s) FROM events WHERE %[1]s > name) FROM found WHERE name IS NOT NULL
	) SELECT name FROM found WHERE name IS NOT NULL`, column)
}
