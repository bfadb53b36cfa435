package family

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/lifetime"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
)

// A move is one family on its way to another name.
type move struct {
	Destination
	from, to *Locked
	header   sidecar.Header // for the new name
	copies   Files          // what has been written there
	denied   fs.FileMode    // the permissions that only a private folder has made harmless
}

// Move gives a family another name, with its lifetime and its idle time, and overwrites nothing. Wherever it
// stops, the database is whole under one of the names, or under both.
//
//  1. Lock the new name, mark its sidecar, and copy the companions there.
//  2. Rename the database, and make sure that nobody opened it before that. To another mount, copy it.
//  3. [Remove] what has the old name.
//
// Until the database follows, the mark shows the copied companions to be worthless. A mark under the old name
// does the same for those that it leaves behind.
func (l *Locked) Move(ctx context.Context, dest Destination) error {
	m, err := l.startMove(ctx, dest)
	if err != nil {
		return err
	}
	defer m.end()
	copied := true
	if !m.arrived() {
		if err := m.copyCompanions(ctx); err != nil {
			return err
		}
		if m.to.Device == l.Device {
			err = m.renameDatabase(ctx)
			copied = osfile.CrossesMounts(err)
		}
		if copied {
			err = m.copyMember(ctx, DB)
		}
		if err != nil {
			return err
		}
	}
	// The new name must outlast a power cut before the old one is given up.
	if err := m.settle(copied); err != nil {
		return err
	}
	failpoint.At("move.arrived")
	ctx = context.WithoutCancel(ctx)
	if err = Remove(ctx, []*Locked{l}, false)[0]; err != nil && copied && l.stillThere() {
		m.withdraw(ctx)
		return err
	}
	m.to.record(withoutMark(m.to.Sidecar.Header))
	if err != nil {
		return fmt.Errorf("it is at %s, but not all of its old files are gone: %w", m.Path, err)
	}
	return nil
}

func (l *Locked) stillThere() bool {
	same, _ := l.Dir.Names(l.Name, l.Files[DB].ID)
	return same
}

// startMove locks the new name.
func (l *Locked) startMove(ctx context.Context, dest Destination) (*move, error) {
	if l.Relax(); l.Asides.Present() != 0 {
		return nil, errors.New("it has files named NAME-owner~N, which a removal has set aside")
	}
	dir, err := osfile.OpenDir(filepath.Dir(dest.Path))
	if err != nil {
		return nil, err
	}
	m := &move{Destination: dest, from: l, header: withoutMark(l.Header())}
	if content := l.Sidecar.Content; content == sidecar.Blank || content == sidecar.Damaged {
		m.header.Managed, m.header.Lifetime = true, lifetime.Lifetime{Kind: lifetime.Keep} // the lost one may have been
	}
	m.header = dest.Header(m.header)
	if err := m.lockDestination(ctx, dir); err != nil {
		dir.Close()
		return nil, err
	}
	switch rescued := l.Header().Trash.In && !m.header.Trash.In; {
	case !rescued: // a private trash must not cost a shared database its permissions
		open := l.Files[DB].Info
		open.Mode = fs.ModePerm
		m.denied = fs.ModePerm &^ Narrow(open, l.Dir.Join(l.Name), m.Path).Mode
	case !m.header.Managed && !m.arrived():
		// Coming back is a use, and without a sidecar only the mtime can say so.
		_ = os.Chtimes(l.Dir.Join(l.Name), time.Time{}, time.Now())
		if err := l.restat(); err != nil {
			m.end()
			return nil, err
		}
	}
	failpoint.At("move.locked")
	return m, nil
}

// like returns the user and permissions for a member under its new name.
func (m *move) like(member Member) osfile.Info {
	info := m.from.Files[member].Info
	info.Mode &^= m.denied
	return info
}

func (m *move) arrived() bool { return m.to.Files[DB].Exists }

// save writes the sidecar of the new name. A database without a lifetime or companions can do without.
func (m *move) save(h sidecar.Header) error {
	if !h.Managed && m.from.Files.Present() == HasDB && m.to.Sidecar.Content != sidecar.Valid {
		m.to.record(h)
		return nil
	}
	err := failpoint.Err("sidecar")
	if err == nil {
		err = m.to.fence.Save(h, m.like(DB))
	}
	if m.to.Sidecar.Header = m.to.fence.Header; err != nil {
		return fmt.Errorf("%s: %w", m.Path, err)
	}
	return nil
}

// withMark returns the header for the new name while the move lasts. db is the file that is to have that name.
func (m *move) withMark(db File) sidecar.Header {
	files := m.copies
	files[DB] = db
	h := withFingerprints(Note(m.header, &files), &files)
	h.Moving, h.File, h.Fingerprints[DB] = true, db.Identity(), m.from.Files[DB].Fingerprint()
	return h
}

