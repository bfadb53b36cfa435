package vfs

import (
	"context"
	"errors"
	"io/fs"

	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/backoff"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// fullPathname also finds what lies behind a junction or a mounted folder, which the engine says is missing.
func (w *wrapper) fullPathname(name string) (string, error) {
	path, err := w.VFS.FullPathname(name)
	if (errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)) && w.onDisk() {
		if resolved, err := osfile.Resolve(name); err == nil {
			return resolved, nil
		}
	}
	return path, err
}

// access counts a journal that is being deleted as missing. The engine takes Windows' "Access is denied"
// for an I/O error.
func (w *wrapper) access(name string, flags engine.AccessFlag) (bool, error) {
	found, err := w.VFS.Access(name, flags)
	if errors.Is(err, fs.ErrPermission) && w.onDisk() {
		if _, statErr := osfile.Anywhere.Stat(name); statErr == nil || errors.Is(statErr, fs.ErrNotExist) {
			return statErr == nil, nil
		}
	}
	return found, err
}

// openPatiently opens a journal or WAL. As C SQLite does, it waits briefly for a probe or a virus scanner
// that has the file to itself, or that keeps the last journal from being deleted.
func (w *wrapper) openPatiently(name *engine.Filename, flags engine.OpenFlag) (engine.File, engine.OpenFlag, error) {
	var timer backoff.Timer
	for {
		file, outFlags, err := vfsutil.WrapOpenFilename(w.VFS, name, flags)
		if err == nil || !w.onDisk() {
			return file, outFlags, err
		}
		// The engine's error does not say whether the cause will pass.
		f, cause := osfile.Anywhere.Open(name.String(), accessFor(flags))
		if cause == nil {
			f.Close()
			return vfsutil.WrapOpenFilename(w.VFS, name, flags)
		}
		if !errors.Is(cause, osfile.ErrBusy) || !timer.Pause(context.Background(), backoff.Moment) {
			return file, outFlags, err
		}
	}
}

// deletePatiently deletes a journal or WAL. As C SQLite does, it waits briefly for a virus scanner or another
// reader that has the file open. Deleting the journal is what commits, so the engine would fail the transaction.
func (w *wrapper) deletePatiently(name string, syncDir bool) error {
	return osfile.Patiently(func() error { return w.VFS.Delete(name, syncDir) })
}
