//go:build unix

package store

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRootLeavesEveryFileToTheDatabasesOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	const service = 4242
	path := filepath.Join(t.TempDir(), "catchup.db")
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	require.NoError(t, os.Chown(path, service, service))

	s := openAt(t, path)
	commit(t, s, step(0, 0))
	_, unlock, err := s.Source(source).Lock(t.Context(), false)
	require.NoError(t, err)
	unlock()

	files, err := filepath.Glob(path + "-*")
	require.NoError(t, err)
	assert.Len(t, files, 5)
	for _, file := range files {
		info, err := os.Stat(file)
		require.NoError(t, err)
		assert.EqualValues(t, service, info.Sys().(*syscall.Stat_t).Uid, file)
	}
}
