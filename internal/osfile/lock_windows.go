package osfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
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
func (f *File) Lease() error {
	if f.leased {
		return nil
	}
	err := f.reopen(windows.FILE_SHARE_DELETE)
	f.leased = err == nil
	if errors.Is(err, ErrBusy) {
		return err
	}
	return f.fail("open", err)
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
	if same, err := f.dir.Names(f.name, f.sys.id); !same {
		return cmp.Or(err, ErrBusy)
	}
	locks, path := slices.Clone(f.sys.locks), f.dir.Join(f.name)
	f.Close()
	var err error
	if f.sys.handle, err = create(path, f.sys.access, share, windows.OPEN_EXISTING); err != nil {
		f.sys.handle, _ = create(path, f.sys.access, shareAll, windows.OPEN_EXISTING)
	}
	if after, _ := f.Stat(); after.ID != f.sys.id {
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

// Directories take no byte-range locks here, so a flag is a named event, which lasts while a handle to it does.
func (d *Dir) event(f Flag) *uint16 {
	name, _ := windows.UTF16PtrFromString(fmt.Sprintf(`Global\ownerdb-%x-%x-%d-%x`, d.sys.id.Dev, d.sys.id.Ino, f.Kind, f.hash()))
	return name
}

// Raise raises f, and returns [ErrBusy] if another Dir has raised it too.
func (d *Dir) Raise(f Flag) error {
	d.Lower(f)
	h, err := windows.CreateEvent(nil, 0, 0, d.event(f))
	if h != 0 {
		d.sys.flags.Store(f, h)
	}
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) || errors.Is(err, fs.ErrPermission) { // or another user has
		return ErrBusy
	}
	return d.fail("flag", "", err)
}

// Lower lowers f.
func (d *Dir) Lower(f Flag) {
	if h, ok := d.sys.flags.LoadAndDelete(f); ok {
		_ = windows.CloseHandle(h.(windows.Handle))
	}
}

// Raised reports whether another Dir has raised f, or the flag of that kind for all names.
func (d *Dir) Raised(f Flag) (bool, error) {
	for _, flag := range []Flag{f, {Kind: f.Kind}} {
		if _, ours := d.sys.flags.Load(flag); ours {
			continue
		}
		h, err := windows.OpenEvent(windows.SYNCHRONIZE, false, d.event(flag))
		if err == nil {
			_ = windows.CloseHandle(h)
		}
		if err == nil || errors.Is(err, fs.ErrPermission) {
			return true, nil
		}
	}
	return false, nil
}

// Sign does nothing: an event carries no process id.
func (d *Dir) Sign(int) {}

// Signer returns 0.
func (d *Dir) Signer() int { return 0 }
