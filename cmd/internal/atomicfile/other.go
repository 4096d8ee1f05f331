//go:build !unix

package atomicfile

import (
	"io/fs"
	"os"
)

// On Windows a new file takes its access rules from its folder.
func keepOwner(*os.File, fs.FileInfo) error { return nil }

// SyncFolder does nothing on Windows, where a folder can't be flushed.
func SyncFolder(string) error { return nil }
