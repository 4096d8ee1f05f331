package store

import (
	"errors"
	"time"

	"github.com/catchup/catchup/schema"
)

// errRollBack ends a transaction with no change and no error.
var errRollBack = errors.New("roll back")

// A session is an engine's side of a transaction.
type session interface {
	// exec may put a statement off, and send it with the next query or the commit.
	exec(query string, args []any) error
	query(scan scanner, query string, args []any) error
	// insertEvents adds the entries whose IDs are new, and reports which those were.
	insertEvents(source string, via origin, now time.Time, entries []*schema.Entry) (added []bool, _ error)
	// entriesAtOnce is how many are worth gathering from several pages for one insertEvents.
	entriesAtOnce() int
	// shouldYield reports whether a transaction this old should commit what it has, and let another writer in.
	shouldYield(age time.Duration) bool
}

// A tx is a write transaction. After its first error it runs nothing more,
// because SQLite may have rolled back, and a later statement would then commit alone.
type tx struct {
	session session
	now     time.Time
	err     error
}

// exec runs a statement. Its error may not show until a later one, or the commit.
func (t *tx) exec(query string, args ...any) error {
	if t.err == nil {
		t.err = t.session.exec(query, args)
	}
	return t.err
}

// query calls scan for each row.
func (t *tx) query(scan scanner, query string, args ...any) error {
	if t.err == nil {
		t.err = t.session.query(scan, query, args)
	}
	return t.err
}

func (t *tx) insertEvents(source string, via origin, entries []*schema.Entry) (added []bool, _ error) {
	if t.err == nil && len(entries) > 0 {
		added, t.err = t.session.insertEvents(source, via, t.now, entries)
	}
	return added, t.err
}

func (t *tx) shouldYield() bool { return t.session.shouldYield(time.Since(t.now)) }
