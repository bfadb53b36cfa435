package osfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/windows"
)

type heldLock struct {
	Range
	Mode
}

func (f *File) lock(r Range, m Mode) error {
	flags := uint32(windows.LOCKFILE_FAIL_IMMEDIATELY)
	if m == Exclusive {
		flags |= windows.LOCKFILE_EXCLUSIVE_LOCK
	}
	err := windows.LockFileEx(f.sys.handle, flags, 0, uint32(r.Len), uint32(r.Len>>32), at(r.Start))
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		return ErrBusy
	}
	if err == nil {
		f.sys.locks = append(f.sys.locks, heldLock{r, m})
	}
	return err
}

func (f *File) blocked(r Range, m Mode) (bool, error) {
	err := f.lock(r, m)
	if errors.Is(err, ErrBusy) {
		return true, nil
	}
	if err == nil {
		f.Unlock(r)
	}
	return false, err
}

// Unlock drops a lock that was taken on exactly r.
func (f *File) Unlock(r Range) {
	_ = windows.UnlockFileEx(f.sys.handle, 0, uint32(r.Len), uint32(r.Len>>32), at(r.Start))
	f.sys.locks = slices.DeleteFunc(f.sys.locks, func(l heldLock) bool { return l.Range == r })
}

// UnlockAll drops every lock, the oldest first.
func (f *File) UnlockAll() {
	for len(f.sys.locks) > 0 {
		f.Unlock(f.sys.locks[0].Range)
	}
}

// Lease succeeds only if f is the one open handle of its file, and returns [ErrBusy] otherwise.
// Other programs' opens fail until Unlease or Close, so hold it briefly.
// A user who may not write here gets [ErrNoLease], unless a writer has the file open.
func (f *File) Lease() error { return f.lease(windows.FILE_SHARE_DELETE) }

func (f *File) lease(share uint32) error {
	if f.leased {
		return nil
	}
	if err := f.reopen(share); errors.Is(err, ErrBusy) {
		return err
	} else if err != nil {
		return f.fail("open", err)
	}
	f.leased = true
	// Windows lets only a user with write access refuse readers, and silently shares with them otherwise
	// (MS-FSA 2.1.5.1.2). Then readers that came earlier were not noticed either.
	reader, err := create(f.dir.Join(f.name), windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING, noFollow)
	if errors.Is(err, ErrBusy) {
		return nil
	}
	f.Unlease()
	if err != nil {
		return f.fail("open", err)
	}
	_ = windows.CloseHandle(reader)
	return fmt.Errorf("%w: without write access, Windows does not show programs that only read", ErrNoLease)
}

// Unlease lets other programs open the file again.
func (f *File) Unlease() {
	if f.leased {
		_ = f.reopen(shareAll)
		f.leased = false
	}
}

// reopen changes what f shares, which Windows fixes when a handle is opened, and takes f's locks again.
// If that is refused, f shares everything.
func (f *File) reopen(share uint32) error {
	before, same, err := f.Confirm()
	if !same {
		return cmp.Or(err, ErrBusy)
	}
	locks, path := slices.Clone(f.sys.locks), f.dir.Join(f.name)
	f.Close()
	if f.sys.handle, err = create(path, f.sys.access, share, windows.OPEN_EXISTING, noFollow); err != nil {
		f.sys.handle, _ = create(path, f.sys.access, shareAll, windows.OPEN_EXISTING, noFollow)
	}
	if after, _ := f.Stat(); after.ID != before.ID {
		f.Close()
		return ErrBusy
	}
	for _, l := range locks {
		if lockErr := f.lock(l.Range, l.Mode); err == nil {
			err = lockErr
		}
	}
	return err
}
