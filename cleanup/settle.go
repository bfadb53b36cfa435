package cleanup

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/handles"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// glimpse is how long a holder that no scan can find must stay to be believed. Shorter ones are a child between
// fork and exec, a process that is exiting, or another probe that came by a hard link.
const glimpse = 100 * time.Millisecond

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
		stale, known := s.stale.Load(stamp.ID)
		if !known && stamp.Local() {
			stale = stamp.Stale()
			s.stale.Store(stamp.ID, stale)
		}
		if stamp.Local() && stale == true {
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

var userNames sync.Map // uid to name

func withUser(h Holder) Holder {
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

// heldFiles adds to files those of a database that a holder has open, and returns them, the most telling first.
func heldFiles(files handles.Files, db string) (ids []osfile.ID) {
	for _, path := range []string{db, sidecar.DB.Aside(db), sidecar.WAL.Name(db), db + sidecar.Suffix} {
		if file, _ := sidecar.StatFile(osfile.Anywhere, path); file.Exists {
			files[file.ID] = path
			ids = append(ids, file.ID)
		}
	}
	return ids
}

// settle makes one process scan for all results that need one, and looks at each of those again.
func (s *survey) settle(results []Database) {
	files, ids := handles.Files{}, map[*Database][]osfile.ID{}
	var open []*Database
	blind := false
	for i := range results {
		if d := &results[i]; d.unnamed {
			ids[d] = heldFiles(files, d.Path)
			open, blind = append(open, d), blind || d.State == Unknown
		}
	}
	if len(open) == 0 || s.ctx.Err() != nil {
		return
	}
	s.scanned = files
	s.holders, s.scanErr = handles.Scan(s.ctx, files)
	if blind && len(s.holders) > 0 {
		// Here the scan decides, and may have caught another probe in passing. A holder is still there for a second.
		again, err := handles.Scan(s.ctx, files)
		s.scanErr = err
		for id, pids := range s.holders {
			if len(again[id]) == 0 || slices.ContainsFunc(pids, func(pid int) bool { return slices.Contains(again[id], pid) }) {
				s.holders[id] = slices.DeleteFunc(pids, func(pid int) bool { return !slices.Contains(again[id], pid) })
			}
		}
	}
	named := map[int]Holder{}
	settled := func(d *Database) bool {
		if d.State == InUse && len(d.Owners) == 0 {
			d.Owners = s.scannedHolders(ids[d], named)
		}
		return d.State != InUse || len(d.Owners) > 0
	}
	var timer backoff.Timer
	for more := true; more; more = len(open) > 0 && timer.Pause(s.ctx, glimpse) {
		s.revisit(open, s.again)
		open = slices.DeleteFunc(open, settled)
	}
	if len(open) > 0 { // these holders are hidden, or were still opening the file during the first scan
		s.holders, s.scanErr = handles.Scan(s.ctx, files)
		for _, d := range open {
			settled(d)
		}
	}
	for d := range ids {
		d.unnamed = false
	}
}

func (s *survey) scannedHolders(ids []osfile.ID, named map[int]Holder) []Holder {
	holders := []Holder{}
	for _, id := range ids {
		for _, pid := range s.holders[id] {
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

// again replaces a result with a fresh one. A database that has gone meanwhile is left with no Action.
func (s *survey) again(t target, d *Database) {
	fresh, listed := s.inspect(t, always)
	if !listed {
		fresh = Database{Path: d.Path}
	}
	*d = fresh
}

// revisit calls visit for each result, with its folder open again.
func (s *survey) revisit(results []*Database, visit func(target, *Database)) {
	var at *folder
	for _, d := range results {
		if s.ctx.Err() != nil {
			break
		}
		if at != nil && at.info.ID != d.folder {
			at.done()
			at = nil
		}
		if at == nil {
			var err error
			if at, err = openFolder(filepath.Dir(d.Path), d.folder); os.IsNotExist(err) {
				*d = Database{Path: d.Path}
				continue
			} else if err != nil {
				d.unknown(explain(err))
				continue
			}
		}
		t := target{at, filepath.Base(d.Path), d.origin}
		t.which = sidecar.Everything
		visit(t, d)
	}
	if at != nil {
		at.done()
	}
}

// finish drops the databases that have gone, and reports a cancellation.
func (s *survey) finish(r *Report) (*Report, error) {
	r.Databases = slices.DeleteFunc(r.Databases, func(d Database) bool { return d.Action == "" })
	return r, s.ctx.Err()
}

// look judges everything below the roots and writes nothing.
func (s *survey) look(probe depth) (*Report, error) {
	w := walker{survey: s, visit: func(t target) (Database, bool) { return s.inspect(t, probe) }}
	report := w.run()
	s.settle(report.Databases)
	return s.finish(report)
}
