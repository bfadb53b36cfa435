package inuse

import (
	"context"
	"errors"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// TakeTurn waits until no other probe has the named database open, and keeps others off until [EndTurn]:
// to a lease, another probe looks like any program. It gives up waiting for a probe that seems to be stopped.
func TakeTurn(ctx context.Context, dir *osfile.Dir, name string) {
	var timer backoff.Timer
	for {
		// Both raise before they look, so at most one of two sees no other.
		err := dir.Raise(turn(name))
		taken := errors.Is(err, osfile.ErrBusy)
		if err == nil {
			taken, _ = dir.Raised(turn(name))
		}
		if !taken {
			return
		}
		dir.Lower(turn(name))
		if !timer.Pause(ctx, backoff.Moment) {
			return
		}
	}
}

// EndTurn lets the next probe go on.
func EndTurn(dir *osfile.Dir, name string) { dir.Lower(turn(name)) }

func turn(name string) osfile.Flag { return osfile.Flag{Kind: 1, Name: name} }

// A Handle is a file that has been opened in order to ask about it.
type Handle struct {
	// File is nil if this process had the file open already. It is then read through that descriptor.
	File *osfile.File
	Info osfile.Info

	prober  *Prober
	dir     *osfile.Dir
	name    string
	own     osfile.Descriptor
	pinned  bool
	relaxed bool
}

// Open opens the named file, which info describes.
func (p *Prober) Open(dir *osfile.Dir, name string, info osfile.Info, access osfile.Access) (h *Handle, err error) {
	h = &Handle{Info: info, prober: p, dir: dir, name: name}
	for _, h.own = range p.own()[info.ID] {
		if h.own.Is(info.ID) {
			return h, nil
		}
	}
	if h.File, err = dir.Open(name, access); err != nil {
		return nil, err
	}
	return h, nil
}

// ReadAt reads once. A short count means the end of the file.
func (h *Handle) ReadAt(b []byte, off int64) (int, error) {
	if h.File == nil {
		return h.own.ReadAt(b, off)
	}
	return h.File.ReadAt(b, off)
}

// Pin locks the pin byte exclusively, which keeps every claim away even if the sidecar is deleted, and makes sure
// that the file is the one that Info describes. The caller must then check that the name still leads to it.
// A file that is not writable can only be tested for pins. It returns [osfile.ErrBusy] if someone holds the file.
func (h *Handle) Pin(writable bool) error {
	if h.File == nil {
		return osfile.ErrBusy
	}
	if writable {
		if err := h.File.Lock(PinByte, osfile.Exclusive); err != nil {
			return err
		}
	} else if pinned, err := h.File.Blocked(PinByte, osfile.Exclusive); err != nil {
		return err
	} else if pinned {
		return osfile.ErrBusy
	}
	info, err := h.File.StatWithoutTimes()
	if err != nil {
		return err
	}
	if info.ID != h.Info.ID || !info.Mode.IsRegular() {
		return osfile.ErrBusy
	}
	h.pinned = true
	return nil
}

// Ask says whether anyone else has the file open. If it says Free and not ByScan, h has the lease:
// other programs wait in open until h is closed, and asking again tells whether any has come.
func (h *Handle) Ask() Answer {
	if h.File == nil {
		return Answer{State: InUse, Settled: true}
	}
	mount, err := h.prober.Mount(h.Info.Dev, h.dir, h.name)
	if err != nil {
		return Failed(err)
	}
	lease := osfile.ErrNoLease
	if !mount.Remote {
		lease = h.File.Lease()
	}
	if lease != nil || mount.Shared != "" {
		if locked, err := h.locked(); locked || errors.Is(lease, osfile.ErrBusy) {
			return Answer{State: InUse, Settled: locked}
		} else if err != nil {
			return Failed(err)
		}
	}
	switch {
	case lease == nil:
		return Answer{State: Free}
	case errors.Is(lease, osfile.ErrNoLease):
		return h.prober.byScan(h.Info, lease)
	}
	return Failed(lease)
}

// locked reports whether the file shows one of SQLite's own locks, or a claim's pin.
func (h *Handle) locked() (bool, error) {
	if locked, err := h.File.Blocked(SQLiteBytes, osfile.Exclusive); locked || err != nil || h.pinned {
		return locked, err
	}
	return h.File.Blocked(PinByte, osfile.Exclusive)
}

// Relax gives up the lease of a handle that is to stay open for a while.
func (h *Handle) Relax() {
	if h.File != nil {
		h.File.Unlease()
		withoutLocks.Store(h.File.Descriptor(), true)
		h.relaxed = true
	}
}

// Close closes h.
func (h *Handle) Close() {
	if h.relaxed {
		withoutLocks.Delete(h.File.Descriptor())
	}
	if h.File != nil {
		Close(h.File)
	}
}

// CloseForeign closes a file that has turned out to be no database. No SQLite has locks on it, so the program
// that it belongs to is spared the lease that [Close] takes.
func (h *Handle) CloseForeign() {
	if h.File != nil {
		h.File.Close()
	}
}
