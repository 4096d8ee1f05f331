package sqlite

import (
	"database/sql"
	"sync"

	"github.com/catchup/catchup/store/internal/db"
)

// largeCommit is how many new events are worth a checkpoint of their own.
const largeCommit = 2000

// These say how long the write-ahead log may grow before a commit ends with a checkpoint, in pages, and how much of its file is kept.
// The writer waits for such a checkpoint, so a backfill has few of them: one in 256 MiB, where others have one in 32 MiB.
const (
	usualLog    = `PRAGMA wal_autocheckpoint = 2048; PRAGMA journal_size_limit = 67108864`
	backfillLog = `PRAGMA wal_autocheckpoint = 16384; PRAGMA journal_size_limit = 402653184`
)

// A checkpointer copies a backfill's commits from the write-ahead log into the database while the writer goes on.
type checkpointer struct {
	// pool is its own, as the writer may wait for it, and must not wait for a reader's connection.
	pool    *sql.DB
	running sync.Mutex
	// logLimits are those that the writer's connection has now. Only the writer uses them.
	logLimits string
}

// beforeCommit is told how many events the transaction has added from a log.
func (c *checkpointer) beforeCommit(t *db.Tx, backfilled int) {
	limits := usualLog
	if backfilled >= largeCommit {
		limits = backfillLog
	}
	if limits != c.logLimits {
		if t.Script(limits); t.Err() == nil {
			c.logLimits = limits
		}
	}
	if backfilled > 0 {
		c.wait() // only the writer's own checkpoint lets the log start over, and it can't run beside another
	}
}

// startAside starts a checkpoint in the background, unless one is running. If it fails, a later one does the work.
func (c *checkpointer) startAside() {
	if c.running.TryLock() {
		go func() {
			defer c.running.Unlock()
			_, _ = c.pool.Exec("PRAGMA wal_checkpoint(PASSIVE)")
		}()
	}
}

func (c *checkpointer) wait() {
	c.running.Lock()
	defer c.running.Unlock()
}
