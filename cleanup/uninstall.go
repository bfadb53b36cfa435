package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// ErrDeclined says that a Confirm function answered no.
var ErrDeclined = errors.New("not confirmed, so nothing was done")

// UninstallOptions are the options of [Uninstall].
type UninstallOptions struct {
	CheckOptions
	// DryRun writes nothing, and reports WouldRemove in place of Removed.
	DryRun bool
	// Confirm, if set, is shown what would go, while nothing is fenced. Only that may then be removed.
	Confirm func(*Report) bool
}

// Uninstall removes every database at or below paths, whatever its lifetime, and the folders that this empties.
// It is all or nothing: if one is in use or unknown, it removes none and returns a [*NotFreeError].
// A file that was named and is not known to be a database stays, and is an error after the rest has gone.
// With an error it also returns a report, if it got as far as one.
func Uninstall(ctx context.Context, paths []string, options UninstallOptions) (*Report, error) {
	var approved map[string]bool
	if options.DryRun || options.Confirm != nil {
		plan, err := planUninstall(ctx, paths, options.CheckOptions)
		if err != nil {
			return nil, err
		}
		plan.refuseHardLinks()
		if state := plan.state(); state == Unknown || state == InUse && (!options.Drain || options.DryRun) {
			report := plan.unchanged()
			return report, &NotFreeError{report}
		}
		if err := checkLimit(plan); err != nil || options.DryRun {
			return plan.report(), err
		}
		if approved = plan.due(); len(approved) > 0 && !options.Confirm(plan.report()) {
			return plan.unchanged(), ErrDeclined
		}
		options.MissingOK = true
	}
	// A holder that only the removal itself can see, as on macOS, is waited for like any other.
	var timer backoff.Timer
	for deadline := time.Now().Add(options.Wait); ; options.MissingOK = true {
		report, err := fenceAndRemove(ctx, paths, options.CheckOptions, approved)
		_, refused := errors.AsType[*NotFreeError](err)
		if options.Wait = time.Until(deadline); !refused || report.State() != InUse || options.Wait <= 0 || !timer.Pause(ctx, math.MaxInt64) {
			return report, err
		}
	}
}

// fenceAndRemove is one try of [Uninstall]. approved is nil if nobody was asked.
func fenceAndRemove(ctx context.Context, paths []string, options CheckOptions, approved map[string]bool) (*Report, error) {
	g, err := fence(ctx, paths, options, "ownerdb uninstall")
	if err != nil {
		return refusedReport(err), err
	}
	defer g.Release()
	for path := range g.found.due() {
		if approved != nil && !approved[path] {
			return g.found.unchanged(), fmt.Errorf("%s appeared after the question was asked, so nothing was removed; run it again", path)
		}
	}
	failpoint.At("uninstall.fenced")
	if err := ctx.Err(); err != nil {
		return g.found.unchanged(), err
	}
	return g.Remove()
}

// planUninstall finds what would go. Nobody is asked to leave before the answer is yes, so with a drain to come,
// the plan has the databases that are in use too.
func planUninstall(ctx context.Context, paths []string, options CheckOptions) (*findings, error) {
	if !options.Drain {
		return await(ctx, paths, options, uninstallRule)
	}
	options.Wait = 0
	plan, err := await(ctx, paths, options, uninstallRule)
	for i := 0; err == nil && i < len(plan.entries); i++ {
		if e := plan.entries[i]; e.State == InUse && e.Due {
			e.Action = WouldRemove
		}
	}
	return plan, err
}

// Remove removes the guarded databases, all or none, and the folders that this empties. Then it releases the
// guard. If a program without ownerdb has opened one meanwhile, it returns a [*NotFreeError].
func (g *Guard) Remove() (*Report, error) {
	if g.released {
		return nil, errors.New("the guard has been released")
	}
	defer g.Release()
	s := g.survey
	s.ctx = context.WithoutCancel(s.ctx)
	g.held.remove(s.ctx, true)
	g.held.release() // the bars still stand
	var left error
	for _, e := range g.found.entries {
		switch {
		case e.Action == Failed:
			return g.Report(), fmt.Errorf("cannot remove %s: %s", e.Path, e.Reason)
		case e.State == InUse:
			g.Release()
			g.nameNewcomer(e)
			report := g.Report()
			return report, &NotFreeError{report}
		case e.Action == Kept && e.named && left == nil:
			left = fmt.Errorf("%s was not removed: %s", e.Path, e.Reason)
		}
	}
	s.discardDrafts(g.found)
	report := g.Report()
	g.prune(report)
	return report, left
}

// nameNewcomer finds out who has opened a database under the guard, which has been released since.
func (g *Guard) nameNewcomer(e *entry) {
	refused := *e
	g.survey.findHolders([]*entry{e})
	if e.State != InUse { // it has left again, but it was the reason
		*e = refused
	}
}

// prune removes the folders that the removal has emptied, up to and with the roots, and lists what is left.
func (g *Guard) prune(report *Report) {
	roots, touched := map[string]root{}, map[string]bool{}
	for _, r := range g.survey.roots {
		if r.isDir {
			roots[r.path], touched[r.path] = r, false
		}
	}
	for _, e := range g.found.entries {
		var trail []string
		for dir, below := filepath.Dir(e.Path), e.Path; (e.Action == Removed || e.Action == Moved) && dir != below && !touched[dir]; dir, below = filepath.Dir(dir), dir {
			if trail = append(trail, dir); roots[dir].isDir || touched[filepath.Dir(dir)] {
				for _, dir := range trail {
					touched[dir] = true
				}
			}
		}
	}
	for _, dir := range slices.Backward(slices.Sorted(maps.Keys(touched))) { // children first
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if _, visited := touched[filepath.Join(dir, entry.Name())]; !visited {
				report.Left = append(report.Left, filepath.Join(dir, entry.Name()))
			}
		}
		if len(entries) > 0 || !touched[dir] {
			continue
		}
		// A root that was reached through a link stays, so that the link does not dangle.
		if link, _ := os.Readlink(filepath.Clean(roots[dir].typed)); link == "" && osfile.RemoveDir(dir) == nil {
			report.RemovedFolders = append(report.RemovedFolders, dir)
		} else {
			report.Left = append(report.Left, dir)
		}
	}
	slices.Sort(report.Left)
}
