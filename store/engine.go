package store

import (
	"context"
	"errors"
)

// An engine is SQLite or PostgreSQL. Either has one writer at a time, across
// processes, so the rest of the package needn't reason about interleavings.
type engine interface {
	// transact runs change in one transaction. It may run it again after a rollback.
	// The context bounds the wait for the right to write, and nothing after.
	transact(ctx context.Context, change func(*tx) error) error
	query(ctx context.Context, scan scanner, query string, args []any) error

	lock(ctx context.Context, job, source string, wait bool) (held context.Context, unlock func(), _ error)
	shareForwarding(ctx context.Context, source string, work func(context.Context, Share) error) error

	// numberArrivals gives each committed event its place in the order of commits.
	numberArrivals(ctx context.Context) error
	// scrub removes what it can of deleted data, and remains says where the rest is.
	scrub(ctx context.Context) error
	remains() string

	// explain adds advice to an error, and wraps errAway where waiting may mend it.
	explain(err error) error
	close() error
}

// A row is the current one of a query's result.
type row interface{ Scan(places ...any) error }

// A scanner is called for each row. It returns errEnough to ask for no more.
type scanner func(row) error

var errEnough = errors.New("enough rows")

type resultSet interface {
	row
	Next() bool
	Err() error
}

func eachRow(rows resultSet, scan scanner) error {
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
func into(places ...any) scanner {
	return func(row row) error { return row.Scan(places...) }
}

// appendTo scans rows of one column into a slice.
func appendTo[T any](values *[]T) scanner {
	return func(row row) error {
		var value T
		err := row.Scan(&value)
		*values = append(*values, value)
		return err
	}
}

func countInto(rows *int) scanner {
	return func(row) error { *rows++; return nil }
}
