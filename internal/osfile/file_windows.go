package osfile

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ownerdb/ownerdb/internal/backoff"
)

// Windows has no calls relative to a directory handle in its documented API, so a Dir works by path.
type dirSys struct {
	id    ID
	flags *sync.Map // Flag to windows.Handle
}

type fileSys struct {
	handle windows.Handle
	id     ID
	access uint32
	locks  []heldLock
}

var anywhere dirSys

const (
	shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	// scanners is how long a virus scanner or an indexer may keep a file from being renamed or removed.
	scanners = 2 * time.Second
)

// wide returns an absolute path in the form that has no length limit.
func wide(path string) (*uint16, error) {
	switch {
	case len(path) < 248 || strings.HasPrefix(path, `\\?\`) || !filepath.IsAbs(path):
	case strings.HasPrefix(path, `\\`):
		path = `\\?\UNC` + path[1:]
	default:
		path = `\\?\` + path
	}
	return windows.UTF16PtrFromString(path)
}

func create(path string, access, share, disposition uint32) (windows.Handle, error) {
	name, err := wide(path)
	if err != nil {
		return windows.InvalidHandle, err
	}
	const flags = windows.FILE_FLAG_OPEN_REPARSE_POINT | windows.FILE_FLAG_BACKUP_SEMANTICS
	h, err := windows.CreateFile(name, access, share, nil, disposition, flags, 0)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		err = ErrBusy
	}
	return h, err
}

func describe(h windows.Handle) (Info, error) {
	var data windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(h, &data); err != nil {
		return Info{}, err
	}
	// Birth stays 0: a new file inherits the creation time of one just removed under that name,
	// while NTFS puts a reuse count in the file index.
	info := Info{
		ID:       ID{uint64(data.VolumeSerialNumber), uint64(data.FileIndexHigh)<<32 | uint64(data.FileIndexLow)},
		Modified: data.LastWriteTime.Nanoseconds(),
		Size:     int64(data.FileSizeHigh)<<32 | int64(data.FileSizeLow),
		Mode:     0o600,
	}
	switch {
	case data.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 && isLink(h):
		info.Mode |= fs.ModeIrregular
	case data.FileAttributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0:
		info.Mode |= fs.ModeDir
	}
	return info, nil
}

// isLink tells a reparse point that stands for another name from one, such as OneDrive's, that holds data.
func isLink(h windows.Handle) bool {
	const nameSurrogate = 0x20000000
	var info struct{ attributes, tag uint32 } // FILE_ATTRIBUTE_TAG_INFO
	err := windows.GetFileInformationByHandleEx(h, windows.FileAttributeTagInfo, (*byte)(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err != nil || info.tag&nameSurrogate != 0
}

// OpenDir opens the directory at path.
func OpenDir(path string) (*Dir, error) {
	h, err := create(path, windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING)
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
	for flag := range d.sys.flags.Range {
		d.Lower(flag.(Flag))
	}
	d.file.Close()
}

func (d *Dir) listable() *os.File { return d.file }

// Self describes d.
func (d *Dir) Self() (Info, error) {
	info, err := describe(windows.Handle(d.file.Fd()))
	return info, d.fail("stat", "", err)
}

// Stat describes the named file. A handle without data access meets no sharing check.
func (d *Dir) Stat(name string) (Info, error) {
	h, err := create(d.Join(name), windows.FILE_READ_ATTRIBUTES, shareAll, windows.OPEN_EXISTING)
	if err != nil {
		return Info{}, d.fail("stat", name, err)
	}
	defer windows.CloseHandle(h) //nolint:errcheck // nothing was written
	info, err := describe(h)
	return info, d.fail("stat", name, err)
}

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
	h, err := create(d.Join(name), access, shareAll, disposition)
	if err != nil {
		return nil, d.fail("open", name, err)
	}
	info, _ := describe(h)
	return &File{dir: d, name: name, sys: fileSys{handle: h, id: info.ID, access: access}}, nil
}

// Remove removes the named file. It renames it first, because a removed file
// can keep its name until the last handle closes.
func (d *Dir) Remove(name string) error {
	doomed := filepath.Join(filepath.Dir(name), "ownerdb-"+rand.Text()+".tmp")
	if err := d.Rename(name, doomed); err != nil {
		return err
	}
	err := patiently(func() error { return os.Remove(d.Join(doomed)) })
	if err != nil {
		_ = d.Rename(doomed, name)
	}
	return d.fail("remove", name, errors.Unwrap(err))
}

// Rename renames a file within d, or fails with fs.ErrExist if the new name is taken.
func (d *Dir) Rename(from, to string) error {
	source, err1 := wide(d.Join(from))
	target, err2 := wide(d.Join(to))
	err := errors.Join(err1, err2)
	if err == nil {
		err = patiently(func() error { return windows.MoveFileEx(source, target, 0) })
	}
	return d.fail("rename", from, err)
}

func patiently(call func() error) error {
	var timer backoff.Timer
	for {
		err := call()
		held := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !held || !timer.Pause(context.Background(), scanners) {
			return err
		}
	}
}

// MountOf describes the file system that holds path.
func MountOf(path string) (Mount, error) {
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(path) + `\`)
	if err == nil && windows.GetDriveType(root) == windows.DRIVE_REMOTE {
		return Mount{Shared: "a network drive"}, nil
	}
	return Mount{}, err
}

// Stat describes f.
func (f *File) Stat() (Info, error) {
	info, err := describe(f.sys.handle)
	return info, f.fail("stat", err)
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

// CloseGently is Close: here no lock belongs to the process as a whole.
func (f *File) CloseGently() { f.Close() }

// Bequeath does nothing: a lock ends with the process that took it, whoever inherits the handle.
func (f *File) Bequeath() (stop func(), err error) { return func() {}, nil }

// Bequeath does nothing, as for a File.
func (d *Dir) Bequeath() (stop func(), err error) { return func() {}, nil }

// Limit returns how many files this process may have open.
func Limit() int { return 1 << 24 }

// Own is empty: opening and closing a file costs this process none of its locks.
type Own map[ID][]int

// ListOwn returns nil.
func ListOwn() Own { return nil }

// Peek returns false.
func (Own) Peek(ID, []byte) bool { return false }
