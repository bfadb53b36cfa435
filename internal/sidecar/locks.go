package sidecar

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// Lock bytes lie past the largest database, because a lock on Windows blocks reads, and below 2^53,
// so that JavaScript can write them.
const lockBase = 1 << 52

var (
	holdRange     = osfile.Range{Start: lockBase, Len: records} // the spare byte and every slot
	spareByte     = slotByte(0)
	editByte      = osfile.Byte(lockBase + 2*records)
	singletonByte = osfile.Byte(lockBase + 2*records + 2) // also on the database
)

func slotByte(i int) osfile.Range    { return osfile.Byte(lockBase + int64(i)) }
func publishByte(i int) osfile.Range { return osfile.Byte(lockBase + records + int64(i)) }

// Why a lock was not taken, or does not count.
var (
	ErrMoved     = errors.New("the name leads to another file now")
	ErrFenced    = errors.New("fenced")
	ErrSingleton = errors.New("singleton taken")
)

// TakeSlot locks a free slot: the first, else one of a few at random, else the next past the end.
// That takes a few calls however many owners there are, and keeps the file dense.
func (f *File) TakeSlot() (int, error) {
	const guesses = 8
	used := int(min(f.Size, maxSize)/sector) - 2
	candidates := func(yield func(int) bool) {
		more := yield(1)
		for try := 0; more && try < min(used-1, guesses); try++ {
			more = yield(2 + rand.N(used-1))
		}
		for i := max(used+1, 2); more && i < records; i++ {
			more = yield(i)
		}
	}
	for i := range candidates {
		switch err := f.file.Lock(slotByte(i), osfile.Exclusive); {
		case errors.Is(err, osfile.ErrBusy):
			if 1 < i && i <= used { // a guess, and the kernel takes long to answer among many locks
				continue
			}
			if fenced, _ := f.file.Blocked(spareByte, osfile.Shared); fenced {
				return 0, ErrFenced
			}
		case err != nil:
			return 0, err
		case f.Header.Shared && f.heldElsewhere(i):
			f.file.Unlock(slotByte(i))
		default:
			return i, nil
		}
	}
	return 0, errors.New("every slot of the sidecar is taken")
}

func (f *File) heldElsewhere(slot int) bool {
	var record [sector]byte
	n, _ := f.file.ReadAt(record[:], recordOffset(slot))
	s, ok := decodeRecord(record[:n])
	return ok && s.elsewhere()
}

// TakeSpare holds the sidecar without a stamp. It gives up the slot, if that is not 0:
// readers wait for a slot's stamp, and none comes with the spare byte.
func (f *File) TakeSpare(slot int) error {
	err := f.file.Lock(spareByte, osfile.Shared)
	if errors.Is(err, osfile.ErrBusy) {
		return ErrFenced
	}
	if err == nil && slot != 0 {
		f.file.Unlock(slotByte(slot))
	}
	return err
}

// Publish tells readers that the slot's stamp has been written.
func (f *File) Publish(slot int) error { return f.lockSoon(publishByte(slot)) }

// LockSingleton takes the singleton byte of the sidecar.
func (f *File) LockSingleton() error { return LockSingleton(f.file) }

// LockSingleton takes the singleton byte of a database, or returns [ErrSingleton].
func LockSingleton(f *osfile.File) error {
	err := f.Lock(singletonByte, osfile.Exclusive)
	if errors.Is(err, osfile.ErrBusy) {
		return ErrSingleton
	}
	if err != nil {
		return fmt.Errorf("cannot be a singleton: %w", err)
	}
	return nil
}

// BeginEdit takes the edit byte and reads the header afresh. If it succeeds, the caller has the header
// to itself until it calls EndEdit or lets go of the sidecar.
func (f *File) BeginEdit() error {
	if err := f.lockSoon(editByte); err != nil {
		return fmt.Errorf("%s: %w", f.dir.Join(f.db+Suffix), err)
	}
	err := f.ReadHeader()
	if err == nil && f.Content == Newer {
		err = ErrNewer
	}
	if err != nil {
		f.EndEdit()
	}
	return err
}

// EndEdit gives the edit byte back.
func (f *File) EndEdit() { f.file.Unlock(editByte) }

// Alone reports whether it is certain that no other claim has a stamp. The caller has the edit byte.
func (f *File) Alone(slot int) bool {
	if slot == 1 && f.Size <= SizeWith(1) {
		return true
	}
	for _, r := range []osfile.Range{
		{Start: lockBase + 1, Len: int64(slot - 1)},
		{Start: slotByte(slot + 1).Start, Len: int64(records - slot - 1)},
	} {
		if r.Len > 0 {
			if taken, err := f.file.Blocked(r, osfile.Exclusive); taken || err != nil {
				return false
			}
		}
	}
	return true
}

// Others yields the stamps of the claims that hold the sidecar through other open files, or may do so from another
// kernel. The caller has the edit byte, so none comes or goes meanwhile, except by dying.
func (f *File) Others() iter.Seq[*Stamp] {
	return func(yield func(*Stamp) bool) {
		for slot, s := range f.Stamps() {
			if s.Closed != 0 {
				continue
			}
			published, err := f.file.Blocked(publishByte(slot), osfile.Shared)
			if (published || err != nil || s.elsewhere()) && !yield(s) {
				return
			}
		}
	}
}

// lockSoon takes an exclusive lock that others hold only for an instant.
func (f *File) lockSoon(r osfile.Range) error {
	var timer backoff.Timer
	for {
		err := f.file.Lock(r, osfile.Exclusive)
		if !errors.Is(err, osfile.ErrBusy) || !timer.Pause(context.Background(), backoff.Moment) {
			return err
		}
	}
}
