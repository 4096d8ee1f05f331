package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// roundTripTimeout ends the wait for a server that went silent.
const roundTripTimeout = time.Minute

// postgres is the engine for PostgreSQL.
type postgres struct {
	name string
	// home is the schema that holds the tables.
	home        string
	findingHome sync.Mutex
	pool        *pgxpool.Pool
}

func (pg *postgres) close() error {
	if pg.pool != nil {
		pg.pool.Close()
	}
	return nil
}

func (pg *postgres) query(ctx context.Context, scan scanner, query string, args []any) error {
	ctx, cancel := context.WithTimeout(ctx, roundTripTimeout)
	defer cancel()
	rows, err := pg.pool.Query(ctx, postgresDialect.translate(query), postgresArgs(args)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	return eachRow(unescaping{rows}, scan)
}

func (pg *postgres) numberArrivals(ctx context.Context) error {
	var waiting bool
	if err := pg.query(ctx, into(&waiting), `SELECT arrival IS NULL FROM events ORDER BY arrival DESC LIMIT 1`, nil); err != nil || !waiting {
		return err
	}
	return pg.transact(ctx, func(t *tx) error {
		return t.exec(`UPDATE events SET arrival = numbered.arrival FROM (
				SELECT seq, nextval('event_arrivals') AS arrival
				FROM (SELECT seq FROM events WHERE arrival IS NULL ORDER BY seq FOR NO KEY UPDATE SKIP LOCKED) AS free
			) AS numbered WHERE events.seq = numbered.seq`)
	})
}

// scrub leaves that to a person: VACUUM FULL would lock out the tables' other users.
func (*postgres) scrub(context.Context) error { return nil }

func (*postgres) remains() string {
	return "PostgreSQL keeps the old rows until VACUUM, and their bytes until VACUUM FULL events, attempts, quarantine. " +
		"Its WAL and WAL archives, backups, the provider's log and whatever your application holds are untouched."
}

func (*postgres) explain(err error) error {
	_, failedToConnect := errors.AsType[*pgconn.ConnectError](err)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && failedToConnect {
		err = refusal // the rest tells of the tries that came before it
	}
	switch code := sqlState(err); {
	case code == "3D000":
		return fmt.Errorf("%w: %w; catchup creates its tables, but the database needs createdb", ErrNoDatabase, err)
	case code == "25006":
		return fmt.Errorf("%w; name the primary, or add target_session_attrs=read-write to the URL", err)
	case code == "23505" && strings.Contains(err.Error(), "events_pkey"):
		return fmt.Errorf("%w; the sequences are behind the rows, as after logical replication: see docs/postgresql.md", err)
	case strings.HasPrefix(code, "28"):
		return fmt.Errorf("%w: %w; check the user, and PGPASSWORD or PGPASSFILE", ErrAccess, err)
	case code == "42P07":
		return fmt.Errorf("%w; give catchup a schema of its own, by adding ?search_path=catchup to the URL", err)
	case code == "42501":
		return fmt.Errorf("%w: %w; the user needs a schema that it owns, named in the URL as in ?search_path=catchup", ErrAccess, err)
	case code == "53100":
		return fmt.Errorf("%w; free some space and run again: what was committed is safe", err)
	case code == "53300", code == "25P03", strings.HasPrefix(code, "08"), strings.HasPrefix(code, "57"), code == "" && isNetwork(err):
		return fmt.Errorf("%w: %w", errAway, err)
	}
	return err
}

func isNetwork(err error) bool {
	_, failedToConnect := errors.AsType[*pgconn.ConnectError](err)
	_, broke := errors.AsType[*net.OpError](err)
	return failedToConnect || broke || pgconn.SafeToRetry(err) || errors.Is(err, pgconn.ErrConnClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// postgresIsBusy is true of a wait for a lock that timed out, and of a deadlock.
func postgresIsBusy(err error) bool { return sqlState(err) == "55P03" || sqlState(err) == "40P01" }

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}
