package cleanup

import (
	"errors"
	"io/fs"

	"github.com/ownerdb/ownerdb/internal/handles"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// evidence is what a database file itself shows: holders that no sidecar lists.
type evidence struct {
	state     State
	why       string // it is Unknown
	head      sidecar.Head
	other     bool // it is no database, or has just gone
	hasLock   bool // the holder has a lock on it too
	ours      bool // this process has it open
	blind     bool // there is no lease, so only a process scan finds an idle handle
	unscanned bool // and none has been made
}

func unknown(err error) evidence { return evidence{state: Unknown, why: explain(err)} }

// explain adds to an error what would settle it.
func explain(err error) string {
	if errors.Is(err, fs.ErrPermission) {
		return err.Error() + "; run as the database's user or as root"
	}
	return err.Error()
}

// probe finds out whether anyone has a file open. With sniff it reads the header,
// and lets be a file that has none and is no suspect.
func (s *survey) probe(at *folder, name string, file sidecar.File, sniff, suspect bool) (e evidence) {
	if !file.Exists {
		return evidence{state: Free}
	}
	sidecar.TakeTurn(s.ctx, at.Dir, name)
	defer sidecar.EndTurn(at.Dir, name)
	f, e := s.open(at, name, file, osfile.Read)
	if f == nil {
		e.other = e.other || e.ours && !suspect && !e.head.IsSQLite()
		return e
	}
	var head sidecar.Head
	if sniff {
		if _, err := f.ReadAt(head[:], 0); err != nil {
			f.CloseGently()
			return unknown(err)
		}
		if !suspect && !head.IsSQLite() {
			f.Close() // without the lease of a gentle close, which other programs' files need not suffer
			return evidence{other: true}
		}
	}
	defer f.CloseGently()
	e = s.alone(f, at, name, file, false)
	e.head = head
	return e
}

// open opens a file during its turn, or says why not. It leaves alone one that this process has open.
func (s *survey) open(at *folder, name string, file sidecar.File, access osfile.Access) (*osfile.File, evidence) {
	e := evidence{state: InUse}
	if e.ours = s.own().Peek(file.ID, e.head[:]); e.ours {
		return nil, e
	}
	switch f, err := at.Open(name, access); {
	case err == nil:
		return f, evidence{}
	case errors.Is(err, fs.ErrNotExist):
		return nil, evidence{other: true}
	case errors.Is(err, osfile.ErrBusy):
		return nil, e
	case access != osfile.Read && sidecar.ReadOnly(err):
		return nil, evidence{}
	default:
		return nil, unknown(err)
	}
}

// alone judges whether f is the only handle of its file. If it says Free and is not blind, f holds the lease.
func (s *survey) alone(f *osfile.File, at *folder, name string, file sidecar.File, excluded bool) evidence {
	mount, err := s.mount(at, name, file)
	if err != nil {
		return unknown(err)
	}
	lease := osfile.ErrNoLease
	if !mount.Remote {
		lease = f.Lease()
	}
	if lease != nil || mount.Shared != "" {
		if locked, err := sidecar.LockedDB(f, excluded); locked || errors.Is(lease, osfile.ErrBusy) {
			return evidence{state: InUse, hasLock: locked}
		} else if err != nil {
			return unknown(err)
		}
	}
	switch {
	case lease == nil:
		return evidence{state: Free}
	case !errors.Is(lease, osfile.ErrNoLease):
		return unknown(lease)
	case s.scanned[file.ID] == "":
		return evidence{state: Unknown, why: "the search for open handles was cut short", unscanned: true}
	case s.scanErr != nil:
		return unknown(s.scanErr)
	case len(s.holders[file.ID]) > 0:
		return evidence{state: InUse}
	case s.TrustLocks || handles.Conclusive(file.Info):
		return evidence{state: Free, blind: true}
	}
	return evidence{state: Unknown, why: lease.Error() + "; a hidden process may have it open, so run as its user or as root, or pass --trust-locks"}
}

// mount describes the file system of a file, which may be a mount of its own, or else of its folder.
func (s *survey) mount(at *folder, name string, file sidecar.File) (osfile.Mount, error) {
	device := at.info.Dev
	if file.Exists && file.Dev != device {
		device = file.Dev
	} else {
		name = ""
	}
	if known, ok := s.mounts.Load(device); ok {
		return known.(osfile.Mount), nil
	}
	mount, err := osfile.MountOf(at.Join(name))
	if err == nil {
		s.mounts.Store(device, mount)
	}
	return mount, err
}
