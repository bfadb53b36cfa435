package cleanup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/supervise"
)

// spareDescriptors are left for the walk, a process scan and a child's pipes.
const spareDescriptors = 32

// A TooManyError says that the databases cannot all be fenced at once.
type TooManyError struct{ Databases, Need, Limit int }

func (e *TooManyError) Error() string {
	return fmt.Sprintf("fencing %d databases takes about %d open files, and the limit is %d; raise it with ulimit -n, or name fewer at a time",
		e.Databases, e.Need, e.Limit)
}

// A Guard keeps every ownerdb opener away from its paths, also from databases that do not exist yet.
// Programs without ownerdb, and the guard's own caller, can read and replace the files.
// It ends with Release, or with the process. It is not safe for concurrent use.
type Guard struct {
	survey *survey
	report *Report

	mu    sync.Mutex // for the walk
	holds []*hold
	paths map[string]bool
	bars  []bar
}

type bar struct {
	at   *folder
	flag osfile.Flag
}

// Fence guards every database at or below paths, or none. If one is in use or unknown,
// it returns a [*NotFreeError].
func Fence(ctx context.Context, paths []string, options CheckOptions) (*Guard, error) {
	return fence(ctx, paths, options, "ownerdb fence")
}

func fence(ctx context.Context, paths []string, options CheckOptions, label string) (g *Guard, err error) {
	const tries = 3 // for what was in the way only in passing
	report, err := whileInUse(ctx, options.Wait, func() (report *Report, err error) {
		for range tries {
			var s *survey
			if s, err = newSurvey(ctx, paths, options.Options, uninstallRule); err != nil {
				return nil, err
			}
			options.MissingOK = true
			// Looking first leaves the other databases' openers alone when the answer is no.
			if report, err = s.look(always); err != nil || report.State() != Free {
				return report, err
			}
			if err = checkLimit(report); err != nil {
				return nil, err
			}
			g = &Guard{survey: s, paths: map[string]bool{}}
			if report, err = g.raise(label); err == nil && report.State() == Free {
				return report, nil
			}
			g.Release()
			if g = nil; err != nil {
				return nil, err
			}
		}
		return report, nil
	})
	if err == nil && g == nil {
		err = &NotFreeError{unchanged(report)}
	}
	return g, err
}

// unchanged rewrites a report of what would go into one of nothing having gone.
func unchanged(r *Report) *Report {
	for i := range r.Databases {
		if d := &r.Databases[i]; d.Action == WouldRemove {
			d.Action, d.Cause, d.Reason = Kept, CauseFree, string(CauseFree)
		}
	}
	return r
}

func checkLimit(r *Report) error {
	folders := map[osfile.ID]bool{}
	for i := range r.Databases {
		folders[r.Databases[i].folder] = true
	}
	if need := 2*len(r.Databases) + len(folders) + spareDescriptors; need > osfile.Limit() {
		return &TooManyError{len(r.Databases), need, osfile.Limit()}
	}
	return nil
}

// raise bars the roots, and then fences what it finds there.
func (g *Guard) raise(label string) (*Report, error) {
	s := g.survey
	for _, r := range s.roots {
		if by, barred := sidecar.Barred(r.path); barred && r.path != "" {
			d := Database{Path: r.path, Owners: []Holder{}}
			if d.inUse(); by.PID != 0 {
				d.Owners = append(d.Owners, withUser(by))
			}
			return &Report{Databases: []Database{d}}, nil
		}
	}
	// A bar on the name outlasts the removal of what has it.
	parents := map[string]*folder{}
	for _, r := range s.roots {
		dir := filepath.Dir(r.path)
		if parents[dir] == nil && r.path != "" && dir != r.path {
			if at, err := openFolder(dir, osfile.ID{}); err == nil {
				parents[dir] = at
				defer at.done()
			}
		}
		if at := parents[dir]; at != nil {
			if err := g.bar(at, filepath.Base(r.path), true); err != nil {
				return nil, err
			}
		}
	}
	failpoint.At("guard.barred")
	w := walker{survey: s, visit: func(t target) (Database, bool) { return g.fence(t, label) }}
	w.enter = func(at *folder, gate bool) error { return g.bar(at, "", gate) }
	g.report = w.run()
	return s.finish(g.report)
}

// bar raises a bar. It stands while its folder is open: with keep until Release, and otherwise
// for as long as a hold needs the folder.
func (g *Guard) bar(at *folder, name string, keep bool) error {
	flag := sidecar.Bar(name)
	if err := at.Raise(flag); err != nil && !errors.Is(err, osfile.ErrBusy) {
		return err
	}
	if keep {
		at.Sign(os.Getpid())
		g.mu.Lock()
		defer g.mu.Unlock()
		g.bars = append(g.bars, bar{at.use(), flag})
	}
	return nil
}

func (g *Guard) fence(t target, label string) (Database, bool) {
	path := t.at.Join(t.name)
	g.mu.Lock()
	again := g.paths[path]
	g.paths[path] = true
	g.mu.Unlock()
	if again {
		return Database{}, false
	}
	d, listed := g.survey.inspect(t, never)
	if !listed || d.State == InUse || d.State == Unknown {
		return d, listed
	}
	h := g.survey.hold(t, &d, sidecar.RoleFence, label)
	if !h.held() {
		if h.result.State == Free { // it was held a moment ago
			h.result.inUse()
		}
		return h.result, true
	}
	h.relax()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holds = append(g.holds, h)
	return h.result, true
}

// Report returns the guarded databases. Those that [Guard.Remove] would take have the action WouldRemove.
func (g *Guard) Report() *Report { return g.report }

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
	for _, h := range g.holds {
		once(h.at)
	}
}

// Run runs cmd under the guard and returns its exit code, or 128 plus the number of the signal that ended it.
// The guard stands while cmd lives, even if this process is killed. Signals from the channel, which may be nil,
// are passed on to cmd. Cancelling ctx stops it.
func (g *Guard) Run(ctx context.Context, cmd *exec.Cmd, signals <-chan os.Signal) (int, error) {
	var estate []supervise.Bequest
	g.folders(func(at *folder) { estate = append(estate, at) })
	for _, h := range g.holds {
		if h.held() {
			estate = append(estate, h.fence)
		}
	}
	child, err := supervise.Start(cmd, estate...)
	if err != nil {
		return 0, err
	}
	g.folders(func(at *folder) { at.Sign(cmd.Process.Pid) })
	for _, h := range g.holds {
		if h.held() {
			h.fence.Adopt(cmd.Process.Pid)
		}
	}
	failpoint.At("guard.started")
	return child.Wait(ctx, signals)
}

// Release ends the guard. It does nothing the second time.
func (g *Guard) Release() {
	// A child may have inherited the folders, so closing them is not enough.
	g.folders(func(at *folder) {
		at.Lower(sidecar.Bar(""))
		at.Sign(0)
	})
	for _, h := range g.holds {
		h.release()
	}
	for _, b := range g.bars {
		b.at.Lower(b.flag)
		b.at.done()
	}
	g.holds, g.bars = nil, nil
}
