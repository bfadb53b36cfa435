//go:build linux || darwin

package osfile

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// CloseDropsLocks says that closing any descriptor of a file ends all of the process's POSIX locks on it.
const CloseDropsLocks = true

// A Descriptor is the number of a file that some part of this process has open.
type Descriptor int

// Descriptors lists this process's descriptors of regular files, and counts those of all kinds.
func Descriptors() (files map[ID][]Descriptor, total int, err error) {
	files = map[ID][]Descriptor{}
	dir, err := OpenDir(ownDescriptors)
	if err != nil {
		return files, 0, err
	}
	defer dir.Close()
	names, err := dir.listable().Readdirnames(-1)
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil {
			if info, err := statAt(fd, ""); err == nil && info.Mode.IsRegular() {
				files[info.ID] = append(files[info.ID], Descriptor(fd))
			}
		}
	}
	return files, len(names), err
}

// Is reports whether the descriptor still has that file open.
func (d Descriptor) Is(id ID) bool {
	info, err := statAt(int(d), "")
	return err == nil && info.ID == id
}

// ReadAt reads through the descriptor without moving its offset.
func (d Descriptor) ReadAt(b []byte, off int64) (int, error) {
	n, err := unix.Pread(int(d), b, off)
	return max(n, 0), os.NewSyscallError("pread", err)
}

// Descriptor returns f's number.
func (f *File) Descriptor() Descriptor { return Descriptor(f.sys.fd) }

// OpenedAs reports whether f can stand in for a new [Anywhere] file with that path and access.
func (f *File) OpenedAs(path string, access Access) bool {
	return f.dir == Anywhere && f.name == path && f.sys.writable == (access&Write != 0)
}

// LockedHere reports whether the kernel shows a POSIX lock of this process on the file. It names one lock of a
// range only, so the bytes on which a SQLite writer's lock cannot be hidden by a reader's are tested apart.
func (f *File) LockedHere() bool {
	const pending, reserved = 0x40000000, 0x40000001
	return slices.ContainsFunc([]Range{everything, Byte(pending), Byte(reserved)}, func(r Range) bool {
		other, err := getLock(f.sys.fd, unix.F_WRLCK, r)
		return err == nil && other.Type != unix.F_UNLCK && int(other.Pid) == os.Getpid()
	})
}
