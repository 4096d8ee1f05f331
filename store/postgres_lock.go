package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// A lock's holder asks the server for a sign of life this often, and gives the lock up
	// for lost after checkWithin: well before the server, by sessionSettings, would hand it to another.
	checkEvery  = 500 * time.Millisecond
	checkWithin = 5 * time.Second

	// forwardingSlots is into how many parts a source's subjects are hashed. It divides evenly among up to six processes.
	forwardingSlots = 60
)

var errSharesChanged = errors.New("a process joined or left the forwarding")

// lockKey tells the advisory locks of each schema apart. Releases that share a database must agree on it.
func (pg *postgres) lockKey(job, source string) int64 {
	digest := sha256.Sum256(fmt.Appendf(nil, "catchup %q %q %q", pg.home, job, source))
	return int64(binary.BigEndian.Uint64(digest[:]) >> 1)
}

// A holder is a connection of its own for advisory locks, which last as long as it does.
type holder struct{ conn *pgx.Conn }

// acquire returns a holder once try, a function of the server's, has got it the lock.
func (pg *postgres) acquire(ctx context.Context, try string, key int64, wait bool) (holder, error) {
	pooled, err := pg.pool.Acquire(ctx)
	if err != nil {
		return holder{}, err
	}
	h := holder{pooled.Hijack()}
	// A frozen process's kernel still answers for it. Should this fail, so does the next question.
	_ = h.ask(countInto(new(int)), `SET idle_session_timeout = '30s'`)
	for {
		var got bool
		if err = h.ask(into(&got), `SELECT `+try+`($1)`, key); got {
			return h, nil
		} else if err == nil && !wait {
			err = ErrLocked
		}
		if err == nil {
			err = h.idle(ctx, lockPoll)
		}
		if err != nil {
			h.close()
			return holder{}, err
		}
	}
}

// ask takes no context: cancelling a query closes the connection, and the locks must outlast the work that they cover.
func (h holder) ask(scan scanner, query string, args ...any) error {
	ctx, cancel := context.WithTimeout(context.Background(), checkWithin)
	defer cancel()
	rows, err := h.conn.Query(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return eachRow(rows, scan)
}

// idle waits by reading from the connection, and so hears at once if the server closes it.
func (h holder) idle(ctx context.Context, d time.Duration) error {
	limited, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	if err := h.conn.PgConn().WaitForNotification(limited); !pgconn.Timeout(err) && ctx.Err() == nil {
		return err
	}
	return ctx.Err()
}

// close has the locks free by the time it returns, where the server can be reached.
func (h holder) close() {
	_ = h.ask(countInto(new(int)), `SELECT pg_advisory_unlock_all()`)
	ctx, cancel := context.WithTimeout(context.Background(), checkWithin)
	defer cancel()
	_ = h.conn.Close(ctx)
}

// watch returns a context that ends when the connection breaks or check fails. The holder is not to be used until stop.
func (h holder) watch(ctx context.Context, check func() error) (held context.Context, stop func()) {
	held, end := context.WithCancelCause(ctx)
	// The checks go on while the work winds down, or the server would take the holder for frozen.
	holding, release := context.WithCancel(context.WithoutCancel(ctx))
	var watching sync.WaitGroup
	watching.Go(func() {
		var err error
		for err == nil {
			if err = h.idle(holding, checkEvery); err == nil {
				err = check()
			}
			if errors.Is(err, errSharesChanged) {
				end(err)
				err = nil
			}
		}
		end(fmt.Errorf("%w: %w", ErrLockLost, err))
	})
	return held, func() { end(nil); release(); watching.Wait() }
}

func (pg *postgres) lock(ctx context.Context, job, source string, wait bool) (context.Context, func(), error) {
	h, err := pg.acquire(ctx, "pg_try_advisory_lock", pg.lockKey(job, source), wait)
	if err != nil {
		return nil, nil, err
	}
	held, stop := h.watch(ctx, func() error { return h.ask(countInto(new(int)), `SELECT 1`) })
	return held, func() { stop(); h.close() }, nil
}
