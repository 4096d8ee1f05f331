package store

import (
	"context"
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

var (
	// ErrStorage is wrapped by every fault of the database that waiting won't
	// mend: it is full, corrupt, unwritable, not catchup's, or from a newer release.
	ErrStorage = errors.New("storage failed")
	// ErrNoDatabase means that [Options.MustExist] was set, and there is none.
	ErrNoDatabase = errors.New("no database")
	// ErrLocked means that another run holds the source.
	ErrLocked = errors.New("another run holds this source")

	errBusy        = errors.New("another process is holding the database's write lock")
	errStillRead   = errors.New("another program is reading the database, so old copies of the data remain in its files; close it and erase again")
	errCursorMoved = errors.New("something else moved the cursor during the run; the next run resumes from there")
)

// fault names the database in an error, and marks it as ErrStorage unless it says nothing against the database.
func (s *Store) fault(err error) error {
	if err == nil {
		return nil
	}
	for _, harmless := range []error{context.Canceled, context.DeadlineExceeded, ErrNoDatabase, errBusy, errCursorMoved, errStillRead} {
		if errors.Is(err, harmless) {
			return fmt.Errorf("%s: %w", s.path, err)
		}
	}
	return fmt.Errorf("%w: %s: %w%s", ErrStorage, s.path, err, advice(err))
}

func advice(err error) string {
	switch resultCode(err) {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return "; check the disk's free space, quota and health, then run again: what was committed is safe"
	case sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM:
		return "; this user must be able to write both the file and its folder"
	case sqlite3.SQLITE_CORRUPT:
		return "; restore a backup, and the next sync fetches the rest"
	case sqlite3.SQLITE_NOTADB:
		return "; check the path"
	}
	return ""
}

// resultCode returns SQLite's primary result code, or 0 for any other error.
func resultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}
