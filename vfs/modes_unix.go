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
	perm := db.Mode&0o666 | 0o600
	if !sameGroup {
		perm = withoutGroup(perm)
	}
	return uint32(perm)
}

// Linux keeps a file's ACL in this attribute. The group bits of such a file are the most that any entry
// grants, which may be more than its group has.
const aclAttribute = "system.posix_acl_access"

// accessList returns the ACL of an open file, or nil if there is no file or it has none.
func accessList(f *osfile.File) []byte {
	if f == nil {
		return nil
	}
	size, err := unix.Fgetxattr(int(f.Descriptor()), aclAttribute, nil)
	if err != nil {
		return nil
	}
	acl := make([]byte, size)
	size, _ = unix.Fgetxattr(int(f.Descriptor()), aclAttribute, acl)
	return acl[:max(size, 0)]
}

// copyAccessList gives d the ACL of from, in place of any that it has from its folder, and reports whether it could.
func copyAccessList(d osfile.Descriptor, from *osfile.File) bool {
	if acl := accessList(from); acl != nil {
		return unix.Fsetxattr(int(d), aclAttribute, acl, 0) == nil
	}
	_ = unix.Fremovexattr(int(d), aclAttribute) // most files have none
	return true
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
// It gets the ACL of pin, which is the database or nil.
func createCompanion(path string, db osfile.Info, pin *osfile.File) (osfile.Info, error) {
	fd, err := openFile(path, unix.O_CREAT|unix.O_EXCL, permissions(db, false))
	if err != nil {
		return osfile.Info{}, err
	}
	defer unix.Close(fd)
	return match(osfile.Descriptor(fd), db, pin)
}

// mendCompanion makes a companion that exists match db, if it is wider or has been left by root.
func mendCompanion(path string, db osfile.Info, pin *osfile.File) {
	info, err := osfile.Anywhere.Stat(path)
	wrong := uint32(info.Mode.Perm())&^permissions(db, info.GID == db.GID)&0o666 != 0 || info.UID == 0 && db.UID != 0
	if err != nil || !wrong || !info.Mode.IsRegular() || os.Geteuid() != 0 && os.Geteuid() != int(info.UID) {
		return
	}
	fd, err := openFile(path, unix.O_RDONLY, 0)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	if links(fd) == 1 { // else it may be some other file, which is not ours to change
		_, _ = match(osfile.Descriptor(fd), db, pin) // as far as this process may
	}
}

func match(d osfile.Descriptor, db osfile.Info, pin *osfile.File) (osfile.Info, error) {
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
	perm := permissions(db, false)
	forGroup := info.GID == db.GID && permissions(db, true) != perm
	if forGroup && copyAccessList(d, pin) {
		perm = permissions(db, true)
	}
	if forGroup || perm != uint32(info.Mode.Perm()) {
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

func links(fd int) int {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return -1
	}
	return int(st.Nlink)
}
