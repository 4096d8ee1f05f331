package query

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/queue"
)

// A Lookup asks [Reader.Newest] for one page of events.
type Lookup struct {
	Query
	// Text picks the events whose ID or subject it is, or whose type it matches as a glob.
	Text string
	// Backlog picks the events that are pending or waiting at the destination, routed or not.
	Backlog bool
	// The page leaves out the first Skip events, and holds up to Limit.
	Skip, Limit int
}

// A Page is some of the events that a [Lookup] picks, the newest first by the provider's time.
type Page struct {
	Records []Record
	// Total is how many there are in all. Where that takes reading rows, counting stops past 50,000 and the page's end, and IsExact is false.
	Total   int
	IsExact bool
}

// Newest returns the page that l asks for.
func (r Reader) Newest(ctx context.Context, l Lookup) (p Page, _ error) {
	task, find := r.db.Task(ctx), l.findByRows
	if l.isCounted() {
		find = l.findByCounters
	}
	seqs, total := find(task.Reader)
	p.Total, p.IsExact = total, l.isCounted() || total <= l.mostCounted()
	readRecords(task.Reader, seqs, func(record Record) error { p.Records = append(p.Records, record); return nil })
	return p, task.Err()
}

func (l Lookup) mostCounted() int { return max(db.RowsPerRead, l.Skip+l.Limit) }

// isCounted reports whether the running counts say how many events l picks in each hour.
func (l Lookup) isCounted() bool {
	beginsAnHour := func(t time.Time) bool { return t.IsZero() || (t.Unix() > 0 && t.UnixMicro()%db.MicrosPerHour == 0) }
	return !l.isNarrow() && !l.Routed && len(l.Types) == 0 && l.Text == "" && !l.Backlog &&
		(l.Origin == "" || !l.Missed) && beginsAnHour(l.Since) && beginsAnHour(l.Until)
}

// findByCounters reads rows only in the hours that the page lies in. The counters leave out the rows that aren't parsed yet, so it adds those.
func (l Lookup) findByCounters(r *db.Reader) (seqs []int64, total int) {
	count := cmp.Or(map[string]string{"": `from_webhook + from_log`, "webhook": `from_webhook`, "log": `from_log`}[l.Origin], `0`)
	if l.Missed {
		count = `missed`
	}
	args := db.Args{l.Source, l.Since.UnixMicro() / db.MicrosPerHour, cmp.Or(l.Until, time.UnixMicro(math.MaxInt64)).UnixMicro() / db.MicrosPerHour}
	condition := l.Condition(r, &args)
	type hour struct {
		number int64
		events int
	}
	hours := db.All(r, func(row db.Row, h *hour) error { return row.Scan(&h.number, &h.events) }, `SELECT hour, sum(events) FROM (
			SELECT hour, `+count+` AS events FROM counters WHERE $1 IN ('', source) AND hour >= $2 AND hour < $3
			UNION ALL SELECT sort_time / 3600000000, 1 FROM events e INDEXED BY events_to_parse WHERE NOT parsed AND `+condition+`
		) AS counts WHERE events > 0 GROUP BY hour ORDER BY hour DESC`, args...)
	for _, h := range hours {
		from, to := max(l.Skip-total, 0), min(l.Skip+l.Limit-total, h.events)
		if total += h.events; from >= to {
			continue
		}
		// Division rounds towards zero, so before 1970 an hour's number is that of its end.
		args := db.Args{(h.number - 1) * db.MicrosPerHour, (h.number + 1) * db.MicrosPerHour, h.number, to - from, from}
		condition := Query{Source: l.Source, Origin: l.Origin, Missed: l.Missed}.Condition(r, &args)
		seqs = append(seqs, db.Column[int64](r, `SELECT seq FROM events e INDEXED BY events_by_time
			WHERE sort_time > $1 AND sort_time < $2 AND sort_time / 3600000000 = $3 AND `+condition+` ORDER BY sort_time DESC, seq DESC LIMIT $4 OFFSET $5`, args...)...)
	}
	return seqs, total
}

