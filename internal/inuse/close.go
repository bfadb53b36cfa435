package inuse

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// C SQLite and its translations use POSIX locks, which belong to the process and all end when it closes any
// descriptor of the file. So while another part of this process has a database open, ownerdb's descriptors of it
// are not closed but parked: they stay open, without locks, until the others have gone.

const (
	// Listing this process's descriptors takes a system call for each. Up to this many, every close can afford it.
	fewDescriptors = 256
	// With more, this many closes share one listing.
	closesPerListing = 64
	// recheck is how often parked descriptors are looked at: too short for a person to notice.
	recheck = 20 * time.Millisecond
)

// A parkedFile is the descriptors of one file that wait to be closed.
type parkedFile struct {
	files   []*osfile.File
	waitFor []osfile.Descriptor // the process's other descriptors of the file, as last listed
}

var (
	noPOSIXLocks atomic.Bool
	// withoutLocks has the descriptors of relaxed handles. No SQLite is behind them, so no close waits for them.
	withoutLocks sync.Map
	// waitedFor remembers, for a parked file that is in use again, which descriptors it was waiting for.
	// That saves listing them all when it is parked the next time.
	waitedFor sync.Map

	parked struct {
		sync.Mutex
		byID        map[osfile.ID]*parkedFile
		descriptors int // how many the process had at the last listing
		unlisted    int // files parked since then
		timer       *time.Timer
	}
)

// NoPOSIXLocks says that no part of this program takes POSIX locks, so that [Close] has none to protect.
func NoPOSIXLocks() { noPOSIXLocks.Store(true) }

// Close drops f's locks, and closes it as soon as that cannot cost this process a POSIX lock.
func Close(f *osfile.File) {
	remembered, _ := waitedFor.LoadAndDelete(f)
	// Under a lease nobody else has the file open, or can get it before the close is through.
	if !osfile.CloseDropsLocks || noPOSIXLocks.Load() || f.Leased() || f.Lease() == nil {
		f.Close()
		return
	}
	f.UnlockAll()
	f.Unprotect()
	info, _ := f.StatWithoutTimes()
	parked.Lock()
	defer parked.Unlock()
	defer scheduleRecheck()
	if parked.byID == nil {
		parked.byID = map[osfile.ID]*parkedFile{}
	}
	p := parked.byID[info.ID]
	if p == nil {
		p = new(parkedFile)
		p.waitFor, _ = remembered.([]osfile.Descriptor)
		parked.byID[info.ID] = p
	}
	p.files = append(p.files, f)
	p.waitFor = slices.DeleteFunc(p.waitFor, func(d osfile.Descriptor) bool { return d == f.Descriptor() })
	if p.stillWaits(info.ID) {
		return
	}
	parked.unlisted++
	if parked.descriptors <= fewDescriptors || parked.unlisted >= closesPerListing {
		closeParked()
	}
}

func (p *parkedFile) stillWaits(id osfile.ID) bool {
	for len(p.waitFor) > 0 && !p.waitFor[0].Is(id) {
		p.waitFor = p.waitFor[1:]
	}
	return len(p.waitFor) > 0
}

// closeParked lists the process's descriptors, and closes the parked ones of files that have no others.
// It returns those others. The caller holds the mutex.
func closeParked() map[osfile.ID][]osfile.Descriptor {
	open, total, _ := osfile.Descriptors() // without a list, only the locks that show can be protected
	parked.descriptors, parked.unlisted = total, 0
	for id, p := range parked.byID {
		open[id] = slices.DeleteFunc(open[id], func(d osfile.Descriptor) bool {
			return slices.ContainsFunc(p.files, func(f *osfile.File) bool { return f.Descriptor() == d })
		})
		p.waitFor = slices.DeleteFunc(slices.Clone(open[id]), func(d osfile.Descriptor) bool {
			_, harmless := withoutLocks.Load(d)
			return harmless
		})
		if len(p.waitFor) > 0 || p.files[0].LockedHere() {
			continue
		}
		for _, f := range p.files {
			f.Close()
		}
		delete(parked.byID, id)
	}
	return open
}

// scheduleRecheck keeps looking at the parked descriptors until there are none. The caller holds the mutex.
func scheduleRecheck() {
	if len(parked.byID) == 0 || parked.timer != nil {
		return
	}
	// Many parked files are looked at less often, so that waiting never takes much of a core.
	parked.timer = time.AfterFunc(recheck+time.Duration(len(parked.byID))*100*time.Microsecond, func() {
		parked.Lock()
		defer parked.Unlock()
		parked.timer = nil
		for id, p := range parked.byID {
			if !p.stillWaits(id) {
				closeParked()
				break
			}
		}
		scheduleRecheck()
	})
}

// Reopen opens the file at path. It uses a parked descriptor if there is one, so that they do not pile up
// while claims come and go beside a connection that stays.
func Reopen(path string, access osfile.Access) (*osfile.File, error) {
	if f := unpark(path, access); f != nil {
		return f, nil
	}
	return osfile.Anywhere.Open(path, access)
}

func unpark(path string, access osfile.Access) *osfile.File {
	parked.Lock()
	defer parked.Unlock()
	if len(parked.byID) == 0 {
		return nil
	}
	info, err := osfile.Anywhere.Stat(path)
	p := parked.byID[info.ID]
	if err != nil || p == nil {
		return nil
	}
	i := slices.IndexFunc(p.files, func(f *osfile.File) bool { return f.OpenedAs(path, access) })
	if i < 0 {
		return nil
	}
	f := p.files[i]
	if p.files = slices.Delete(p.files, i, i+1); len(p.files) == 0 {
		delete(parked.byID, info.ID)
		waitedFor.Store(f, p.waitFor)
	}
	return f
}

// openHere lists the files that this process has open, apart from parked descriptors.
func openHere() map[osfile.ID][]osfile.Descriptor {
	parked.Lock()
	defer parked.Unlock()
	return closeParked()
}

// CloseParked closes at once the parked descriptors that need not wait.
func CloseParked() {
	parked.Lock()
	defer parked.Unlock()
	if len(parked.byID) > 0 {
		closeParked()
	}
}

// CountOwnDescriptors returns how many descriptors this process has of each file.
func CountOwnDescriptors() map[osfile.ID]int {
	counts := map[osfile.ID]int{}
	for id, descriptors := range openHere() {
		counts[id] = len(descriptors)
	}
	return counts
}
