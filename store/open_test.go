package store

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/catchup/catchup/store/ingest"
	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/internal/postgres"
	"github.com/catchup/catchup/store/internal/postgres/postgrestest"
	"github.com/catchup/catchup/store/query"
	"github.com/catchup/catchup/store/queue"
)

func TestPragmasAreInForce(t *testing.T) {
	s := newSQLite(t)
	// SQLite ignores a misspelt pragma, so each is read back.
	for pragma, want := range map[string]string{
		"journal_mode": "wal", "synchronous": "2", "fullfsync": "1", "page_size": "16384", "temp_store": "2",
		"cache_size": "-6400", "wal_autocheckpoint": "2048", "journal_size_limit": "67108864", "busy_timeout": "1",
	} {
		var got string
		require.NoError(t, s.db.Write(t.Context(), source, func(t *db.Tx) { t.Query(db.Into(&got), "PRAGMA "+pragma) }))
		assert.Equal(t, want, got, pragma)
	}
	for pragma, want := range map[string]string{"synchronous": "2", "query_only": "1", "busy_timeout": "10000"} {
		assert.Equal(t, []string{want}, column[string](t, s, "PRAGMA "+pragma), pragma)
	}
}

func TestAnAwkwardPathNamesPrivateFiles(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs Unix names and modes")
	}
	folder := t.TempDir()
	const name = "my events?mode=memory#%41.db"
	commit(t, openAt(t, filepath.Join(folder, name)), step(0, 0))

	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	var names []string
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o600), info.Mode(), file.Name())
		names = append(names, file.Name())
	}
	assert.Equal(t, []string{name, name + "-queue.lock", name + "-shm", name + "-wal", name + "-write.lock"}, names)
}

func TestManyMayCreateOneDatabaseAtOnce(t *testing.T) {
	for range 15 {
		path := filepath.Join(t.TempDir(), "catchup.db")
		var group errgroup.Group
		for range 6 {
			group.Go(func() error {
				s, err := Open(t.Context(), path, Options{})
				if err != nil {
					return err
				}
				return s.Close()
			})
		}
		require.NoError(t, group.Wait())
		assert.Equal(t, []int{1, 2, 3}, column[int](t, openAt(t, path), `SELECT version FROM catchup_migrations`))
	}
}

func TestAFileThatIsNotOursIsRefusedUntouched(t *testing.T) {
	for want, create := range map[string]func(path string){
		"not a database": func(path string) {
			require.NoError(t, os.WriteFile(path, []byte("a shopping list, and a long one"), 0o600))
		},
		"not catchup's": func(path string) { execute(t, outsider(t, path), `CREATE TABLE events (id)`) },
		"a newer release": func(path string) {
			execute(t, outsider(t, path), `CREATE TABLE catchup_migrations (version); INSERT INTO catchup_migrations VALUES (999)`)
		},
	} {
		folder := t.TempDir()
		path := filepath.Join(folder, "catchup.db")
		create(path)
		before, err := os.ReadFile(path)
		require.NoError(t, err)

		_, err = Open(t.Context(), path, Options{})
		require.ErrorIs(t, err, ErrStorage)
		require.ErrorContains(t, err, want)
		after, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Equal(t, before, after)
		files, err := os.ReadDir(folder)
		require.NoError(t, err)
		assert.Len(t, files, 1)
	}
}

func TestMustExistCreatesNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "catchup.db")
	_, err := Open(t.Context(), path, Options{MustExist: true})
	require.ErrorIs(t, err, ErrNoDatabase)
	assert.NoFileExists(t, path)

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err = Open(t.Context(), path, Options{MustExist: true})
	require.ErrorIs(t, err, ErrNoDatabase, "an empty file is no database")
}

func TestAPathThatCannotBeADatabaseSaysWhy(t *testing.T) {
	folder := t.TempDir()
	for path, want := range map[string]string{folder: "not a file", filepath.Join(folder, "gone", "catchup.db"): "its folder must exist"} {
		_, err := Open(t.Context(), path, Options{})
		require.ErrorIs(t, err, ErrStorage)
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryNameOfADatabaseSharesItsLocks(t *testing.T) {
	s := newSQLite(t)
	link := filepath.Join(t.TempDir(), "link.db")
	require.NoError(t, os.Symlink(locationOf(s), link))
	other := openAt(t, link)

	_, unlock, err := s.Source(source).Lock(t.Context(), false)
	require.NoError(t, err)
	_, _, err = other.Source(source).Lock(t.Context(), false)
	require.ErrorIs(t, err, ErrLocked)
	_, unlockAnother, err := other.Source("../another").Lock(t.Context(), false)
	require.NoError(t, err, "each source has its own lock")
	unlockAnother()

	unlock()
	_, unlock, err = other.Source(source).Lock(t.Context(), false)
	require.NoError(t, err)
	unlock()
}

func TestNothingIsCommittedToAFileThatWasDeleted(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file can't be deleted")
	}
	s := newSQLite(t)
	require.NoError(t, os.Remove(locationOf(s)))
	_, err := s.Receive(t.Context(), source, event(0))
	require.ErrorIs(t, err, ErrStorage)
	assert.ErrorContains(t, err, "deleted or replaced")
}

func TestARunningStoreWritesNothingOnceANewerReleaseHasMigrated(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		commit(t, s, step(0, 0))
		forward(t, app(s), Filter{})
		inFlight := take(t, app(s), 0)
		execute(t, outsiderOf(t, s), `INSERT INTO catchup_migrations VALUES (999, '2026-08-28T10:00:00Z')`)
		before, ctx := dump(t, s), t.Context()
		for name, write := range map[string]func() error{
			"webhook": func() error { _, err := s.Receive(ctx, source, event(1)); return err },
			"page":    func() error { _, err := s.Source(source).Commit(ctx, []ingest.Step{step(1, 2)}, noMore); return err },
			"attempt": func() error { return app(s).Record(ctx, []queue.Outcome{of(inFlight, dead)}) },
			"queue":   func() error { _, err := app(s).Poll(ctx, queue.News{}); return err },
			"probe":   func() error { return s.Probe(ctx) },
		} {
			err := write()
			require.ErrorIs(t, err, ErrStorage, name)
			require.ErrorContains(t, err, "a newer release", name)
		}
		assert.Equal(t, before, dump(t, s))
	})
}

