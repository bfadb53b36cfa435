package sidecar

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

func nameTooLong(err error) bool {
	return errors.Is(err, syscall.ENAMETOOLONG) || onWindows(err, windowsInvalidName)
}

// ReadOnly reports whether err refuses write access only.
func ReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// noRoom reports whether err says that a file cannot be made here, for anyone's purposes.
func noRoom(err error) bool {
	return ReadOnly(err) || nameTooLong(err) ||
		errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || onWindows(err, windowsDiskFull)
}
