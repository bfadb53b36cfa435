package family

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A TakenError says that a database cannot have a name, because a file is in the way. It is an fs.ErrExist.
type TakenError struct{ Path string }

func (e *TakenError) Error() string { return e.Path + " already exists, and is never overwritten" }
func (e *TakenError) Unwrap() error { return fs.ErrExist }

// CheckFree returns a [*TakenError] if anything has the name of a member of the database at path.
func CheckFree(path string) error {
	for m := range Members {
		if _, err := osfile.Anywhere.Stat(m.Name(path)); err == nil {
			return &TakenError{m.Name(path)}
		}
	}
	return nil
}

// A Destination is where a family is to go.
type Destination struct {
	Path string // resolved, in a folder that exists
	// Header turns the family's header into the one that it is to have there.
	Header   func(sidecar.Header) sidecar.Header
	Progress func(bytes int64)
}

// lockDestination locks a name that is free, or has only what an earlier try of this move has left.
func (m *move) lockDestination(ctx context.Context, dir *osfile.Dir) error {
	info, err := dir.Self()
	if err != nil {
		return err
	}
	place := Place{Dir: dir, Device: info.Dev, Name: filepath.Base(m.Path), Seen: Everything}
	before := new(Family)
	before.Look(ctx, m.from.prober, place)
	if err := m.from.checkDestination(before); err != nil {
		return err
	}
	to, answer := Lock(ctx, m.from.prober, place, sidecar.RoleFence, "ownerdb move")
	if answer.NeedsScan { // for what an earlier try has left
		prober := inuse.NewProber(m.from.prober.TrustsLocks())
		prober.Scan(ctx, before.Files.paths(m.Path), true)
		to, answer = Lock(ctx, prober, place, sidecar.RoleFence, "ownerdb move")
	}
	if answer.State == inuse.InUse {
		return &TakenError{m.Path}
	} else if to == nil {
		return answer.Why
	}
	to.Relax()
	if to.Files[DB].Exists && m.from.copiedTo(before) && to.Files[DB].Print() == before.Files[DB].Print() {
		m.to = to
		return nil
	}
	if !to.Files[DB].Exists && to.HalfRemoved() {
		err = clearCompanions(dir, place.Name, &to.Files, false)
	}
	if err == nil {
		err = CheckFree(m.Path)
	}
	if err != nil {
		to.Release()
		return err
	}
	m.to = to
	return nil
}

// CheckDestination returns the error that [Locked.Move] would give for what is at path now. It writes nothing.
func (l *Locked) CheckDestination(ctx context.Context, path string) error {
	dir, err := osfile.OpenDir(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer dir.Close()
	there := new(Family)
	there.Look(ctx, l.prober, Place{Dir: dir, Name: filepath.Base(path), Seen: Everything})
	return l.checkDestination(there)
}

func (l *Locked) checkDestination(there *Family) error {
	path := there.Dir.Join(there.Name)
	_, barred := sidecar.Barred(path)
	switch db, as := Split(path); {
	case barred:
		return fmt.Errorf("%s is fenced by another command", path)
	case there.Sidecar.Held || there.Asides.Present() != 0:
		return &TakenError{path}
	case as != HasDB && Exists(db):
		return fmt.Errorf("%s would be taken for a part of %s", path, db)
	case l.copiedTo(there), !there.Files[DB].Exists && there.HalfRemoved():
		return nil
	}
	return CheckFree(path)
}

// copiedTo reports whether a move that was cut short has left a whole copy of this very family there.
func (l *Locked) copiedTo(there *Family) bool {
	h := &there.Sidecar.Header
	return h.Moving && there.Files[DB].Exists && h.File == there.Files[DB].Identity() &&
		h.Prints[DB] == l.Files[DB].Print() && there.Files.Written() == l.Files.Written() &&
		there.Files.Size() == l.Files.Size()
}
