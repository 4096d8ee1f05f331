package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/internal/postgres/postgrestest"
)

func open(t *testing.T, location string) *Engine {
	t.Helper()
	pg, err := Open(t.Context(), location, db.Create, slog.Default())
	t.Cleanup(func() { require.NoError(t, pg.Close()) })
	require.NoError(t, err)
	return pg
}

func number(t *testing.T, pg *Engine, query string, args ...any) (n int) {
	t.Helper()
	require.NoError(t, pg.Query(t.Context(), db.Into(&n), query, args))
	return n
}

func beat(ctx context.Context, pg *Engine) error {
	return pg.Transact(ctx, "a", func(t *db.Tx) {
		t.Exec(`INSERT INTO heartbeat VALUES ($1, now()) ON CONFLICT DO NOTHING`, 1)
	})
}

func TestAnyNumberOfSourcesHoldFewConnections(t *testing.T) {
	for query, want := range map[string]int{"": 10, "&pool_max_conns=3": 3, "&pool_max_conns=1": 2} {
		location := postgrestest.URL(t)
		name := postgrestest.Schema(t, location)
		pg := open(t, location+"&application_name="+name+query)
		var group errgroup.Group
		for n := range 100 {
			source := fmt.Sprint(n)
			for _, job := range []string{"sync", "forward"} {
				_, unlock, err := pg.Lock(t.Context(), job, source, false)
				require.NoError(t, err)
				defer unlock()
			}
			group.Go(func() error {
				return pg.Transact(t.Context(), source, func(t *db.Tx) { t.Exec(`SELECT pg_sleep($1)`, 0.003) })
			})
		}
		require.NoError(t, group.Wait())
		assert.LessOrEqual(t, number(t, pg, `SELECT count(*) FROM pg_stat_activity WHERE application_name = $1`, name), want, query)
	}
}

const demote = `SET default_transaction_read_only = on`

func TestAfterAFailoverWritesGoToTheNewPrimary(t *testing.T) {
	pg := open(t, postgrestest.URL(t))
	for _, conn := range pg.pool.AcquireAllIdle(t.Context()) {
		_, err := conn.Exec(t.Context(), demote)
		require.NoError(t, err)
		conn.Release()
	}
	require.NoError(t, beat(t.Context(), pg))
}

func TestALockOnAServerThatIsNoLongerThePrimaryIsLost(t *testing.T) {
	l, err := open(t, postgrestest.URL(t)).locks.take(t.Context(), rand.Int64(), exclusive, false)
	require.NoError(t, err)
	defer l.release()
	require.NoError(t, l.askWhileHeld(db.Discard, demote))
	select {
	case <-l.held.Done():
	case <-time.After(10 * time.Second):
	}
	assert.ErrorIs(t, context.Cause(l.held), db.ErrLockLost)
}

func TestAReadOnlyServerIsAwayOnlyIfItUsedToTakeWrites(t *testing.T) {
	location := postgrestest.URL(t)
	pg := open(t, location)
	err := pg.Explain(pg.Transact(t.Context(), "a", func(t *db.Tx) { t.Script(`SET TRANSACTION READ ONLY; DELETE FROM heartbeat`) }))
	require.ErrorIs(t, err, db.ErrAway)

	replica := open(t, location+"&default_transaction_read_only=on")
	err = replica.Explain(beat(t.Context(), replica))
	require.ErrorContains(t, err, "name the primary")
	assert.NotErrorIs(t, err, db.ErrAway)
}
