package store

import "fmt"

// A migration brings a database up to date.
type migration struct {
	scripts []string
	// hasTables reports whether catchup's tables are there. It fails if they can't go there.
	hasTables func(*tx) (bool, error)
}

// check writes nothing.
func (m migration) check(t *tx, mustExist bool) (upToDate bool, _ error) {
	version, err := m.version(t)
	if err == nil && version == 0 && mustExist {
		err = ErrNoDatabase
	}
	return version == len(m.scripts), err
}

func (m migration) run(t *tx) error {
	version, err := m.version(t) // another process may have been quicker
	for ; err == nil && version < len(m.scripts); version++ {
		_ = t.exec(m.scripts[version])
		err = t.exec(`INSERT INTO catchup_migrations (version, applied_at) VALUES ($1, $2)`, version+1, stamp(t.now))
	}
	return err
}

// version returns how many scripts have run.
func (m migration) version(t *tx) (version int, _ error) {
	if found, err := m.hasTables(t); err != nil || !found {
		return 0, err
	}
	if err := t.query(into(&version), `SELECT max(version) FROM catchup_migrations`); err != nil {
		return 0, err
	}
	if version > len(m.scripts) {
		return 0, fmt.Errorf("a newer release wrote it (format %d, and this one knows %d); upgrade catchup", version, len(m.scripts))
	}
	return version, nil
}
