package postgres

import (
	"slices"
	"strings"
	"sync"

	"github.com/catchup/catchup/store/internal/db"
)

var dialect = db.Dialect{Rules: [][2]string{
	{`\bmatches\((.+?), (\$\d+)\)`, `$1 LIKE ANY($2)`},
	{`\btexts\((\$\d+)\)`, `(SELECT unnest($1::text[]) COLLATE "C" AS value)`},
	{`\bnumbers\((\$\d+)\)`, `(SELECT unnest($1::bigint[]) AS value)`},
	{`\bunix_micro\((\S+?)\)`, `(extract(epoch FROM $1) * 1000000)::bigint`},
	{`\be\.payload_bytes\b`, `coalesce(e.exact_payload, convert_to(e.payload, 'UTF8'))`},
	{`\bhas_subject\(`, `(e.subject = `},
	// The planner has statistics, and takes no hints.
	{`\bINDEXED BY \w+|\bunindexed\b|\bOR FAIL\b|\bCROSS\b`, ``},
}}

// statements remembers how each is spelt here.
var statements struct {
	sync.Mutex
	spelt map[string]string
}

func spell(statement string) string {
	statements.Lock()
	defer statements.Unlock()
	if statements.spelt == nil || len(statements.spelt) > db.MaxStatements {
		statements.spelt = map[string]string{}
	}
	if statements.spelt[statement] == "" {
		statements.spelt[statement] = dialect.Rewrite(statement)
	}
	return statements.spelt[statement]
}

var globAsLike = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`, `?`, `_`)

func convertArgs(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		switch value := arg.(type) {
		case string:
			args[i] = escapeText(value)
		case []string:
			args[i] = escapeEach(value)
		case db.Globs:
			args[i] = escapeEach(value.Spelt(globAsLike))
		}
	}
	return args
}
