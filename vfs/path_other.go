//go:build !windows

package vfs

func (w *wrapper) fullPathname(name string) (string, error) { return w.VFS.FullPathname(name) }
