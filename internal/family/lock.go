package family

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A Locked is a family that nobody has open and no claim can get at, as it was found under that lock.
//
// At first it also has a lease on each file, so that other programs wait in open. Call [Locked.Relax]
// before anything slow.
type Locked struct {
	Family
	// MovedStale says that the database was replaced under a watch, and its old WAL or journal renamed.
	MovedStale bool

	fence   *sidecar.Fence
	handles [Members]*inuse.Handle
	renamed Set  // the members that have their aside names
	lent    bool // a flag stands in for the fence and the files are closed
}

// Lock fences a family, finishes what a dead owner or removal left undone, and looks at it again.
// If the answer is not Free, it returns nil and holds nothing. role is RoleSweep or RoleFence.
func Lock(ctx context.Context, prober *inuse.Prober, place Place, role sidecar.Role, label string) (*Locked, inuse.Answer) {
	if osfile.MacOS && place.emptySidecarIsOpen() {
		return nil, inuse.Failed(osfile.ErrBusy)
	}
	fence, err := sidecar.Raise(ctx, place.Dir, place.Name, role, label)
	if err != nil {
		return nil, inuse.Failed(err)
	}
	l := &Locked{Place: place, Sidecar: fence.View, prober: prober, fence: fence}
	if place.isLent() {
		fence.Release()
		return nil, inuse.Failed(osfile.ErrBusy)
	}
	if l.Answer = l.lock(ctx); l.Answer.State != inuse.Free {
		l.Release()
		return nil, l.Answer
	}
	failpoint.At("hold.judged")
	return l, l.Answer
}

func (l *Locked) lock(ctx context.Context) inuse.Answer {
	l.fail(l.stat(l.Seen))
	if doubt := l.Doubt(); doubt != nil {
		return inuse.Failed(doubt)
	}
	// An empty file with the sidecar's name may be another program's.
	if l.Sidecar.Content == sidecar.Blank && l.fence.OpenElsewhere() {
		return inuse.Failed(osfile.ErrBusy)
	}
	if osfile.MacOS {
		_ = l.Dir.Remove(l.Name + spareSuffix) // if a removal died while it asked the kernel
	}
	l.takeTurn(ctx)
	if l.Header().Open || l.Sidecar.Header.Owned {
		if err := l.stat(Everything); err != nil {
			return inuse.Failed(err)
		}
		// Its users may have died a second ago, so the idle clock starts now.
		now := time.Now().UnixNano()
		l.fence.CloseStamps(now)
		l.record(UseEnded(Note(l.Header(), &l.Files), now))
	}
	if l.Asides.Present() != 0 {
		if answer := l.recoverAsides(ctx); answer.State != inuse.Free {
			return answer
		}
	}
	answer := l.secure()
	if answer.State == inuse.Free {
		if err := l.recoverCompanions(); err != nil {
			return inuse.Failed(err)
		}
	}
	return answer
}

// record writes the header. A full disk must not stop cleanup, so a failure only leaves the old one in force.
func (l *Locked) record(h sidecar.Header) {
	_ = l.fence.Record(h)
	l.Sidecar.Header = l.fence.Header
}

// secure opens every file and takes its lease, and only then describes the family: nothing changes it after that.
func (l *Locked) secure() inuse.Answer {
	answer := inuse.Answer{State: inuse.Free}
	if l.Files[DB].Exists {
		if answer = l.open(DB); answer.State != inuse.Free {
			return answer
		}
	}
	opened := l.Files[DB].ID
	if err := l.stat(Everything); err != nil {
		return inuse.Failed(err)
	}
	if l.Files[DB].ID != opened { // this confirms the pin: the name still leads to the file
		return inuse.Failed(osfile.ErrBusy)
	}
	for m := WAL; m < Members; m++ {
		if l.Files[m].Exists {
			l.answers[m] = l.open(m)
		}
	}
	if l.classify(); l.Err != nil {
		return inuse.Failed(l.Err)
	}
	for m := WAL; m < Members; m++ {
		if l.Files[m].Exists {
			answer = answer.And(l.answers[m])
		} else {
			l.close(m)
		}
	}
	return answer
}

// secureAgain is secure for a family that has been relaxed. It fails if the family has changed since.
func (l *Locked) secureAgain(ctx context.Context, evenIfWritten bool) error {
	judged := l.Files
	l.takeTurn(ctx)
	if err := free(l.secure()); err != nil {
		return err
	}
	if l.Files[DB].ID != judged[DB].ID {
		return errors.New("the database was moved or replaced under the fence")
	}
	if !evenIfWritten && (l.Files[DB].Changed != judged[DB].Changed || l.Files.Written() != judged.Written()) {
		return ErrInUse
	}
	return nil
}

// open opens a member unless it is open, reads its start, and asks who else has it open.
func (l *Locked) open(m Member) inuse.Answer {
	if l.handles[m] != nil {
		return l.handles[m].Ask()
	}
	name, access := m.Name(l.Name), osfile.Read
	if m == DB {
		access = osfile.Write // for the pin
	}
	h, err := l.prober.Open(l.Dir, name, l.Files[m].Info, access)
	if osfile.ReadOnly(err) && access != osfile.Read {
		access = osfile.Read
		h, err = l.prober.Open(l.Dir, name, l.Files[m].Info, access)
	}
	if errors.Is(err, fs.ErrNotExist) { // someone is at work on the family
		err = osfile.ErrBusy
	}
	if err != nil {
		return inuse.Failed(err)
	}
	l.handles[m] = h
	if m == DB {
		failpoint.At("hold.opened")
		if err := h.Pin(access == osfile.Write); err != nil {
			return inuse.Failed(err)
		}
	}
	answer := h.Ask()
	if l.starts[m], err = ReadStart(h); err != nil {
		return answer.And(inuse.Failed(err))
	}
	return answer
}

func (l *Locked) close(m Member) {
	if l.handles[m] != nil {
		l.handles[m].Close()
		l.handles[m] = nil
	}
}

// restat describes the files again, after the holder of the lock has changed them.
func (l *Locked) restat() error {
	err := l.stat(Everything)
	if err == nil {
		l.classify()
	}
	return err
}

// Relax lets programs without ownerdb open the files again. The fence and the pin stay, on two descriptors.
func (l *Locked) Relax() {
	if db := l.handles[DB]; db != nil {
		db.Relax()
	}
	for m := WAL; m < Members; m++ {
		l.close(m)
	}
	l.endTurn()
}

// Inheritable returns the file through which a child process shares the fence, or nil.
func (l *Locked) Inheritable() *os.File { return l.fence.Inheritable() }

// Adopt names the child process that has inherited the fence as its holder.
func (l *Locked) Adopt(pid int) { l.fence.Adopt(pid) }

// Release ends the lock. It does nothing the second time.
func (l *Locked) Release() {
	l.closeAll()
	if l.lent {
		l.Dir.Lower(lentFlag(l.Name))
	}
}

func (l *Locked) closeAll() {
	for m := range Members {
		l.close(m)
	}
	l.endTurn()
	l.fence.Release()
}
