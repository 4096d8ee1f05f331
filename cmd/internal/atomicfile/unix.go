//go:build unix

package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

func keepOwner(next *os.File, old fs.FileInfo) error {
	owner := old.Sys().(*syscall.Stat_t)
	return next.Chown(int(owner.Uid), int(owner.Gid))
}

// SyncFolder makes the name of the file at path survive a crash.
func SyncFolder(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
