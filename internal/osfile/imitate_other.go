//go:build !linux && !darwin

package osfile

// Imitate does nothing: a new file inherits its directory's access list.
func (*File) Imitate(Info) error { return nil }
