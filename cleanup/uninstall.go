package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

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
// With an error it also returns a report, if it got as far as one.
func Uninstall(ctx context.Context, paths []string, options UninstallOptions) (*Report, error) {
	var approved map[string]bool
	if options.DryRun || options.Confirm != nil {
		plan, err := await(ctx, paths, options.CheckOptions, uninstallRule)
		if err != nil {
			return nil, err
		}
		if plan.State() != Free {
			return plan, &NotFreeError{unchanged(plan)}
		}
		if err := checkLimit(plan); err != nil || options.DryRun {
			return plan, err
		}
		approved = map[string]bool{}
		for _, d := range plan.Databases {
			approved[d.Path] = d.Action == WouldRemove
		}
		if count, _ := plan.Total(WouldRemove); count > 0 && !options.Confirm(plan) {
			return unchanged(plan), ErrDeclined
		}
		options.MissingOK = true
	}
	g, err := fence(ctx, paths, options.CheckOptions, "ownerdb uninstall")
	if refusal, ok := errors.AsType[*NotFreeError](err); ok {
		return refusal.Report, err
	}
	if err != nil {
		return nil, err
	}
	defer g.Release()
	for _, d := range g.report.Databases {
		if approved != nil && d.Action == WouldRemove && !approved[d.Path] {
			return unchanged(g.report), fmt.Errorf("%s appeared after the question was asked, so nothing was removed; run it again", d.Path)
		}
	}
	failpoint.At("uninstall.fenced")
	if err := ctx.Err(); err != nil {
		return unchanged(g.report), err
	}
	return g.Remove()
}

// Remove removes the guarded databases, all or none, and the folders that this empties. Then it releases the
// guard. If a program without ownerdb has opened one meanwhile, it returns a [*NotFreeError].
func (g *Guard) Remove() (*Report, error) {
	if g.holds == nil && g.bars == nil && len(g.report.Databases) > 0 {
		return nil, errors.New("the guard has been released")
	}
	defer g.Release()
	s, report := g.survey, g.report
	s.ctx = context.WithoutCancel(s.ctx)
	s.remove(g.holds, true)
	report.Databases = report.Databases[:0]
	for _, h := range g.holds {
		report.Databases = append(report.Databases, h.result)
		h.release() // the bars still stand
	}
	sortByPath(report.Databases)
	for i := range report.Databases {
		switch d := &report.Databases[i]; {
		case d.Action == Failed:
			return report, fmt.Errorf("cannot remove %s: %s", d.Path, d.Reason)
		case d.State == InUse:
			g.Release()
			refused := *d
			if s.settle(report.Databases[i : i+1]); d.State != InUse { // it has left again, but it was the reason
				*d = refused
			}
			return report, &NotFreeError{report}
		}
	}
	g.prune()
	return report, nil
}

// prune removes the folders that the removal has emptied, up to and with the roots, and lists what is left.
func (g *Guard) prune() {
	roots, touched := map[string]root{}, map[string]bool{}
	for _, r := range g.survey.roots {
		if r.isDir {
			roots[r.path], touched[r.path] = r, false
		}
	}
	for _, d := range g.report.Databases {
		var trail []string
		for dir, below := filepath.Dir(d.Path), d.Path; d.Action == Removed && dir != below && !touched[dir]; dir, below = filepath.Dir(dir), dir {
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
				g.report.Left = append(g.report.Left, filepath.Join(dir, entry.Name()))
			}
		}
		if len(entries) > 0 || !touched[dir] {
			continue
		}
		// A root that was reached through a link stays, so that the link does not dangle.
		if link, _ := os.Readlink(filepath.Clean(roots[dir].typed)); link == "" && osfile.RemoveDir(dir) == nil {
			g.report.RemovedFolders = append(g.report.RemovedFolders, dir)
		} else {
			g.report.Left = append(g.report.Left, dir)
		}
	}
	slices.Sort(g.report.Left)
}
