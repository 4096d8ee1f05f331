package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"modernc.org/sqlite"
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
		"busy_timeout(1)", // whileBusy does the waiting, so that a context can end it
		"cache_size(-6144)",
		"wal_autocheckpoint(2048)", // pages, so 32 MiB
		"journal_size_limit(67108864)",
	}
	readerPragmas = []string{"busy_timeout(10000)", "query_only(ON)"}
)

// preferFdatasync spares a commit the flush of the file's timestamps, and is no less durable.
var preferFdatasync = sync.OnceFunc(func() { _, _ = sqlite.Fdatasync(true) })

func openSQLite(path string, pragmas []string) (*sql.DB, error) {
	preferFdatasync()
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
		return "", ErrNoDatabase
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

// checkpointAside copies the write-ahead log into the database while the writer
// goes on, which leaves less for the writer's own checkpoints. A failure loses nothing.
func (s *Store) checkpointAside() {
	if s.checkpointing.TryLock() {
		go func() {
			defer s.checkpointing.Unlock()
			_, _ = s.readers.Exec("PRAGMA wal_checkpoint(PASSIVE)")
		}()
	}
}

// awaitCheckpoint keeps checkpointAside out of the way of the writer's own, which alone lets the log start over.
func (s *Store) awaitCheckpoint() {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
}
