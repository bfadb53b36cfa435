package vfs

import (
	"errors"
	"io/fs"

	engine "github.com/ncruces/go-sqlite3/vfs"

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
