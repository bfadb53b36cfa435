//go:build !likemacos

package osfile

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// Lease succeeds only if f is the one open handle of its file, on this kernel. It returns [ErrBusy] if there
// is another, and [ErrNoLease] if the kernel will not say. Other programs' opens wait until Unlease or Close,
// so hold it briefly. Calling it again tells whether anyone has tried to open the file since; they still wait.
func (f *File) Lease() error {
	fd := uintptr(f.sys.fd)
	if f.leased {
		if kind, err := unix.FcntlInt(fd, unix.F_GETLEASE, 0); err != nil || kind != unix.F_WRLCK {
			return ErrBusy
		}
	}
	// This also counts an opener that has found the file and has not yet reached the lease.
	_, err := unix.FcntlInt(fd, unix.F_SETLEASE, unix.F_WRLCK)
	if err == nil {
		f.leased = true
		return nil
	}
	switch {
	case errors.Is(err, unix.EAGAIN):
		return ErrBusy
	case errors.Is(err, unix.EACCES):
		return fmt.Errorf("%w: only the file's user, or root with CAP_LEASE, can ask who has it open", ErrNoLease)
	case errors.Is(err, unix.EINVAL):
		return fmt.Errorf("%w: this file system cannot say who has a file open", ErrNoLease)
	}
	return f.fail("lease", err)
}

// Unlease lets other programs open the file again.
func (f *File) Unlease() {
	if f.leased {
		_, _ = unix.FcntlInt(uintptr(f.sys.fd), unix.F_SETLEASE, unix.F_UNLCK)
		f.leased = false
	}
}

// spelled is where the likemacos build makes names ignore case.
func spelled(_ int, name string) string { return name }
