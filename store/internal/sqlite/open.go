package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"modernc.org/sqlite"

	"github.com/catchup/catchup/store/internal/db"
)

// Pragmas go in the DSN, where they reach every connection. The journal mode is
// not among them: it changes the file, so it waits until the file is known to be ours.
var (
	commonPragmas = []string{
		"synchronous(FULL)",
		"fullfsync(ON)",      // on macOS a plain fsync stops at the drive's cache
		"temp_store(MEMORY)", // a container may have no writable temporary folder
	}
	writerPragmas = []string{
		"busy_timeout(1)",   // whileBusy does the waiting, so that a context can end it
		"cache_size(-6400)", // KiB
	}
	readerPragmas = []string{
		"busy_timeout(10000)",
		"query_only(ON)",
		"cache_size(-1024)", // each reader has its own, and the system's cache is behind them all
	}
)

// maxReaders bounds the memory of their caches, however many sources read at once.
const maxReaders = 6

// preferFdatasync spares a commit the flush of the file's timestamps, and is no less durable.
var preferFdatasync = sync.OnceFunc(func() { _, _ = sqlite.Fdatasync(true) })

func openSQLite(path string, pragmas []string) (*sql.DB, error) {
	preferFdatasync()
	reservePageCache()
	dsn := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"mode": {"rw"}, "_pragma": slices.Concat(pragmas, commonPragmas)}.Encode(),
	}
	return sql.Open("sqlite", dsn.String())
}

// creating keeps one Store from opening a file that another is still creating:
// closing any descriptor of a file drops all the locks that this process has on it.
var creating sync.Mutex

// locate returns the database's real path, so that all its names share their
// lock files. It creates a missing file itself, as SQLite would let others read it.
func locate(path string, mustExist bool) (string, error) {
	creating.Lock()
	defer creating.Unlock()

	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && mustExist:
		return "", db.ErrNoDatabase
	case errors.Is(err, fs.ErrNotExist):
		file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
		if err != nil {
			return "", fmt.Errorf("can't create it: %w; its folder must exist and be writable", errors.Unwrap(err))
		}
		if err := file.Close(); err != nil {
			return "", err
		}
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", errors.New("it is not a file; name one, such as catchup.db")
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

// Open opens the file at path, and creates or migrates its tables. The Engine is to be closed even after an error.
func Open(ctx context.Context, path string, mode db.Mode, logger *slog.Logger) (*Engine, error) {
	f := &Engine{prepared: map[string]*sql.Stmt{}, path: path}
	if err := f.connect(ctx, mode != db.Create); err != nil {
		return f, err
	}
	if kind := networkFilesystem(f.path); kind != "" {
		logger.WarnContext(ctx, "the database is on a network filesystem, where SQLite can lose commits; move it to a local disk",
			"db", f.path, "filesystem", kind)
	}
	return f, f.migrate(ctx, mode, logger)
}

func (f *Engine) connect(ctx context.Context, mustExist bool) error {
	path, err := locate(f.path, mustExist)
	if err != nil {
		return err
	}
	f.path = path
	if f.watcher, err = openSQLite(path, readerPragmas); err != nil {
		return err
	}
	f.watcher.SetMaxOpenConns(1)
	if f.checkpoints.pool, err = openSQLite(path, readerPragmas); err != nil {
		return err
	}
	f.checkpoints.pool.SetMaxIdleConns(0)
	if f.readers, err = openSQLite(path, readerPragmas); err != nil {
		return err
	}
	f.readers.SetMaxOpenConns(maxReaders)
	f.readers.SetMaxIdleConns(maxReaders)
	if f.writer, err = openWriter(ctx, path); err != nil {
		return err
	}
	f.identity, err = os.Stat(path)
	return err
}

// migrate writes nothing, not even the journal mode, until the file is known to be ours or empty.
func (f *Engine) migrate(ctx context.Context, mode db.Mode, logger *slog.Logger) error {
	m := db.Migration{Engine: "sqlite", HasTables: hasTables, Logger: logger}
	var needed bool
	err := whileBusy(ctx, func() (err error) {
		needed, err = m.IsNeeded(f.writer, mode)
		return err
	})
	if err != nil || !mode.Migrates() {
		return err
	}
	// The first switch to WAL fails at once if another process is reading.
	if err := whileBusy(ctx, f.writer.useWAL); err != nil || !needed {
		return err
	}
	return f.Transact(ctx, db.AllSources, m.Run)
}

func hasTables(r *db.Reader) bool {
	var objects, marks int
	r.Query(db.Into(&objects, &marks), `SELECT count(*), count(*) FILTER (WHERE name = 'catchup_migrations') FROM sqlite_schema`)
	if objects > 0 && marks == 0 {
		r.Fail(errors.New("it is a SQLite database, but not catchup's; give catchup a file of its own"))
	}
	return marks > 0
}

func (w *writer) useWAL() error {
	// The page size counts only for an empty file, and only before the switch.
	if _, err := w.conn.ExecContext(context.Background(), fmt.Sprint("PRAGMA page_size = ", pageSize)); err != nil {
		return err
	}
	var mode string
	if err := w.conn.QueryRowContext(context.Background(), "PRAGMA journal_mode = WAL").Scan(&mode); err != nil {
		return err
	}
	if mode != "wal" {
		return errors.New("its filesystem doesn't support SQLite's write-ahead log; move it to a local disk")
	}
	return nil
}
