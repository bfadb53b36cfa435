package osfile

import (
	"errors"

	"github.com/ownerdb/ownerdb/internal/failpoint"
)

// A Range is a run of bytes, which need not exist.
type Range struct{ Start, Len int64 }

// Byte returns the range of one byte.
func Byte(at int64) Range { return Range{at, 1} }

// Mode is the kind of a lock.
type Mode bool

// An exclusive lock needs a file opened with Write.
const (
	Shared    Mode = false
	Exclusive Mode = true
)

// Lock locks r without waiting, or returns [ErrBusy]. r must not overlap a lock that f holds.
// The lock belongs to f: another File of the same process is refused like any other.
func (f *File) Lock(r Range, m Mode) error {
	err := failpoint.Err("lock")
	if err == nil {
		err = f.lock(r, m)
	}
	if errors.Is(err, ErrBusy) {
		return err
	}
	f.locked = f.locked || err == nil
	return f.fail("lock", err)
}

// Blocked reports whether Lock would return ErrBusy. On Windows it takes and drops the lock,
// so it can make another's Lock fail for an instant.
func (f *File) Blocked(r Range, m Mode) (bool, error) {
	if err := failpoint.Err("lock"); err != nil {
		return false, f.fail("test a lock on", err)
	}
	blocked, err := f.blocked(r, m)
	return blocked, f.fail("test a lock on", err)
}
