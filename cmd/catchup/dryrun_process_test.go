//go:build unix

package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADryRunLeavesAnOlderDatabaseAsItIsAndSaysHowToUpgradeIt(t *testing.T) {
	released, err := os.ReadFile("../../store/testdata/format-2/database.sqlite")
	require.NoError(t, err)
	for _, command := range []string{"sync", "prune --older-than 1d", "erase --subject usr_1", "replay --dead", "audit --have have --yes"} {
		args := append(strings.Fields(command), "--dry-run")
		t.Run(args[0], func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.write("catchup.db", string(released))
			s.write("have", "evt_1\n")

			assert.Regexp(t, `a dry run changes nothing.*run catchup status on the backup to upgrade only that`, s.run(2, args...))
			after, err := os.ReadFile(filepath.Join(s.dir, "catchup.db"))
			require.NoError(t, err)
			assert.True(t, bytes.Equal(released, after), "the file has changed")
			assert.Equal(t, []string{"2"}, s.column(`SELECT max(version) FROM catchup_migrations`), "the WAL has a migration")
			assert.Empty(t, s.fake.Requests())

			assert.Contains(t, s.run(0, "status"), "upgrading the database")
			p := s.start("catchup", append(args, "--json")...)
			_ = p.Wait() // the exit code depends on what it finds
			assert.Contains(t, p.said(), `"dry_run":true`, "the advice has not helped")
		})
	}
}

func TestABackupLeavesAnOlderDatabaseAndItsCopyInTheirFormat(t *testing.T) {
	released, err := os.ReadFile("../../store/testdata/format-2/database.sqlite")
	require.NoError(t, err)
	s := newSite(t)
	s.write("catchup.db", string(released))
	s.run(0, "backup", "copy.db")
	assert.Equal(t, []string{"2"}, s.column(`SELECT max(version) FROM catchup_migrations`))
	assert.Contains(t, s.run(0, "status", "--db", "copy.db"), "from_format=2")
}
