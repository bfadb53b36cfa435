//go:build likemacos

package osfile

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/text/unicode/norm"
)

// This file stands in for macOS's kernel, so that tests on Linux reach the code around it.

// unlinkUnopened refuses by a lease, which also counts the handles of all users. Where Linux gives none,
// it acts like a file system that does not refuse.
func (d *Dir) unlinkUnopened(name string) error {
	name = spelled(d.sys.fd, name)
	fd, err := openAt(d.sys.fd, name, unix.O_RDONLY|unix.O_NONBLOCK, 0)
	if err == nil {
		defer unix.Close(fd)
		if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_WRLCK); err == nil {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
		}
	}
	if errors.Is(err, unix.EAGAIN) {
		return unix.EBUSY
	}
	return unix.Unlinkat(d.sys.fd, name, 0)
}

// spelled returns the path as the disk spells it, where only case or Unicode normalisation differs, as APFS would
// find it. To keep large tests quick it searches only the first hundred or so names of a directory.
func spelled(dirfd int, path string) string {
	var st unix.Stat_t
	if path == "" || !errors.Is(unix.Fstatat(dirfd, path, &st, unix.AT_SYMLINK_NOFOLLOW), unix.ENOENT) {
		return path
	}
	dir, name := filepath.Split(strings.TrimRight(path, "/"))
	if dir = spelled(dirfd, dir); dir != "" && !strings.HasSuffix(dir, "/") {
		dir += "/"
	}
	fd, err := unix.Openat(dirfd, dir+".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return path
	}
	defer unix.Close(fd)
	buf := make([]byte, 4096)
	n, _ := unix.ReadDirent(fd, buf)
	_, _, names := unix.ParseDirent(buf[:max(n, 0)], -1, nil)
	for _, stored := range names {
		if strings.EqualFold(norm.NFC.String(stored), norm.NFC.String(name)) {
			return dir + stored
		}
	}
	return dir + name
}
