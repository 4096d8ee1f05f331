// Package store holds all of catchup's SQL, for SQLite and PostgreSQL. A program opens
// a [Store] and hands it to package reconcile, which is what most of the methods are for.
package store

import (
	"cmp"
	"context"
	"log/slog"
)

// Options adjust [Open].
type Options struct {
	// MustExist makes Open return [ErrNoDatabase] instead of creating one.
	MustExist bool
	// Logger takes warnings. Nil means [slog.Default].
	Logger *slog.Logger
}

// A Store is an open database. Goroutines may share it, and processes may share the database.
type Store struct {
	name   string
	engine engine
	inbox  inbox
}

// Open opens the database at location, which is the path of a SQLite file or a
// postgres:// URL, and creates or migrates its tables as needed. It refuses,
// untouched, one that isn't catchup's or is from a newer release.
//
// Where the system has fdatasync, Open has SQLite use it in the whole process.
func Open(ctx context.Context, location string, options Options) (*Store, error) {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	s := &Store{}
	var err error
	if isPostgres(location) {
		pg := &postgres{}
		err = pg.open(ctx, location, options)
		s.name, s.engine = pg.name, pg
	} else {
		file := &sqliteFile{path: location}
		err = file.open(ctx, options)
		s.name, s.engine = file.path, file
	}
	if err != nil {
		_ = s.Close()
		return nil, s.fault(err)
	}
	return s, nil
}

// String names the database, without any password.
func (s *Store) String() string { return s.name }

// Close closes the database, after any transaction that is under way.
func (s *Store) Close() error { return s.fault(s.engine.close()) }

// write runs change in one transaction, which is on disk when it returns nil.
// It may roll back and run change again, which must therefore start its results afresh.
func (s *Store) write(ctx context.Context, change func(*tx) error) error {
	return s.fault(s.engine.transact(ctx, change))
}

// query calls scan for each row of a query outside any transaction.
func (s *Store) query(ctx context.Context, scan scanner, query string, args ...any) error {
	return s.fault(s.engine.query(ctx, scan, query, args))
}
