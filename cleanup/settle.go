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

// glimpse is how long a handle with neither a live stamp nor a lock must stay to be believed. Shorter ones are
// a child between fork and exec, a process that is exiting, or another probe that came by a hard link.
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
	stale, known := s.stale.Load(stamp.ID)
	if !known {
		stale = stamp.Stale()
		s.stale.Store(stamp.ID, stale)
	}
	return stale.(bool)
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
	var open []*Database
	for i := range results {
		if d := &results[i]; d.unnamed {
			open = append(open, d)
		}
	}
	if len(open) > 0 {
		s.scanned = nil // what an earlier scan found is out of date
	}
	var timer backoff.Timer
	for doubtful := slices.Clone(open); ; s.revisit(doubtful, s.again) {
		doubtful = slices.DeleteFunc(doubtful, func(d *Database) bool { return d.State != InUse || !d.unnamed || d.locked })
		if len(doubtful) == 0 || !timer.Pause(s.ctx, glimpse) {
			break
		}
	}
	if open = slices.DeleteFunc(open, func(d *Database) bool { return !d.unnamed }); len(open) == 0 {
		return
	}
	files, ids := handles.Files{}, make([][]osfile.ID, len(open))
	for i, d := range open {
		ids[i] = heldFiles(files, d.Path)
	}
	s.scan(files, slices.ContainsFunc(open, func(d *Database) bool { return d.State == Unknown }))
	s.revisit(open, s.again)
	named := map[int]Holder{}
	for i, d := range open {
		if d.unnamed = false; d.State == InUse && len(d.Owners) == 0 {
			d.Owners = s.scannedHolders(ids[i], named)
		}
	}
}

// scan finds the holders of files. Where that decides their state, it may have caught another probe in passing,
// so a holder must still be there for a second scan.
func (s *survey) scan(files handles.Files, decisive bool) {
	s.scanned = files
	if s.holders, s.scanErr = handles.Scan(s.ctx, files); !decisive || len(s.holders) == 0 {
		return
	}
	first := s.holders
	s.holders, s.scanErr = handles.Scan(s.ctx, files)
	for id, pids := range s.holders {
		s.holders[id] = slices.DeleteFunc(pids, func(pid int) bool { return !slices.Contains(first[id], pid) })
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
