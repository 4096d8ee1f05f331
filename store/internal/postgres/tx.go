package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/catchup/catchup/store/internal/db"
)

// timeSlice bounds a transaction that could stop. Commits are cheap here, so it needn't ask whether anyone waits.
const timeSlice = 50 * time.Millisecond

// Transact has the writers of a source take turns, so they can't deadlock with each other. Someone's own
// receiver takes no turn. Behind one of its rows we soon roll back and try again, so that it is never a
// deadlock's victim, and the source's other writers get their turn between the tries.
func (pg *Engine) Transact(ctx context.Context, source string, change func(*db.Tx)) error {
	return pg.transact(ctx, source, func(t *db.Tx, _ *pgx.Conn) { change(t) })
}

func (pg *Engine) transact(ctx context.Context, source string, change func(*db.Tx, *pgx.Conn)) error {
	stored, _ := pg.turns.LoadOrStore(source, semaphore.NewWeighted(1))
	turn := stored.(*semaphore.Weighted)
	return db.WhileBusy(ctx, isBusy, func() error {
		if err := turn.Acquire(ctx, 1); err != nil {
			return fmt.Errorf("%w: %w", db.ErrBusy, err)
		}
		defer turn.Release(1)
		err := pg.transactOnce(ctx, source, change)
		if isReadOnly(err) { // after a failover, new connections lead to the new primary
			pg.pool.Reset()
			err = pg.transactOnce(ctx, source, change)
		}
		return err
	})
}

func (pg *Engine) transactOnce(ctx context.Context, source string, change func(*db.Tx, *pgx.Conn)) error {
	return pg.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) error {
		p := &pipeline{conn: conn.Conn()}
		defer p.rollBack()
		if err := pg.begin(ctx, p, source); err != nil {
			return err
		}
		t := db.NewTx(p)
		if change(t, p.conn); t.Err() != nil {
			return t.Err()
		}
		p.queued.Queue(`COMMIT`)
		err := p.flush(context.Background())
		if err == nil {
			pg.hasWritten.Store(true)
		}
		return err
	})
}

func (pg *Engine) begin(ctx context.Context, p *pipeline, source string) error {
	p.queued.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	if all := pg.lockKey("write", db.AllSources); source == db.AllSources {
		p.queued.Queue(`SELECT pg_advisory_xact_lock($1)`, all)
	} else {
		p.queued.Queue(`SELECT pg_advisory_xact_lock_shared($1), pg_advisory_xact_lock($2)`, all, pg.lockKey("write", source))
	}
	p.queued.Queue(`SET LOCAL lock_timeout = '25ms'`)
	err := p.flush(ctx)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w: %w", db.ErrBusy, ctx.Err())
	}
	return err
}

// A pipeline is a transaction that sends its statements together, whenever one of them must answer.
type pipeline struct {
	conn   *pgx.Conn
	queued pgx.Batch
}

func (p *pipeline) Exec(query string, args []any) error {
	p.queued.Queue(spell(query), convertArgs(args)...)
	return nil
}

func (p *pipeline) Count(query string, args []any) (rows int, _ error) {
	p.queued.Queue(spell(query), convertArgs(args)...).Exec(func(tag pgconn.CommandTag) error {
		rows = int(tag.RowsAffected())
		return nil
	})
	err := p.flush(context.Background())
	return rows, err
}

// Script runs any number of statements at once, as later ones can't be prepared before their tables exist.
func (p *pipeline) Script(statements string) error {
	if err := p.flush(context.Background()); err != nil {
		return err
	}
	_, err := p.conn.Exec(context.Background(), statements)
	return err
}

func (p *pipeline) Query(scan db.Scanner, query string, args []any) error {
	p.queued.Queue(spell(query), convertArgs(args)...).Query(func(rows pgx.Rows) error {
		return db.EachRow(unescaping{rows}, scan)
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

func (*pipeline) ShouldYield(age time.Duration) bool { return age > timeSlice }

// Limits has a transaction take on no further pages, as it must be able to run again.
func (*Engine) Limits() db.Limits { return db.Limits{EntriesAtOnce: 5000} }
