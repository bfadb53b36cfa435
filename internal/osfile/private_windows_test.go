package osfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/windows"
)

// The share mode is the one that Windows substitutes for a user without write access.
func TestLeaseThatLetsReadersInIsNone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatal(err)
	}
	f, err := Anywhere.Open(path, Read)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	if err := f.lease(windows.FILE_SHARE_DELETE | windows.FILE_SHARE_READ); !errors.Is(err, ErrNoLease) {
		t.Fatalf("got %v", err)
	}
	if err := os.WriteFile(path, nil, 0o644); err != nil {
		t.Fatalf("a writer is still kept out: %v", err)
	}
}

// Wine never gives this status for a file, so it is set here as CreateFile would.
func TestDeletePendingIsNotForbidden(t *testing.T) {
	for status, want := range map[windows.NTStatus]error{
		windows.STATUS_DELETE_PENDING: fs.ErrNotExist,
		windows.STATUS_ACCESS_DENIED:  fs.ErrPermission,
	} {
		toError := windows.NewLazySystemDLL("ntdll.dll").NewProc("RtlNtStatusToDosError")
		err := exactly(func() error {
			code, _, _ := toError.Call(uintptr(status))
			return windows.Errno(code)
		})
		if err = openError(err, windows.OPEN_EXISTING); !errors.Is(err, want) {
			t.Errorf("%v gives %v, want %v", status, err, want)
		}
	}
}

func TestServerThatDoesNotAnswerIsNotMissing(t *testing.T) {
	if err := openError(windows.ERROR_BAD_NETPATH, windows.OPEN_EXISTING); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
}
