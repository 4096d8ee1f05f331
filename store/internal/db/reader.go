package db

import "errors"

// A Reader runs queries, inside a transaction or outside any. After its first error it runs nothing
// more, and so finds no rows. A caller therefore asks for Err once, before it relies on the results.
type Reader struct {
	query func(Scanner, string, []any) error
	err   error
}

// Query calls scan for each row.
func (r *Reader) Query(scan Scanner, query string, args ...any) {
	if r.err == nil {
		r.Fail(r.query(scan, query, args))
	}
}

// Fail makes err the reader's error, unless it has one already. Nil changes nothing.
func (r *Reader) Fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// Err returns the first error so far.
func (r *Reader) Err() error { return r.err }

// Value returns the one column of a query's one row, or the zero value if it has no row.
func Value[T any](r *Reader, query string, args ...any) (value T) {
	r.Query(Into(&value), query, args...)
	return value
}

// Column returns the one column of all of a query's rows.
func Column[T any](r *Reader, query string, args ...any) []T {
	return All(r, func(row Row, value *T) error { return row.Scan(value) }, query, args...)
}

// All returns a query's rows, each as scan has filled it in.
func All[T any](r *Reader, scan func(Row, *T) error, query string, args ...any) (all []T) {
	Each(r, scan, func(value T) error { all = append(all, value); return nil }, query, args...)
	return all
}

// Each passes a query's rows to use, each as scan has filled it in. An error from use is not blamed on the database.
func Each[T any](r *Reader, scan func(Row, *T) error, use func(T) error, query string, args ...any) {
	r.Query(func(row Row) error {
		var value T
		if err := scan(row, &value); err != nil {
			return err
		}
		if r.Fail(use(value)); r.err != nil {
			return ErrEnough
		}
		return nil
	}, query, args...)
}

// A Row is the current one of a query's result.
type Row interface{ Scan(places ...any) error }

// A Scanner is called for each row. It returns ErrEnough to ask for no more.
type Scanner func(Row) error

// ErrEnough ends a query early, with no error.
var ErrEnough = errors.New("enough rows")

// Into scans a row into the given places.
func Into(places ...any) Scanner {
	return func(row Row) error { return row.Scan(places...) }
}

// Rows are a query's result, as an engine's driver returns it.
type Rows interface {
	Row
	Next() bool
	Err() error
}

// EachRow calls scan for each of rows.
func EachRow(rows Rows, scan Scanner) error {
	for rows.Next() {
		if err := scan(rows); errors.Is(err, ErrEnough) {
			return nil
		} else if err != nil {
			return err
		}
	}
	return rows.Err()
}

// Discard ignores the rows.
func Discard(Row) error { return nil }
