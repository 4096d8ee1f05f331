package store

import (
	"fmt"
	"strconv"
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
	// Dead picks the events that the hand-off gave up on, and Waiting those that await a retry. Together they pick both kinds.
	Dead, Waiting bool
	// Latest keeps only the newest match of each subject, test messages aside.
	Latest bool
}

// isNarrow reports whether some index finds the matches faster than the order of time does.
func (q Query) isNarrow() bool {
	return len(q.IDs) > 0 || q.Subject != "" || q.Dead || q.Waiting || q.Latest
}

// timeTerm is the column of time, hidden from the planner where its index is the wrong one.
func (q Query) timeTerm() string {
	if q.isNarrow() {
		return "+sort_time"
	}
	return "sort_time"
}

// parameters are those of a query that is being put together.
type parameters []any

// add returns the placeholder for a value.
func (p *parameters) add(value any) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}

// where returns the query as a condition on events e.
func (q Query) where(args *parameters) string {
	terms := []string{"true"}
	add := func(applies bool, term string, value any) {
		if applies && value == nil {
			terms = append(terms, term)
		} else if applies {
			terms = append(terms, fmt.Sprintf(term, args.add(value)))
		}
	}
	add(q.Source != "", `+source = %s`, q.Source)
	// The indexes of IDs and of the dead begin with the source.
	anySource := `source IN (` + distinct("source") + `)`
	add(len(q.IDs) > 0, anySource, nil)
	add(len(q.IDs) > 0, `id = ANY(%s)`, q.IDs)
	add(q.Subject != "", `subject = %s`, label(q.Subject))
	add(len(q.Types) > 0, `coalesce(e.type, '') LIKE ANY(%s)`, globs(q.Types))
	add(q.Origin != "", `origin = %s`, q.Origin)
	add(!q.Since.IsZero(), q.timeTerm()+` >= %s`, q.Since.UnixMicro())
	add(!q.Until.IsZero(), q.timeTerm()+` < %s`, q.Until.UnixMicro())
	dead := anySource + ` AND handoff = 'dead'`
	add(q.Dead && !q.Waiting, dead, nil)
	add(q.Waiting && !q.Dead, `seq IN (SELECT seq FROM retries)`, nil)
	add(q.Waiting && q.Dead, `seq IN (SELECT seq FROM retries UNION ALL SELECT seq FROM events WHERE `+dead+`)`, nil)
	add(q.Latest, `NOT test`, nil)
	condition := strings.Join(terms, " AND ")
	if !q.Latest {
		return condition
	}
	return `seq IN (SELECT (
			SELECT seq FROM events e WHERE subject = matched.subject AND +source = matched.source AND ` + condition + `
			ORDER BY +sort_time DESC, seq DESC LIMIT 1
		) FROM (SELECT DISTINCT source, subject FROM events e WHERE ` + condition + `) AS matched)`
}

// distinct is the query for the values of an indexed column of events, with one step through the index for each.
func distinct(column string) string {
	return fmt.Sprintf(`WITH RECURSIVE found(name) AS (
		SELECT min(%[1]s) FROM events
		UNION ALL SELECT (SELECT min(%[1]s) FROM events WHERE %[1]s > name) FROM found WHERE name IS NOT NULL
	) SELECT name FROM found WHERE name IS NOT NULL`, column)
}
