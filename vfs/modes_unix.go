//go:build linux || darwin

package vfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/osfile"
)

// permissions returns those of db for a file that is made from it. The file's own user can always write it.
// If the file has another group, that group gets no more than everyone does.
func permissions(db osfile.Info, sameGroup bool) uint32 {
	perm := uint32(db.Mode&0o666 | 0o600)
	if !sameGroup {
		perm &^= 0o070 &^ (perm << 3)
	}
	return perm
}

func openFile(path string, flags int, perm uint32) (int, error) {
	for {
		fd, err := unix.Open(path, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, perm)
		if !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// createCompanion creates an empty file that matches db as far as this process may, and is never wider.
func createCompanion(path string, db osfile.Info) (osfile.Info, error) {
	fd, err := openFile(path, unix.O_CREAT|unix.O_EXCL, permissions(db, false))
	if err != nil {
		return osfile.Info{}, err
	}
	defer unix.Close(fd)
	return match(osfile.Descriptor(fd), db)
}

// mendCompanion makes a companion that exists match db, if it is wider or has been left by root.
func mendCompanion(path string, db osfile.Info) (osfile.Info, error) {
	info, err := osfile.Anywhere.Stat(path)
	wrong := uint32(info.Mode.Perm())&^permissions(db, info.GID == db.GID)&0o666 != 0 || info.UID == 0 && db.UID != 0
	if err != nil || !wrong || !info.Mode.IsRegular() || os.Geteuid() != 0 && os.Geteuid() != int(info.UID) {
		return info, err
	}
	fd, err := openFile(path, unix.O_RDONLY, 0)
	if err != nil {
		return info, err
	}
	defer unix.Close(fd)
	if links(fd) != 1 { // it may be some other file, which is not ours to change
		return info, nil
	}
	return match(osfile.Descriptor(fd), db)
}

func match(d osfile.Descriptor, db osfile.Info) (osfile.Info, error) {
	info, err := d.Stat()
	if err != nil {
		return info, err
	}
	if info.UID != db.UID && unix.Fchown(int(d), int(db.UID), -1) == nil {
		info.UID = db.UID
	}
	if info.GID != db.GID && unix.Fchown(int(d), -1, int(db.GID)) == nil {
		info.GID = db.GID
	}
	if perm := permissions(db, info.GID == db.GID); perm != uint32(info.Mode.Perm()) {
		_ = unix.Fchmod(int(d), perm) // some file systems have no permissions
	}
	return info, nil
}

// createCopy creates an empty database that is no wider than db, nor than the umask allows.
func createCopy(path string, db osfile.Info) error {
	// A new file gets the group of its process or of its folder.
	dir, err := osfile.Anywhere.Stat(filepath.Dir(path))
	sameGroup := err == nil && dir.GID == db.GID && (os.Getegid() == int(db.GID) || inheritsGroup(filepath.Dir(path)))
	fd, err := openFile(path, unix.O_CREAT|unix.O_EXCL, permissions(db, sameGroup))
	if err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return unix.Close(fd)
}

func inheritsGroup(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSetgid != 0
}

// hasName reports whether an open file can still be found in some folder, or may be.
func hasName(f *osfile.File) bool { return links(int(f.Descriptor())) != 0 }

func links(fd int) int {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return -1
	}
	return int(st.Nlink)
}
