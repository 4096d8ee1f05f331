package db

import (
	"fmt"
	"log/slog"

	"github.com/catchup/catchup/schema"
)

// A Mode is what opening a database may do to it.
type Mode int

// Create makes a database that is missing. Upgrade only migrates one that exists, and ReadOnly does neither.
// AsItIs is ReadOnly for one of any format up to ours.
const (
	Create Mode = iota
	Upgrade
	ReadOnly
	AsItIs
)

// Migrates reports whether the mode allows that.
func (m Mode) Migrates() bool { return m == Create || m == Upgrade }

// CheckFormat returns the database's format, which is the number of migrations that it has run.
// It fails if a newer release has migrated the database, as may happen under a running process.
func CheckFormat(r *Reader) int {
	format := Value[int](r, formatQuery)
	r.Fail(refuseNewer(format))
	return format
}

const formatQuery = `SELECT max(version) FROM catchup_migrations`

func refuseNewer(format int) error {
	if format > schema.Format {
		return fmt.Errorf("a newer release wrote it (format %d, and this one knows %d); upgrade catchup, and restart it", format, schema.Format)
	}
	return nil
}

// A Migration brings a database up to date.
type Migration struct {
	// Engine names the scripts, for [schema.Migrations].
	Engine string
	// HasTables reports whether catchup's tables are there. It fails if they can't go there.
	HasTables func(*Reader) bool
	Logger    *slog.Logger
}

// IsNeeded reports whether there is anything to run. It writes nothing.
func (m Migration) IsNeeded(session Session, mode Mode) (bool, error) {
	r := NewTx(session).Reader
	format := m.format(r)
	if format == 0 && mode != Create {
		r.Fail(ErrNoDatabase)
	} else if format < schema.Format && mode == ReadOnly {
		r.Fail(fmt.Errorf("%w (format %d, and this one needs %d)", ErrOlderFormat, format, schema.Format))
	}
	needed := r.Err() == nil && format < schema.Format && mode.Migrates()
	if needed && format > 0 {
		m.Logger.Info("upgrading the database; an older release can't open it afterwards, so restart any process of one", "from_format", format, "to_format", schema.Format)
	}
	return needed, r.Err()
}

// Run runs the scripts that are left. They share one transaction, so a kill leaves the old format whole.
func (m Migration) Run(t *Tx) {
	for format := m.format(t.Reader); format < schema.Format; format++ { // another process may have been quicker
		t.Script(schema.Migrations(m.Engine)[format])
		t.Exec(`INSERT INTO catchup_migrations (version, applied_at) VALUES ($1, $2)`, format+1, Stamp(t.Now))
	}
}

func (m Migration) format(r *Reader) int {
	if !m.HasTables(r) {
		return 0
	}
	return CheckFormat(r)
}
