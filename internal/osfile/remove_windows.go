package osfile

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/ownerdb/ownerdb/internal/backoff"
)

// scanners is how long a virus scanner or an indexer may keep a file from being renamed or removed.
const scanners = 2 * time.Second

// Remove removes the named file. A removed file can keep its name until the last handle closes, so it gets
// a name that nobody wants first. The handle deletes it on closing, so a kill leaves nothing under that name.
func (d *Dir) Remove(name string) error {
	path := d.Join(name)
	var h windows.Handle
	err := Patiently(func() (err error) {
		const flags = windows.FILE_FLAG_OPEN_REPARSE_POINT | windows.FILE_FLAG_DELETE_ON_CLOSE
		h, err = create(path, windows.DELETE, shareAll, windows.OPEN_EXISTING, flags)
		switch {
		case errors.Is(err, ErrBusy):
			return windows.ERROR_SHARING_VIOLATION
		case errors.Is(err, windows.ERROR_ACCESS_DENIED):
			_ = os.Chmod(literal(path), 0o600) // the read-only attribute forbids deleting too
		}
		return err
	})
	if err != nil {
		return d.fail("remove", name, err)
	}
	renameOpen(h, filepath.Join(filepath.Dir(path), "ownerdb-"+rand.Text()+".tmp"))
	// Closing reports nothing, so ask outright, to learn of a refusal.
	deleteFile := byte(1) // FILE_DISPOSITION_INFO
	if err = windows.SetFileInformationByHandle(h, windows.FileDispositionInfo, &deleteFile, 1); err != nil {
		renameOpen(h, path)
	}
	_ = windows.CloseHandle(h)
	return d.fail("remove", name, err)
}

// renameOpen gives an open file another name, if it can.
func renameOpen(h windows.Handle, path string) {
	type renameInfo struct { // FILE_RENAME_INFO, whose name runs on past its end
		_    uint32
		_    windows.Handle
		size uint32
		name [1]uint16
	}
	name, err := windows.UTF16FromString(literal(path))
	if err != nil {
		return
	}
	const each = int(unsafe.Sizeof(renameInfo{}))
	room := make([]renameInfo, 2+2*len(name)/each)
	info := &room[0]
	info.size = uint32(2 * (len(name) - 1))
	copy(unsafe.Slice(&info.name[0], len(name)), name)
	_ = windows.SetFileInformationByHandle(h, windows.FileRenameInfo, (*byte)(unsafe.Pointer(info)), uint32(len(room)*each))
}

// Rename renames a file within d, or fails with fs.ErrExist if the new name is taken.
func (d *Dir) Rename(from, to string) error {
	source, err1 := wide(d.Join(from))
	target, err2 := wide(d.Join(to))
	err := errors.Join(err1, err2)
	if err == nil {
		err = Patiently(func() error { return windows.MoveFileEx(source, target, 0) })
	}
	return d.fail("rename", from, err)
}

// Patiently repeats a call while another handle may be what stops it, or a file that is being deleted.
func Patiently(call func() error) error {
	var timer backoff.Timer
	for {
		err := call()
		held := errors.Is(err, windows.ERROR_SHARING_VIOLATION) || errors.Is(err, windows.ERROR_ACCESS_DENIED)
		if !held || !timer.Pause(context.Background(), scanners) {
			return err
		}
	}
}
