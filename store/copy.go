package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// copiedTables are all but the mark and the heartbeat.
var copiedTables = []string{"events", "tallies", "untried", "retries", "attempts", "forwarders", "erasures", "cursors", "trail", "quarantine", "gaps", "runs"}

// A Copied counts the events that [Store.CopyTo] copied, and the rows of all tables.
type Copied struct{ Events, Rows int }

// CopyTo copies a SQLite database whole into a PostgreSQL one that is still empty, in one
// transaction, and checks the counts. It fails if another program has the file open.
// With other engines, or a target that isn't empty, the error wraps [errors.ErrUnsupported].
func (s *Store) CopyTo(ctx context.Context, target *Store) (copied Copied, _ error) {
	file, fromSQLite := s.engine.(*sqliteFile)
	pg, toPostgres := target.engine.(*postgres)
	if !fromSQLite || !toPostgres {
		return Copied{}, fmt.Errorf("%w: a copy goes from a SQLite file to a postgres:// URL", errors.ErrUnsupported)
	}
	var targetErr error
	err := file.exclusively(ctx, func(from *sql.Conn) error {
		targetErr = pg.transact(ctx, func(t *tx) (err error) {
			copied, err = copier{from, t.session.(*pipeline).conn, t}.copyAll(ctx)
			return err
		})
		return nil
	})
	if err = cmp.Or(s.fault(err), target.fault(targetErr)); err != nil {
		return Copied{}, err
	}
	return copied, nil
}

// exclusively runs use while no other connection has the file open, or can open it.
func (f *sqliteFile) exclusively(ctx context.Context, use func(*sql.Conn) error) error {
	f.readers.SetMaxIdleConns(0)
	defer f.readers.SetMaxIdleConns(2)
	return f.writer.alone(ctx, func(conn *sql.Conn) error {
		// The lock goes at the first access after the mode is changed back.
		defer func() {
			_, _ = conn.ExecContext(context.Background(), `PRAGMA locking_mode = NORMAL; SELECT count(*) FROM heartbeat`)
		}()
		_, err := conn.ExecContext(context.Background(), `PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT`)
		if sqliteIsBusy(err) {
			return errStillOpen
		} else if err != nil {
			return err
		}
		return use(conn)
	})
}

type copier struct {
	from *sql.Conn
	to   *pgx.Conn
	tx   *tx
}

func (c copier) copyAll(ctx context.Context) (copied Copied, _ error) {
	// Until the sequences are set, someone's own receiver would draw a seq that is taken, and lose its row to the conflict.
	if err := c.tx.exec(`LOCK TABLE events IN EXCLUSIVE MODE; SET LOCAL statement_timeout = 0`); err != nil {
		return copied, err
	}
	for _, table := range copiedTables {
		rows, err := c.copyTable(ctx, table)
		if err != nil {
			return copied, fmt.Errorf("copying %s: %w", table, err)
		}
		if copied.Rows += rows; table == "events" {
			copied.Events = rows
		}
	}

	var lastSeq int64
	if err := c.from.QueryRowContext(ctx, `SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'`).Scan(&lastSeq); err != nil {
		return copied, err
	}
	_ = c.tx.exec(`SELECT setval(pg_get_serial_sequence('events', 'seq'), $1, false), setval('event_arrivals', $1, false),
		setval(pg_get_serial_sequence('quarantine', 'number'), (SELECT coalesce(max(number), 0) + 1 FROM quarantine), false)`, lastSeq+1)
	return copied, c.tx.exec(`ANALYZE ` + strings.Join(copiedTables, ", "))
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

	var want int
	counting := `SELECT count(*) FROM ` + table
	if err := cmp.Or(err, c.from.QueryRowContext(ctx, counting).Scan(&want), c.to.QueryRow(ctx, counting).Scan(&count)); err != nil {
		return 0, err
	}
	if count != want {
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
