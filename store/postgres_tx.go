package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// postgresTimeSlice bounds a transaction that could stop. Commits are cheap here, so it needn't ask whether anyone waits.
const postgresTimeSlice = 50 * time.Millisecond

// transact has catchup's writers take turns, so they can't deadlock with each other. Someone's own
// receiver takes no turn. Behind one of its rows we soon roll back and try again, so that it is never a deadlock's victim.
func (pg *postgres) transact(ctx context.Context, change func(*tx) error) error {
	return whileBusy(ctx, func() error {
		return pg.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
			p := &pipeline{conn: conn.Conn()}
			defer p.rollBack()
			p.queued.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
			p.queued.Queue(`SELECT pg_advisory_xact_lock($1)`, pg.lockKey("write", ""))
			p.queued.Queue(`SET LOCAL lock_timeout = '200ms'`)
			if err := p.flush(ctx); err != nil && ctx.Err() != nil {
				return fmt.Errorf("%w: %w", errBusy, ctx.Err())
			} else if err != nil {
				return err
			}
			t := &tx{session: p, now: time.Now()}
			if err := change(t); errors.Is(err, errRollBack) {
				return nil
			} else if err := cmp.Or(err, t.exec(`COMMIT`)); err != nil {
				return err
			}
			return p.flush(context.Background())
		})
	})
}

// A pipeline is a transaction that sends its statements together, whenever one of them must answer.
type pipeline struct {
	conn   *pgx.Conn
	queued pgx.Batch
}

func (p *pipeline) exec(query string, args []any) error {
	if len(args) == 0 && query != `COMMIT` {
		return p.script(query)
	}
	p.queued.Queue(postgresDialect.translate(query), postgresArgs(args)...)
	return nil
}

// script runs any number of statements at once, as later ones can't be prepared before their tables exist.
func (p *pipeline) script(statements string) error {
	if err := p.flush(context.Background()); err != nil {
		return err
	}
	_, err := p.conn.Exec(context.Background(), statements)
	return err
}

func (p *pipeline) query(scan scanner, query string, args []any) error {
	p.queued.Queue(postgresDialect.translate(query), postgresArgs(args)...).Query(func(rows pgx.Rows) error {
		return eachRow(unescaping{rows}, scan)
	})
	return p.flush(context.Background())
}

func (p *pipeline) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, roundTripTimeout)
	defer cancel()
	batch := p.queued
	p.queued = pgx.Batch{}
	return p.conn.SendBatch(ctx, &batch).Close()
}

func (p *pipeline) rollBack() {
	if p.conn.PgConn().TxStatus() != 'I' {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		_, _ = p.conn.Exec(ctx, `ROLLBACK`) // if it fails, the pool closes the connection
	}
}

func (*pipeline) shouldYield(age time.Duration) bool { return age > postgresTimeSlice }

func (*pipeline) entriesAtOnce() int { return 5000 }
