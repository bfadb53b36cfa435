package family

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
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
		files := before.Files.paths(m.Path, Member.Name)
		maps.Copy(files, before.Asides.paths(m.Path, Member.Aside))
		prober.Scan(ctx, files, true)
		to, answer = Lock(ctx, prober, place, sidecar.RoleFence, "ownerdb move")
	}
	if answer.State == inuse.InUse {
		return &TakenError{m.Path}
	} else if to == nil {
		return answer.Why
	}
	to.Relax()
	switch copied := m.from.copyAt(&to.Family); {
	case copied == goodCopy:
		if h := to.Header(); h.Lapse == sidecar.NoLapse && h.Lifetime.Outlasts(m.header.Lifetime) {
			m.header = withoutMark(h) // it has been given that since
		}
		m.to = to
		return nil
	case copied == outdatedCopy, to.Files[DB].Exists && to.HalfRemoved():
		err := Remove(ctx, []*Locked{to}, false)[0]
		if to.Release(); err != nil {
			return fmt.Errorf("%w: %s", &TakenError{m.Path}, err.Error())
		}
		return m.lockDestination(ctx, dir)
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
	_, barred, doubt := sidecar.Barred(path)
	switch db, as := Split(path); {
	case doubt != nil:
		return fmt.Errorf("%s: %w", path, doubt)
	case barred:
		return fmt.Errorf("%s is fenced by another command", path)
	case there.Sidecar.Held || there.UsedAside():
		return &TakenError{path}
	case as != HasDB && Exists(db):
		return fmt.Errorf("%s would be taken for a part of %s", path, db)
	case there.HalfRemoved():
		return nil
	}
	switch l.copyAt(there) {
	case goodCopy, outdatedCopy:
		return nil
	case usedCopy:
		return fmt.Errorf("%w; an earlier move left it, and it has been used since, so remove the one that you do not want", &TakenError{path})
	}
	return CheckFree(path)
}

// A copyState says what has become of the copy that a move had made when it was cut short.
type copyState uint8

const (
	noCopy       copyState = iota
	goodCopy               // neither has been written, so the move can go on
	outdatedCopy           // only the original has, so the move must start again
	usedCopy               // it may have what the original has not
)

// copyAt judges whether what is there is a copy of this very family.
func (l *Locked) copyAt(there *Family) copyState {
	h, db := &there.Sidecar.Header, &there.Files[DB]
	original := h.Fingerprints[DB]
	if !db.Exists || h.Removing || h.Watching || h.File != db.Identity() || original.Identity != l.Files[DB].Fingerprint().Identity {
		return noCopy
	}
	untouched := db.Modified == original.Modified
	same := original == l.Files[DB].Fingerprint() && db.Size == l.Files[DB].Size && there.Files.Written() == l.Files.Written()
	for _, m := range []Member{WAL, Journal} {
		log := &there.Files[m]
		untouched = untouched && (log.Size == 0 || log.Fingerprint() == h.Fingerprints[m])
		same = same && log.Size == l.Files[m].Size
	}
	switch {
	case untouched && same:
		return goodCopy
	// Without a birth time, the original may be a new database that has got the inode of the old one.
	case untouched && original.Birth != 0 && !h.Lifetime.Outlasts(l.Header().Lifetime):
		return outdatedCopy
	}
	return usedCopy
}
