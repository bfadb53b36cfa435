package vfs

import (
	"errors"
	"io/fs"
	"runtime"
	"syscall"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/text"
)

// A MovedError says that a database was removed, moved or replaced while it was owned. It matches
// [sqlite3.READONLY_DBMOVED], which is all that the engine's own connections return for a commit.
type MovedError struct {
	// Path is the name that the database had.
	Path string
}

func (e *MovedError) Error() string {
	return text.Escape(e.Path) + " was removed, moved or replaced while it was open; " +
		"put it or another database under that name, or open a new pool; a -wal file must move with its database"
}

// Unwrap returns SQLite's code for the failure.
func (e *MovedError) Unwrap() error { return sqlite3.READONLY_DBMOVED }

// checkOpenName is checkName for a database that a connection has open. Windows neither removes nor renames such a one.
func (c *holding) checkOpenName() (info osfile.Info, moved bool) {
	if runtime.GOOS == "windows" {
		return c.pinned, false
	}
	return c.checkName()
}

// checkName describes the database, and records and reports whether its name has ceased to lead to it.
// It takes one system call, and needs no lock on the owner.
func (c *holding) checkName() (info osfile.Info, moved bool) {
	info, err := osfile.Anywhere.Stat(c.resolved)
	moved = err == nil && !c.is(info.ID) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	if moved != c.moved.Load() {
		c.moved.Store(moved)
	}
	if moved || err != nil {
		info = c.pinned
	}
	return info, moved
}

// refuseIfMoved refuses a commit, or anything else that counts on the database having its name.
func (c *holding) refuseIfMoved() error {
	if _, moved := c.checkOpenName(); moved {
		return sqlite3.READONLY_DBMOVED
	}
	return nil
}

// HasMoved is what SQLite asks before it opens a rollback journal, and before it removes a WAL.
func (f *file) HasMoved() (bool, error) {
	_, moved := f.claim.checkOpenName()
	return moved, nil
}

// Size fails for an empty database that has moved: SQLite would go on to delete the WAL or journal at its name.
func (f *file) Size() (int64, error) {
	size, err := f.File.Size()
	if size == 0 && err == nil {
		err = f.claim.refuseIfMoved()
	}
	return size, err
}

// Pragma refuses to change the journal mode of a database that has moved, for the same reason.
func (f *file) Pragma(name, value string) (string, error) {
	if name == "journal_mode" && value != "" {
		if err := f.claim.refuseIfMoved(); err != nil {
			return "", err
		}
	}
	return vfsutil.WrapPragma(f.File, name, value)
}

// KnownMoved reports, without a system call, whether any connection under the claim has found the database moved.
// Package ownerdb retires connections by it.
func (f *file) KnownMoved() bool { return f.claim.moved.Load() }

// Identity returns a value that is equal for files of the same database, and differs for one that has replaced it.
// Package ownerdb lets writers take turns by it.
func (f *file) Identity() any { return f.claim.pinned.ID }

// SyncSuper is the last call that can fail a commit outside WAL mode. SQLite calls it again as it rolls
// that commit back, and then it has to succeed.
func (f *file) SyncSuper(super string) error {
	f.unchecked, f.refused = f.refused, false
	if !f.unchecked {
		if err := f.claim.refuseIfMoved(); err != nil {
			f.refused = true
			return err
		}
	}
	return vfsutil.WrapSyncSuper(f.File, super)
}

// CommitPhaseTwo checks a commit that SyncSuper took for a rollback, which it does after a refusal
// with journal_mode=off, where SQLite rolls nothing back.
func (f *file) CommitPhaseTwo() error {
	if f.unchecked {
		f.unchecked = false
		if err := f.claim.refuseIfMoved(); err != nil {
			return err
		}
	}
	return vfsutil.WrapCommitPhaseTwo(f.File)
}
