// Package upkeep is what a person does to the database: prune, erase, replay, dismiss,
// back up and copy. It may change in any release.
package upkeep

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"github.com/catchup/catchup/store/internal/db"
	"github.com/catchup/catchup/store/internal/postgres"
	"github.com/catchup/catchup/store/internal/sqlite"
	"github.com/catchup/catchup/store/queue"
)

// Upkeep works on one database.
type Upkeep struct{ db *db.DB }

// New is for package store.
func New(d *db.DB) Upkeep { return Upkeep{d} }

// Declared has the filter of each destination that a source's settings name, though it may not have run yet.
type Declared map[string]queue.Filter

// Backup writes a consistent copy of the database to a new file that only its owner can
// read, and returns its size. Writers carry on meanwhile. If path exists, the error wraps [os.ErrExist].
// One that is killed leaves nothing at path, and the next backup to that folder removes its partial file.
//
// For PostgreSQL, which has pg_dump, the error wraps [errors.ErrUnsupported].
func (u Upkeep) Backup(ctx context.Context, path string) (size int64, err error) {
	file, ok := u.db.Engine.(*sqlite.Engine)
	if !ok {
		return 0, u.db.Explain(errors.ErrUnsupported)
	}
	if size, err = file.Backup(ctx, path); errors.Is(err, os.ErrExist) {
		return 0, err
	}
	return size, u.db.Explain(err)
}

// A Copied counts the events that [Upkeep.CopyTo] copied, and the rows of all tables.
type Copied struct{ Events, Rows int }

// CopyTo copies a SQLite database whole into a PostgreSQL one that is still empty, in one
// transaction, and checks the counts. It fails if another program has the file open.
// With other engines, or a target that isn't empty, the error wraps [errors.ErrUnsupported].
func (u Upkeep) CopyTo(ctx context.Context, target Upkeep) (copied Copied, _ error) {
	file, fromSQLite := u.db.Engine.(*sqlite.Engine)
	server, toPostgres := target.db.Engine.(*postgres.Engine)
	if !fromSQLite || !toPostgres {
		return Copied{}, fmt.Errorf("%w: a copy goes from a SQLite file to a postgres:// URL", errors.ErrUnsupported)
	} else if target.db.ReadOnly {
		return Copied{}, db.ErrReadOnly
	}
	var targetErr error
	err := file.Exclusively(ctx, func(from *sql.Conn) error {
		copied.Events, copied.Rows, targetErr = server.CopyFrom(ctx, from)
		return nil
	})
	if err != nil {
		return Copied{}, u.db.Explain(err)
	}
	return copied, target.db.Explain(targetErr)
}
