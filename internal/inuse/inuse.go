// Package inuse answers one question: does anyone have this file open? It needs no sidecar, so it also sees
// programs that have never heard of ownerdb.
//
// The best evidence is a lease, which the kernel grants only on a file's one open handle. Where there is none
// to be had, locks show some holders and a process scan shows the rest, as far as this user may see them.
//
// Asking means opening the file, and closing it again could cost this process its SQLite locks.
// So every descriptor of a database is closed by [Close].
package inuse

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// PinByte is the byte of a database that every claim locks shared, and a fence exclusively.
var PinByte = osfile.Byte(1 << 52)

// SQLiteBytes are those on which SQLite takes its own locks.
var SQLiteBytes = osfile.Range{Start: 0x40000000, Len: 512}

// Two parts of those bytes.
var (
	PendingByte = osfile.Byte(0x40000000)                   // locked by a writer that waits for the readers to leave
	ReaderBytes = osfile.Range{Start: 0x40000002, Len: 510} // locked shared by each reader
)

// State says whether a file is open. Of two states, the greater is the one that counts for both files together.
type State uint8

// The states.
const (
	NotAsked State = iota
	Free
	Unknown
	InUse
)

// An Answer is a state, and what it rests on.
type Answer struct {
	State State
	// Why says what keeps an Unknown file from being judged.
	Why error
	// Settled says that the holder has a lock or is this process, and so is not just passing by.
	Settled bool
	// NeedsScan says that the state is Unknown only until [Prober.Scan] has looked for the file.
	NeedsScan bool
	// ByScan says that Free is the word of a scan, not of a lease.
	ByScan bool
}

// And returns the answer for two files together.
func (a Answer) And(b Answer) Answer {
	if b.State > a.State || b.State == a.State && (b.Settled || a.NeedsScan) {
		a, b = b, a
	}
	a.ByScan = a.ByScan || b.ByScan
	return a
}

// Failed returns the answer after an error, which is never Free.
func Failed(err error) Answer {
	if errors.Is(err, osfile.ErrBusy) {
		return Answer{State: InUse}
	}
	return Answer{State: Unknown, Why: err}
}

// A Doubt is a reason for Unknown that does not hold for a caller who trusts the locks and the scan.
type Doubt string

func (d Doubt) Error() string { return string(d) }

// A Prober asks about many files in one call of package cleanup. It is safe for concurrent use, except for Scan.
type Prober struct {
	trustLocks bool
	own        func() map[osfile.ID][]osfile.Descriptor
	mounts     sync.Map // device to osfile.Mount

	scanned Files   // what the last scan looked for
	holders Holders // and what it found
	scanErr error
}

// NewProber returns a prober. With trustLocks it takes the locks and a scan as the whole truth.
func NewProber(trustLocks bool) *Prober {
	return &Prober{trustLocks: trustLocks, own: sync.OnceValue(openHere)}
}

// TrustsLocks reports whether a [Doubt] is to be passed over.
func (p *Prober) TrustsLocks() bool { return p.trustLocks }

// Scan looks for the processes that have files open, and again for those of the earlier scans.
// A scan can catch another probe in passing. So with twice, a holder must still be there for a second scan.
func (p *Prober) Scan(ctx context.Context, files Files, twice bool) Holders {
	maps.Copy(files, p.scanned)
	p.scanned = files
	if p.holders, p.scanErr = Scan(ctx, files); !twice || len(p.holders) == 0 {
		return p.holders
	}
	first := p.holders
	p.holders, p.scanErr = Scan(ctx, files)
	for id, pids := range p.holders {
		p.holders[id] = slices.DeleteFunc(pids, func(pid int) bool { return !slices.Contains(first[id], pid) })
	}
	return p.holders
}

// ForgetScan drops what the scans have found, once that may be out of date.
func (p *Prober) ForgetScan() { p.scanned = nil }

// byScan answers for a file on which there is no lease. noLease says why not.
func (p *Prober) byScan(file osfile.Info, noLease error) Answer {
	switch {
	case p.scanned[file.ID] == "":
		return Answer{State: Unknown, Why: errors.New("the search for open handles was cut short"), NeedsScan: true}
	case p.scanErr != nil:
		return Failed(p.scanErr)
	// Open has looked among this process's descriptors. What a scan finds there is a probe or a fence.
	case slices.ContainsFunc(p.holders[file.ID], func(pid int) bool { return pid != os.Getpid() }):
		return Answer{State: InUse}
	case p.trustLocks || Conclusive(file):
		return Answer{State: Free, ByScan: true}
	}
	return Failed(Doubt(fmt.Sprint(noLease, "; a hidden process may have it open, so run as its user or as root")))
}

// Mount describes the file system of a device. It is found by a name in dir, or with "" by dir itself.
func (p *Prober) Mount(device uint64, dir *osfile.Dir, name string) (osfile.Mount, error) {
	if known, ok := p.mounts.Load(device); ok {
		return known.(osfile.Mount), nil
	}
	mount, err := osfile.MountOf(dir.Join(name))
	if errors.Is(err, fs.ErrNotExist) && name != "" { // it has just been removed, so it was no mount of its own
		return osfile.MountOf(dir.Path)
	}
	if err == nil {
		p.mounts.Store(device, mount)
	}
	return mount, err
}
