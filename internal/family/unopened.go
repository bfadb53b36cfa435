package family

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// How a removal, a move or a restore makes sure that nobody has opened the files which it has renamed.

// letGo closes the database on macOS, whose kernel counts this process's handle like any other. The pin is no loss:
// a claim cannot confirm its own while the database is aside. First the handle shows whether asking by a link works.
func (r *removal) letGo() {
	if osfile.MacOS {
		r.byLink = errors.Is(r.askByLink(DB), osfile.ErrBusy)
		r.close(DB)
	}
}

func (r *removal) askByLink(m Member) error {
	return r.Dir.AskByLink(m.Aside(r.Name), r.Name+spareSuffix)
}

// emptySidecarIsOpen is macOS's [sidecar.Fence.OpenElsewhere]. It must come before the fence opens the file.
func (p Place) emptySidecarIsOpen() bool {
	file, _ := StatFile(p.Dir, p.Name+sidecar.Suffix)
	return file.Exists && file.Size == 0 && errors.Is(p.Dir.AskByLink(p.Name+sidecar.Suffix, p.Name+spareSuffix), osfile.ErrBusy)
}

// stillAlone asks the kernel again whether anyone else has the member open.
func (r *removal) stillAlone(m Member) (err error) {
	switch {
	case r.byLink:
		err = r.askByLink(m)
	case !r.Answer.ByScan:
		err = r.handles[m].File.Lease()
	}
	return inUseIfBusy(err)
}

// scanAside finds the other processes that hold files of the families about which the kernel cannot be asked.
func scanAside(ctx context.Context, removals []removal) (inuse.Holders, error) {
	if osfile.MacOS {
		inuse.CloseParked()
	}
	files := inuse.Files{}
	for i := range removals {
		r := &removals[i]
		for m := range Members {
			if name := m.Name; r.needsScan() && r.err == nil && r.Files[m].Exists {
				if r.renamed.Has(m) {
					name = m.Aside
				}
				files[r.Files[m].ID] = r.Dir.Join(name(r.Name))
			}
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	holders, err := inuse.Scan(ctx, files)
	own, pins := inuse.CountOwnDescriptors(), 1
	if osfile.MacOS {
		pins = 0
	}
	for id, pids := range holders {
		if own[id] <= pins {
			holders[id] = slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() })
		}
	}
	return holders, err
}

func (r *removal) needsScan() bool { return r.Answer.ByScan && !r.byLink }

// confirmUnopened makes sure that nobody has the database that has been renamed aside.
func (r *removal) confirmUnopened(ctx context.Context, holders inuse.Holders, scanErr error) error {
	switch {
	case r.needsScan() && scanErr != nil:
		return scanErr
	case slices.ContainsFunc(r.Files[:], func(f File) bool { return f.Exists && len(holders[f.ID]) > 0 }):
		return ErrInUse
	case !r.renamed.Has(DB):
		return nil
	}
	r.takeTurn(ctx)
	if err := r.stillAlone(DB); err != nil || !r.Answer.ByScan {
		return err
	}
	return r.confirmUnwritten()
}

// confirmUnwritten is for a family that had no lease. A program may have come, written, and gone or died.
func (r *removal) confirmUnwritten() error {
	db, err := StatFile(r.Dir, DB.Aside(r.Name))
	if err != nil {
		return err
	}
	now, err := Stat(r.Dir, r.Name, Companions, Member.Name)
	logged := slices.ContainsFunc([]Member{WAL, Journal}, func(m Member) bool {
		return now[m].Size > 0 && now[m].Fingerprint() != r.Files[m].Fingerprint() && !slices.Contains(r.Strangers, m.Name(r.Name))
	})
	if db.Modified != r.Files[DB].Modified || logged && r.nameIsFree() == nil { // or else it is a newcomer's log
		return ErrInUse
	}
	return err
}

// confirmAlone makes sure that nobody had opened the database when it was renamed to path.
// On macOS it closes the database, as [removal.letGo] does.
func (l *Locked) confirmAlone(ctx context.Context, path string) error {
	file := l.handles[DB].File
	_, same, err := file.Confirm()
	switch {
	case err != nil:
		return err
	case !same || !l.Answer.ByScan && file.Lease() != nil:
		return ErrInUse
	case !l.Answer.ByScan:
		return nil
	}
	if err := l.aloneWithoutLease(ctx, path); err != nil {
		return err
	}
	// A program may also have come, written and gone.
	now, err := Stat(l.Dir, l.Name, Companions, Member.Name)
	if now[DB], _ = StatFile(osfile.Anywhere, path); now.Written() != l.Files.Written() {
		return ErrInUse
	}
	return err
}

func (l *Locked) aloneWithoutLease(ctx context.Context, path string) error {
	ask := func() error { return osfile.Anywhere.AskByLink(path, l.Dir.Join(l.Name+spareSuffix)) }
	if errors.Is(ask(), osfile.ErrBusy) {
		l.close(DB)
		inuse.CloseParked()
		return inUseIfBusy(ask())
	}
	id := l.Files[DB].ID
	holders, err := inuse.Scan(ctx, inuse.Files{id: path})
	if slices.ContainsFunc(holders[id], func(pid int) bool { return pid != os.Getpid() }) || inuse.CountOwnDescriptors()[id] > 1 {
		return ErrInUse
	}
	return err
}

// movedBack is for a database that has its own name again after [Locked.confirmAlone].
func (l *Locked) movedBack() {
	if h := l.handles[DB]; h != nil {
		h.File.Moved(l.Dir, l.Name)
	}
}

func inUseIfBusy(err error) error {
	if errors.Is(err, osfile.ErrBusy) {
		return ErrInUse
	}
	return err
}

// removeUnopened unlinks a file. If macOS refuses, it gives a holder that is only passing by the time to leave.
func removeUnopened(dir *osfile.Dir, name string) error {
	var timer backoff.Timer
	for {
		err := dir.RemoveUnopened(name)
		if !osfile.MacOS || !errors.Is(err, osfile.ErrBusy) || !timer.Pause(context.Background(), backoff.Moment/10) {
			return err
		}
		inuse.CloseParked()
	}
}
