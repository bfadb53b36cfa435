package testdb

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/windows"
)

// Wine reports whether this is Wine, and not Windows itself.
func Wine() bool {
	return windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil
}

// BehindLinks runs a test in an empty folder whose path leads through a junction, and in one below a mounted
// folder. Mounting takes an administrator, so OWNERDB_TEST_MOUNT names one. resolved is the path without links.
func BehindLinks(t *testing.T, test func(t *testing.T, dir, resolved string)) {
	t.Run("junction", func(t *testing.T) {
		target, link := Dir(t), filepath.Join(Dir(t), "junction")
		_ = exec.Command("cmd", "/c", "mklink", "/J", link, target).Run()
		if _, err := os.Readlink(link); err != nil {
			t.Skip("no junctions here:", err)
		}
		Must(t, os.Mkdir(filepath.Join(target, "data"), 0o755))
		test(t, filepath.Join(link, "data"), filepath.Join(target, "data"))
	})
	t.Run("mounted folder", func(t *testing.T) {
		dir, err := os.MkdirTemp(Mount(t), "")
		Must(t, err)
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		test(t, dir, dir)
	})
}

// Mount returns a folder on which a volume without a drive letter is mounted.
func Mount(t *testing.T) string {
	mount := os.Getenv("OWNERDB_TEST_MOUNT")
	if mount == "" {
		t.Skip("OWNERDB_TEST_MOUNT names no mounted folder")
	}
	return mount
}

// OpenAlone fails if anyone has the file or folder open for reading or writing.
func OpenAlone(path string) error {
	h, err := windows.CreateFile(windows.StringToUTF16Ptr(path), windows.GENERIC_READ, 0, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	if err != nil {
		return err
	}
	return windows.CloseHandle(h)
}
