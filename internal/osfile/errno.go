package osfile

import (
	"errors"
	"io/fs"
	"runtime"
	"syscall"
)

// Windows has numbers of its own for these.
const (
	windowsDiskFull    = syscall.Errno(112)
	windowsInvalidName = syscall.Errno(123)
)

func onWindows(err error, errno syscall.Errno) bool {
	return runtime.GOOS == "windows" && errors.Is(err, errno)
}

// NameTooLong reports whether err says that no file can have the name.
func NameTooLong(err error) bool {
	return errors.Is(err, syscall.ENAMETOOLONG) || onWindows(err, windowsInvalidName)
}

// ReadOnly reports whether err refuses write access only.
func ReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// NoRoom reports whether err says that a file cannot be made here, for anyone's purposes.
func NoRoom(err error) bool {
	return ReadOnly(err) || NameTooLong(err) ||
		errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || onWindows(err, windowsDiskFull)
}
