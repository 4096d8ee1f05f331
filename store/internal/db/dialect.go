package db

import (
	"regexp"
	"strconv"
	"sync"
)

// A Dialect rewrites a statement for one engine. Values are always bound, so it never sees a user's text.
//
// SQLite gets its own spelling of "= ANY($1)", "least", "greatest" and "FOR NO KEY UPDATE".
// A statement may also use these, where e stands for the table of events:
//
//	e.arrival           numbers one source's events in the order of their commits
//	e.payload_bytes     the payload, byte for byte
//	has_subject($1)     true of the events e with that subject, and found by their index
//	matches(text, $1)   true if the text matches one of the [Globs]
//	texts($1)           a table with a row for each string of the list, in the column "value"
//	numbers($1)         the same for a list of integers
//	unix_micro(column)  a time in Unix microseconds
//	state || ''         a delivery's state, as two of PostgreSQL's partial indexes spell it
//
// These hints for SQLite change a statement's speed, and never its result. PostgreSQL doesn't get them:
//
//	INDEXED BY name     picks the index
//	unindexed(column)   has the planner leave the column's indexes alone
//	CROSS JOIN … ON     reads the left table first
//	OR FAIL             skips preparing to undo one statement, as any error ends the transaction
type Dialect struct {
	// Rules each have a regular expression and its replacement.
	Rules [][2]string

	once     sync.Once
	patterns []*regexp.Regexp
}

// Rewrite returns the statement in the engine's spelling.
func (d *Dialect) Rewrite(statement string) string {
	d.once.Do(func() {
		for _, rule := range d.Rules {
			d.patterns = append(d.patterns, regexp.MustCompile(rule[0]))
		}
	})
	for i, pattern := range d.patterns {
		statement = pattern.ReplaceAllString(statement, d.Rules[i][1])
	}
	return statement
}

// MaxStatements is how many statements an engine keeps ready. Filters can be combined in far more ways.
const MaxStatements = 500

// Args are the parameters of a statement that is put together from filters.
type Args []any

// Add returns the placeholder for a value.
func (a *Args) Add(value any) string {
	*a = append(*a, value)
	return "$" + strconv.Itoa(len(*a))
}
