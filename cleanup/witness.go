package cleanup

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/ownerdb/ownerdb/internal/handles"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A witness is a process that the system shows with a file of a family open.
type witness struct {
	proc.Info
	inside  int // its pid as it knows it
	place   proc.Place
	hasData bool // it has more than the sidecar open
	stamps  []*sidecar.Stamp
}

// findHolders returns the processes that Kill would signal, and the stamps that it will not act on.
func findHolders(ctx context.Context, report *Report, orphansOnly bool) ([]Process, error) {
	files, ids := handles.Files{}, map[string][]osfile.ID{}
	for _, d := range report.Databases {
		if d.State == InUse {
			ids[d.Path] = heldFiles(files, d.Path)
		}
	}
	found := []Process{}
	if len(files) == 0 {
		return found, nil
	}
	holders, err := handles.Scan(ctx, files)
	if err != nil {
		return nil, fmt.Errorf("cannot see which processes hold the files: %w", err)
	}
	index := map[proc.ID]int{}
	for _, d := range report.Databases {
		if d.State != InUse {
			continue
		}
		witnesses := witnessesOf(d.Path, ids[d.Path], files, holders)
		view, _ := sidecar.Test(ctx, osfile.Anywhere, d.Path)
		for i := range view.Stamps {
			stamp := &view.Stamps[i]
			at := slices.IndexFunc(witnesses, func(w *witness) bool {
				return w.inside == stamp.PID && w.place == stamp.Place && w.Start == stamp.Start
			})
			if at >= 0 {
				witnesses[at].stamps = append(witnesses[at].stamps, stamp)
			} else if holder := stamp.Holder(); !stamp.Stale() && (!orphansOnly || holder.Status == Orphaned) {
				found = append(found, Process{
					Holder: withUser(holder), Databases: []string{d.Path}, Outcome: Unreachable,
					Reason: "the system does not show that process holding the file: it is this one, or another user's or namespace's, or the stamp is false",
				})
			}
		}
		for _, w := range witnesses {
			holder, chosen := w.choose(witnesses, orphansOnly, view.Held && len(view.Stamps) > 0 && view.Stamps[0].Stale())
			if !chosen {
				continue
			}
			if _, seen := index[w.ID]; !seen {
				index[w.ID] = len(found)
				found = append(found, Process{Holder: withUser(holder), Outcome: WouldSignal, id: w.ID, files: handles.Files{}})
			}
			p := &found[index[w.ID]]
			p.Databases = append(p.Databases, d.Path)
			for _, id := range ids[d.Path] {
				p.files[id] = files[id]
			}
		}
	}
	return found, nil
}

func witnessesOf(db string, ids []osfile.ID, files handles.Files, holders handles.Holders) (witnesses []*witness) {
	for _, id := range ids {
		for _, pid := range holders[id] {
			if pid == os.Getpid() || slices.ContainsFunc(witnesses, func(w *witness) bool { return w.PID == pid }) {
				continue
			}
			if info, err := proc.Lookup(pid); err == nil {
				w := &witness{Info: info, hasData: files[id] != db+sidecar.Suffix}
				w.inside, w.place = proc.Inside(pid)
				witnesses = append(witnesses, w)
			}
		}
	}
	return witnesses
}

// own returns the witness's stamp, an orphaned one if there is any.
func (w *witness) own() *sidecar.Stamp {
	for _, stamp := range w.stamps {
		if stamp.Holder().Status == Orphaned {
			return stamp
		}
	}
	if len(w.stamps) > 0 {
		return w.stamps[0]
	}
	return nil
}

// shared returns the stamp that a witness without one shares: that of a command which it wraps,
// or descends from and has inherited the lock of.
func (w *witness) shared(all []*witness) *sidecar.Stamp {
	wrapped := func(other *witness) bool {
		stamp := other.own()
		return stamp != nil && (stamp.Role == RoleRun || stamp.Role == RoleFence)
	}
	if at := slices.IndexFunc(all, func(other *witness) bool { return other.Parent == w.PID && wrapped(other) }); at >= 0 {
		return all[at].own()
	}
	for up, steps := w, 0; steps < len(all); steps++ {
		at := slices.IndexFunc(all, func(other *witness) bool { return other.PID == up.Parent })
		if at < 0 {
			break
		}
		if up = all[at]; wrapped(up) {
			return up.own()
		}
	}
	return nil
}

// choose describes a witness and says whether to signal it. Merely having the sidecar open is no reason,
// unless the lock is known to have passed to heirs.
func (w *witness) choose(all []*witness, orphansOnly, inherited bool) (Holder, bool) {
	stamp := w.own()
	if stamp == nil {
		stamp = w.shared(all)
	}
	seen := sidecar.Unstamped(w.PID)
	if stamp == nil {
		return seen, !orphansOnly && (w.hasData || inherited)
	}
	holder := stamp.Holder()
	// Who it is comes from the system, not from the stamp.
	holder.PID, holder.Program, holder.UID, holder.OtherNamespace = w.PID, seen.Program, seen.UID, false
	return holder, !orphansOnly || holder.Status == Orphaned
}
