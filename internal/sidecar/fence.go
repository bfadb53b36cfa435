package sidecar

import (
	"context"
	"errors"
	"io/fs"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A Fence keeps every claim away from a database's sidecar. [Exclude] completes it on the database itself.
type Fence struct {
	// View is the sidecar as the fence found it.
	View
	file  *file // nil where there can be no sidecar
	stamp Stamp
}

// Raise fences the sidecar of db, which it creates if need be, or returns [osfile.ErrBusy].
// role is RoleSweep or RoleFence.
func Raise(ctx context.Context, dir *osfile.Dir, db string, role Role, label string) (*Fence, error) {
	var timer backoff.Timer
	for {
		fence := &Fence{stamp: newStamp(role, label)}
		err := fence.raise(ctx, dir, db)
		if err == nil {
			return fence, nil
		}
		if fence.file != nil {
			fence.file.close()
		}
		switch {
		case errors.Is(err, errForeign):
			return &Fence{View: View{Content: Foreign}}, nil
		case !errors.Is(err, errMoved):
			return nil, err
		case !timer.Pause(ctx, Moment):
			return nil, osfile.ErrBusy
		}
	}
}

func (fence *Fence) raise(ctx context.Context, dir *osfile.Dir, db string) error {
	f, err := open(dir, db, osfile.Write)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = open(dir, db, osfile.Write|osfile.New)
		if noRoom(err) {
			return nil // openers meet the pin instead
		}
		if errors.Is(err, fs.ErrExist) {
			return errMoved
		}
	}
	if err != nil {
		return err
	}
	fence.file = f
	if f.created {
		if info, err := dir.Stat(db); err == nil {
			f.match(info)
		}
	}
	failpoint.At("fence.opened")
	var timer backoff.Timer
	for err = f.Lock(holdRange, osfile.Exclusive); err != nil; err = f.Lock(holdRange, osfile.Exclusive) {
		// Only its creator knows that a blank sidecar never held a lifetime, so it stays to say so.
		if !errors.Is(err, osfile.ErrBusy) || !f.created || f.readHeader() != nil || f.content != Blank || !timer.Pause(ctx, Moment) {
			if f.created && !errors.Is(err, osfile.ErrBusy) {
				_ = f.remove()
			}
			return err
		}
	}
	if _, same, err := f.Confirm(); err != nil {
		return err
	} else if !same {
		return errMoved
	}
	buf := borrowPage()
	defer pages.Put(buf)
	data, err := f.read(buf[:], true)
	if err != nil {
		return err
	}
	if f.created && f.content == Blank {
		_ = f.writeHeader(Header{})
	} else {
		fence.View = View{Content: f.content, Header: f.header, Size: f.size}
	}
	if f.header.Shared {
		fence.Elsewhere = elsewhere(data)
	}
	if f.content != Newer && f.writeStamp(0, &fence.stamp) == nil {
		_ = f.lockSoon(publishByte(0))
	}
	failpoint.At("fence.raised")
	return nil
}

// Exclude takes the pin byte of an open database exclusively, or returns [osfile.ErrBusy]. A file that could
// not be opened for writing can only be tested. It returns the database as it is under that lock.
func Exclude(db *osfile.File, writable bool) (osfile.Info, error) {
	var err error
	if writable {
		err = db.Lock(pinByte, osfile.Exclusive)
	} else if pinned, testErr := db.Blocked(pinByte, osfile.Exclusive); pinned {
		err = osfile.ErrBusy
	} else {
		err = testErr
	}
	if err != nil {
		return osfile.Info{}, err
	}
	info, same, err := db.Confirm()
	if err == nil && !same {
		err = osfile.ErrBusy
	}
	return info, err
}

// Seal starts the idle clock of a database whose last owner died without closing it.
func (fence *Fence) Seal() error {
	if !fence.Header.Open {
		return nil
	}
	err := fence.file.seal()
	if err == nil {
		fence.Header = fence.file.header
	}
	return err
}

// Mark records that these very files are being removed. A full disk must not stop gc, so it cannot fail.
func (fence *Fence) Mark(family *Family) {
	if fence.file == nil {
		return
	}
	h := fence.file.header
	if fence.Content == Blank || fence.Content == Damaged { // should the removal fail, the lost lifetime may have been this
		h.Managed, h.Lifetime = true, lifetime.Lifetime{Kind: lifetime.Keep}
	}
	h.Removing = true
	for m := range Members {
		h.Doomed[m] = family[m].Print()
	}
	_ = fence.file.writeHeader(h)
}

// Unmark records that no removal is under way.
func (fence *Fence) Unmark() {
	if f := fence.file; f != nil && f.header.Removing {
		h := f.header
		h.Removing, h.Doomed = false, [Members]Print{}
		_ = f.record(h)
		fence.Header.Removing = false
	}
}

// Remove removes the sidecar and ends the fence.
func (fence *Fence) Remove() error {
	f := fence.file
	if f == nil {
		return nil
	}
	defer f.close()
	fence.file = nil
	return f.remove()
}

// Bequeath lets child processes inherit the fence until stop is called.
func (fence *Fence) Bequeath() (stop func(), err error) {
	if fence.file == nil {
		return func() {}, nil
	}
	return fence.file.Bequeath()
}

// Adopt names the child process that has inherited the fence as its holder.
func (fence *Fence) Adopt(pid int) {
	if fence.file != nil {
		fence.stamp.Adopt(pid)
		_ = fence.file.writeStamp(0, &fence.stamp)
	}
}

// Release ends the fence, and takes away a sidecar that only fences have used.
func (fence *Fence) Release() {
	f := fence.file
	if f == nil {
		return
	}
	// It is read again because a fenced command may have written over it.
	if f.unused() && (f.content == Valid || f.created) && f.readHeader() == nil && f.unused() {
		_ = f.remove()
	}
	f.close()
	fence.file = nil
}
