package cleanup

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/text"
)

// An opener is a process that the system shows with a file of a family open.
type opener struct {
	proc.Info
	inside  int // its pid as it knows it
	place   proc.Place
	hasData bool // it has more than the sidecar open
	stamps  []*sidecar.Stamp
}

// findTargets returns the processes that Kill would signal, and the stamps that it will not act on.
func findTargets(ctx context.Context, report *Report, orphansOnly bool) ([]Process, error) {
	files, ids := inuse.Files{}, map[string][]osfile.ID{}
	for _, d := range report.Databases {
		if d.State == InUse {
			ids[d.Path] = heldFiles(files, d.Path)
		}
	}
	found := []Process{}
	if len(files) == 0 {
		return found, nil
	}
	holders, err := scanForTargets(ctx, files)
	if err != nil {
		return nil, fmt.Errorf("cannot see which processes hold the files: %w", err)
	}
	index, fences := map[proc.ID]int{}, map[int]int{} // the places in found
	for _, d := range report.Databases {
		if d.State != InUse {
			continue
		}
		openers := openersOf(d.Path, ids[d.Path], files, holders)
		view, _ := sidecar.Test(ctx, osfile.Anywhere, d.Path)
		for i := range view.Stamps {
			stamp := &view.Stamps[i]
			at := slices.IndexFunc(openers, func(o *opener) bool {
				return o.inside == stamp.PID && o.place == stamp.Place && o.Start == stamp.Start
			})
			if at >= 0 {
				openers[at].stamps = append(openers[at].stamps, stamp)
			} else if holder := stamp.Holder(); !stamp.Stale() && (!orphansOnly || holder.Status == Orphaned) {
				found = append(found, Process{
					Holder: withUser(holder), Databases: []string{d.Path}, Outcome: Unreachable,
					Reason: "the system does not show that process holding the file: it is this one, or another user's or namespace's, or the stamp is false",
				})
			}
		}
		for _, holder := range d.Owners {
			if holder.Role != RoleFence || view.Held || orphansOnly {
				continue
			}
			if _, seen := fences[holder.PID]; !seen {
				fences[holder.PID] = len(found)
				found = append(found, Process{
					Holder: holder, Outcome: Unreachable,
					Reason: "its fence has no file of the database open, so the system cannot confirm that pid; wait for it, or end it by hand",
				})
			}
			p := &found[fences[holder.PID]]
			p.Databases = append(p.Databases, d.Path)
		}
		for _, o := range openers {
			holder, chosen := o.choose(openers, orphansOnly, view.Held && len(view.Stamps) > 0 && view.Stamps[0].Stale())
			if !chosen {
				continue
			}
			if _, seen := index[o.ID]; !seen {
				index[o.ID] = len(found)
				found = append(found, Process{Holder: withUser(holder), Outcome: WouldSignal, id: o.ID, files: inuse.Files{}})
			}
			p := &found[index[o.ID]]
			p.Databases = append(p.Databases, d.Path)
			for _, id := range ids[d.Path] {
				p.files[id] = files[id]
			}
		}
	}
	for i := range found {
		found[i].DatabasesBytes = text.BytesUnlessUTF8(found[i].Databases)
	}
	return found, nil
}

// scanForTargets finds the holders of files, with each helper process replaced by the program that it works for.
func scanForTargets(ctx context.Context, files inuse.Files) (inuse.Holders, error) {
	holders, err := inuse.Scan(ctx, files)
	for id, pids := range holders {
		for i, pid := range pids {
			pids[i] = proc.Principal(pid)
		}
		holders[id] = slices.DeleteFunc(pids, func(pid int) bool { return pid == 0 })
	}
	return holders, err
}

func openersOf(db string, ids []osfile.ID, files inuse.Files, holders inuse.Holders) (openers []*opener) {
	for _, id := range ids {
		for _, pid := range holders[id] {
			if pid == os.Getpid() || slices.ContainsFunc(openers, func(o *opener) bool { return o.PID == pid }) {
				continue
			}
			if info, err := proc.Lookup(pid); err == nil {
				o := &opener{Info: info, hasData: files[id] != db+sidecar.Suffix}
				o.inside, o.place = proc.Inside(pid)
				openers = append(openers, o)
			}
		}
	}
	return openers
}

// own returns the opener's stamp, an orphaned one if there is any.
func (o *opener) own() *sidecar.Stamp {
	for _, stamp := range o.stamps {
		if stamp.Holder().Status == Orphaned {
			return stamp
		}
	}
	if len(o.stamps) > 0 {
		return o.stamps[0]
	}
	return nil
}

// shared returns the stamp that an opener without one shares: that of a command which it wraps,
// or descends from and has inherited the lock of.
func (o *opener) shared(all []*opener) *sidecar.Stamp {
	wrapped := func(other *opener) bool {
		stamp := other.own()
		return stamp != nil && (stamp.Role == RoleRun || stamp.Role == RoleFence)
	}
	if at := slices.IndexFunc(all, func(other *opener) bool { return other.Parent == o.PID && wrapped(other) }); at >= 0 {
		return all[at].own()
	}
	for up, steps := o, 0; steps < len(all); steps++ {
		at := slices.IndexFunc(all, func(other *opener) bool { return other.PID == up.Parent })
		if at < 0 {
			break
		}
		if up = all[at]; wrapped(up) {
			return up.own()
		}
	}
	return nil
}

// choose describes an opener and says whether to signal it. Merely having the sidecar open is no reason,
// unless the lock is known to have been inherited.
func (o *opener) choose(all []*opener, orphansOnly, inherited bool) (sidecar.Holder, bool) {
	stamp := o.own()
	if stamp == nil {
		stamp = o.shared(all)
	}
	seen := sidecar.Unstamped(o.PID)
	if stamp == nil {
		return seen, !orphansOnly && (o.hasData || inherited)
	}
	holder := stamp.Holder()
	// Who it is comes from the system, not from the stamp.
	holder.PID, holder.Program, holder.UID, holder.OtherNamespace = o.PID, seen.Program, seen.UID, false
	return holder, !orphansOnly || holder.Status == Orphaned
}
