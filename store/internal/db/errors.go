package db

import (
	"context"
	"errors"
)

// Package store exports and documents these.
var (
	ErrStorage     = errors.New("storage failed")
	ErrNoDatabase  = errors.New("no database")
	ErrOlderFormat = errors.New("an older release wrote it")
	ErrAccess      = errors.New("access refused")
	ErrLocked      = errors.New("another run holds this source")
	ErrLockLost    = errors.New("the connection that held this source's lock broke")
)

// ErrReadOnly refuses a write under [DB.ReadOnly].
var ErrReadOnly = errors.New("the database was opened only to be read")

// After these the same work may succeed later.
var (
	ErrAway        = errors.New("it can't be reached just now")
	ErrBusy        = errors.New("another process is holding the database's write lock")
	ErrStillRead   = errors.New("another program is reading the database, so old copies of the data remain in its files; close it and erase again")
	ErrStillOpen   = errors.New("another program has it open, and what that stored would be left behind; stop it and copy again")
	ErrCursorMoved = errors.New("something else moved the cursor during the run; the next run resumes from there")
)

// noFaults say nothing against the database.
var noFaults = []error{
	context.Canceled, context.DeadlineExceeded, errors.ErrUnsupported,
	ErrNoDatabase, ErrOlderFormat, ErrAccess, ErrAway, ErrBusy, ErrStillRead, ErrStillOpen, ErrCursorMoved,
}
