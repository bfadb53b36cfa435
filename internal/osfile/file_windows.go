package osfile

import (
	"errors"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/windows"
)

// Windows has no calls relative to a directory handle in its documented API, so a Dir works by path.
type dirSys struct {
	id      ID
	objects *sync.Map // the handles of raised flags, and of the signature
}

type fileSys struct {
	handle windows.Handle
	access uint32
	locks  []heldLock
}

var anywhere dirSys

// OpenDir opens the directory at path.
func OpenDir(path string) (*Dir, error) {
	h, err := create(path, windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING, follow)
	if err != nil {
		return nil, Anywhere.fail("open", path, err)
	}
	file := os.NewFile(uintptr(h), path)
	info, err := describe(h)
	if err != nil {
		file.Close()
		return nil, Anywhere.fail("stat", path, err)
	}
	return &Dir{Path: path, file: file, sys: dirSys{info.ID, new(sync.Map)}}, nil
}

// Close closes d.
func (d *Dir) Close() {
	for key := range d.sys.objects.Range {
		d.closeObject(key)
	}
	d.file.Close()
}

func (d *Dir) listable() *os.File { return d.file }

// Open opens the named file, or gives [ErrBusy] if another handle does not share it.
func (d *Dir) Open(name string, a Access) (*File, error) {
	access, disposition := uint32(windows.GENERIC_READ), uint32(windows.OPEN_EXISTING)
	if a&Write != 0 {
		access |= windows.GENERIC_WRITE
	}
	if a&Create != 0 {
		disposition = windows.OPEN_ALWAYS
	}
	if a&New != 0 {
		disposition = windows.CREATE_NEW
	}
	h, err := create(d.Join(name), access, shareAll, disposition, noFollow)
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	return &File{dir: d, name: name, sys: fileSys{handle: h, access: access}}, nil
}

// MountOf describes the file system that holds path.
func MountOf(path string) (Mount, error) {
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(path) + `\`)
	if err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE {
		return Mount{Shared: "a network drive"}, nil
	}
	return Mount{}, err
}

func at(off int64) *windows.Overlapped {
	return &windows.Overlapped{Offset: uint32(off), OffsetHigh: uint32(off >> 32)}
}

// ReadAt reads once. A short count means the end of the file.
func (f *File) ReadAt(b []byte, off int64) (int, error) {
	var n uint32
	err := windows.ReadFile(f.sys.handle, b, &n, at(off))
	if errors.Is(err, windows.ERROR_HANDLE_EOF) {
		return 0, nil
	}
	return int(n), f.fail("read", err)
}

// WriteAt writes all of b.
func (f *File) WriteAt(b []byte, off int64) error {
	var n uint32
	return f.fail("write", windows.WriteFile(f.sys.handle, b, &n, at(off)))
}

// Sync makes what was written durable.
func (f *File) Sync() error { return f.fail("sync", windows.FlushFileBuffers(f.sys.handle)) }

// Match does nothing: a new file inherits its directory's access list.
func (f *File) Match(_, _ Info, _ bool) {}

// Close unlocks and closes f. Windows would free the locks too, but not at once.
func (f *File) Close() {
	f.UnlockAll()
	_ = windows.CloseHandle(f.sys.handle)
	f.sys.handle = windows.InvalidHandle
}

// Inheritable returns nil: a lock ends with the process that took it, whoever inherits the handle.
func (f *File) Inheritable() *os.File { return nil }

// Inheritable returns nil, as for a File.
func (d *Dir) Inheritable() *os.File { return nil }

// Limit returns how many files this process may have open.
func Limit() int { return 1 << 24 }
