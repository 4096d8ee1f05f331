package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/internal/postgres/postgrestest"
)

// startPgBouncer puts one before the server at a URL, and returns the same URL through it.
func startPgBouncer(t *testing.T, location, settings string) *url.URL {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		t.Skip("needs pgbouncer on the path; Debian puts it in /usr/sbin")
	}
	server, err := pgx.ParseConfig(location)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	address := listener.Addr().(*net.TCPAddr)

	if os.Geteuid() == 0 { // it refuses to run as root
		settings += "\nuser = nobody"
	}
	login := "user=" + server.User
	if server.Password != "" {
		login += " password=" + server.Password
	}
	config := filepath.Join(t.TempDir(), "pgbouncer.ini")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil,
		"[databases]\n* = host=%s port=%d %s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\nunix_socket_dir =\nauth_type = any\n%s\n",
		server.Host, server.Port, login, address.Port, settings), 0o600))
	pooler := exec.Command(program, config)
	require.NoError(t, pooler.Start())
	t.Cleanup(func() { _ = pooler.Process.Kill(); _ = pooler.Wait() })
	require.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	}, time.Minute, time.Millisecond)

	pooled, err := url.Parse(location)
	require.NoError(t, err)
	pooled.Host = address.String()
	return pooled
}

func TestPgBouncerInSessionModeReachesTheSameTablesAndLocks(t *testing.T) {
	for name, c := range map[string]struct{ settings, query string }{
		"as installed":         {"", "search_path=%s"},
		"ignoring search_path": {"ignore_startup_parameters = search_path", "search_path=%s"},
		"ignoring options":     {"ignore_startup_parameters = options", "options=-c%%20search_path%%3D%s"},
	} {
		t.Run(name, func(t *testing.T) {
			location := postgrestest.URL(t)
			direct := open(t, location)
			through := startPgBouncer(t, location, "pool_mode = session\n"+c.settings)
			through.RawQuery = fmt.Sprintf(c.query, direct.home)
			pooled, err := Open(t.Context(), through.String(), db.Upgrade, slog.Default())
			require.NoError(t, err)
			defer pooled.Close()

			require.NoError(t, beat(t.Context(), pooled))
			assert.Equal(t, 1, number(t, direct, `SELECT count(*) FROM heartbeat`))
			_, unlock, err := pooled.Lock(t.Context(), "sync", "a", false)
			require.NoError(t, err)
			defer unlock()
			_, _, err = direct.Lock(t.Context(), "sync", "a", false)
			assert.ErrorIs(t, err, db.ErrLocked)
		})
	}
}

func TestPgBouncerInTransactionModeIsRefusedBeforeAnythingIsChanged(t *testing.T) {
	for _, settings := range []string{"pool_mode = transaction", "pool_mode = transaction\nserver_round_robin = 1", "pool_mode = statement"} {
		location := postgrestest.URL(t)
		through := startPgBouncer(t, location, settings)
		bare := *through
		bare.RawQuery = "default_query_exec_mode=simple_protocol"
		neighbour, err := pgx.Connect(t.Context(), bare.String())
		require.NoError(t, err)
		defer neighbour.Close(context.Background())

		pg, err := Open(t.Context(), through.String(), db.Create, slog.Default())
		require.NoError(t, pg.Close())
		require.ErrorContains(t, err, "pool_mode = session", settings)
		var changed bool
		require.NoError(t, neighbour.QueryRow(t.Context(), `SELECT current_setting('search_path') = $1 OR to_regnamespace($1) IS NOT NULL`,
			postgrestest.Schema(t, location)).Scan(&changed))
		assert.False(t, changed, settings)
	}
}
