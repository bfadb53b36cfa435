//go:build linux || darwin

package osfile

import "golang.org/x/sys/unix"

// Stat describes the descriptor's file.
func (d Descriptor) Stat() (Info, error) { return statAt(int(d), "") }

// Lock locks r without waiting, until the descriptor is closed.
func (d Descriptor) Lock(r Range, m Mode) error { return setLock(int(d), lockType(m), r) }

// Unlock drops the descriptor's locks within r.
func (d Descriptor) Unlock(r Range) { _ = setLock(int(d), unix.F_UNLCK, r) }

// Blocker reports whether another's lock would stand in the way of Lock. If the one that the kernel names
// is a POSIX lock, pid is its process.
func (d Descriptor) Blocker(r Range, m Mode) (pid int, blocked bool, err error) {
	other, err := getLock(int(d), lockType(m), r)
	return int(other.Pid), err == nil && other.Type != unix.F_UNLCK, err
}
