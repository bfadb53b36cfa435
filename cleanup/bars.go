package cleanup

import (
	"cmp"
	"errors"
	"io/fs"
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

// giveWay releases the guard, and makes it report that someone else is at work at path, or in it.
func (g *Guard) giveWay(path string) {
	g.Release() // so that the bar which is described is the other's
	e := &entry{Path: path, PathBytes: pathBytes(path), Owners: []Holder{}}
	e.inUseByGuard()
	g.found = &findings{entries: []*entry{e}}
}

// barNames bars each root's name in the folder above it. Such a bar outlasts the removal of what has the name.
// It stops at a root that has changed since it was resolved, or that another guard has barred, and returns that.
// It returns a root together with an error if it cannot tell.
func (g *Guard) barNames(d drain) (stoppedAt string, err error) {
	for _, r := range g.survey.roots {
		if r.barAt == "" || d.started() {
			continue
		}
		if _, barred, doubt := sidecar.Barred(r.barAt); doubt != nil {
			return r.barAt, doubt
		} else if barred {
			return r.barAt, nil
		}
	}
	failpoint.At("guard.checked")
	for _, r := range g.survey.roots {
		dir := filepath.Dir(r.barAt)
		if r.barAt == "" || dir == r.barAt {
			continue
		}
		opened, err := openFolder(dir, osfile.ID{})
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return r.barAt, nil
		case sidecar.CannotBar(err):
			continue
		case err != nil:
			return "", err
		}
		shared, err := g.barName(cmp.Or(g.barredFolder(opened), opened), filepath.Base(r.barAt))
		opened.done()
		if err != nil {
			return "", err
		}
		if shared && !d.started() {
			return r.barAt, nil
		}
	}
	return g.survey.appeared(), nil
}

// barredFolder returns the same folder as the guard keeps it open for its bars, or nil.
// Through a second descriptor, the guard's own bars would look like another's.
func (g *Guard) barredFolder(f *folder) *folder {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.barred[f.info.ID]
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
		raised, err := at.Raised(sidecar.Bar(spelling))
		if err != nil {
			return false, err
		}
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
		g.bars, g.barred[at.info.ID] = append(g.bars, bar{at.use(), flag}), at
	}
	return busy, nil
}

// barFolder bars every name in a folder that a walk has come to, and reports whether another guard has barred one.
// That guard's command may be putting a database there, which no sidecar would protect.
func (g *Guard) barFolder(at *folder, keep bool, d drain) (shared bool, err error) {
	if kept := g.barredFolder(at); kept != nil {
		at, keep = kept, true
	}
	busy, err := g.bar(at, "", keep)
	// The drain's bar cannot be told from another's, but the drain has found none there.
	if err != nil || d.started() && d.bars.barredFolder(at) != nil {
		return false, err
	}
	raised, err := at.Raised(sidecar.Bar(""))
	return busy || raised, err
}
