package osfile

import (
	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/failpoint"
)

const (
	ofdSetLock     = unix.F_OFD_SETLK
	ofdGetLock     = unix.F_OFD_GETLK
	ownDescriptors = "/proc/self/fd"
)

// statAt describes name in the directory fd, or fd itself if name is empty.
func statAt(fd int, name string) (Info, error) {
	return statx(fd, name, unix.STATX_BASIC_STATS|unix.STATX_BTIME)
}

// Once a file's times have been asked for, Linux gives its next write a finer time, which costs an update of the inode.
const withoutTimes = unix.STATX_BASIC_STATS &^ (unix.STATX_ATIME | unix.STATX_MTIME | unix.STATX_CTIME)

func (d *Dir) statWithoutTimes(name string) (Info, error) {
	info, err := statx(d.sys.fd, name, withoutTimes)
	return info, d.fail("stat", name, err)
}

// StatWithoutTimes is [File.Stat] for a caller that needs none of the times. It keeps the file's next write cheap.
func (f *File) StatWithoutTimes() (Info, error) {
	info, err := statx(f.sys.fd, "", withoutTimes)
	return info, f.fail("stat", err)
}

func statx(fd int, name string, fields int) (Info, error) {
	var st unix.Statx_t
	err := retry(func() error {
		const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_EMPTY_PATH | unix.AT_NO_AUTOMOUNT
		return unix.Statx(fd, spelled(fd, name), flags, fields, &st)
	})
	if err != nil {
		return Info{}, err
	}
	info := Info{
		ID:       ID{unix.Mkdev(st.Dev_major, st.Dev_minor), st.Ino},
		Modified: nanoseconds(st.Mtime.Sec, int64(st.Mtime.Nsec)),
		Changed:  nanoseconds(st.Ctime.Sec, int64(st.Ctime.Nsec)),
		Size:     int64(st.Size),
		Mode:     fileMode(st.Mode),
		UID:      st.Uid,
		GID:      st.Gid,
		Linked:   st.Nlink > 1,
	}
	if st.Mask&unix.STATX_BTIME != 0 {
		info.Birth = nanoseconds(st.Btime.Sec, int64(st.Btime.Nsec))
	}
	if likeFAT() && info.Size == 0 && info.Mode.IsRegular() {
		info.Ino = 999_999_999
	}
	return info, nil
}

// likeFAT says that a test wants files numbered as on a Mac's FAT volume.
func likeFAT() bool { return MacOS && failpoint.Err("ids") != nil }

func fullSync(fd int) error { return unix.Fsync(fd) }

func renameExclusive(dirfd int, from, to string) error {
	return unix.Renameat2(dirfd, spelled(dirfd, from), dirfd, spelled(dirfd, to), unix.RENAME_NOREPLACE)
}

// MountOf describes the file system that holds path.
func MountOf(path string) (Mount, error) {
	var st unix.Statfs_t
	if err := retry(func() error { return unix.Statfs(spelled(unix.AT_FDCWD, path), &st) }); err != nil {
		return Mount{}, Anywhere.fail("statfs", path, err)
	}
	switch uint32(st.Type) {
	case unix.NFS_SUPER_MAGIC:
		return Mount{Shared: "NFS", Remote: true}, nil
	case unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC:
		return Mount{Shared: "SMB", Remote: true}, nil
	case unix.V9FS_MAGIC:
		return Mount{Shared: "9p"}, nil
	case unix.FUSE_SUPER_MAGIC:
		return Mount{Shared: "FUSE or virtiofs"}, nil
	case unix.CEPH_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.CODA_SUPER_MAGIC, unix.OCFS2_SUPER_MAGIC,
		0x01161970, 0x0bd00bd0, 0x47504653: // GFS2, Lustre, GPFS
		return Mount{Shared: "a cluster file system"}, nil
	case 0x786f4256, 0x7c7c6673, 0x6a656a63: // VirtualBox, Parallels, Docker Desktop
		return Mount{Shared: "a virtual machine's share"}, nil
	}
	return Mount{LateIDs: likeFAT()}, nil
}
