package cleanup

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"
	"unique"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

const (
	// glimpse is how long a handle with neither a live stamp nor a lock must stay to be believed. Shorter ones are
	// a child between fork and exec, a process that is exiting, or another probe that came by a hard link.
	glimpse = 100 * time.Millisecond
	// handover is how long a process that holds a claim for another may take to notice that the other has ended.
	handover = time.Second
)

// owners merges stamps into one holder for each live process and label.
func (s *survey) owners(stamps []sidecar.Stamp) []Holder {
	type key struct {
		proc.ID
		proc.Place
		label string
	}
	holders := make([]Holder, 0, len(stamps))
	index := map[key]int{}
	for i := range stamps {
		stamp := &stamps[i]
		if s.isStale(stamp) {
			continue
		}
		holder, k := withUser(stamp.Holder()), key{stamp.ID, stamp.Place, stamp.Label}
		at, seen := index[k]
		if !seen {
			index[k] = len(holders)
			holders = append(holders, holder)
			continue
		}
		first := &holders[at]
		first.Connections += holder.Connections
		first.Singleton = first.Singleton || holder.Singleton
		if holder.Since.Before(first.Since) {
			first.Since = holder.Since
		}
		if first.Status == Ready || holder.Status == Orphaned {
			first.Status = holder.Status
		}
	}
	slices.SortStableFunc(holders, func(a, b Holder) int { return a.Since.Compare(b.Since) })
	return holders
}

// isStale is [sidecar.Stamp.Stale], asked once for each process.
func (s *survey) isStale(stamp *sidecar.Stamp) bool {
	if !stamp.Local() {
		return false
	}
	stale, known := s.ended.Load(stamp.ID)
	if !known {
		stale = stamp.Stale()
		s.ended.Store(stamp.ID, stale)
	}
	return stale.(bool)
}

var userNames sync.Map // uid to name

// withUser makes a holder public, with the name of its user.
func withUser(seen sidecar.Holder) Holder {
	h := Holder(seen)
	if h.UID < 0 {
		return h
	}
	name, known := userNames.Load(h.UID)
	if !known {
		name = strconv.Itoa(h.UID)
		if u, err := user.LookupId(strconv.Itoa(h.UID)); err == nil {
			name = u.Username
		}
		userNames.Store(h.UID, name)
	}
	h.User = name.(string)
	return h
}

// describePast fills in what the last owner of a database that is not in use has left.
func (e *entry) describePast(f *family.Family, header *sidecar.Header) {
	if f.Pending() {
		e.LogBytes = f.Files[family.WAL].Size + f.Files[family.Journal].Size
	}
	e.Crashed = f.Sidecar.Header.Owned
	switch stamp := f.Sidecar.Last; {
	case stamp != nil && (e.Due || e.Crashed || stamp.Closed == 0):
		last := withUser(stamp.Holder())
		last.Status, last.Connections = "", 0
		// Thousands of databases have the same owner.
		last.Label, last.Program, last.Host = unique.Make(last.Label).Value(), unique.Make(last.Program).Value(), unique.Make(last.Host).Value()
		e.LastOwner, e.Crashed = &last, e.Crashed || stamp.Closed == 0
	case (e.Due || e.Crashed) && header.Owners[0].Name != "" && header.Owners[1].ID == 0: // its stamp was not read, or is gone
		e.LastOwner = &Holder{Label: header.Owners[0].Name, Role: RoleOwner, UID: -1}
	}
}

// heldFiles adds to files those of a database that a holder may have open, and returns them, the most telling first.
func heldFiles(files inuse.Files, db string) (ids []osfile.ID) {
	names := []string{db, family.DB.Aside(db), family.WAL.Name(db), family.SHM.Name(db), family.Journal.Name(db), db + sidecar.Suffix}
	for _, path := range names {
		if file, _ := family.StatFile(osfile.Anywhere, path); file.Exists {
			files[file.ID] = path
			ids = append(ids, file.ID)
		}
	}
	return ids
}

