package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/handles"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// remove removes held families, each whole or not at all, and with together all or none. It is the only way
// that a database goes. A fence does not stop programs without ownerdb, so nothing is unlinked under its name:
//
//  1. Mark the sidecar, and rename the database aside. From here on nobody new can find it.
//  2. Make sure that nobody opened it before that, by the lease or else by a process scan.
//  3. Rename the companions aside. Up to here everything can be put back.
//  4. Unlink them all, the sidecar last.
func (s *survey) remove(holds []*hold, together bool) {
	brief := len(holds) == 1
	step := func(do func(*hold) error) {
		for _, h := range holds {
			if h.result.Action != WouldRemove {
				continue
			}
			err := do(h)
			if err == nil {
				if !brief {
					h.relax()
				}
				continue
			}
			h.undo(err)
			if together {
				for _, other := range holds {
					if other.result.Action == WouldRemove {
						other.undo(nil)
					}
				}
			}
		}
	}
	step(s.setAside)
	others, scanErr := s.scanAside(holds)
	step(func(h *hold) error {
		switch {
		case !h.aside.Has(sidecar.DB) || brief && !h.blind: // its lease has not been let go since setAside
			return nil
		case !h.blind:
			return h.file.Lease()
		case scanErr != nil:
			return scanErr
		}
		if now, err := h.file.Stat(); err != nil || len(others[now.ID]) > 0 || now.Modified != h.family[sidecar.DB].Modified {
			return errors.Join(err, osfile.ErrBusy)
		}
		return nil
	})
	failpoint.At("remove.rechecked")
	step((*hold).setCompanionsAside)
	for _, h := range holds {
		if h.result.Action == WouldRemove {
			h.unlink()
		}
	}
}

func (s *survey) setAside(h *hold) error {
	db := h.family[sidecar.DB]
	if !db.Exists {
		return nil
	}
	if h.turn == "" { // the hold was relaxed, so much may have happened
		h.takeTurn(s, h.name)
		if !h.blind {
			if err := h.file.Lease(); err != nil {
				return err
			}
		}
		if err := s.refresh(h); err != nil {
			return err
		}
		if h.family[sidecar.DB].ID != db.ID {
			return errors.New("the database was moved or replaced under the fence")
		}
		if h.family[sidecar.DB].Modified != db.Modified && h.result.Cause != CauseUninstall {
			return osfile.ErrBusy
		}
	}
	h.fence.Mark(&h.family)
	failpoint.At("remove.marked")
	if err := h.rename(sidecar.DB); err != nil || h.blind {
		return err
	}
	h.file.Renamed(sidecar.DB.Aside(h.name))
	failpoint.At("remove.aside")
	// Whoever has come by now waits in open, and finds the name back in place.
	return h.file.Lease()
}

func (h *hold) rename(m sidecar.Member) error {
	err := h.at.Rename(m.Name(h.name), m.Aside(h.name))
	if err == nil {
		h.aside |= 1 << m
	}
	return err
}

// scanAside finds the other processes that hold a renamed database for which there is no lease.
func (s *survey) scanAside(holds []*hold) (handles.Holders, error) {
	var files handles.Files
	for _, h := range holds {
		if h.blind && h.aside.Has(sidecar.DB) {
			if files == nil {
				files = handles.Files{}
			}
			files[h.family[sidecar.DB].ID] = h.at.Join(sidecar.DB.Aside(h.name))
		}
	}
	if files == nil {
		return nil, nil
	}
	holders, err := handles.Scan(s.ctx, files)
	own := osfile.ListOwn()
	for id, pids := range holders {
		if len(own[id]) <= 1 { // the hold's
			holders[id] = slices.DeleteFunc(pids, func(pid int) bool { return pid == os.Getpid() })
		}
	}
	return holders, err
}

// errReappeared stops a removal whose database's name is in use again: the companions may be the newcomer's.
var errReappeared = errors.New("a new database has the name")

func (h *hold) nameIsFree() error {
	_, err := h.at.Stat(h.name)
	switch {
	case err == nil:
		return errReappeared
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

func (h *hold) setCompanionsAside() error {
	for m := sidecar.WAL; m < sidecar.Members; m++ {
		if !h.family[m].Exists {
			continue
		}
		err := h.nameIsFree()
		if err == nil {
			failpoint.At("remove.companion")
			err = h.rename(m)
		}
		if errors.Is(err, errReappeared) {
			h.stopped = true
			return nil
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		// A newcomer may have been quick enough to put a file of its own there.
		if moved, err := sidecar.StatFile(h.at.Dir, m.Aside(h.name)); err != nil || moved.Print() != h.family[m].Print() {
			h.aside &^= 1 << m
			h.stopped = true
			_ = h.at.Rename(m.Aside(h.name), m.Name(h.name))
			return nil
		}
	}
	return nil
}

// putBack gives the renamed members their names again, the database last, and never beside a newcomer.
func (h *hold) putBack() error {
	if h.aside == 0 {
		return nil
	}
	err := h.nameIsFree()
	for _, m := range []sidecar.Member{sidecar.Journal, sidecar.SHM, sidecar.WAL, sidecar.DB} {
		if err == nil && h.aside.Has(m) {
			err = h.at.Rename(m.Aside(h.name), m.Name(h.name))
		}
	}
	if err != nil {
		return fmt.Errorf("it is kept as %s, because it could not get its name back: %w", sidecar.DB.Aside(h.name), err)
	}
	h.aside = 0
	return nil
}

// undo gives a removal up because of cause, or with nil because another was given up.
func (h *hold) undo(cause error) {
	err := h.putBack()
	if err == nil && h.file != nil {
		h.file.Renamed(h.name)
	}
	h.fence.Unmark()
	d := &h.result
	d.Action = Kept
	switch {
	case err != nil:
		d.fail(err)
	case errors.Is(cause, osfile.ErrBusy) && !errors.As(cause, new(*fs.PathError)):
		d.inUse()
	case cause != nil:
		d.fail(cause)
	default:
		d.Cause, d.Reason = CauseFree, "another database could not be removed"
	}
	h.relax()
}

func (d *Database) fail(err error) { d.Action, d.Cause, d.Reason = Failed, CauseFailed, explain(err) }

func (h *hold) unlinkAsides() error {
	for m := range sidecar.Members {
		if h.aside.Has(m) {
			if err := h.at.Remove(m.Aside(h.name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			failpoint.At("remove.unlinked")
		}
	}
	return nil
}

// unlink is the step that cannot be undone. What it leaves stays marked, for the next gc.
func (h *hold) unlink() {
	failpoint.At("remove.staged")
	err := h.unlinkAsides()
	if err == nil && !h.stopped {
		failpoint.At("remove.sidecar")
		err = h.fence.Remove()
	}
	if h.result.Action = Removed; err != nil {
		h.result.fail(err)
	}
}
