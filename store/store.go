// Package store holds all of catchup's SQL. A program opens a [Store] and hands
// it to package reconcile, which is what most of the methods are for.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
)

// Options adjust [Open].
type Options struct {
	// MustExist makes Open return [ErrNoDatabase] instead of creating one.
	MustExist bool
	// Logger takes warnings. Nil means [slog.Default].
	Logger *slog.Logger
}

// A Store is an open database. Goroutines may share it, and processes may share its file.
type Store struct {
	path    string
	file    fs.FileInfo
	readers *sql.DB
	writer  *writer
	inbox   inbox

	checkpointing sync.Mutex
}

// Open opens the SQLite database at path, creating or migrating it as needed.
// It refuses, untouched, a file that isn't catchup's or is from a newer release.
//
// Where the system has fdatasync, Open has SQLite use it in the whole process.
func Open(ctx context.Context, path string, options Options) (*Store, error) {
	s := &Store{path: path}
	if err := s.open(ctx, options); err != nil {
		_ = s.Close()
		return nil, s.fault(err)
	}
	if kind := networkFilesystem(s.path); kind != "" {
		cmp.Or(options.Logger, slog.Default()).WarnContext(ctx,
			"the database is on a network filesystem, where SQLite can lose commits; move it to a local disk",
			"db", s.path, "filesystem", kind)
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, options Options) error {
	path, err := locate(s.path, options.MustExist)
	if err != nil {
		return err
	}
	s.path = path
	if s.readers, err = openSQLite(path, readerPragmas); err != nil {
		return err
	}
	if s.writer, err = openWriter(ctx, path); err != nil {
		return err
	}
	if s.file, err = os.Stat(path); err != nil {
		return err
	}
	return s.migrate(ctx, options.MustExist)
}

// Close closes the database, after any transaction that is under way.
func (s *Store) Close() error {
	s.awaitCheckpoint()
	var err error
	if s.readers != nil {
		err = s.readers.Close()
	}
	if s.writer != nil {
		err = errors.Join(err, s.writer.close())
	}
	return s.fault(err)
}

// write runs change in one transaction, which is on disk when it returns nil.
func (s *Store) write(ctx context.Context, change func(*tx) error) error {
	return s.fault(s.writer.transact(ctx, func(t *tx) error {
		// SQLite would go on committing to a file that ends with this process.
		if now, err := os.Stat(s.path); err != nil || !os.SameFile(s.file, now) {
			return errors.New("the file was deleted or replaced while it was open; restart catchup")
		}
		return change(t)
	}))
}

// query calls scan for each row of a query outside any transaction.
func (s *Store) query(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := s.readers.QueryContext(ctx, query, args...)
	if err == nil {
		err = eachRow(rows, scan)
	}
	return s.fault(err)
}

// errEnough is how a scan asks for no more rows.
var errEnough = errors.New("enough rows")

func eachRow(rows *sql.Rows, scan func(*sql.Rows) error) error {
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); errors.Is(err, errEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// into scans a row into the given places.
func into(places ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(places...) }
}

// appendTo scans rows of one column into a slice.
func appendTo[T any](values *[]T) func(*sql.Rows) error {
	return func(rows *sql.Rows) error {
		var value T
		err := rows.Scan(&value)
		*values = append(*values, value)
		return err
	}
}
