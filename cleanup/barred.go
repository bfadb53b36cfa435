package cleanup

import (
	"slices"
	"sync/atomic"

	"github.com/ownerdb/ownerdb/internal/claim"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A database that a fenced command has just created has no sidecar, and nothing locks it. Only the guard's bar shows
// that it is taken. This file is how everyone but that guard finds out.

// barred reports whether a guard has barred a name that the folder's listing has shown, or why that is not known.
// It asks the folders above only once: a guard that comes later fences the databases that are there by then.
func (f *folder) barred(name string) (bool, error) {
	f.askAbove.Do(func() {
		_, barred, doubt := sidecar.Barred(f.Join(name))
		f.clearAbove = !barred && doubt == nil
	})
	if raised, err := f.Raised(sidecar.Bar(name)); !raised && err == nil && f.clearAbove {
		return false, nil
	}
	_, barred, doubt := sidecar.Barred(f.Join(name))
	return barred, doubt
}

// spareIfBarred keeps a database, and reports true, if it is barred or may be.
func (e *entry) spareIfBarred(at *folder, place family.Place) bool {
	switch barred, doubt := at.barred(place.Name); {
	case doubt != nil:
		e.unknown(doubt)
	case barred:
		e.inUseByGuard()
	default:
		return false
	}
	e.mayMakeRoom, e.needsRecovery = false, false
	return true
}

// lookAtAllAndBars is lookAtAll for a caller that has no bars of its own. A barred database counts as in use.
func (s *survey) lookAtAllAndBars() (*findings, error) {
	// Asking every folder above every database would slow a large search, so that waits for a sign of a bar.
	var barSeen atomic.Bool
	found, err := s.lookAtAll(func(at *folder, _ bool) error {
		if raised, err := at.Raised(sidecar.Bar("")); raised || err != nil {
			barSeen.Store(true)
		}
		return nil
	})
	onlyABarProtects := func(e *entry) bool { return e.State == Free && !e.Managed }
	if err != nil || !slices.ContainsFunc(found.entries, onlyABarProtects) {
		return found, err
	}
	askAll := barSeen.Load() || slices.ContainsFunc(s.roots, func(r root) bool {
		if !r.isDir {
			return false
		}
		_, barred, doubt := sidecar.Barred(r.path)
		return barred || doubt != nil
	})
	toAsk := slices.DeleteFunc(slices.Clone(found.entries), func(e *entry) bool { return !onlyABarProtects(e) || !askAll && !e.named })
	drains := map[string]bool{} // a drain has bars too, but no command yet
	s.revisit(toAsk, func(e *entry, at *folder, place family.Place) {
		if barred, doubt := at.barred(place.Name); doubt != nil {
			e.unknown(doubt)
		} else if barred && !claim.Drained(e.Path, drains) {
			e.inUseByGuard()
		}
	})
	return found, s.ctx.Err()
}

// inUseByGuard marks e as in use by whoever has barred its path, or a name in it.
func (e *entry) inUseByGuard() {
	e.inUse()
	e.needsScan = false // the guard has none of its files open
	if by := sidecar.Barrer(e.Path); by.PID != 0 {
		e.Owners = append(e.Owners, withUser(by))
	}
}
