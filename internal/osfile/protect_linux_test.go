//go:build !likemacos

package osfile

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestProtectionLastsUntilTheLastClose(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a")
	cleaner, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer cleaner.Close()
	for _, order := range [][3]int{{0, 1, 2}, {2, 1, 0}, {1, 0, 2}} {
		var files [3]*File
		for i := range files {
			if files[i], err = Anywhere.Open(path, Read); err != nil {
				t.Fatal(err)
			}
			info, _ := files[i].Stat()
			files[i].Protect(info.ID)
		}
		for n, i := range order {
			files[i].Close()
			if removable := unix.Flock(int(cleaner.Fd()), unix.LOCK_EX|unix.LOCK_NB) == nil; removable != (n == 2) {
				t.Fatalf("after closing %v, removable is %v", order[:n+1], removable)
			}
		}
		_ = unix.Flock(int(cleaner.Fd()), unix.LOCK_UN)
	}
}
