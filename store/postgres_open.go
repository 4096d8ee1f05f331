package store

import (
	"cmp"
	"context"
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/catchup/catchup/schema"
)

var (
	postgresScheme = regexp.MustCompile(`^(?i)postgres(ql)?://`)
	nearlyURL      = regexp.MustCompile(`(?i)^postgres(ql)?[:/]+.*@|^postgres(ql)?:|://|password=|dbname=`)
)

func isPostgres(location string) bool { return postgresScheme.MatchString(location) }

// CheckLocation reports what is wrong with a location for [Open], without touching the database.
// The error quotes none of it, as it may hold a password.
func CheckLocation(location string) (err error) {
	switch {
	case isPostgres(location):
		_, err = parsePostgresURL(location)
	case location == "" || location == ":memory:" || nearlyURL.MatchString(location):
		err = errors.New("it must be the path of a file, or a URL that begins with postgres://")
	}
	return err
}

func parsePostgresURL(location string) (*pgxpool.Config, error) {
	rest := postgresScheme.ReplaceAllString(location, "")
	// Read the wrong way, part of a password would pass for the host or the database, and be printed.
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("the URL is ambiguous; percent-encode any @, /, ? or # in the user and the password, or set PGPASSWORD")
	}
	config, err := pgxpool.ParseConfig("postgres://" + rest)
	if err != nil || strings.Contains(config.ConnConfig.Database, "=") {
		return nil, errors.New("the URL, a file that it names or a PG* variable can't be read; the form is postgres://USER@HOST:5432/DATABASE?sslmode=verify-full")
	}
	config.MaxConns = max(config.MaxConns, 8)
	c := config.ConnConfig
	c.ConnectTimeout = cmp.Or(c.ConnectTimeout, 5*time.Second)
	c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], "catchup")
	return config, nil
}

func (pg *postgres) open(ctx context.Context, location string, options Options) error {
	pg.name = "PostgreSQL"
	config, err := parsePostgresURL(location)
	if err != nil {
		return err
	}
	c := config.ConnConfig
	pg.name = "postgres://" + net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))) + "/" + c.Database
	config.AfterConnect = pg.setUpSession
	if pg.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config); err != nil {
		return err
	}

	m := migration{scripts: schema.PostgresMigrations(), hasTables: pg.hasTables}
	var upToDate bool
	err = pg.pool.AcquireFunc(ctx, func(conn *pgxpool.Conn) (err error) {
		upToDate, err = m.check(&tx{session: &pipeline{conn: conn.Conn()}}, options.MustExist)
		return err
	})
	if err != nil || upToDate {
		return err
	}
	return pg.transact(ctx, func(t *tx) error {
		var exists bool
		// Even with IF NOT EXISTS, this needs a right that the owner of a schema may lack.
		if _ = t.query(into(&exists), `SELECT true FROM pg_namespace WHERE nspname = $1`, pg.home); !exists {
			_ = t.exec(`CREATE SCHEMA ` + pgx.Identifier{pg.home}.Sanitize())
		}
		return m.run(t)
	})
}

func (pg *postgres) hasTables(t *tx) (found bool, _ error) {
	err := t.query(into(&found), `SELECT true FROM pg_tables WHERE schemaname = $1 AND tablename = 'catchup_migrations'`, pg.home)
	return found, err
}
