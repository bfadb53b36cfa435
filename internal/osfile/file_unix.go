//go:build linux || darwin

package osfile

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

type (
	dirSys  struct{ fd int }
	fileSys struct {
		fd          int
		writable    bool
		protectedAs ID       //nolint:unused,nolintlint // only on Linux: see [File.Protect]; zero if it is not
		file        *os.File // has taken over the descriptor, if set
	}
)

var anywhere = dirSys{unix.AT_FDCWD}

func retry(call func() error) error {
	for {
		if err := call(); err == nil || !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openAt(dirfd int, name string, flags int, mode uint32) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dirfd, spelled(dirfd, name), flags|unix.O_CLOEXEC|unix.O_NOFOLLOW, mode)
		return err
	})
	return fd, err
}

// OpenDir opens the directory at path.
func OpenDir(path string) (*Dir, error) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, Anywhere.fail("open", path, err)
	}
	return &Dir{Path: path, sys: dirSys{fd}}, nil
}

// Close closes d.
func (d *Dir) Close() {
	if d.file != nil {
		d.file.Close()
	} else {
		_ = unix.Close(d.sys.fd)
	}
}

// listable is put off until needed, since a claim opens every directory above its database and lists none.
func (d *Dir) listable() *os.File {
	if d.file == nil {
		d.file = os.NewFile(uintptr(d.sys.fd), d.Path)
	}
	return d.file
}

// Self describes d.
func (d *Dir) Self() (Info, error) { return d.Stat("") }

// Stat describes the named file.
func (d *Dir) Stat(name string) (Info, error) {
	info, err := statAt(d.sys.fd, name)
	return info, d.fail("stat", name, err)
}

// Open opens the named file. It never blocks: a FIFO opens at once, and another's lease gives [ErrBusy].
func (d *Dir) Open(name string, a Access) (*File, error) {
	flags := unix.O_NONBLOCK | unix.O_NOCTTY
	if a&Write != 0 {
		flags |= unix.O_RDWR
	}
	if a&Create != 0 {
		flags |= unix.O_CREAT
	}
	if a&New != 0 {
		flags |= unix.O_CREAT | unix.O_EXCL
	}
	mode := uint32(0o666)
	if a&Private != 0 {
		mode = 0o600
	}
	fd, err := openAt(d.sys.fd, name, flags, mode)
	if errors.Is(err, unix.EAGAIN) {
		err = ErrBusy
	}
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	return &File{dir: d, name: name, sys: fileSys{fd: fd, writable: a&Write != 0}}, nil
}

// Remove unlinks the named file.
func (d *Dir) Remove(name string) error {
	return d.fail("remove", name, retry(func() error { return unix.Unlinkat(d.sys.fd, spelled(d.sys.fd, name), 0) }))
}

// Rename renames a file within d, or fails with fs.ErrExist if the new name is taken.
func (d *Dir) Rename(from, to string) error {
	err := retry(func() error { return renameExclusive(d.sys.fd, from, to) })
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOTSUP) {
		// NFS and most FUSE file systems cannot test and rename in one step.
		if _, err = statAt(d.sys.fd, to); err == nil {
			err = unix.EEXIST
		} else if errors.Is(err, unix.ENOENT) {
			err = retry(func() error { return unix.Renameat(d.sys.fd, from, d.sys.fd, to) })
		}
	}
	return d.fail("rename", from, err)
}

// Stat describes f.
func (f *File) Stat() (Info, error) {
	info, err := statAt(f.sys.fd, "")
	return info, f.fail("stat", err)
}

// ReadAt reads once. A short count means the end of the file.
func (f *File) ReadAt(b []byte, off int64) (n int, err error) {
	err = retry(func() error {
		n, err = unix.Pread(f.sys.fd, b, off)
		return err
	})
	return max(n, 0), f.fail("read", err)
}

// WriteAt writes all of b.
func (f *File) WriteAt(b []byte, off int64) error {
	return f.fail("write", retry(func() error {
		n, err := unix.Pwrite(f.sys.fd, b, off)
		if err == nil && n < len(b) {
			return unix.ENOSPC
		}
		return err
	}))
}

// Sync makes what was written durable.
func (f *File) Sync() error {
	return f.fail("sync", retry(func() error { return fullSync(f.sys.fd) }))
}

// Match gives f, described by have, the permissions and group of want as far as this process may,
// and its user too if give is set. f's own user can always write it.
func (f *File) Match(have, want Info, give bool) {
	if give && have.UID != want.UID {
		_ = unix.Fchown(f.sys.fd, int(want.UID), -1)
	}
	if have.GID != want.GID {
		_ = unix.Fchown(f.sys.fd, -1, int(want.GID))
	}
	if mode := want.Mode&0o666 | 0o600; have.Mode.Perm() != mode {
		_ = unix.Fchmod(f.sys.fd, uint32(mode))
	}
}

// Close unlocks and closes f. Like any close, it drops this process's POSIX locks on the file,
// so a file that may be a database is closed by package inuse.
func (f *File) Close() {
	f.UnlockAll()
	f.unprotect(true)
	if f.sys.file != nil {
		f.Unlease() // a child that has inherited f would keep the lease
		f.sys.file.Close()
	} else {
		_ = unix.Close(f.sys.fd)
	}
	f.sys = fileSys{fd: -1}
}

// Inheritable returns f as a file to give to a child process, which then shares its locks. f still closes it.
func (f *File) Inheritable() *os.File {
	if f.sys.file == nil {
		f.shareProtection()
		f.sys.file = os.NewFile(uintptr(f.sys.fd), f.dir.Join(f.name))
	}
	return f.sys.file
}

// Inheritable returns d as a file to give to a child process, which then shares its flags. d still closes it.
func (d *Dir) Inheritable() *os.File { return d.listable() }

// Limit returns how many files this process may have open.
func Limit() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for a bad argument
	return int(min(limit.Cur, 1<<30))
}

func fileMode(mode uint16) fs.FileMode {
	perm := fs.FileMode(mode) & fs.ModePerm
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return perm
	case unix.S_IFDIR:
		return perm | fs.ModeDir
	}
	return perm | fs.ModeIrregular
}

// nanoseconds saturates, so that a time past the year 2262 stays in the future.
func nanoseconds(sec, nsec int64) int64 {
	const limit = (1<<63-1)/1_000_000_000 - 1
	return max(min(sec, limit), -limit)*1e9 + nsec
}
