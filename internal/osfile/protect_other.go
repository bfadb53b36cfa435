//go:build !linux || likemacos

package osfile

// Protect does nothing: only Linux has a cleaner of temporary files that heeds a lock.
func (f *File) Protect(ID) {}

// Unprotect does nothing.
func (f *File) Unprotect() {}
