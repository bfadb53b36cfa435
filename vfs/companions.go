package vfs

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A database's companions are its rollback journal, its WAL and the WAL's index, the -shm file.
// The engine would create them for anyone to read, and as whoever happens to open the database.

// openCompanion opens the journal or the WAL of db.
func (w *wrapper) openCompanion(db *file, name *engine.Filename, flags engine.OpenFlag) (engine.File, engine.OpenFlag, error) {
	// The name would lead to the journal or WAL of the database that has taken this one's place.
	info, moved := db.claim.stat()
	if moved {
		return nil, flags, sqlite3.READONLY_DBMOVED
	}
	if flags&engine.OPEN_CREATE != 0 {
		if err := db.prepare(name.String(), info); err != nil {
			return nil, flags, err
		}
	}
	base, outFlags, err := w.openPatiently(name, flags)
	if flags&engine.OPEN_WAL == 0 {
		return base, outFlags, err
	}
	if osfile.ReadOnly(err) { // as in C SQLite, a reader can make do with a WAL that it cannot write
		base, outFlags, err = vfsutil.WrapOpenFilename(w.VFS, name, readOnly(flags))
	}
	if err != nil {
		return nil, outFlags, err
	}
	// With an exclusive lock by now, SQLite keeps the index in its own memory.
	if db.shm != nil && db.LockState() != engine.LOCK_EXCLUSIVE {
		if err := db.prepare(name.Database()+"-shm", info); err != nil {
			base.Close()
			return nil, flags, err
		}
		db.shmIsNew = true
	}
	db.claim.protect(base)
	return &wal{File: base, claim: db.claim}, outFlags, nil
}

func readOnly(flags engine.OpenFlag) engine.OpenFlag {
	return flags&^(engine.OPEN_READWRITE|engine.OPEN_CREATE) | engine.OPEN_READONLY
}

// prepare makes sure that a companion exists, with the permissions, user and group of the database.
// If it cannot be created, the engine is about to fail too, and says why.
func (f *file) prepare(path string, db osfile.Info) error {
	info, err := createCompanion(path, db)
	if errors.Is(err, fs.ErrExist) {
		info, err = mendCompanion(path, db)
	} else if err == nil && f.readOnly && info.UID != db.UID && db.Mode&0o222 == 0o200 {
		// The database's user could not write this file, and a reader cannot remove it when it is done.
		_ = osfile.Anywhere.Remove(path)
		return sqlite3.READONLY_DIRECTORY
	}
	if err == nil {
		f.claim.remember(path, info)
	}
	return nil
}

// SharedMemory is called before each use of the -shm file, which the engine opens at the first.
func (f *file) SharedMemory() engine.SharedMemory {
	if f.shmIsNew {
		f.shmIsNew = !f.claim.protect(f.shm)
	}
	return f.shm
}

// WALHeader reads the header of the WAL's index, which changes with every commit, and reports whether there is one.
// Package ownerdb keeps a read transaction by it.
//
// https://sqlite.org/walformat.html#the_wal_index_header
func (f *file) WALHeader(header *[48]byte) bool {
	index, ok := f.shm.(io.ReaderAt)
	if !ok {
		return false
	}
	const isInit = 12
	_, err := index.ReadAt(header[:], 0)
	return err == nil && header[isInit] == 1
}

// A wal is a WAL that takes no commit once its database has moved. It holds back no write: SQLite counts on
// each being in the file when it returns, and may write a frame's page before its header.
type wal struct {
	engine.File
	claim  *holding
	framed bool // it has seen the header of a frame, which it does not if a layer above encrypts
}

// A frame's header has the size of the database in pages if the frame ends a commit, and otherwise zero.
//
// https://sqlite.org/fileformat2.html#wal_file_format
const frameHeaderSize, commitField = 24, 4

func (w *wal) WriteAt(p []byte, off int64) (int, error) {
	mayCommit := !w.framed
	if len(p) == frameHeaderSize {
		w.framed, mayCommit = true, binary.BigEndian.Uint32(p[commitField:]) != 0
	}
	if mayCommit {
		if err := w.claim.checkCommit(); err != nil {
			return 0, err
		}
	}
	return w.File.WriteAt(p, off)
}

func (w *wal) Unwrap() engine.File { return w.File }

// Access takes an empty file for a missing one, as C SQLite does: an empty WAL must not switch a database to
// WAL mode. So it does a name that is too long, which a database's name can be with "-journal" added.
func (w *wrapper) Access(name string, flags engine.AccessFlag) (bool, error) {
	found, err := w.access(name, flags)
	switch {
	case flags != engine.ACCESS_EXISTS:
	case err != nil && osfile.NameTooLong(err):
		return false, nil
	case found && w.onDisk():
		if info, err := osfile.Anywhere.Stat(name); err == nil && info.Mode.IsRegular() && info.Size == 0 {
			return false, nil
		}
	}
	return found, err
}