// findHolders makes one process scan for all entries that need one, and looks at each of those again.
func (s *survey) findHolders(entries []*entry) {
	var open []*entry
	for _, e := range entries {
		if e.needsScan && e.Action != "" {
			open = append(open, e)
		}
	}
	if len(open) == 0 {
		return
	}
	s.prober.ForgetScan()
	s.waitForPassersBy(open)
	if open = slices.DeleteFunc(open, func(e *entry) bool { return !e.needsScan }); len(open) == 0 {
		return
	}
	s.scanFor(open)
}

// scanFor scans for the files of entries, as well as for those of earlier scans, and looks at the entries again.
// A file that has appeared meanwhile takes another scan. If they keep appearing, someone is at work there.
func (s *survey) scanFor(entries []*entry) {
	const scans = 3
	named := map[int]Holder{}
	for scan := 1; len(entries) > 0; scan++ {
		files, ids := inuse.Files{}, make([][]osfile.ID, len(entries))
		for i, e := range entries {
			ids[i] = heldFiles(files, e.Path)
		}
		decidesState := slices.ContainsFunc(entries, func(e *entry) bool { return e.State == Unknown })
		holders := s.prober.Scan(s.ctx, files, decidesState)
		failpoint.At("scan.done")
		s.revisit(entries, s.lookAgain)
		var again []*entry
		for i, e := range entries {
			if e.unscanned() && s.ctx.Err() == nil {
				if scan < scans {
					again = append(again, e)
					continue
				}
				e.inUse()
			}
			e.needsScan = false
			if e.State == InUse && len(e.Owners) == 0 {
				e.Owners = describeHolders(holders, ids[i], named)
			}
		}
		entries = again
	}
}

// unscanned reports whether the state is unknown only because no scan has looked for one of the files.
func (e *entry) unscanned() bool { return e.Action != "" && e.State == Unknown && e.needsScan }

// waitForPassersBy looks again and again, for a short time, at databases whose holder may be about to leave.
func (s *survey) waitForPassersBy(entries []*entry) {
	var timer backoff.Timer
	for passing := slices.Clone(entries); ; s.revisit(passing, s.lookAgain) {
		passing = slices.DeleteFunc(passing, func(e *entry) bool { return e.State != InUse || !e.needsScan || e.holderStays })
		limit := glimpse
		if slices.ContainsFunc(passing, func(e *entry) bool { return e.heldForTheDead }) {
			limit = handover
		}
		if len(passing) == 0 || !timer.Pause(s.ctx, limit) {
			return
		}
	}
}

// describeHolders describes the processes that have the first of the files open that any has.
// named keeps the descriptions for the next call.
func describeHolders(found inuse.Holders, ids []osfile.ID, named map[int]Holder) []Holder {
	holders := []Holder{}
	for _, id := range ids {
		for _, pid := range found[id] {
			if _, known := named[pid]; !known && (pid == os.Getpid() || !(proc.ID{PID: pid}).Gone()) {
				named[pid] = withUser(sidecar.Unstamped(pid))
			}
			if holder, alive := named[pid]; alive {
				holders = append(holders, holder)
			}
		}
		if len(holders) > 0 {
			break
		}
	}
	return holders
}

func (s *survey) lookAgain(e *entry, _ *folder, place family.Place) { s.look(e, place, always) }

// revisit calls visit for each entry, with its folder open again.
func (s *survey) revisit(entries []*entry, visit func(*entry, *folder, family.Place)) {
	var at *folder
	for _, e := range entries {
		if s.ctx.Err() != nil {
			break
		}
		if at != nil && at.info.ID != e.folderID() {
			at.done()
			at = nil
		}
		if at == nil {
			var err error
			if at, err = openFolder(filepath.Dir(e.Path), e.folderID()); errors.Is(err, fs.ErrNotExist) {
				e.Action = ""
				continue
			} else if err != nil {
				e.unknown(err)
				continue
			}
		}
		visit(e, at, at.place(filepath.Base(e.Path), family.Everything, e.named))
	}
	if at != nil {
		at.done()
	}
}
