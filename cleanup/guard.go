package cleanup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/supervise"
)

// spareDescriptors are left for the walk, a process scan and a child's pipes.
const spareDescriptors = 32

const fenceLabel = "ownerdb fence"

// A TooManyError says that the databases cannot all be fenced at once.
type TooManyError struct{ Databases, Need, Limit int }

func (e *TooManyError) Error() string {
	return fmt.Sprintf("fencing %d databases takes about %d open files, and the limit is %d; raise it with ulimit -n, or name fewer at a time",
		e.Databases, e.Need, e.Limit)
}

// A Guard keeps every ownerdb opener away from its paths, also from databases that do not exist yet.
// Programs without ownerdb, and the guard's own caller, can read and replace the files.
// On Windows the caller can write over them, but only a command under [Guard.Run] can rename onto them.
// It ends with Release, or with the process. It is not safe for concurrent use.
type Guard struct {
	survey   *survey
	found    *findings
	released bool

	mu     sync.Mutex // for the walk
	held   heldSet
	bars   []bar
	barred map[osfile.ID]*folder // the folders of the bars
}

func newGuard(s *survey) *Guard { return &Guard{survey: s, barred: map[osfile.ID]*folder{}} }

// Fence guards every database at or below paths, or none. If one is in use or unknown,
// it returns a [*NotFreeError].
//
// A program that died may have left commits in a WAL or journal, so a copy of the database file alone can be
// incomplete. upkeep.Fence folds them in first. If the database file is replaced under the guard, they are renamed
// to NAME-wal.stale-TIME or NAME-journal.stale-TIME, so that they are not replayed into the new file.
func Fence(ctx context.Context, paths []string, options CheckOptions) (*Guard, error) {
	g, err := fence(ctx, paths, options, fenceLabel)
	if err == nil {
		for _, h := range g.held {
			h.Watch()
		}
	}
	return g, err
}

func fence(ctx context.Context, paths []string, options CheckOptions, label string) (g *Guard, err error) {
	const tries = 3 // for what was in the way only in passing
	var draining drain
	defer draining.end()
	if options.Drain && options.Wait == 0 {
		options.Wait = DefaultDrainWait
	}
	found, err := whileInUse(ctx, options.Wait, func() (found *findings, err error) {
		for range tries {
			var s *survey
			if s, err = newSurvey(ctx, paths, options.Options, uninstallRule); err != nil {
				return nil, err
			}
			options.MissingOK = true
			// Looking first leaves the other databases' openers alone when the answer is no.
			found, err = s.lookAtAll(nil)
			found.refuseHardLinks()
			if err == nil && options.Drain && found.state() == InUse {
				err = draining.start(s)
			}
			if err != nil || found.state() != Free {
				return found, err
			}
			if err = checkLimit(found); err != nil {
				return nil, err
			}
			g = newGuard(s)
			if err = g.raise(label, draining); err == nil && g.found.state() == Free {
				return g.found, nil
			}
			g.Release()
			found, g = g.found, nil
			if err != nil {
				return nil, err
			}
		}
		return found, nil
	})
	if err == nil && g == nil {
		err = &NotFreeError{found.unchanged()}
	}
	return g, err
}

func checkLimit(found *findings) error {
	folders := map[osfile.ID]bool{}
	for _, e := range found.entries {
		folders[e.folderID()] = true
	}
	if need := 2*len(found.entries) + len(folders) + spareDescriptors; need > osfile.Limit() {
		return &TooManyError{len(found.entries), need, osfile.Limit()}
	}
	return nil
}

// refuseHardLinks makes two names of one file unknown. Each lock would take the other for a program that has it open.
func (found *findings) refuseHardLinks() {
	first := map[osfile.ID]*entry{}
	for _, e := range found.entries {
		if !e.linked || e.State != Free || e.Action == "" {
			continue
		}
		info, err := osfile.Anywhere.Stat(e.Path)
		if other := first[info.ID]; other != nil {
			const twice = "it is a hard link of %s, and one file cannot be locked twice; name each in a command of its own"
			e.unknown(fmt.Errorf(twice, other.Path))
			other.unknown(fmt.Errorf(twice, e.Path))
		} else if err == nil {
			first[info.ID] = e
		}
	}
}

