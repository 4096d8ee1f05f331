package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Backup writes a consistent copy of the database to a new file that only its owner can
// read, and returns its size. Writers carry on meanwhile. If path exists, the error wraps [os.ErrExist].
//
// For PostgreSQL, which has pg_dump, the error wraps [errors.ErrUnsupported].
func (s *Store) Backup(ctx context.Context, path string) (size int64, err error) {
	file, ok := s.engine.(*sqliteFile)
	if !ok {
		return 0, s.fault(errors.ErrUnsupported)
	}
	if path, err = filepath.Abs(path); err != nil {
		return 0, err
	}
	// An empty file holds the name, so that a copy cut short is never mistaken for a backup.
	reserved, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, os.ErrExist) {
		return 0, err
	} else if err != nil {
		return 0, fmt.Errorf("%w: %w", ErrStorage, err)
	}
	if err = errors.Join(reserved.Close(), file.copyOver(ctx, path)); err != nil {
		_ = os.Remove(path)
		return 0, s.fault(fmt.Errorf("copying it to %s: %w", path, err))
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *sqliteFile) copyOver(ctx context.Context, path string) error {
	partial, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-*")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	db, err := openSQLite(f.path, []string{"busy_timeout(10000)"}) // the readers may write nothing, not even another file
	if err == nil {
		defer db.Close()
		_, err = db.ExecContext(ctx, `VACUUM INTO $1`, partial.Name())
	}
	if err := errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}
