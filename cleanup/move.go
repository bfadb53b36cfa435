package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Move moves a database with its WAL, journal and lifetime, also to another file system. If dest is a folder, or
// ends in a separator, the database goes into it. If source is a folder, every database below it goes to the same
// path below dest, and the folders that this empties are removed. What was in the trash gets its own
// lifetime back, unless the folder has databases outside the trash: then that moves along as it is.
//
// Nothing is overwritten. If a database is in use or unknown, which gives a [*NotFreeError], or if its new name is
// taken, which gives an fs.ErrExist, nothing is moved. After any other error each database is whole in one place
// or the other, the report says where, and the same call moves the rest.
func Move(ctx context.Context, source, dest string, options CheckOptions) (*Report, error) {
	mapping, err := family.Map(source, dest)
	if err != nil {
		return nil, err
	}
	if mapping.Folders && family.Within(mapping.To, mapping.From) {
		return nil, fmt.Errorf("%s cannot be moved into itself", source)
	}
	g, err := fence(ctx, []string{source}, options, "ownerdb move")
	if err != nil {
		return refusedReport(err), err
	}
	defer g.Release()
	if err := g.checkMove(mapping); err != nil {
		return g.found.unchanged(), err
	}
	header, rescue := family.OutOfTrash, g.isTrash()
	if !rescue {
		header = func(h sidecar.Header) sidecar.Header { return h }
	}
	// What is left after a crash must look the same to isTrash, so the kind that decides goes last.
	slices.SortFunc(g.held, func(a, b held) int {
		switch a.entry.InTrash {
		case b.entry.InTrash:
			return cmp.Compare(a.entry.Path, b.entry.Path)
		case rescue:
			return 1
		}
		return -1
	})
	for i, h := range g.held {
		g.survey.tell(i + 1)
		e := h.entry
		switch {
		case e.Action != WouldRemove:
		case h.Files[family.DB].Exists:
			target := mapping.Target(e.Path)
			if err = ctx.Err(); err == nil {
				err = mapping.MakeFolders(e.Path)
			}
			if err == nil {
				err = h.Move(ctx, family.Destination{Path: target, Header: header, Progress: g.survey.copied})
			}
			if e.moved(target, err); err == nil {
				e.Cause, e.Reason, e.Due = CauseAsked, reasonsToKeep[CauseAsked], false
				e.InTrash = e.InTrash && !rescue
			}
		case e.Cause == CauseInterrupted: // what an earlier move or removal has left
			e.removed(family.Remove(ctx, []*family.Locked{h.Locked}, false)[0])
		}
		if err != nil {
			return g.failedMove(e, err)
		}
	}
	g.held.release()
	report := g.found.unchanged()
	g.prune(report)
	return report, nil
}

// isTrash reports whether the guarded databases are a trash, and not live ones with a trash below them.
// A live one in a folder of the trash is one that someone has opened there.
func (g *Guard) isTrash() bool {
	trashFolders := map[string]bool{}
	for _, h := range g.held {
		if dir, name := filepath.Split(h.entry.Path); h.entry.InTrash && !strings.Contains(name, family.ReplacedInfix) {
			trashFolders[filepath.Clean(dir)] = true
		}
	}
	return !slices.ContainsFunc(g.held, func(h held) bool {
		for path := h.entry.Path; path != filepath.Dir(path); path = filepath.Dir(path) {
			if trashFolders[path] {
				return false
			}
		}
		return h.entry.isDatabase && !h.entry.InTrash
	})
}

// refusedReport returns the report in a [*NotFreeError], or nil.
func refusedReport(err error) *Report {
	if refusal, ok := errors.AsType[*NotFreeError](err); ok {
		return refusal.Report
	}
	return nil
}

// checkMove finds what can be known to stand in the way before anything is moved.
func (g *Guard) checkMove(mapping family.Mapping) error {
	if !mapping.Folders && len(g.held) == 0 {
		return fmt.Errorf("%s is no database", mapping.From)
	}
	for _, h := range g.held {
		switch e := h.entry; {
		case e.Action == WouldRemove && h.Files[family.DB].Exists:
			if err := h.CheckDestination(g.survey.ctx, mapping.Target(e.Path)); err != nil {
				return err
			}
		case mapping.Folders || e.Cause == CauseInterrupted:
		case h.Files[family.DB].Exists:
			return fmt.Errorf("%s is not known to be a database, so it was not moved", e.Path)
		default:
			return fmt.Errorf("%s is not there, only other files of its family", e.Path)
		}
	}
	return nil
}

// failedMove reports a move or a replacement that has stopped at one database.
func (g *Guard) failedMove(e *entry, err error) (*Report, error) {
	g.Release()
	if e.State != InUse {
		return g.found.unchanged(), fmt.Errorf("%s: %w", e.Path, err)
	}
	g.nameNewcomer(e)
	report := g.found.unchanged()
	return report, &NotFreeError{report}
}

// moved records what [family.Locked.Move] has said.
func (e *entry) moved(to string, err error) {
	if e.removed(err); err == nil {
		e.Action, e.To = Moved, to
	}
}
