// Package osfile is what ownerdb needs from the file system: files named relative to a directory,
// byte-range locks that belong to an open file, and the kernel's word on who else has a file open.
//
// Linux, macOS and Windows are implemented. Elsewhere every call fails with [errors.ErrUnsupported].
package osfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// ErrBusy says that another open file stands in the way. No other failure is reported as ErrBusy.
var ErrBusy = errors.New("held by another open file")

// ErrNoLease says that the kernel will not tell whether a file is open elsewhere.
var ErrNoLease = errors.New("no lease")

// Info describes a file. Times are Unix nanoseconds.
type Info struct {
	ID
	Birth    int64 // 0 where the file system keeps none
	Modified int64
	Changed  int64 // of its content or its attributes; unlike Modified, no program can set it
	Size     int64
	Mode     fs.FileMode
	UID, GID uint32
	Linked   bool // it has more than one name

	// RenameChangesID is set on FAT under Windows, where a file may have another ID after a rename.
	RenameChangesID bool
}

// Access says how to open a file.
type Access int

// Create, New and Private add to Read or Write.
const (
	Read    Access = 0
	Write   Access = 1 << iota // and read
	Create                     // if it is missing
	New                        // create it, or fail with fs.ErrExist
	Private                    // what is created is for its user only, on Unix
)

// A Mount describes the file system under a directory.
type Mount struct {
	// Shared names a file system that other kernels may use without seeing our locks. It is "" for a local one.
	Shared string
	// Remote is set where a refused lease says nothing about open files.
	Remote bool
	// LateIDs is set where an empty file has only a stand-in for its ID, which its first write replaces.
	LateIDs bool
}

// A Dir is an open directory. Names given to its methods are never followed as symbolic links.
type Dir struct {
	Path string
	file *os.File
	sys  dirSys
}

// Anywhere takes whole paths in place of names.
var Anywhere = &Dir{sys: anywhere}

// Join returns the path of a name in d.
func (d *Dir) Join(name string) string {
	if d.Path == "" || os.IsPathSeparator(d.Path[len(d.Path)-1]) {
		return d.Path + name
	}
	return d.Path + string(filepath.Separator) + name
}

// List returns the next entries, in no order, and io.EOF after the last.
func (d *Dir) List() ([]fs.DirEntry, error) { return d.listable().ReadDir(4096) }

// RemoveDir removes an empty directory, and never a file that has taken its place.
func RemoveDir(path string) error { return syscall.Rmdir(path) }

// Names reports whether name is still the file with that id.
func (d *Dir) Names(name string, id ID) (bool, error) {
	info, err := d.statWithoutTimes(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && info.ID == id, err
}

func (d *Dir) fail(op, name string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: d.Join(name), Err: err}
}

// A File is an open file. It has no finalizer: only Close or the end of the process frees its locks.
// It is not inherited by child processes, and not safe for concurrent use.
type File struct {
	dir    *Dir
	name   string
	locked bool
	leased bool
	sys    fileSys
}

func (f *File) fail(op string, err error) error { return f.dir.fail(op, f.name, err) }

// Leased reports whether f has been given a lease and has not given it up.
func (f *File) Leased() bool { return f.leased }

// Renamed tells f the name that its file has been given in the same directory.
func (f *File) Renamed(name string) { f.name = name }

// Confirm describes the file, and reports whether its name still leads to it.
func (f *File) Confirm() (Info, bool, error) {
	info, err := f.Stat()
	if err != nil {
		return info, false, err
	}
	same, err := f.dir.Names(f.name, info.ID)
	return info, same, err
}

// Resolve returns the absolute path without symbolic links. Its last element need not exist,
// also where a link leads to it.
func Resolve(path string) (string, error) {
	if !filepath.IsAbs(path) && filepath.Separator == '/' {
		// filepath.Abs would cancel "link/.." before the link is followed.
		cwd, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = cwd + "/" + path
	}
	resolved, err := followLinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		dir, name := filepath.Split(path)
		if target, linkErr := os.Readlink(path); linkErr == nil {
			return Resolve(linkTarget(dir, target))
		}
		resolved, err = followLinks(dir)
		resolved = filepath.Join(resolved, name)
	}
	if err != nil {
		return "", err
	}
	return filepath.Abs(resolved)
}

// FirstMissing returns the first name that does not exist on the way to a missing path, resolved.
// It returns "" if that is no name in a directory, such as a drive.
func FirstMissing(path string) string {
	if resolved, err := Resolve(path); !errors.Is(err, fs.ErrNotExist) {
		return resolved
	}
	dir, name := filepath.Split(path)
	if target, err := os.Readlink(path); err == nil && name != "" {
		return FirstMissing(linkTarget(dir, target))
	}
	if len(dir) <= len(filepath.VolumeName(dir))+1 {
		return ""
	}
	return FirstMissing(dir[:len(dir)-1])
}

// linkTarget returns the path to which a link in dir leads. The directory ends in a separator, or is empty.
func linkTarget(dir, target string) string {
	if filepath.IsAbs(target) {
		return target
	}
	return dir + target
}
