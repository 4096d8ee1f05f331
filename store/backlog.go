package store

import (
	"context"
	"database/sql"
	"time"
)

// A Backlog counts the events that a filter selects and the application has yet to accept.
type Backlog struct {
	// Untried events never had an attempt.
	Untried int
	// Retries wait for another, and DueRetries of those could have it now.
	Retries, DueRetries int
	// Oldest is the time of the oldest of them all, or zero.
	Oldest time.Time
}

const untriedRows = `events e WHERE e.source = $1 AND e.handoff = 'owed' AND e.adopted AND ` + selected

// Backlog counts source's backlog under a filter. The time that takes doesn't grow with the untried events.
func (s *Store) Backlog(ctx context.Context, source string, filter Filter) (b Backlog, _ error) {
	var oldest sql.NullInt64
	add := func(count *int, query string, more ...any) error {
		return s.query(ctx, func(row row) error {
			var n int
			var first sql.NullInt64
			err := row.Scan(&n, &first)
			if *count += n; first.Valid && (!oldest.Valid || first.Int64 < oldest.Int64) {
				oldest = first
			}
			return err
		}, query, filter.args(source, more...)...)
	}
	// Whole hours come from the running counts, and only the hour that Since cuts from the rows.
	cutHour := max(filter.Since.UnixMicro()/microsPerHour, 0)
	for _, err := range []error{
		add(&b.Untried, `SELECT count(*), min(e.sort_time) FROM `+untriedRows+` AND e.sort_time >= $2 AND e.sort_time < $5`, (cutHour+1)*microsPerHour),
		add(&b.Untried, `SELECT coalesce(total, 0), (SELECT min(e.sort_time) FROM `+untriedRows+` AND e.sort_time >= first_hour * $6)
			FROM (SELECT sum(events) AS total, min(hour) AS first_hour FROM untried u
				WHERE source = $1 AND hour > $5 AND NOT ($4 AND skippable) AND coalesce(u.type, '') LIKE ANY($3)) AS counted`, cutHour, microsPerHour),
		add(&b.Untried, `SELECT count(*), min(+e.sort_time) FROM events e WHERE e.source = $1 AND NOT e.adopted AND +e.handoff = 'owed' AND `+selected),
		add(&b.Retries, `SELECT count(*), min(e.sort_time) FROM `+selectedRetries),
		add(&b.DueRetries, `SELECT count(*), min(e.sort_time) FROM `+selectedRetries+` AND r.due <= $5`, time.Now().UnixMicro()),
	} {
		if err != nil {
			return Backlog{}, err
		}
	}
	if oldest.Valid {
		b.Oldest = time.UnixMicro(oldest.Int64).UTC()
	}
	return b, nil
}
