package reread

import (
	"math/bits"

	"golang.org/x/sys/unix"
)

type fileID struct{ device, inode uint64 }

// identify returns zeros if it fails.
func identify(descriptor int) (id fileID, size int64) {
	var st unix.Stat_t
	_ = unix.Fstat(descriptor, &st)
	return fileID{uint64(st.Dev), st.Ino}, st.Size //nolint:unconvert // Dev is narrower on some processors
}

// mapForReading returns nil where a mapping may differ from what a read gives, or would use address space that is short.
func mapForReading(descriptor, length int) []byte {
	var space unix.Rlimit
	if bits.UintSize < 64 || unix.Getrlimit(unix.RLIMIT_AS, &space) != nil || space.Cur != unix.RLIM_INFINITY || !coherent(descriptor) {
		return nil
	}
	data, err := unix.Mmap(descriptor, 0, length, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	_ = unix.Madvise(data, unix.MADV_RANDOM) // a page that the kernel has dropped after all is read alone
	return data
}

// coherent reports whether the file's reads and mappings share one cache, which only this kernel changes.
func coherent(descriptor int) bool {
	var fs unix.Statfs_t
	if unix.Fstatfs(descriptor, &fs) != nil {
		return false
	}
	switch uint32(fs.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		return true
	case unix.OVERLAYFS_SUPER_MAGIC:
		// A file that is open only for reading may be in a lower layer, and its mapping would miss later writes.
		//
		// https://docs.kernel.org/filesystems/overlayfs.html#non-standard-behavior
		flags, err := unix.FcntlInt(uintptr(descriptor), unix.F_GETFL, 0)
		return err == nil && flags&unix.O_ACCMODE == unix.O_RDWR
	}
	return false
}

func unmap(data []byte) { _ = unix.Munmap(data) } // it fails only for what is no mapping
