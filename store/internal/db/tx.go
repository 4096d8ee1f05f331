package db

import (
	"slices"
	"time"

	"github.com/catchup/catchup/schema"
)

// An Origin is the path by which an event came.
type Origin string

// The two origins, as the column holds them.
const (
	FromWebhook Origin = "webhook"
	FromLog     Origin = "log"
)

// A Session is an engine's side of a transaction.
type Session interface {
	// Exec may put a statement off, and send it with the next query or the commit.
	Exec(query string, args []any) error
	// Count is Exec without delay. It returns how many rows the statement changed.
	Count(query string, args []any) (int, error)
	Query(scan Scanner, query string, args []any) error
	// Script runs statements that are in the engine's own spelling.
	Script(statements string) error
	// InsertEvents adds the entries whose IDs are new, and reports which those were.
	InsertEvents(source string, via Origin, now time.Time, entries []*schema.Entry) (added []bool, _ error)
	// NumberArrivals gives the rows that another program has committed their e.arrival.
	NumberArrivals(source string) error
	// ShouldYield reports whether a transaction this old should commit what it has, and let another writer in.
	ShouldYield(age time.Duration) bool
}

// A Tx is a write transaction. After its first error it runs nothing more, and is rolled
// back. SQLite may have rolled back already, and a later statement would then commit alone.
type Tx struct {
	*Reader
	// Now is when it began.
	Now     time.Time
	Session Session
	changed []string
}

// NewTx wraps a transaction that has begun.
func NewTx(session Session) *Tx {
	return &Tx{Reader: &Reader{query: session.Query}, Now: time.Now(), Session: session}
}

// Exec runs a statement.
func (t *Tx) Exec(query string, args ...any) {
	if t.err == nil {
		t.err = t.Session.Exec(query, args)
	}
}

// Count runs a statement, and returns how many rows it changed.
func (t *Tx) Count(statement string, args ...any) (rows int) {
	if t.err == nil {
		rows, t.err = t.Session.Count(statement, args)
	}
	return rows
}

// Script is [Session.Script].
func (t *Tx) Script(statements string) {
	if t.err == nil {
		t.err = t.Session.Script(statements)
	}
}

// InsertEvents is [Session.InsertEvents]. After an error it returns nothing.
func (t *Tx) InsertEvents(source string, via Origin, entries []*schema.Entry) (added []bool) {
	if t.err == nil && len(entries) > 0 {
		added, t.err = t.Session.InsertEvents(source, via, t.Now, entries)
	}
	if t.err != nil {
		return nil
	}
	return added
}

// NumberArrivals is [Session.NumberArrivals].
func (t *Tx) NumberArrivals(source string) {
	if t.err == nil {
		t.err = t.Session.NumberArrivals(source)
	}
}

// ShouldYield reports whether to stop now: to let another writer in, or because the transaction has failed.
func (t *Tx) ShouldYield() bool { return t.err != nil || t.Session.ShouldYield(time.Since(t.Now)) }

// Wake has the commit wake this process's watchers of a source.
func (t *Tx) Wake(source string) {
	if !slices.Contains(t.changed, source) {
		t.changed = append(t.changed, source)
	}
}

// FirstWithEach marks the first entry that has each of the IDs.
func FirstWithEach(ids []string, entries []*schema.Entry) []bool {
	unseen := make(map[string]bool, len(ids))
	for _, id := range ids {
		unseen[id] = true
	}
	marks := make([]bool, len(entries))
	for i, entry := range entries {
		marks[i] = unseen[entry.ID]
		delete(unseen, entry.ID)
	}
	return marks
}
