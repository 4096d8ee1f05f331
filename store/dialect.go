package store

import (
	"regexp"
	"strconv"
	"sync"
)

// Each query is written once, in the SQL that both engines share, with these additions.
var (
	// x = ANY($1) takes a slice, and x LIKE ANY($1) takes globs.
	// bytes(e.payload) is the payload exactly as it came.
	// e.arrival orders events by their commits, and slot(x) spreads texts over the dispatchers.
	sqliteDialect = &dialect{rules: []rule{
		rewrite(`= ANY\((\$\d+)\)`, `IN (SELECT value FROM json_each($1))`),
		rewrite(`(coalesce\([^()]*\)|\w+) LIKE ANY\((\$\d+)\)`, `($2 = '["*"]' OR EXISTS (SELECT 1 FROM json_each($2) WHERE $1 GLOB value))`),
		rewrite(`bytes\(e\.payload\)`, `e.payload`),
		rewrite(`e\.arrival`, `e.seq`),
		rewrite(`slot\(coalesce\([^()]*\)\)`, `0`),
	}}
	// A plus sign before a column keeps the planner from its index. That, CROSS JOIN,
	// NOT INDEXED and OR FAIL are hints for SQLite, some of which PostgreSQL would refuse.
	postgresDialect = &dialect{rules: []rule{
		rewrite(`bytes\(e\.payload\)`, `coalesce(e.exact_payload, convert_to(e.payload, 'UTF8'))`),
		rewrite(`slot\((coalesce\([^()]*\))\)`, `((hashtext($1) & 2147483647) % `+strconv.Itoa(forwardingSlots)+`)`),
		rewrite(`\+((e\.)?(source|handoff))\b`, `$1`),
		rewrite(` CROSS| NOT INDEXED| OR FAIL`, ``),
	}}
)

// A dialect puts a query into one engine's words.
type dialect struct {
	rules []rule
	known sync.Map
}

type rule struct {
	pattern     *regexp.Regexp
	replacement string
}

func rewrite(pattern, replacement string) rule { return rule{regexp.MustCompile(pattern), replacement} }

func (d *dialect) translate(query string) string {
	if text, ok := d.known.Load(query); ok {
		return text.(string)
	}
	text := query
	for _, r := range d.rules {
		text = r.pattern.ReplaceAllString(text, r.replacement)
	}
	d.known.Store(query, text)
	return text
}
