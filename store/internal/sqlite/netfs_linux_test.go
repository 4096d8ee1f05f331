package sqlite

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/catchup/catchup/store/internal/db"
	"golang.org/x/sys/unix"
)

func TestOpeningOnANetworkFilesystemWarns(t *testing.T) {
	folder := t.TempDir()
	var local unix.Statfs_t
	require.NoError(t, unix.Statfs(folder, &local))
	warnings := func(known map[uint32]string) string {
		defer func(was map[uint32]string) { networkFilesystems = was }(networkFilesystems)
		networkFilesystems = known
		var log strings.Builder
		f, err := Open(t.Context(), filepath.Join(folder, "catchup.db"), db.Create, slog.New(slog.NewTextHandler(&log, nil)))
		require.NoError(t, errors.Join(err, f.Close()))
		return log.String()
	}
	// A test can't mount one, so the folder's own kind stands in.
	assert.Regexp(t, `WARN.*move it to a local disk.*filesystem=NFS`, warnings(map[uint32]string{uint32(local.Type): "NFS"}))
	assert.Empty(t, warnings(map[uint32]string{uint32(local.Type) + 1: "NFS"}))
}

func TestNetworkFilesystemsAreToldFromLocalOnes(t *testing.T) {
	assert.Equal(t, "NFS", networkFilesystems[0x6969])
	assert.Equal(t, "SMB", networkFilesystems[0xfe534d42])
	assert.Empty(t, networkFilesystems[0xef53], "ext4")
}
