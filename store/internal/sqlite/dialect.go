package sqlite

import (
	"slices"
	"strings"

	"github.com/catchup/catchup/store/internal/db"
)

var dialect = db.Dialect{
	db.Replace("= ANY(", `(\$\d+)\)`, `IN (SELECT value FROM json_each($1))`),
	db.Replace("matches(", `(.+?), (\$\d+)\)`, `EXISTS (SELECT 1 FROM json_each($2) WHERE $1 GLOB value)`),
	db.Replace("texts(", ``, `json_each(`),
	db.Replace("numbers(", ``, `json_each(`),
	db.Replace("least(", ``, `min(`),
	db.Replace("greatest(", ``, `max(`),
	db.Replace("unix_micro(", `(\S+?)\)`, `CAST(unixepoch($1, 'subsec') * 1000000 AS INTEGER)`),
	db.Replace("unindexed(", ``, `(+`),
	db.Replace("state || ''", ``, `state`), // only PostgreSQL's planner needs it disguised
	db.Replace("FOR NO KEY UPDATE", `( SKIP LOCKED)?`, ``),
	db.Replace("e.payload_bytes", `\b`, `e.payload`),
	db.Replace("e.arrival", `\b`, `e.seq`), // every writer gets its seq under the one write lock
	db.Replace("has_subject(", `(\$\d+)\)`, `(e.seq >> 12 IN (`+blocks+`) AND e.subject = $1)`),
}

// blocks lists the first column of the index of subjects, with one step through the table for each value.
const blocks = `WITH RECURSIVE blocks(block) AS (
	SELECT min(seq) >> 12 FROM events UNION ALL SELECT (SELECT min(seq) >> 12 FROM events WHERE seq > (block << 12) + 4095) FROM blocks WHERE block IS NOT NULL
) SELECT block FROM blocks`

// convertArgs puts each list into JSON, for json_each.
func convertArgs(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		switch list := arg.(type) {
		case []int64:
			args[i] = db.JSONArray(list)
		case []string:
			args[i] = db.JSONArray(list)
		case db.Globs:
			args[i] = db.JSONArray(list.Spelt(bracketAsText))
		}
	}
	return args
}

var bracketAsText = strings.NewReplacer("[", "[[]")
