package osfile

import (
	"errors"
	"os"
	"runtime"
	"syscall"
)

const windowsNotSameDevice = syscall.Errno(17)

// CrossesMounts reports whether err refuses a rename because the two names are not on one mount.
func CrossesMounts(err error) bool {
	return errors.Is(err, syscall.EXDEV) || onWindows(err, windowsNotSameDevice)
}

// SyncFolder makes the names in a directory durable. Windows cannot be asked to, and logs them by itself.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil // some network file systems have no such call
}

// Moved tells f the directory and name that its file has been given.
func (f *File) Moved(dir *Dir, name string) { f.dir, f.name = dir, name }
