package store

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/query"
)

func TestABackupIsWholePrivateAndOverwritesNothing(t *testing.T) {
	s, path := newSQLite(t), filepath.Join(t.TempDir(), "copy?.db")
	commit(t, s, step(0, 9))
	size, err := s.Upkeep().Backup(t.Context(), path)
	require.NoError(t, err)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, size, info.Size())
	assert.Equal(t, os.FileMode(0o600), info.Mode())

	commit(t, s, step(10, 19))
	_, err = s.Upkeep().Backup(t.Context(), path)
	require.ErrorIs(t, err, os.ErrExist)
	restored := openAt(t, path)
	assert.Len(t, listed(t, restored, query.Query{}), 10)
	assert.Equal(t, id(9), cursorID(t, restored))
}

func TestAKilledBackupLeavesNothingUnderItsNameAndTheNextClearsUp(t *testing.T) {
	if from := os.Getenv("CATCHUP_TEST_BACKUP_FROM"); from != "" {
		_, err := openAt(t, from).Upkeep().Backup(t.Context(), os.Getenv("CATCHUP_TEST_BACKUP_TO"))
		require.NoError(t, err)
		return
	}
	s, folder := newSQLite(t), t.TempDir()
	large := event(0)
	large.Payload = make([]byte, 30<<20) // so that the copy lasts
	receiveAll(t, s, source, large)
	names := func() (names []string) {
		files, err := os.ReadDir(folder)
		require.NoError(t, err)
		for _, file := range files {
			names = append(names, file.Name())
		}
		return names
	}

	// On a busy machine the kill may come too late. The backup must be whole then, and another is tried.
	killed := filepath.Join(folder, "killed.db")
	for {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "CATCHUP_TEST_BACKUP_FROM="+locationOf(s), "CATCHUP_TEST_BACKUP_TO="+killed)
		require.NoError(t, child.Start())
		require.Eventually(t, func() bool { return len(names()) > 0 }, time.Minute, time.Millisecond)
		_ = child.Process.Kill()
		_ = child.Wait()
		info, err := os.Stat(killed)
		if err != nil {
			break
		}
		require.Greater(t, info.Size(), int64(len(large.Payload)))
		require.NoError(t, os.Remove(killed))
	}
	require.NotEmpty(t, names())

	require.NoError(t, os.WriteFile(filepath.Join(folder, "someones.partial-1"), nil, 0o600))
	_, err := s.Upkeep().Backup(t.Context(), filepath.Join(folder, "next.db"))
	require.NoError(t, err)
	assert.Equal(t, []string{"next.db", "someones.partial-1"}, names())
}
