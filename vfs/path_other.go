//go:build !windows

package vfs

import engine "github.com/ncruces/go-sqlite3/vfs"

func (w *wrapper) fullPathname(name string) (string, error) { return w.VFS.FullPathname(name) }

func (w *wrapper) access(name string, flags engine.AccessFlag) (bool, error) {
	return w.VFS.Access(name, flags)
}
