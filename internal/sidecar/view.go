package sidecar

import (
	"context"
	"errors"
	"io/fs"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A View is a sidecar at one moment.
type View struct {
	Content Content
	Header  Header
	Size    int64
	// Held says that a claim or a fence holds it.
	Held bool
	// Stamps are those of its holders. A holder that could not write has none.
	Stamps []Stamp
	// Elsewhere is an unclosed stamp from another kernel that shares the file system.
	Elsewhere *Stamp
	// Last is the stamp of the owner that left last, and its Closed is 0 if it died. A fence finds it always,
	// and a test only after a death, which spares a walk the work.
	Last *Stamp
}

// Test looks at the sidecar of db and writes nothing. It waits out what passes in a moment: gc's fence, a claim
// that is not yet or no longer published, a sector read while it was written.
func Test(ctx context.Context, dir *osfile.Dir, db string) (View, error) {
	const rereads = 2
	var timer backoff.Timer
	for torn := 0; ; {
		view, state, err := look(dir, db)
		if state == garbled {
			torn++
		}
		if err != nil || state == settled || torn > rereads || !timer.Pause(ctx, backoff.Moment) {
			return view, err
		}
	}
}

// Glance is [Test] without any waiting.
func Glance(dir *osfile.Dir, db string) View {
	view, _, _ := look(dir, db)
	return view
}

type steadiness uint8

const (
	settled steadiness = iota
	passing
	garbled
)

func look(dir *osfile.Dir, db string) (View, steadiness, error) {
	var f File
	err := f.open(dir, db, osfile.Read)
	var view View
	state := settled
	if err == nil {
		view, state, err = f.view()
		f.Close()
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return View{}, settled, nil
	case errors.Is(err, ErrForeign):
		return View{Content: Foreign}, settled, nil
	}
	return view, state, err
}

func (f *File) view() (v View, state steadiness, err error) {
	var tenants []int
	if v.Held, err = f.file.Blocked(holdRange, osfile.Exclusive); v.Held {
		tenants, err = f.published()
	}
	lockErr := err
	// The stamps are read after their publish bytes were tested, so none is a previous tenant's.
	buf := borrowPage()
	defer pages.Put(buf)
	data, err := f.read(buf[:], v.Held)
	if err == nil && f.Header.Shared && !v.Held {
		data, err = f.read(buf[:], true)
	}
	if err != nil {
		return v, settled, err
	}
	v.Content, v.Header, v.Size = f.Content, f.Header, f.Size
	if f.Header.Shared {
		v.Elsewhere = elsewhere(data)
	}
	if !v.Held && f.Header.Owned {
		v.Last = lastOwner(data)
	}
	if f.Content == Damaged {
		state = garbled
	}
	for _, i := range tenants {
		switch s, ok := decodeStamp(data, i); {
		case f.Content == Newer:
		case !ok:
			state = garbled
		case s.Role == RoleSweep:
			state = passing
			fallthrough
		case s.Closed == 0:
			v.Stamps = append(v.Stamps, s)
		case len(tenants) == 1:
			state = passing
		}
	}
	if v.Held && len(tenants) == 0 && lockErr == nil {
		// Only the spare byte is held without ever being published.
		slots, _ := f.file.Blocked(osfile.Range{Start: lockBase + 1, Len: records - 1}, osfile.Exclusive)
		if spare, _ := f.file.Blocked(spareByte, osfile.Exclusive); slots || !spare {
			state = passing
		}
	}
	return v, state, lockErr
}

func elsewhere(data []byte) *Stamp {
	for i := 1; recordOffset(i) < int64(len(data)); i++ {
		if s, ok := decodeStamp(data, i); ok && s.elsewhere() {
			return &s
		}
	}
	return nil
}

func lastOwner(data []byte) (last *Stamp) {
	for i := 1; recordOffset(i) < int64(len(data)); i++ {
		s, ok := decodeStamp(data, i)
		if ok && s.IsOwner() && (last == nil || last.Closed != 0 && (s.Closed == 0 || s.Closed > last.Closed)) {
			last = &s
		}
	}
	return last
}

// published returns the records whose publish byte is locked, in a number of calls that grows with the highest.
func (f *File) published() (tenants []int, err error) {
	locked := func(from, to int) (yes bool) {
		if err == nil {
			yes, err = f.file.Blocked(osfile.Range{Start: publishByte(from).Start, Len: int64(to - from)}, osfile.Shared)
		}
		return yes
	}
	for from := 1; from == 1 || from < records && locked(from, records); from *= 2 {
		for i := from; i < 2*from; i++ {
			if locked(i, i+1) {
				tenants = append(tenants, i)
			}
		}
	}
	if len(tenants) == 0 && locked(0, 1) {
		tenants = append(tenants, 0)
	}
	return tenants, err
}
