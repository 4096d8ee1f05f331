package store

import (
	"database/sql"
	"time"
)

// timeSlice is how long a transaction that could stop may keep a webhook waiting.
const timeSlice = 2 * time.Millisecond

// A tx is a write transaction. After its first error it runs nothing more,
// because SQLite may have rolled back, and a later statement would then commit alone.
type tx struct {
	writer *writer
	now    time.Time
	err    error
}

// exec runs a statement and returns how many rows it changed.
func (t *tx) exec(query string, args ...any) (changed int64, err error) {
	err = t.run(query, func(statement *sql.Stmt) error {
		result, err := statement.Exec(args...)
		if err == nil {
			changed, err = result.RowsAffected()
		}
		return err
	})
	return changed, err
}

// query calls scan for each row.
func (t *tx) query(scan func(*sql.Rows) error, query string, args ...any) error {
	return t.run(query, func(statement *sql.Stmt) error {
		rows, err := statement.Query(args...)
		if err != nil {
			return err
		}
		return eachRow(rows, scan)
	})
}

func (t *tx) run(query string, use func(*sql.Stmt) error) error {
	if t.err == nil {
		var statement *sql.Stmt
		if statement, t.err = t.writer.prepare(query); t.err == nil {
			t.err = use(statement)
		}
	}
	return t.err
}

// shouldYield reports whether a long transaction should commit what it has, and let another writer in.
func (t *tx) shouldYield() bool {
	return time.Since(t.now) > timeSlice && t.writer.isWanted()
}
