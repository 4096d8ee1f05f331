package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/catchup/catchup/store/internal/db"
)

// CopiedTables are all but the migrations and the heartbeat.
var CopiedTables = []string{
	"events", "counters", "destinations", "deliveries", "attempts", "cursors", "checkpoints", "quarantine", "gaps", "runs",
	"audits", "lacking", "refusals", "dismissals", "notifications", "record_types", "unchecked", "prunes", "endpoints", "missing",
}

// CopyFrom copies a SQLite database whole, in one transaction, and checks the counts.
// It returns how many events it copied, and how many rows in all.
func (pg *Engine) CopyFrom(ctx context.Context, from *sql.Conn) (events, rows int, _ error) {
	err := pg.transact(ctx, db.AllSources, func(t *db.Tx, conn *pgx.Conn) { events, rows = copier{from, conn, t}.copyAll(ctx) })
	if err != nil {
		return 0, 0, err
	}
	return events, rows, nil
}

type copier struct {
	from *sql.Conn
	to   *pgx.Conn
	tx   *db.Tx
}

func (c copier) copyAll(ctx context.Context) (events, rows int) {
	// Until the sequences are set, someone's own receiver would draw a seq that is taken, and lose its row to the conflict.
	c.tx.Script(`SET LOCAL lock_timeout = '2s'; LOCK TABLE events IN EXCLUSIVE MODE; SET LOCAL statement_timeout = 0`)
	for _, table := range CopiedTables {
		if c.tx.Err() != nil {
			return 0, 0
		}
		count, err := c.copyTable(ctx, table)
		if err != nil {
			c.tx.Fail(fmt.Errorf("copying %s: %w", table, err))
		}
		if rows += count; table == "events" {
			events = count
		}
	}
	var lastSeq int64
	c.tx.Fail(c.from.QueryRowContext(ctx, `SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'`).Scan(&lastSeq))
	c.tx.Exec(`SELECT setval(pg_get_serial_sequence('events', 'seq'), $1, false), setval('event_arrivals', $1, false),
		setval(pg_get_serial_sequence('quarantine', 'number'), (SELECT coalesce(max(number), 0) + 1 FROM quarantine), false),
		setval(pg_get_serial_sequence('destinations', 'number'), (SELECT coalesce(max(number), 0) + 1 FROM destinations), false)`, lastSeq+1)
	c.tx.Script(`ANALYZE ` + strings.Join(CopiedTables, ", "))
	return events, rows
}

func (c copier) copyTable(ctx context.Context, table string) (count int, _ error) {
	types, err := c.emptyTable(ctx, table)
	if err != nil {
		return 0, err
	}
	query := `SELECT * FROM ` + table
	if table == "events" {
		query = `SELECT *, seq AS arrival, payload AS exact_payload FROM events`
	}
	rows, err := c.from.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return 0, err
	}
	values, places := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		places[i] = &values[i]
	}
	_, err = c.to.CopyFrom(ctx, pgx.Identifier{table}, columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		err := rows.Scan(places...)
		for i, column := range columns {
			values[i] = convert(values[i], column, types[column])
		}
		return values, err
	}))

	if err != nil {
		return 0, err
	}
	var want int
	counting := `SELECT count(*) FROM ` + table
	if err := c.from.QueryRowContext(ctx, counting).Scan(&want); err != nil {
		return 0, err
	}
	if count = db.Value[int](c.tx.Reader, counting); count != want {
		return 0, fmt.Errorf("%d rows arrived, of %d; nothing was kept", count, want)
	}
	return count, nil
}

// emptyTable makes sure that a table of the target's is empty, and returns the types of its columns.
func (c copier) emptyTable(ctx context.Context, table string) (map[string]uint32, error) {
	rows, err := c.to.Query(ctx, `SELECT * FROM `+table+` LIMIT 1`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	types := map[string]uint32{}
	for _, field := range rows.FieldDescriptions() {
		types[field.Name] = field.DataTypeOID
	}
	if rows.Next() {
		return nil, fmt.Errorf("%w: the target has rows already, and a copy merges nothing; name an empty schema with ?search_path=", errors.ErrUnsupported)
	}
	return types, rows.Err()
}

// convert makes a value of SQLite's fit its column in PostgreSQL.
func convert(value any, column string, columnType uint32) any {
	text, isText := value.(string)
	switch {
	case columnType == pgtype.BoolOID:
		return value != int64(0)
	case !isText:
		return value
	case column == "payload":
		held, _ := splitPayload([]byte(text))
		return string(held)
	case column == "exact_payload":
		_, exact := splitPayload([]byte(text))
		return exact
	case columnType == pgtype.TimestamptzOID:
		t, _ := time.Parse(time.RFC3339, text) // someone's own receiver may have written anything
		return timestamptz(t)
	}
	return escapeText(text)
}
