// Package atomicfile replaces a file so that a reader sees all of the old content or all of the new.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path, or creates it with mode. An existing file keeps
// its mode and its owner: a service that could read it before root wrote it still can.
func Write(path string, content []byte, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	next, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-*")
	if err != nil {
		return err
	}
	defer os.Remove(next.Name())
	if err := errors.Join(fill(next, content, path, mode), next.Close()); err != nil {
		return err
	}
	if err := os.Rename(next.Name(), path); err != nil {
		return err
	}
	return SyncFolder(path)
}

func fill(next *os.File, content []byte, path string, mode fs.FileMode) error {
	if old, err := os.Stat(path); err == nil {
		mode = old.Mode().Perm()
		if err := keepOwner(next, old); err != nil {
			return err
		}
	}
	if _, err := next.Write(content); err != nil {
		return err
	}
	return errors.Join(next.Chmod(mode), next.Sync())
}