// copyMember gives a member's copy its new name, after the mark has recorded it.
func (m *move) copyMember(ctx context.Context, member Member) error {
	was := m.from.Files[member]
	draft, err := NewDraft(member.Name(m.Path))
	if err != nil {
		return err
	}
	defer draft.Discard() //nolint:errcheck // the next draft or gc does
	src, err := inuse.Reopen(m.from.Dir.Join(member.Name(m.from.Name)), osfile.Read)
	if err != nil {
		return err
	}
	defer inuse.Close(src)
	dst, err := os.OpenFile(draft.Path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(Copy(ctx, dst, src, 0, was.Size, m.Progress), dst.Close()); err != nil {
		return err
	}
	_ = os.Chtimes(draft.Path, time.Time{}, time.Unix(0, was.Modified)) // or else it looks younger, and stays longer
	db := m.from.Files[DB]
	if m.copies[member], err = draft.Finish(m.like(member)); err != nil {
		return err
	}
	if member == DB {
		db = m.copies[DB]
	}
	if err := m.save(m.withMark(db)); err != nil {
		return err
	}
	if member == DB { // the companions must not be lost in a power cut that the database outlasts
		err = osfile.SyncFolder(m.to.Dir.Path)
	}
	if err != nil {
		return err
	}
	return draft.Publish()
}

func (m *move) copyCompanions(ctx context.Context) error {
	if m.from.Files.Present() == HasDB {
		return m.save(m.withMark(m.from.Files[DB]))
	}
	for member := WAL; member < Members; member++ {
		if m.from.Files[member].Exists {
			if err := m.copyMember(ctx, member); err != nil {
				return err
			}
		}
	}
	return osfile.SyncFolder(m.to.Dir.Path)
}

// renameDatabase takes the place of a removal's rename aside, and checks what that checks.
func (m *move) renameDatabase(ctx context.Context) error {
	l := m.from
	defer l.Relax()
	if err := l.secureAgain(ctx, false); err != nil {
		return err
	}
	before, path := l.Header(), l.Dir.Join(l.Name)
	h := withFingerprints(withoutMark(l.Sidecar.Header), &l.Files)
	if h.Moving = true; l.Sidecar.Content == sidecar.Valid || l.Sidecar.Content == sidecar.Absent {
		l.record(h)
	}
	if like := m.like(DB); like.Mode != l.Files[DB].Mode {
		_ = l.handles[DB].File.Imitate(like) // only the file's user may
	}
	failpoint.At("move.marked")
	err := rename(path, m.Path)
	if err == nil {
		l.handles[DB].File.Moved(osfile.Anywhere, m.Path)
		failpoint.At("move.renamed")
		if err = l.confirmAlone(ctx, m.Path); err == nil {
			l.close(DB)
			l.Files[DB] = File{}
			return nil
		}
		if backErr := osfile.Anywhere.Rename(m.Path, path); backErr != nil {
			return fmt.Errorf("it was opened during the move, and is now at %s: %w", m.Path, backErr)
		}
		l.movedBack()
	}
	l.noteRenames(before)
	return err
}

// settle makes the new name durable, and records the files as they are there. A copy stays marked, so that
// the next move can finish if this one is cut short.
func (m *move) settle(keepMark bool) error {
	if err := errors.Join(osfile.SyncFolder(m.to.Dir.Path), m.to.restat()); err != nil {
		return err
	}
	h := Note(m.header, &m.to.Files)
	if keepMark {
		m.copies = m.to.Files
		h = m.withMark(m.copies[DB])
	}
	m.to.record(h)
	return nil
}

// withdraw removes the copy of a database that has turned out to be in use under its old name.
func (m *move) withdraw(ctx context.Context) {
	prober := inuse.NewProber(m.from.prober.TrustsLocks())
	if m.from.Answer.ByScan {
		prober.Scan(ctx, m.to.Files.paths(m.Path, Member.Name), true)
	}
	m.to.prober, m.to.Answer.ByScan = prober, m.from.Answer.ByScan
	Remove(ctx, []*Locked{m.to}, false)
}

// end unlocks the new name, and clears it if the database has not come.
func (m *move) end() {
	to := m.to
	if to.stat(Everything) == nil && !to.Files[DB].Exists && marked(&to.Sidecar.Header, &to.Files) &&
		clearCompanions(to.Dir, to.Name, &to.Files, false) == nil {
		_ = to.fence.Unlink()
	}
	to.Release()
	to.Dir.Close()
}

// noteRenames takes the mark off a database that has its name after all. before is the header as it held at first.
// Renames change the ctime, and unless someone wrote meanwhile, that is no use of the database.
func (l *Locked) noteRenames(before sidecar.Header) {
	was := l.Files
	if l.restat() != nil || l.Files[DB].ID != was[DB].ID || l.Sidecar.Header == (sidecar.Header{}) {
		return
	}
	if l.Files.Written() == was.Written() {
		before = Note(before, &l.Files)
	}
	l.record(withoutMark(before))
}
