package vfs

import (
	"errors"
	"io/fs"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/family"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// A database's companions are its rollback journal, its WAL and the WAL's index, the -shm file.
// The engine would create them for anyone to read, and as whoever happens to open the database.

// openCompanion opens the journal or the WAL of db.
func (w *wrapper) openCompanion(db *file, name *engine.Filename, flags engine.OpenFlag) (engine.File, engine.OpenFlag, error) {
	// The name would lead to the journal or WAL of the database that has taken this one's place.
	info, moved := db.claim.checkOpenName()
	if moved {
		return nil, flags, sqlite3.READONLY_DBMOVED
	}
	if flags&engine.OPEN_CREATE != 0 {
		if err := db.prepare(name.String(), info); err != nil {
			return nil, flags, err
		}
	}
	base, outFlags, err := w.openPatiently(name, flags)
	isWAL := flags&engine.OPEN_WAL != 0
	if isWAL && osfile.ReadOnly(err) { // as in C SQLite, a reader can make do with a WAL that it cannot write
		base, outFlags, err = vfsutil.WrapOpenFilename(w.VFS, name, readOnly(flags))
	}
	if err != nil {
		return nil, outFlags, err
	}
	db.claim.tag(base)
	opened := companion{File: base, path: name.String()}
	if !isWAL {
		return &journal{opened, db}, outFlags, nil
	}
	if db.shm != nil {
		if err := db.prepare(family.SHM.Name(db.claim.resolved), info); err != nil {
			opened.Close()
			return nil, flags, err
		}
		db.shmIsNew = true
	}
	db.claim.protect(base)
	return &wal{companion: opened, db: db, reader: w.readerOf(base, &db.claim.walPages), checked: info}, outFlags, nil
}

func readOnly(flags engine.OpenFlag) engine.OpenFlag {
	return flags&^(engine.OPEN_READWRITE|engine.OPEN_CREATE) | engine.OPEN_READONLY
}

// prepare makes sure that a companion exists, with the permissions, user and group of the database.
// If it cannot be created, the engine is about to fail too, and says why.
func (f *file) prepare(path string, db osfile.Info) error {
	info, err := createCompanion(path, db, f.claim.Pin())
	if errors.Is(err, fs.ErrExist) {
		mendCompanion(path, db, f.claim.Pin())
	} else if err == nil && f.readOnly && info.UID != db.UID && db.Mode&0o222 == 0o200 {
		// The database's user could not write this file, and a reader cannot remove it when it is done.
		_ = osfile.Anywhere.Remove(path)
		return sqlite3.READONLY_DIRECTORY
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
