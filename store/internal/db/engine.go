package db

import "context"

// AllSources is the scope of a transaction that keeps every other writer out.
const AllSources = ""

// An Engine is SQLite or PostgreSQL. Each source has one writer at a time, across
// processes, so the store needn't reason about interleavings.
type Engine interface {
	// Name names the database, without any password.
	Name() string

	// Transact runs change in one transaction, as the only writer of a source, and commits unless the Tx has failed. It may run change
	// again after a rollback. The context bounds the wait for the right to write, and nothing after.
	Transact(ctx context.Context, source string, change func(*Tx)) error
	// Scope returns the widest scope that costs no more than source's own. It is AllSources where all writers take turns anyway.
	Scope(source string) string
	Limits() Limits
	Query(ctx context.Context, scan Scanner, query string, args []any) error
	// CommitMark returns a value that changes with every commit by any process. It is cheap enough to poll.
	CommitMark(ctx context.Context) (string, error)

	// Lock takes a lock that dies with its process. If another has it, Lock waits or returns ErrLocked.
	Lock(ctx context.Context, job, source string, wait bool) (held context.Context, unlock func(), _ error)
	// Share calls work whenever this process has a part of a job that several may share.
	Share(ctx context.Context, job, source string, work func(ctx context.Context, part, parts int) error) error

	// Scrub removes what it can of deleted data, and Remains says where the rest is.
	Scrub(ctx context.Context) error
	Remains() string

	// Explain adds advice to an error, and wraps ErrAway where waiting may mend it.
	Explain(err error) error
	Close() error
}

// Limits say how a backfill is best divided for an engine.
type Limits struct {
	// EntriesAtOnce is how many are worth gathering from several pages for one InsertEvents.
	EntriesAtOnce int
	// EntriesPerCommit is up to how many a transaction should take on further pages. Having done so, it can't run again.
	EntriesPerCommit int
}

type wrapperKey struct{}

// WithWrapper returns a context under which [Wrapped] puts a test's faults around an engine.
func WithWrapper(ctx context.Context, wrap func(Engine) Engine) context.Context {
	return context.WithValue(ctx, wrapperKey{}, wrap)
}

// Wrapped returns the engine itself, except under [WithWrapper].
func Wrapped(ctx context.Context, engine Engine) Engine {
	if wrap, ok := ctx.Value(wrapperKey{}).(func(Engine) Engine); ok {
		return wrap(engine)
	}
	return engine
}
