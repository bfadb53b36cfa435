package osfile

import (
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// From xnu's bsd/sys/fcntl.h; x/sys lacks them.
	ofdSetLock     = 90
	ofdGetLock     = 92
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
	return Mount{}, nil
}

// Lease always returns [ErrNoLease]: on macOS only a process scan finds idle handles.
func (f *File) Lease() error { return ErrNoLease }

// Unlease does nothing.
func (f *File) Unlease() {}
