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

// giveWay releases the guard, and makes it report that another has barred path, or something in it.
func (g *Guard) giveWay(path string) {
	g.Release() // so that the bar which is described is the other's
	e := &entry{Database: Database{Path: path, PathBytes: pathBytes(path), Owners: []Holder{}}}
	e.inUse()
	if by := sidecar.Barrer(path); by.PID != 0 {
		e.Owners = append(e.Owners, withUser(by))
	}
	g.found = &findings{entries: []*entry{e}}
}

// barNames bars each root's name in the folder above it. Such a bar outlasts the removal of what has the name.
// Unless the bars that stand are the caller's own, it stops at a root that another guard has barred, and returns that.
func (g *Guard) barNames(drained bool) (taken string, err error) {
	for _, r := range g.survey.roots {
		path := r.barPath()
		if _, barred := sidecar.Barred(path); barred && path != "" && !drained {
			return path, nil
		}
	}
	failpoint.At("guard.checked")
	parents := map[osfile.ID]*folder{}
	for _, r := range g.survey.roots {
		path := r.barPath()
		dir := filepath.Dir(path)
		if path == "" || dir == path {
			continue
		}
		opened, err := openFolder(dir, osfile.ID{})
		if err != nil {
			continue
		}
		// Through a second descriptor, the guard's own bars would look like another's.
		at := cmp.Or(parents[opened.info.ID], opened)
		parents[at.info.ID] = at
		shared, err := g.barName(at, filepath.Base(path))
		opened.done()
		if err != nil {
			return "", err
		}
		if shared && !drained {
			return path, nil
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
// for as long as a locked database needs the folder. On Windows, busy reports that another guard has raised it too.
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

// barFolders returns what a guard's walk calls for each folder. It bars every name there, and calls taken if another
// guard has barred one. That guard's command may be putting a database there, which no sidecar would protect.
func (g *Guard) barFolders(drained bool, taken func(*folder)) func(at *folder, exposed bool) error {
	// Where this guard or its drain has a bar already, another's cannot be told from it.
	own := map[osfile.ID]bool{}
	for _, b := range g.bars {
		own[b.at.info.ID] = true
	}
	return func(at *folder, exposed bool) error {
		if _, err := g.bar(at, "", exposed); err != nil || own[at.info.ID] || drained && exposed {
			return err
		}
		if raised, _ := at.Raised(sidecar.Bar("")); raised {
			taken(at)
		}
		return nil
	}
}

// barred reports whether a guard has barred a name that the folder's listing has shown. It asks the folders
// above only once: a guard that comes later fences the databases that are there by then.
func (f *folder) barred(name string) bool {
	f.askAbove.Do(func() { _, f.barredAbove = sidecar.Barred(f.Join(name)) })
	if raised, _ := f.Raised(sidecar.Bar(name)); !raised && !f.barredAbove {
		return false
	}
	_, barred := sidecar.Barred(f.Join(name))
	return barred
}
