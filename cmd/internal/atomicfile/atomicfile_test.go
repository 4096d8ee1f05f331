//go:build unix

package atomicfile

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestWriteKeepsTheLinkTheModeAndTheOwner(t *testing.T) {
	folder := t.TempDir()
	path, link := filepath.Join(folder, "file"), filepath.Join(folder, "link")
	require.NoError(t, Write(path, []byte("old"), 0o640))
	require.NoError(t, os.Symlink(path, link))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 4321
		require.NoError(t, os.Chown(path, owner, owner))
	}

	require.NoError(t, Write(link, []byte("new"), 0o600))
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "new", string(content))
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o640), info.Mode())
	assert.EqualValues(t, owner, info.Sys().(*syscall.Stat_t).Uid)
	files, err := os.ReadDir(folder)
	require.NoError(t, err)
	assert.Len(t, files, 2)
}