func TestReadOnlyCreatesNothing(t *testing.T) {
	onEachLocation(t, func(t *testing.T, location string) {
		_, err := Open(t.Context(), location, Options{ReadOnly: true})
		require.ErrorIs(t, err, ErrNoDatabase)
		if postgres.IsURL(location) {
			assert.Empty(t, rowsOf(t, outsider(t, location), `SELECT nspname FROM pg_namespace WHERE nspname = '`+postgrestest.Schema(t, location)+`'`))
			return
		}
		files, err := os.ReadDir(filepath.Dir(location))
		require.NoError(t, err)
		assert.Empty(t, files)
	})
}

func TestReadOnlyLeavesAnOlderFormatAsItIs(t *testing.T) {
	onEachLocation(t, func(t *testing.T, location string) {
		restoreReleased(t, location, 2)
		before := snapshot(t, location)
		_, err := Open(t.Context(), location, Options{ReadOnly: true})
		require.ErrorIs(t, err, ErrOlderFormat)
		require.NotErrorIs(t, err, ErrStorage)

		assert.Equal(t, before, snapshot(t, location))
		if !postgres.IsURL(location) {
			after, err := os.ReadFile(location)
			require.NoError(t, err)
			assert.Equal(t, sha256.Sum256([]byte(readReleased(t, 2, "database.sqlite"))), sha256.Sum256(after))
		}
		requireWhole(t, openAt(t, location), 2)
	})
}

func openReadOnly(t *testing.T, location string) *Store {
	t.Helper()
	s, err := Open(t.Context(), location, Options{ReadOnly: true})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestReadOnlyReadsWhileAnotherWritesAndRefusesEveryTransaction(t *testing.T) {
	onEachEngine(t, func(t *testing.T, s *Store) {
		fillWithEveryKindOfRow(t, s)
		inFlight, before, ctx := take(t, app(s), 6), snapshot(t, locationOf(s)), t.Context()
		release := holdWriteLock(t, s)
		looker := openReadOnly(t, locationOf(s))
		assert.Equal(t, readEverything(t, s), readEverything(t, looker))
		release()

		for name, write := range map[string]func() error{
			"webhook": func() error { _, err := looker.Receive(ctx, source, event(20)); return err },
			"page": func() error {
				_, err := looker.Source(source).Commit(ctx, []ingest.Step{step(10, 19)}, noMore)
				return err
			},
			"run":     func() error { _, err := looker.Source(source).StartRun(ctx); return err },
			"parse":   func() error { return looker.Source(source).ParseOutsideRows(ctx, parseTestEvent) },
			"filter":  func() error { return app(looker).Configure(ctx, queue.Settings{Target: "moved"}) },
			"attempt": func() error { return app(looker).Record(ctx, []queue.Outcome{of(inFlight, accepted)}) },
			"replay": func() error {
				_, err := looker.Upkeep().Replay(ctx, query.Query{Source: source}, nil, false)
				return err
			},
			"erase": func() error { _, err := looker.Upkeep().Erase(ctx, []string{source}, "usr_3", false); return err },
		} {
			require.ErrorContains(t, write(), "only to be read", name)
		}
		assert.Equal(t, before, snapshot(t, locationOf(s)))
	})
}

func TestReadOnlyRefusesTheWritesThatTakeNoOrdinaryTransaction(t *testing.T) {
	t.Run("rewriting the file after an erasure", func(t *testing.T) {
		_, err := openReadOnly(t, locationOf(newSQLite(t))).Upkeep().Erase(t.Context(), []string{source}, "nobody", false)
		require.ErrorContains(t, err, "only to be read")
	})
	t.Run("being copied into", func(t *testing.T) {
		from, to := newSQLite(t), newPostgres(t)
		commit(t, from, step(0, 0))
		_, err := from.Upkeep().CopyTo(t.Context(), openReadOnly(t, locationOf(to)).Upkeep())
		assert.Empty(t, listed(t, to, query.Query{}))
		require.ErrorContains(t, err, "only to be read")
	})
}
