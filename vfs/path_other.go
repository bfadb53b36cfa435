//go:build !windows

package vfs

import (
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"
)

func (w *wrapper) fullPathname(name string) (string, error) { return w.VFS.FullPathname(name) }

func (w *wrapper) access(name string, flags engine.AccessFlag) (bool, error) {
	return w.VFS.Access(name, flags)
}

func (w *wrapper) openPatiently(name *engine.Filename, flags engine.OpenFlag) (engine.File, engine.OpenFlag, error) {
	return vfsutil.WrapOpenFilename(w.VFS, name, flags)
}

func (w *wrapper) deletePatiently(name string, syncDir bool) error {
	return w.VFS.Delete(name, syncDir)
}
