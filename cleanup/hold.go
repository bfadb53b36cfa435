package cleanup

import (
	"errors"
	"io/fs"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A hold is a family under a fence, and the verdict that was reached there.
type hold struct {
	sighting
	result  Database
	fence   *sidecar.Fence
	file    *osfile.File // the subject, with its pin
	turn    string       // the name whose turn this has
	aside   sidecar.Set  // the members that have been renamed
	stopped bool         // a newcomer has the name, so companions were left
}

// hold fences the family of a first result and judges it afresh. Unless it is Free, nothing stays held.
// Otherwise the hold has the turn and any lease, until relax or release.
func (s *survey) hold(t target, first *Database, role sidecar.Role, label string) *hold {
	h := &hold{sighting: sighting{target: t}, result: *first}
	t.at.use()
	var err error
	if h.fence, err = sidecar.Raise(s.ctx, t.at.Dir, t.name, role, label); err == nil {
		h.view = h.fence.View
		err = s.secure(h)
	}
	switch busy := errors.Is(err, osfile.ErrBusy); {
	case busy && h.fence == nil:
		// Someone came since the first look. If they have gone again too, the result asks for another try.
		t.which = sidecar.Everything
		s.again(t, &h.result)
	case errors.Is(err, fs.ErrNotExist) || h.other || err == nil && h.state == Free && !h.suspect() && !h.head.IsSQLite():
		h.result = Database{Path: first.Path}
	case busy || h.state == InUse:
		h.result.inUse()
	case err != nil:
		h.result.unknown(explain(err))
	case h.state == Unknown:
		h.result.unknown(h.why)
		h.result.unnamed = h.unscanned
	default:
		h.result = s.verdict(&h.sighting, nil)
		if h.result.Cause == CauseInterrupted {
			h.result.Bytes = max(h.result.Bytes, first.Bytes) // with the files that were aside
		}
		failpoint.At("hold.judged")
		return h
	}
	h.release()
	return h
}

func (d *Database) inUse() {
	d.State, d.Action, d.Cause, d.Reason, d.unnamed = InUse, Kept, CauseInUse, "in use", true
}

func (d *Database) unknown(why string) {
	d.State, d.Action, d.Cause, d.Reason = Unknown, Kept, CauseUnknown, why
}

// secure completes a fence on the database file, and does what an owner or a removal that died left undone.
func (s *survey) secure(h *hold) error {
	if err := h.stat(sidecar.HasDB); err != nil {
		return err
	}
	if h.why = s.doubt(&h.sighting, nil); h.why != "" {
		h.state = Unknown
		return nil
	}
	if h.fence.Seal() == nil {
		h.view.Header = h.fence.Header
	}
	if h.asides.Present() != 0 {
		if err := s.clearAsides(h); err != nil || h.state != Free {
			return err
		}
	}
	if !h.family[sidecar.DB].Exists {
		if err := s.refresh(h); err != nil {
			return err
		}
	}
	h.state = Free
	if name, file := h.subject(); file.Exists {
		if err := s.pin(h, name, file); err != nil || h.state != Free {
			return err
		}
	}
	return h.clearLeftovers()
}

// pin opens the subject, takes its pin and its lease, and only then describes the family for the verdict.
func (s *survey) pin(h *hold, name string, file sidecar.File) error {
	h.takeTurn(s, name)
	writable := true
	if h.file, h.evidence = s.open(h.at, name, file, osfile.Write); h.file == nil && h.state == "" && !h.other {
		writable = false
		h.file, h.evidence = s.open(h.at, name, file, osfile.Read)
	}
	if h.file == nil {
		return nil
	}
	failpoint.At("hold.opened")
	info, err := sidecar.Exclude(h.file, writable)
	if err != nil {
		return err
	}
	if !info.Mode.IsRegular() {
		h.other = true
		return nil
	}
	h.evidence = s.alone(h.file, h.at, name, sidecar.File{Info: info, Exists: true}, true)
	if err := s.refresh(h); err != nil {
		return err
	}
	if _, now := h.subject(); now.ID != info.ID {
		return osfile.ErrBusy
	}
	if !h.claimed() {
		_, err = h.file.ReadAt(h.head[:], 0)
	}
	return err
}

// refresh describes the whole family, without any "companion" that is a database of its own.
func (s *survey) refresh(h *hold) error {
	err := h.stat(sidecar.Everything)
	for m := sidecar.WAL; m < sidecar.Members; m++ {
		if h.family[m].Exists && s.standsAlone(h.at.Join(m.Name(h.name))) {
			h.family[m] = sidecar.File{}
		}
	}
	return err
}

// clearAsides deals with the files that a removal renamed before it died. They go if nobody has used them
// since. Otherwise they get their names back, if those are free.
func (s *survey) clearAsides(h *hold) error {
	aside := sidecar.DB.Aside(h.name)
	if h.evidence = s.probe(h.at, aside, h.asides[sidecar.DB], false, true); h.state != Free {
		return nil
	}
	h.aside = h.asides.Present()
	var err error
	if h.debris() {
		err = h.unlinkAsides()
	} else if !h.family[sidecar.DB].Exists {
		err = h.putBack()
	}
	h.aside = 0
	return errors.Join(err, h.stat(sidecar.Everything))
}

// clearLeftovers removes the companions of a database that a marked removal has taken,
// and withdraws a mark that events have overtaken.
func (h *hold) clearLeftovers() error {
	header := &h.view.Header
	if !header.Removing || h.asides.Present() != 0 || header.Condemns(&h.family, sidecar.Everything) {
		return nil
	}
	if header.Leftovers(&h.family) {
		if err := sidecar.RemoveCompanions(h.at.Dir, h.name, &h.family); err != nil {
			return err
		}
	}
	h.fence.Unmark()
	header.Removing = false
	return nil
}

func (h *hold) takeTurn(s *survey, name string) {
	if h.turn == "" {
		sidecar.TakeTurn(s.ctx, h.at.Dir, name)
		h.turn = name
	}
}

func (h *hold) endTurn() {
	if h.turn != "" {
		sidecar.EndTurn(h.at.Dir, h.turn)
		h.turn = ""
	}
}

// relax keeps the fence and lets other programs open the file, which a hold must before anything slow.
func (h *hold) relax() {
	if h.file != nil {
		h.file.Unlease()
	}
	h.endTurn()
}

func (h *hold) held() bool { return h.at != nil }

// release ends the hold. It does nothing the second time.
func (h *hold) release() {
	if !h.held() {
		return
	}
	if h.file != nil {
		h.file.CloseGently()
	}
	h.endTurn()
	if h.fence != nil {
		h.fence.Release()
	}
	h.at.done()
	h.at, h.file, h.fence = nil, nil, nil
}
