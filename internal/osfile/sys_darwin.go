package osfile

import (
	"errors"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// From xnu's bsd/sys/fcntl.h; x/sys lacks them.
	ofdSetLock     = 90
	ofdGetLock     = 92
	atNoDeleteBusy = 0x4000

	sysDelete      = 226 // from bsd/kern/syscalls.master
	ownDescriptors = "/dev/fd"
)

// statAt describes name in the directory fd, or fd itself if name is empty.
func statAt(fd int, name string) (Info, error) {
	var st unix.Stat_t
	err := retry(func() error {
		if name == "" {
			return unix.Fstat(fd, &st)
		}
		return unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	})
	if err != nil {
		return Info{}, err
	}
	return Info{
		ID:       ID{uint64(uint32(st.Dev)), st.Ino},
		Birth:    nanoseconds(st.Btim.Unix()),
		Modified: nanoseconds(st.Mtim.Unix()),
		Changed:  nanoseconds(st.Ctim.Unix()),
		Size:     st.Size,
		Mode:     fileMode(st.Mode),
		UID:      st.Uid,
		GID:      st.Gid,
		Linked:   st.Nlink > 1,
	}, nil
}

func renameExclusive(dirfd int, from, to string) error {
	return unix.RenameatxNp(dirfd, from, dirfd, to, unix.RENAME_EXCL)
}

// MountOf describes the file system that holds path.
func MountOf(path string) (Mount, error) {
	var st unix.Statfs_t
	if err := retry(func() error { return unix.Statfs(path, &st) }); err != nil {
		return Mount{}, Anywhere.fail("statfs", path, err)
	}
	name := unix.ByteSliceToString(st.Fstypename[:])
	if lower := strings.ToLower(name); st.Flags&unix.MNT_LOCAL == 0 || strings.Contains(lower, "fuse") || strings.Contains(lower, "virtio") {
		return Mount{Shared: name}, nil
	}
	// These number a file by its first cluster: see msdosfs_defileid in Apple's msdosfs.
	return Mount{LateIDs: name == "msdos" || name == "exfat"}, nil
}

// unlinkUnopened fails with EBUSY while any process has the file open or mapped. See unlinkat and delete in xnu's
// bsd/vfs/vfs_syscalls.c, and its tests/vfs/unlinkat_nodeletebusy.c.
func (d *Dir) unlinkUnopened(name string) error {
	err := unix.Unlinkat(d.sys.fd, name, atNoDeleteBusy)
	if !errors.Is(err, unix.EINVAL) {
		return err
	}
	// A kernel from before that flag has a call of its own, which takes a whole path.
	path, err := unix.BytePtrFromString(d.Join(name))
	if err != nil {
		return err
	}
	if _, _, errno := syscall.Syscall(sysDelete, uintptr(unsafe.Pointer(path)), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// fullSync also empties the drive's cache, which fsync(2) says that it does not. Not every file system can.
func fullSync(fd int) error {
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0); !errors.Is(err, unix.ENOTSUP) {
		return err
	}
	return unix.Fsync(fd)
}

func spelled(_ int, name string) string { return name }
