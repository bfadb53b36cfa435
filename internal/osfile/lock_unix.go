//go:build linux || darwin

package osfile

import (
	"errors"

	"golang.org/x/sys/unix"
)

// everything is the range that fcntl reads as "from the start, without end".
var everything = Range{}

func lockType(m Mode) int16 {
	if m == Exclusive {
		return unix.F_WRLCK
	}
	return unix.F_RDLCK
}

func setLock(fd int, kind int16, r Range) error {
	return retry(func() error {
		return unix.FcntlFlock(uintptr(fd), ofdSetLock, &unix.Flock_t{Type: kind, Start: r.Start, Len: r.Len})
	})
}

func getLock(fd int, kind int16, r Range) (other unix.Flock_t, err error) {
	err = retry(func() error {
		other = unix.Flock_t{Type: kind, Start: r.Start, Len: r.Len}
		return unix.FcntlFlock(uintptr(fd), ofdGetLock, &other)
	})
	return other, err
}

func (f *File) lock(r Range, m Mode) error {
	err := setLock(f.sys.fd, lockType(m), r)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EACCES) {
		return ErrBusy
	}
	return err
}

func (f *File) blocked(r Range, m Mode) (bool, error) {
	other, err := getLock(f.sys.fd, lockType(m), r)
	return err == nil && other.Type != unix.F_UNLCK, err
}

// Unlock drops a lock that was taken on exactly r.
func (f *File) Unlock(r Range) { _ = setLock(f.sys.fd, unix.F_UNLCK, r) }

// UnlockAll drops every byte-range lock. Closing alone would leave them to a child that shares the open file,
// as every child does between fork and exec.
func (f *File) UnlockAll() {
	if f.locked {
		f.Unlock(everything)
		f.locked = false
	}
}
