package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// largeCommit is how many new events are worth a checkpoint of their own.
const largeCommit = 2000

// sqliteFile is the engine for SQLite.
type sqliteFile struct {
	path     string
	identity fs.FileInfo
	readers  *sql.DB
	writer   *writer

	checkpointing sync.Mutex
}

func (f *sqliteFile) close() (err error) {
	f.awaitCheckpoint()
	if f.readers != nil {
		err = f.readers.Close()
	}
	if f.writer != nil {
		err = errors.Join(err, f.writer.close())
	}
	return err
}

func (f *sqliteFile) transact(ctx context.Context, change func(*tx) error) error {
	var backfilled int
	err := f.writer.transact(ctx, func(t *tx) error {
		// SQLite would go on committing to a file that ends with this process.
		if now, err := os.Stat(f.path); err != nil || !os.SameFile(f.identity, now) {
			return errors.New("the file was deleted or replaced while it was open; restart catchup")
		}
		err := change(t)
		if backfilled = f.writer.backfilled; backfilled > 0 {
			f.awaitCheckpoint()
		}
		return err
	})
	if err == nil && backfilled >= largeCommit {
		f.checkpointAside()
	}
	return err
}

func (f *sqliteFile) query(ctx context.Context, scan scanner, query string, args []any) error {
	rows, err := f.readers.QueryContext(ctx, sqliteDialect.translate(query), sqliteArgs(args)...) //nolint:rowserrcheck // eachRow does
	if err != nil {
		return err
	}
	defer rows.Close()
	return eachRow(rows, scan)
}

// sqliteArgs puts each list into JSON, for json_each.
func sqliteArgs(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		switch list := arg.(type) {
		case []int64:
			args[i] = jsonArray(list)
		case []string:
			args[i] = jsonArray(list)
		case globs:
			args[i] = jsonArray(list.spelt(bracketAsText))
		}
	}
	return args
}

var bracketAsText = strings.NewReplacer("[", "[[]")

// numberArrivals has nothing to do, as every writer gets its seq under the one lock.
func (*sqliteFile) numberArrivals(context.Context) error { return nil }

// lock uses a file of its own: opening and closing one of SQLite's would drop SQLite's locks.
func (f *sqliteFile) lock(ctx context.Context, job, source string, wait bool) (_ context.Context, unlock func(), err error) {
	file := flock.New(f.path + "-" + job + "-" + url.QueryEscape(source) + ".lock")
	createForOwner(f.path, file.Path())
	var held bool
	if wait {
		held, err = file.TryLockContext(ctx, lockPoll)
	} else {
		held, err = file.TryLock()
	}
	if !held {
		return nil, nil, cmp.Or(err, ErrLocked)
	}
	return ctx, func() { _ = file.Unlock() }, nil
}

// shareForwarding gives all the work to one process, while the others stand by.
func (f *sqliteFile) shareForwarding(ctx context.Context, source string, work func(context.Context, Share) error) error {
	ctx, unlock, err := f.lock(ctx, forwarding, source, true)
	if err != nil {
		return err
	}
	defer unlock()
	return work(ctx, Share{})
}

// checkpointAside copies the write-ahead log into the database while the writer
// goes on, which leaves less for the writer's own checkpoints. A failure loses nothing.
func (f *sqliteFile) checkpointAside() {
	if f.checkpointing.TryLock() {
		go func() {
			defer f.checkpointing.Unlock()
			_, _ = f.readers.Exec("PRAGMA wal_checkpoint(PASSIVE)")
		}()
	}
}

// awaitCheckpoint keeps checkpointAside out of the way of the writer's own, which alone lets the log start over.
func (f *sqliteFile) awaitCheckpoint() {
	f.checkpointing.Lock()
	defer f.checkpointing.Unlock()
}

func (*sqliteFile) explain(err error) error {
	switch resultCode(err) {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return fmt.Errorf("%w; check the disk's free space, quota and health, then run again: what was committed is safe", err)
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM:
		return fmt.Errorf("%w; this user must be able to write both the file and its folder", err)
	case sqlite3.SQLITE_CORRUPT:
		return fmt.Errorf("%w; restore a backup, and the next sync fetches the rest", err)
	case sqlite3.SQLITE_NOTADB:
		return fmt.Errorf("%w; check the path", err)
	}
	return err
}

func sqliteIsBusy(err error) bool { return resultCode(err) == sqlite3.SQLITE_BUSY }

// resultCode returns SQLite's primary result code, or 0 for any other error.
func resultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}
