package family

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// Why a family was left whole.
var (
	ErrInUse     = errors.New("in use")
	ErrCalledOff = errors.New("another database could not be removed")
)

// A removal is one family on its way out.
type removal struct {
	*Locked
	err error
	// before is the header as it held before the first rename, which changes the file's ctime.
	before sidecar.Header
	// newcomer says that a new database has taken the name, so companions were left where they are.
	newcomer bool
	// byLink says that the kernel answers [osfile.Dir.AskByLink] here, so that no scan is needed.
	byLink bool
}

// Remove removes locked families, each whole or not at all, and returns an error or nil for each.
// With everything it removes all of them or none, and also those that were written while they were relaxed.
//
// A fence does not stop programs without ownerdb, so nothing is unlinked under its own name:
//
//  1. Mark the sidecar, and rename the database aside. From here on nobody new can find it.
//  2. Make sure that nobody opened it before that, by the lease, on macOS by a link, or else by a process scan.
//  3. Do the same with each companion. Up to here everything can be put back.
//  4. Unlink them all, the sidecar last. If that is cut short, the mark lets the next [Lock] finish it.
//     macOS refuses to unlink a file that is open after all.
func Remove(ctx context.Context, families []*Locked, everything bool) []error {
	removals := make([]removal, len(families))
	for i, l := range families {
		removals[i].Locked = l
	}
	// One family can keep its leases throughout. Many would keep other programs waiting for too long.
	keepLeases := len(families) == 1 && !families[0].Answer.ByScan
	step := func(do func(*removal) error) {
		for i := range removals {
			r := &removals[i]
			if r.err != nil {
				continue
			}
			if err := do(r); err != nil {
				r.undo(err)
				for j := 0; everything && j < len(removals); j++ {
					if removals[j].err == nil {
						removals[j].undo(ErrCalledOff)
					}
				}
			} else if !keepLeases {
				r.Relax()
			}
		}
	}

	step(func(r *removal) error { return r.setDatabaseAside(ctx, everything) })
	if !keepLeases {
		holders, scanErr := scanAside(ctx, removals)
		step(func(r *removal) error { return r.confirmUnopened(ctx, holders, scanErr) })
	}
	failpoint.At("remove.rechecked")
	step((*removal).setCompanionsAside)

	errs := make([]error, len(removals))
	refused := false
	for i := range removals {
		r := &removals[i]
		if r.err == nil && refused && everything {
			r.undo(ErrCalledOff)
		}
		if errs[i] = r.err; r.err == nil {
			errs[i] = r.unlink()
			refused = errors.Is(errs[i], ErrInUse)
		}
	}
	return errs
}

// free turns an answer into an error, unless it is Free.
func free(answer inuse.Answer) error {
	if answer.State == inuse.InUse || answer.NeedsScan { // someone has made a file since the scan
		return ErrInUse
	}
	return answer.Why
}

func (r *removal) setDatabaseAside(ctx context.Context, evenIfWritten bool) error {
	if !r.hasTurn { // it was relaxed, so much may have happened since it was judged
		if err := r.secureAgain(ctx, evenIfWritten); err != nil {
			return err
		}
	}
	if !r.Files[DB].Exists {
		return nil
	}
	r.before = r.Header()
	r.mark()
	failpoint.At("remove.marked")
	if err := r.rename(DB); err != nil {
		return err
	}
	failpoint.At("remove.aside")
	// Neither a lease nor a lock stops "mv" from putting another file there.
	if _, same, err := r.handles[DB].File.Confirm(); err != nil {
		return err
	} else if !same {
		return ErrInUse
	}
	if r.Answer.ByScan {
		r.letGo()
		return nil
	}
	// Whoever has come by now waits in open, and finds the name back in place.
	return r.stillAlone(DB)
}

func (r *removal) rename(m Member) error {
	if err := r.Dir.Rename(m.Name(r.Name), m.Aside(r.Name)); err != nil {
		return err
	}
	r.renamed |= 1 << m
	if h := r.handles[m]; h != nil {
		h.File.Renamed(m.Aside(r.Name))
	}
	return nil
}

func (r *removal) setCompanionsAside() error {
	for m := WAL; m < Members && !r.newcomer; m++ {
		if !r.Files[m].Exists {
			continue
		}
		// The companions may be a newcomer's by now.
		if err := r.nameIsFree(); errors.Is(err, errNameTaken) {
			r.newcomer = true
		} else if err != nil {
			return err
		} else if err := r.setCompanionAside(m); err != nil {
			return err
		}
	}
	return nil
}

func (r *removal) setCompanionAside(m Member) error {
	if r.handles[m] == nil && !r.Answer.ByScan {
		if err := free(r.open(m)); err != nil {
			return err
		}
	}
	failpoint.At("remove.companion")
	if err := r.rename(m); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	// A newcomer may have been quick enough to put a file of its own there.
	if moved, err := StatFile(r.Dir, m.Aside(r.Name)); err != nil || moved.Fingerprint() != r.Files[m].Fingerprint() {
		r.newcomer = true
		r.renamed &^= 1 << m
		_ = r.Dir.Rename(m.Aside(r.Name), m.Name(r.Name))
		return nil
	}
	return r.stillAlone(m)
}

var errNameTaken = errors.New("a new database has the name")

func (l *Locked) nameIsFree() error {
	_, err := l.Dir.Stat(l.Name)
	switch {
	case err == nil:
		return errNameTaken
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

// putBack gives the renamed members their names again, the database last, and never beside a newcomer.
func (l *Locked) putBack() error {
	if l.renamed == 0 {
		return nil
	}
	err := l.nameIsFree()
	for _, m := range []Member{Journal, SHM, WAL, DB} {
		if err != nil || !l.renamed.Has(m) {
			continue
		}
		if err = l.Dir.Rename(m.Aside(l.Name), m.Name(l.Name)); err == nil && l.handles[m] != nil {
			l.handles[m].File.Renamed(m.Name(l.Name))
		}
	}
	if err != nil {
		return fmt.Errorf("it is kept as %s, because it could not get its name back: %w", DB.Aside(l.Name), err)
	}
	l.renamed = 0
	return nil
}

// undo gives the removal up.
func (r *removal) undo(cause error) {
	defer r.Relax()
	moved := r.renamed.Has(DB)
	if r.err = r.putBack(); r.err == nil {
		r.err = cause
	}
	h := withoutMark(r.Sidecar.Header)
	// The two renames have changed the ctime. Unless someone wrote meanwhile, that is no use of the database.
	if now, err := Stat(r.Dir, r.Name, Everything, Member.Name); moved && err == nil && r.before.Managed &&
		now[DB].Fingerprint() == r.Files[DB].Fingerprint() && now.Written() == r.Files.Written() {
		h = Note(withoutMark(r.before), &now)
	}
	if r.Sidecar.Header.Removing {
		r.record(h)
	}
}

// unlink is the step that cannot be undone.
func (r *removal) unlink() error {
	failpoint.At("remove.staged")
	err := r.unlinkAsides()
	if errors.Is(err, osfile.ErrBusy) && r.renamed.Has(DB) { // the database is the first to go, so nothing has
		r.undo(ErrInUse)
		return r.err
	}
	if err != nil || r.newcomer {
		return err
	}
	failpoint.At("remove.sidecar")
	return r.fence.Unlink()
}

func (l *Locked) unlinkAsides() error {
	for m := range Members {
		if l.renamed.Has(m) {
			if err := removeUnopened(l.Dir, m.Aside(l.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			l.renamed &^= 1 << m
			failpoint.At("remove.unlinked")
		}
	}
	return nil
}
