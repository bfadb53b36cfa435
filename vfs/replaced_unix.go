//go:build linux || darwin

package vfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/failpoint"
	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/text"
)

// SQLite finds a WAL or journal by its name alone. When another file takes a database's name, SQLite plays the old
// database's WAL into it, or deletes that WAL if the new file is empty. To prevent both:
//
//   - A connection tags each WAL or journal that it has open with the database that it belongs to. The tag is
//     a shared lock on a byte that is chosen by the database's inode number, so every process can see it.
//   - A new claim, before its first read, sets aside what has another database's tag or lies beside an empty file.
//     The old database's owner does the same as its connections close, for the sake of other programs.

var (
	// indexLocks is the bytes of a -shm file that SQLite locks. A connection in WAL mode always holds some.
	indexLocks = osfile.Range{Start: 120, Len: 9}

	tags = osfile.Range{Start: 1 << 61, Len: 1 << 61}
	// clearing is locked on a companion by whoever is setting it aside.
	clearing = osfile.Byte(tags.Start - 1)
)

func tagOf(db osfile.ID) osfile.Range {
	return osfile.Byte(tags.Start + int64(db.Ino%uint64(tags.Len)))
}

// tag marks an open WAL or journal as this database's. Machines that share a file system may number its files
// differently, and a Mac's FAT renumbers them, so nothing is tagged there.
func (c *holding) tag(companion any) {
	if d, open := descriptorOf(companion); open && c.local() {
		_ = d.Lock(tagOf(c.pinned.ID), osfile.Shared) // without it, the file is as safe as under C SQLite
	}
}

// untag comes before a close, which would leave the tag to a child process that is just starting.
func untag(companion any) {
	if d, open := descriptorOf(companion); open {
		d.Unlock(tags)
	}
}

// tagged reports whether a connection has the companion at path open.
func tagged(path string) bool {
	f, err := osfile.Anywhere.Open(path, osfile.Read)
	if err != nil {
		return false
	}
	defer f.Close()
	found, _ := f.Blocked(tags, osfile.Exclusive)
	return found
}

// hasName reports whether path still leads to an open companion, or may.
func hasName(companion any, path string) bool {
	d, open := descriptorOf(companion)
	if !open {
		return true
	}
	info, err := d.Stat()
	same, nameErr := osfile.Anywhere.Names(path, info.ID)
	return same || err != nil || nameErr != nil
}

// A successor is the file that has a database's name now.
type successor struct {
	path string
	file *osfile.File
	info osfile.Info
}

// clearCompanions takes the companions of an earlier database away from the one that c has just claimed.
func (c *holding) clearCompanions() error { return successor{c.resolved, c.Pin(), c.pinned}.clear() }

// clearForSuccessor takes the WAL that c has kept away from the file that has replaced its database, if one has.
func (c *holding) clearForSuccessor() {
	c.keptMu.Lock()
	defer c.keptMu.Unlock()
	if c.keptWAL == nil || !hasName(c.keptWAL, c.keptWAL.path) {
		return
	}
	f, err := inuse.Reopen(c.resolved, osfile.Read)
	if err != nil {
		return
	}
	defer inuse.Close(f)
	if info, err := f.Stat(); err == nil && !c.is(info.ID) {
		_ = successor{c.resolved, f, info}.clear() // the next open says what is in the way
	}
}

func (s successor) clear() error {
	members := []family.Member{family.Journal, family.WAL}
	if s.info.Size == 0 {
		members = append(members, family.SHM) // it may have outlasted its WAL
	}
	for _, m := range members {
		var timer backoff.Timer
		err := s.clearMember(m)
		for errors.Is(err, osfile.ErrBusy) && timer.Pause(context.Background(), backoff.Moment) {
			err = s.clearMember(m)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s belongs to an earlier database of that name, and is in the way: %w", text.Escape(m.Name(s.path)), err)
		}
	}
	return nil
}

// clearMember sets one companion aside if it is an earlier database's. It returns ErrBusy while another is doing so.
func (s successor) clearMember(m family.Member) error {
	name := m.Name(s.path)
	f, err := osfile.Anywhere.Open(name, osfile.Read)
	if err != nil {
		return nil // it is missing, or SQLite is about to say why it cannot be read
	}
	defer f.Close()
	if s.lockIfEmpty() {
		defer s.file.Unlock(inuse.SQLiteBytes)
	} else if !s.taggedForAnother(f) {
		return nil
	}
	if m == family.WAL && s.mayShareWAL() {
		return errors.New("a program that does not use ownerdb may be using it for the new one; close the old database's connections")
	}

	writable, err := osfile.Anywhere.Open(name, osfile.Write)
	if err != nil {
		return err
	}
	defer writable.Close()
	if err := writable.Lock(clearing, osfile.Exclusive); err != nil {
		return err
	}
	info, same, err := f.Confirm()
	if current, _ := osfile.Anywhere.Names(s.path, s.info.ID); err != nil || !same || !current {
		return err
	}
	failpoint.At("clear.decided")
	// The index goes first, so that whoever finds the WAL gone does not meet it.
	if m == family.WAL {
		if err := osfile.Anywhere.Remove(family.SHM.Name(s.path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if m == family.SHM || info.Size == 0 {
		return osfile.Anywhere.Remove(name)
	}
	return family.KeepStale(osfile.Anywhere, name)
}

// lockIfEmpty reports whether the database has no pages and no writer, and so can have no companions of its own.
// If so, it keeps writers out until inuse.SQLiteBytes is unlocked: one that came now would take the journal over.
func (s successor) lockIfEmpty() bool {
	empty := func() bool {
		info, err := s.file.Stat()
		return err == nil && info.Size == 0
	}
	if s.info.Size > 0 || !empty() || s.file.Lock(inuse.SQLiteBytes, osfile.Shared) != nil {
		return false
	}
	if !empty() {
		s.file.Unlock(inuse.SQLiteBytes)
		return false
	}
	return true
}

func (s successor) taggedForAnother(companion *osfile.File) bool {
	own := tagOf(s.info.ID).Start
	below, _ := companion.Blocked(osfile.Range{Start: tags.Start, Len: own - tags.Start}, osfile.Exclusive)
	above, _ := companion.Blocked(osfile.Range{Start: own + 1, Len: tags.Len}, osfile.Exclusive)
	return below && own > tags.Start || above
}

// mayShareWAL reports whether C SQLite, which knows no tags, has the new database open while the old WAL is in use.
// If it is the one that uses that WAL, taking it away would give the new database two.
func (s successor) mayShareWAL() bool {
	if pid, locked, _ := s.file.Descriptor().Blocker(inuse.SQLiteBytes, osfile.Exclusive); !locked || pid <= 0 {
		return false
	}
	index, err := inuse.Reopen(family.SHM.Name(s.path), osfile.Read)
	if err != nil {
		return false
	}
	defer inuse.Close(index)
	used, _ := index.Blocked(indexLocks, osfile.Exclusive)
	return used
}

// local reports whether the database is on a file system that no other machine shares, and whose files keep their IDs.
func (c *holding) local() bool {
	mount, err := c.Mount()
	return err == nil && mount.Shared == "" && !mount.LateIDs
}
