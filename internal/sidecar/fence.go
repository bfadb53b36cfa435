package sidecar

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A Fence holds every slot of a sidecar, and so keeps every claim away from it.
type Fence struct {
	// View is the sidecar as the fence found it: Absent if the fence had to create it.
	View
	file  *File // nil where there can be no sidecar
	stamp Stamp
}

// Raise fences the sidecar of db, which it creates if need be, or returns [osfile.ErrBusy].
// role is RoleSweep or RoleFence.
func Raise(ctx context.Context, dir *osfile.Dir, db string, role Role, label string) (*Fence, error) {
	var timer backoff.Timer
	for {
		fence := &Fence{stamp: NewStamp(0, role, label)}
		err := fence.raise(ctx, dir, db)
		if err == nil {
			return fence, nil
		}
		if fence.file != nil {
			fence.file.Close()
		}
		switch {
		case errors.Is(err, ErrForeign):
			return &Fence{Content: Foreign}, nil
		case !errors.Is(err, ErrMoved):
			return nil, err
		case !timer.Pause(ctx, backoff.Moment):
			return nil, osfile.ErrBusy
		}
	}
}

func (fence *Fence) raise(ctx context.Context, dir *osfile.Dir, db string) error {
	f, err := Open(dir, db, osfile.Write)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = Create(dir, db)
		if osfile.NoRoom(err) {
			return nil // openers meet the pin instead
		}
		if errors.Is(err, fs.ErrExist) {
			return ErrMoved
		}
	}
	if err != nil {
		return err
	}
	fence.file = f
	failpoint.At("fence.opened")
	if err := f.lockAllSlots(ctx); err != nil {
		return err
	}
	if err := f.Confirm(); err != nil {
		return err
	}
	buf := borrowPage()
	defer pages.Put(buf)
	data, err := f.read(buf[:], true)
	if err != nil {
		return err
	}
	if f.Created && f.Content == Blank {
		_ = f.WriteHeader(Header{})
	} else {
		fence.View = View{Content: f.Content, Header: f.Header, Size: f.Size, Last: lastOwner(data)}
	}
	if f.Header.Shared {
		fence.Elsewhere = elsewhere(data)
	}
	if f.Content != Newer && f.WriteStamp(0, &fence.stamp) == nil {
		_ = f.Publish(0)
	}
	failpoint.At("fence.raised")
	return nil
}

// lockAllSlots does not wait, with one exception. A blank sidecar keeps its database for good, since it may have
// lost a lifetime. So whoever has just created one waits for the chance to write its header.
func (f *File) lockAllSlots(ctx context.Context) error {
	var timer backoff.Timer
	for {
		err := f.file.Lock(holdRange, osfile.Exclusive)
		switch {
		case err == nil || !f.Created:
			return err
		case !errors.Is(err, osfile.ErrBusy):
			_ = f.unlink()
			return err
		case f.ReadHeader() != nil || f.Content != Blank || !timer.Pause(ctx, backoff.Moment):
			return err
		}
	}
}

// Record writes the header, as [File.Record] does. Where there can be no sidecar it does nothing.
func (fence *Fence) Record(h Header) error {
	if fence.file == nil {
		return nil
	}
	err := fence.file.Record(h)
	fence.Header = fence.file.Header
	return err
}

// Save writes a header that must not be lost, for the database that db describes, and syncs it.
func (fence *Fence) Save(h Header, db osfile.Info) error {
	if fence.file == nil {
		return errors.New("its sidecar cannot be created: there is no room or no permission, or another file has that name")
	}
	fence.file.Match(db)
	err := fence.file.WriteHeader(h)
	fence.Header = fence.file.Header
	if err != nil {
		return err
	}
	return fence.file.Sync()
}

// Reread reads the header again, and reports whether the sidecar still has its name and a valid header.
func (fence *Fence) Reread() bool {
	f := fence.file
	if f == nil || f.Confirm() != nil || f.ReadHeader() != nil || f.Content != Valid {
		return false
	}
	fence.Header = f.Header
	return true
}

// CloseStamps is [File.CloseStamps].
func (fence *Fence) CloseStamps(now int64) {
	if fence.file != nil {
		fence.file.CloseStamps(now)
	}
}

// OpenElsewhere reports whether the kernel shows another handle of the sidecar.
func (fence *Fence) OpenElsewhere() bool {
	if fence.file == nil {
		return false
	}
	defer fence.file.file.Unlease()
	return errors.Is(fence.file.file.Lease(), osfile.ErrBusy)
}

// Unlink removes the sidecar and ends the fence.
func (fence *Fence) Unlink() error {
	f := fence.file
	if f == nil {
		return nil
	}
	defer f.Close()
	fence.file = nil
	return f.unlink()
}

// Inheritable returns the file through which a child process shares the fence, or nil if there is none.
func (fence *Fence) Inheritable() *os.File {
	if fence.file == nil {
		return nil
	}
	return fence.file.Inheritable()
}

// Adopt names the child process that has inherited the fence as its holder.
func (fence *Fence) Adopt(pid int) {
	if fence.file != nil {
		fence.stamp.Adopt(pid)
		_ = fence.file.WriteStamp(0, &fence.stamp)
	}
}

// Release ends the fence, and takes away a sidecar that only fences have used.
func (fence *Fence) Release() {
	f := fence.file
	if f == nil {
		return
	}
	// It is read again because a fenced command may have written over it.
	if f.Unused() && (f.Content == Valid || f.Created) && f.ReadHeader() == nil && f.Unused() {
		_ = f.unlink()
	}
	f.Close()
	fence.file = nil
}
