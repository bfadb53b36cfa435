package osfile

import (
	"errors"
	"io/fs"
	"runtime"
	"slices"
	"syscall"
)

// Windows has numbers of its own for these.
const (
	windowsTooManyFiles   = syscall.Errno(4)
	windowsNoMemory       = syscall.Errno(8)
	windowsWriteProtect   = syscall.Errno(19)
	windowsHandleDiskFull = syscall.Errno(39)
	windowsDiskFull       = syscall.Errno(112)
	windowsInvalidName    = syscall.Errno(123)
	windowsNameTooLong    = syscall.Errno(206)
	windowsQuotaExceeded  = syscall.Errno(1295)
	windowsNoResources    = syscall.Errno(1450)
)

func onWindows(err error, errnos ...syscall.Errno) bool {
	errno, ok := errors.AsType[syscall.Errno](err)
	return runtime.GOOS == "windows" && ok && slices.Contains(errnos, errno)
}

// NameTooLong reports whether err says that no file can have the name.
func NameTooLong(err error) bool {
	return errors.Is(err, syscall.ENAMETOOLONG) || onWindows(err, windowsInvalidName, windowsNameTooLong)
}

// ReadOnly reports whether err refuses write access only.
func ReadOnly(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || onWindows(err, windowsWriteProtect)
}

// NoRoom reports whether err says that a file cannot be made here, for anyone's purposes.
func NoRoom(err error) bool {
	return ReadOnly(err) || NameTooLong(err) ||
		errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) ||
		onWindows(err, windowsDiskFull, windowsHandleDiskFull, windowsQuotaExceeded)
}

// Shortage reports whether err says that descriptors or the kernel's memory have run out, which may be over in a moment.
func Shortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM) ||
		onWindows(err, windowsTooManyFiles, windowsNoMemory, windowsNoResources)
}