// findByRows sorts the matches if they are few, and otherwise goes back through time until it has the page.
func (l Lookup) findByRows(r *db.Reader) (seqs []int64, total int) {
	args := db.Args{l.mostCounted() + 1, 0}
	condition := l.wholeCondition(r, &args)
	total = db.Value[int](r, `SELECT count(*) FROM (SELECT 1 FROM events e WHERE `+condition+` LIMIT $1 OFFSET $2) AS matching`, args...)
	if total <= l.Skip {
		return nil, total
	}
	statement := `SELECT seq FROM events e WHERE ` + condition + ` ORDER BY +sort_time DESC, seq DESC LIMIT $1 OFFSET $2`
	if total > l.mostCounted() {
		statement = `SELECT seq FROM events e INDEXED BY events_by_time WHERE ` + condition + ` ORDER BY sort_time DESC, seq DESC LIMIT $1 OFFSET $2`
	}
	args[0], args[1] = l.Limit, l.Skip
	return db.Column[int64](r, statement, args...), total
}

// wholeCondition returns l as a condition on events e. It lists the types that match a glob, so that their index is used.
func (l Lookup) wholeCondition(r *db.Reader, args *db.Args) string {
	hasType := func(globs ...string) string {
		var cut []string
		for _, glob := range globs {
			cut = append(cut, db.Label(glob))
		}
		if types := readTypes(r, cut); len(types) > 0 {
			return `type = ANY(` + args.Add(types) + `)`
		}
		return `false`
	}
	q := l.Query
	q.Types = nil
	condition := q.Condition(r, args)
	if len(l.Types) > 0 {
		condition += ` AND ` + hasType(l.Types...)
	}
	if l.Text != "" {
		withID := db.Column[int64](r, `SELECT seq FROM events WHERE source IN (`+storedSources+`) AND id = $1`, l.Text)
		condition += ` AND (has_subject(` + args.Add(db.Label(l.Text)) + `) OR seq = ANY(` + args.Add(withID) + `) OR ` + hasType(l.Text) + `)`
	}
	if l.Backlog {
		condition += ` AND seq IN (` + l.backlogEvents(r, args) + `)`
	}
	return condition
}

// backlogEvents is the query for the events that a [queue.Backlog] counts.
func (l Lookup) backlogEvents(r *db.Reader, args *db.Args) (query string) {
	numbers := []int64{}
	for _, source := range readSources(r) {
		if l.Source != "" && source != l.Source {
			continue
		}
		var lastArrival int64
		var hasUnparsed bool
		r.Query(db.Into(&lastArrival, &hasUnparsed),
			`SELECT `+db.LastArrival(`$1`)+`, EXISTS (SELECT 1 FROM events INDEXED BY events_to_parse WHERE source = $1 AND NOT parsed)`, source)
		for _, d := range queue.ReadDestinations(r, source) {
			if l.Destination != "" && d.Name != l.Destination {
				continue
			}
			if numbers = append(numbers, d.Number); hasUnparsed || d.RoutedTo < lastArrival {
				unrouted := `e.source = ` + args.Add(source) + ` AND ` + d.Condition(args) + ` AND ` + queue.StateAt(args.Add(d.Number)) + ` IS NULL`
				query += ` UNION ALL SELECT seq FROM events e INDEXED BY events_to_parse WHERE NOT e.parsed AND ` + unrouted +
					` UNION ALL SELECT seq FROM events e INDEXED BY events_by_arrival WHERE e.arrival > ` + args.Add(d.RoutedTo) + ` AND ` + unrouted
			}
		}
	}
	routed := `SELECT seq FROM deliveries WHERE destination = ANY(` + args.Add(numbers) + `)`
	return routed + ` AND state = 'pending' UNION ALL ` + routed + ` AND state = 'waiting'` + query
}
