package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/catchup/catchup/schema"
)

// migrate brings the database up to date. It writes nothing, not even the
// journal mode, until it knows the file to be ours or empty.
func (s *Store) migrate(ctx context.Context, mustExist bool) error {
	scripts := schema.SQLiteMigrations()
	var version int
	err := whileBusy(ctx, func() (err error) {
		version, err = (&tx{writer: s.writer}).version(len(scripts))
		return err
	})
	if err != nil {
		return err
	}
	if version == 0 && mustExist {
		return ErrNoDatabase
	}
	// The first switch to WAL fails at once if another process is reading.
	if err := whileBusy(ctx, s.writer.useWAL); err != nil || version == len(scripts) {
		return err
	}
	return s.writer.transact(ctx, func(t *tx) error {
		version, err := t.version(len(scripts)) // another process may have been quicker
		for ; err == nil && version < len(scripts); version++ {
			if _, err = t.exec(scripts[version]); err == nil {
				_, err = t.exec(`INSERT INTO catchup_migrations (version, applied_at) VALUES ($1, $2)`, version+1, stamp(t.now))
			}
		}
		return err
	})
}

// version returns how many migrations have run, which must be no more than newest.
func (t *tx) version(newest int) (int, error) {
	var objects, marks, version int
	err := t.query(into(&objects, &marks), `SELECT count(*), count(*) FILTER (WHERE name = 'catchup_migrations') FROM sqlite_schema`)
	if err != nil || objects == 0 {
		return 0, err
	}
	if marks == 0 {
		return 0, errors.New("it is a SQLite database, but not catchup's; give catchup a file of its own")
	}
	if err := t.query(into(&version), `SELECT max(version) FROM catchup_migrations`); err != nil {
		return 0, err
	}
	if version > newest {
		return 0, fmt.Errorf("a newer release wrote it (format %d, and this one knows %d); upgrade catchup", version, newest)
	}
	return version, nil
}

func (w *writer) useWAL() error {
	// The page size counts only for an empty file, and only before the switch.
	if _, err := w.conn.ExecContext(context.Background(), "PRAGMA page_size = 16384"); err != nil {
		return err
	}
	var mode string
	if err := w.conn.QueryRowContext(context.Background(), "PRAGMA journal_mode = WAL").Scan(&mode); err != nil {
		return err
	}
	if mode != "wal" {
		return errors.New("its filesystem doesn't support SQLite's write-ahead log; move it to a local disk")
	}
	return nil
}
