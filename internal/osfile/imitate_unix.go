//go:build linux || darwin

package osfile

import "golang.org/x/sys/unix"

// Imitate gives f the user, group and permissions of like, as far as this process may.
// If f is left with another group, that group gets no more than everyone does.
func (f *File) Imitate(like Info) error {
	have, err := f.Stat()
	if err != nil {
		return err
	}
	if have.UID != like.UID {
		_ = unix.Fchown(f.sys.fd, int(like.UID), -1)
	}
	perm := like.Mode.Perm()
	if have.GID != like.GID && unix.Fchown(f.sys.fd, -1, int(like.GID)) != nil {
		perm &^= 0o070 &^ (perm << 3)
	}
	_ = unix.Fchmod(f.sys.fd, uint32(perm)) // some file systems have no permissions
	return nil
}