// raise bars the roots, and then locks what it finds there. The drain, if it has started, is the caller's.
func (g *Guard) raise(label string, d drain) error {
	s := g.survey
	switch path, err := g.barNames(d); {
	case path != "" && err != nil:
		g.found = &findings{unreadable: []Problem{{path, pathBytes(path), err.Error()}}}
		return nil
	case err != nil:
		return err
	case path != "":
		g.giveWay(path)
		return nil
	}
	failpoint.At("guard.barred")
	lock := func(e *entry, at *folder, place family.Place) {
		if e.Action == "" || e.State == InUse || e.State == Unknown {
			return
		}
		if locked := s.lock(e, place, sidecar.RoleFence, label); locked != nil {
			locked.Relax()
			g.mu.Lock()
			defer g.mu.Unlock()
			g.held.add(e, at, locked)
		}
	}
	var taken atomic.Pointer[string]
	g.found = s.walk(func(e *entry, at *folder, place family.Place) []string {
		strangers := s.look(e, place, never)
		lock(e, at, place)
		return strangers
	}, func(at *folder, exposed bool) error {
		shared, err := g.barFolder(at, exposed, d)
		if shared {
			taken.Store(&at.Path)
		}
		return err
	})
	if path := taken.Load(); path != nil {
		g.giveWay(*path)
		return nil
	}

	// Where there are no leases, files that have appeared since the first look still need their scan.
	late := slices.DeleteFunc(slices.Clone(g.found.entries), func(e *entry) bool { return !e.unscanned() })
	s.scanFor(late)
	s.revisit(late, lock)
	for _, e := range late {
		if e.unscanned() {
			e.inUse()
		}
	}
	return s.ctx.Err()
}

// Report returns the guarded databases. Those that [Guard.Remove] would take have the action WouldRemove.
func (g *Guard) Report() *Report { return g.found.report() }

// Fold calls fold for each guarded database that has something in its WAL or journal, for a caller that links
// SQLite and can bring that into the database file. What fold changes is no use of the database.
// Fold goes on after an error, and returns them all. A database that SQLite could harm, such as an encrypted one,
// is such an error.
func (g *Guard) Fold(fold func(path string) error) error {
	var errs []error
	for _, h := range g.held {
		if !h.Pending() || h.HalfRemoved() {
			continue
		}
		if err := maintain(h.Locked, fold); err != nil {
			errs = append(errs, fmt.Errorf("%s has a WAL or journal that cannot be folded into it: %w", h.entry.Path, err))
		}
		h.Watch()
		h.entry.Bytes = h.Size()
	}
	return errors.Join(errs...)
}

// Replaced returns the databases that a command has replaced, and whose old WAL or journal [Guard.Run] has renamed.
func (g *Guard) Replaced() (paths []string) {
	for _, h := range g.held {
		if h.MovedStale {
			paths = append(paths, h.entry.Path)
		}
	}
	return paths
}

// folders calls f once for each open folder.
func (g *Guard) folders(f func(*folder)) {
	seen := map[*folder]bool{nil: true}
	once := func(at *folder) {
		if !seen[at] {
			seen[at] = true
			f(at)
		}
	}
	for _, b := range g.bars {
		once(b.at)
	}
	for _, h := range g.held {
		once(h.at)
	}
}

// Run runs cmd under the guard and returns its exit code, or 128 plus the number of the signal that ended it.
// The guard stands while cmd lives, even if this process is killed. Signals from the channel, which may be nil,
// are passed on to cmd. Cancelling ctx stops it.
func (g *Guard) Run(ctx context.Context, cmd *exec.Cmd, signals <-chan os.Signal) (code int, err error) {
	defer func() {
		for _, h := range g.held {
			err = errors.Join(err, h.TakeBack(context.WithoutCancel(ctx), fenceLabel), h.CheckWatch())
		}
	}()
	var inherit []*os.File
	g.folders(func(at *folder) {
		at.Lend()
		inherit = append(inherit, at.Inheritable())
	})
	for _, h := range g.held {
		if err := h.Lend(); err != nil {
			return 0, err
		}
		inherit = append(inherit, h.Inheritable())
	}
	child, err := supervise.Start(cmd, inherit...)
	if err != nil {
		return 0, err
	}
	g.folders(func(at *folder) { at.Sign(cmd.Process.Pid) })
	for _, h := range g.held {
		h.Adopt(cmd.Process.Pid)
	}
	failpoint.At("guard.started")
	return child.Wait(ctx, signals)
}

// Release ends the guard. It does nothing the second time.
func (g *Guard) Release() {
	for _, h := range g.held {
		_ = h.EndWatch() // or else the next opener or gc does
	}
	// A child may have inherited the folders, so closing them is not enough.
	g.folders(func(at *folder) {
		at.Lower(sidecar.Bar(""))
		at.Sign(0)
	})
	g.held.release()
	for _, b := range g.bars {
		b.at.Lower(b.flag)
		b.at.done()
	}
	g.bars, g.released = nil, true
}
