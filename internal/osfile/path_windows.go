package osfile

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sys/windows"
)

const (
	shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	follow   = windows.FILE_FLAG_BACKUP_SEMANTICS // lets a directory be opened
	noFollow = follow | windows.FILE_FLAG_OPEN_REPARSE_POINT
)

// literal returns an absolute path in the form that Windows takes to the letter. In the usual form a path has
// a length limit, "a.db." stands for "a.db", and "nul" for a device.
func literal(path string) string {
	if !filepath.IsAbs(path) {
		return path
	}
	switch path = filepath.Clean(path); {
	case strings.HasPrefix(path, `\\?\`) || strings.HasPrefix(path, `\\.\`) || strings.HasPrefix(path, `\??\`):
		return path
	case strings.HasPrefix(path, `\\`):
		return `\\?\UNC` + path[1:]
	}
	return `\\?\` + path
}

// usual undoes literal, for a path that begins with a drive or a share.
func usual(path string) string {
	if share, ok := strings.CutPrefix(path, `\\?\UNC\`); ok {
		return `\\` + share
	}
	if rest, ok := strings.CutPrefix(path, `\\?\`); ok && len(rest) > 1 && rest[1] == ':' {
		return rest
	}
	return path
}

func wide(path string) (*uint16, error) { return windows.UTF16PtrFromString(literal(path)) }

var lastStatus = windows.NewLazySystemDLL("ntdll.dll").NewProc("RtlGetLastNtStatus")

// exactly makes a call that takes a path, and tells a file that is being deleted from one that is forbidden.
// Windows reports both as ERROR_ACCESS_DENIED, and only the thread's last status has the difference.
func exactly(call func() error) error {
	lastStatus.Addr() // finding it later could change the status
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := call()
	if errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		if status, _, _ := lastStatus.Call(); windows.NTStatus(status) == windows.STATUS_DELETE_PENDING {
			return windows.ERROR_DELETE_PENDING
		}
	}
	return err
}

// create opens or creates a file. It gives [ErrBusy] if another handle does not share it.
func create(path string, access, share, disposition, flags uint32) (windows.Handle, error) {
	h := windows.InvalidHandle
	name, err := wide(path)
	if err == nil {
		err = exactly(func() (err error) {
			h, err = windows.CreateFile(name, access, share, nil, disposition, flags, 0)
			return err
		})
	}
	return h, openError(err, disposition)
}

// openError returns the error that Unix would give, or the nearest one on which callers try again.
func openError(err error, disposition uint32) error {
	// A deleted file can keep its name until its last handle closes.
	deleted := errors.Is(err, windows.ERROR_DELETE_PENDING)
	switch {
	case deleted && disposition == windows.OPEN_EXISTING:
		return windows.ERROR_FILE_NOT_FOUND
	case deleted && disposition == windows.CREATE_NEW:
		return windows.ERROR_FILE_EXISTS
	case deleted || errors.Is(err, windows.ERROR_SHARING_VIOLATION):
		return ErrBusy
	case errors.Is(err, windows.ERROR_BAD_NETPATH):
		return windows.ERROR_HOST_UNREACHABLE // Go would count a server that does not answer as a missing file
	}
	return err
}

// followLinks returns the path of an existing file without symbolic links, junctions, substituted drives or
// short names. filepath.EvalSymlinks does not follow a junction, and says that what lies behind one is missing.
func followLinks(path string) (string, error) {
	path, err := filepath.Abs(path) // Windows itself cancels "link\.." before it follows the link
	if err != nil {
		return "", err
	}
	h, err := create(path, 0, shareAll, windows.OPEN_EXISTING, follow)
	if err != nil {
		return "", Anywhere.fail("open", path, err)
	}
	defer windows.CloseHandle(h) //nolint:errcheck // nothing was written
	final, err := finalPath(h)
	if err == nil {
		return usual(final), nil
	}
	// Some RAM disks and virtual drives are unknown to the mount manager, which makes that name.
	if final, linkErr := filepath.EvalSymlinks(path); linkErr == nil {
		return final, nil
	}
	return "", fmt.Errorf("cannot find the real name of %s: %s", path, err.Error()) // not wrapped: the file is not missing
}

func finalPath(h windows.Handle) (string, error) {
	for name := make([]uint16, windows.MAX_PATH); ; {
		n, err := windows.GetFinalPathNameByHandle(h, &name[0], uint32(len(name)), 0)
		if err != nil || int(n) < len(name) {
			return windows.UTF16ToString(name), err
		}
		name = make([]uint16, n+1)
	}
}
