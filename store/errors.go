package store

import (
	"context"
	"errors"
	"fmt"
)

var (
	// ErrStorage is wrapped by every fault of the database that waiting won't
	// mend: it is full, corrupt, unwritable, not catchup's, or from a newer release.
	ErrStorage = errors.New("storage failed")
	// ErrNoDatabase means that [Options.MustExist] was set, and there is none.
	ErrNoDatabase = errors.New("no database")
	// ErrAccess means that PostgreSQL refused the login, or that its user lacks a right.
	ErrAccess = errors.New("access refused")
	// ErrLocked means that another run holds the source.
	ErrLocked = errors.New("another run holds this source")
	// ErrLockLost is why a lock's context ends when the connection that held it breaks.
	ErrLockLost = errors.New("the connection that held this source's lock broke")

	errAway        = errors.New("it can't be reached just now")
	errBusy        = errors.New("another process is holding the database's write lock")
	errStillRead   = errors.New("another program is reading the database, so old copies of the data remain in its files; close it and erase again")
	errStillOpen   = errors.New("another program has it open, and what that stored would be left behind; stop it and copy again")
	errCursorMoved = errors.New("something else moved the cursor during the run; the next run resumes from there")
)

// fault names the database in an error, and marks it as ErrStorage unless it says nothing against the database.
func (s *Store) fault(err error) error {
	if err == nil {
		return nil
	}
	err = s.engine.explain(err)
	for _, harmless := range []error{
		context.Canceled, context.DeadlineExceeded, errors.ErrUnsupported,
		ErrNoDatabase, ErrAccess, errAway, errBusy, errCursorMoved, errStillRead, errStillOpen,
	} {
		if errors.Is(err, harmless) {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return fmt.Errorf("%w: %s: %w", ErrStorage, s.name, err)
}
