package cleanup

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A bar is a lock on a folder that keeps openers away from one name in it, or from all.
type bar struct {
	at   *folder
	flag osfile.Flag
}

// barredEntry describes a root that another guard has barred.
func barredEntry(path string) *entry {
	e := &entry{Database: Database{Path: path, PathBytes: pathBytes(path), Owners: []Holder{}}}
	e.inUse()
	if by, _ := sidecar.Barred(path); by.PID != 0 {
		e.Owners = append(e.Owners, withUser(by))
	}
	return e
}

// barNames bars each root's name in the folder above it. Such a bar outlasts the removal of what has the name.
// Unless the bars that stand are the caller's own, it stops at a root that another guard has barred, and returns that.
func (g *Guard) barNames(drained bool) (taken string, err error) {
	for _, r := range g.survey.roots {
		if _, barred := sidecar.Barred(r.path); barred && r.path != "" && !drained {
			return r.path, nil
		}
	}
	failpoint.At("guard.checked")
	parents := map[osfile.ID]*folder{}
	for _, r := range g.survey.roots {
		dir := filepath.Dir(r.path)
		if r.path == "" || dir == r.path {
			continue
		}
		opened, err := openFolder(dir, osfile.ID{})
		if err != nil {
			continue
		}
		// Through a second descriptor, the guard's own bars would look like another's.
		at := cmp.Or(parents[opened.info.ID], opened)
		parents[at.info.ID] = at
		shared, err := g.barName(at, filepath.Base(r.path))
		opened.done()
		if err != nil {
			return "", err
		}
		if shared && !drained {
			return r.path, nil
		}
	}
	return "", nil
}

// barName bars a name, and reports whether another guard has done so too. Two may have found no bar at the same
// moment, and a database that does not exist has no sidecar to tell them apart. Both raise before they look again,
// so at most one sees no other.
func (g *Guard) barName(at *folder, name string) (shared bool, err error) {
	for _, spelling := range spellings(name) {
		if osfile.IgnoresCase { // as the bar does, so that a name which is given twice is one bar
			spelling = strings.ToLower(spelling)
		}
		busy, err := g.bar(at, spelling, true)
		if err != nil {
			return false, err
		}
		raised, _ := at.Raised(sidecar.Bar(spelling))
		shared = shared || busy || raised
	}
	return shared, nil
}

// bar raises a bar. It stands while its folder is open: with keep until Release, and otherwise
// for as long as a locked database needs the folder. busy is Windows's word that another has raised it too.
func (g *Guard) bar(at *folder, name string, keep bool) (busy bool, err error) {
	flag := sidecar.Bar(name)
	err = at.Raise(flag)
	if busy = errors.Is(err, osfile.ErrBusy); err != nil && !busy {
		return false, err
	}
	if keep {
		at.Sign(os.Getpid())
		g.mu.Lock()
		defer g.mu.Unlock()
		g.bars = append(g.bars, bar{at.use(), flag})
	}
	return busy, nil
}
