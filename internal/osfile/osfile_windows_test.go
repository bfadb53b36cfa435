package osfile_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

func TestResolveBehindLinks(t *testing.T) {
	testdb.BehindLinks(t, func(t *testing.T, dir, resolved string) {
		open(t, filepath.Join(dir, "there.db"))
		for _, name := range []string{"", "there.db", "missing.db"} {
			if got, err := osfile.Resolve(filepath.Join(dir, name)); got != filepath.Join(resolved, name) {
				t.Errorf("%q: %q, %v", name, got, err)
			}
		}
		if _, err := osfile.Resolve(filepath.Join(dir, "missing", "a.db")); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("in a missing folder: %v", err)
		}
	})
}

func TestResolveTakesEverySpelling(t *testing.T) {
	dir := testdb.Dir(t)
	t.Chdir(dir)
	want := filepath.Join(dir, "a.db")
	for _, exists := range []bool{false, true} {
		if exists {
			open(t, want)
		}
		for _, path := range []string{"a.db", `.\x\..\a.db`, filepath.ToSlash(want), `\\?\` + want, want[2:], want[:2] + "a.db"} {
			if got, err := osfile.Resolve(path); got != want {
				t.Errorf("%q (exists: %v): %q, %v", path, exists, got, err)
			}
		}
	}
}

func TestMountedFolderIsADirectory(t *testing.T) {
	mount := testdb.Mount(t)
	info, err := osfile.Anywhere.Stat(mount)
	testdb.Must(t, err)
	self, err := openDir(t, mount).Self()
	if !info.Mode.IsDir() || self.ID != info.ID {
		t.Fatalf("by name %+v, open %+v, %v", info, self, err)
	}
}

func TestNamesAreTakenToTheLetter(t *testing.T) {
	long := filepath.Join(testdb.Dir(t), strings.Repeat("x", 200), strings.Repeat("y", 200))
	testdb.Must(t, os.MkdirAll(long, 0o755))
	if got, err := osfile.Resolve(long); got != long {
		t.Fatalf("%q, %v", got, err)
	}
	dir := openDir(t, testdb.Dir(t))
	open(t, dir.Join("a.db")).Close()
	if err := dir.Remove("a.db."); err == nil || !slices.Contains(testdb.Files(t, dir.Path), "a.db") {
		t.Fatalf(`"a.db." was taken for "a.db": %v`, err)
	}
}

func TestRemoveLeavesNothing(t *testing.T) {
	dir := openDir(t, testdb.Dir(t))
	held := open(t, dir.Join("held"))
	testdb.Must(t, held.Lock(far, osfile.Exclusive))
	testdb.Must(t, os.WriteFile(dir.Join("read-only"), nil, 0o444))
	testdb.Must(t, errors.Join(dir.Remove("held"), dir.Remove("read-only")))
	held.Close()
	if files := testdb.Files(t, dir.Path); len(files) > 0 {
		t.Fatal(files)
	}
	testdb.Must(t, os.Mkdir(dir.Join("folder"), 0o755))
	if err := dir.Remove("folder"); err == nil {
		t.Fatal("a folder was removed")
	}
}

func TestRemoveWaitsOutAScanner(t *testing.T) {
	dir := openDir(t, testdb.Dir(t))
	scanner, err := os.Create(dir.Join("f")) // which does not share deletion
	testdb.Must(t, err)
	if err := dir.Remove("f"); !errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		t.Fatalf("under a handle that stays: %v", err)
	}
	time.AfterFunc(20*time.Millisecond, func() { scanner.Close() })
	testdb.Must(t, dir.Remove("f"))
}

func TestFileThatIsBeingDeletedIsMissing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db-journal")
	h, err := windows.CreateFile(windows.StringToUTF16Ptr(path), windows.DELETE, 7, nil, windows.CREATE_NEW, 0, 0)
	testdb.Must(t, err)
	defer os.NewFile(uintptr(h), path).Close()
	yes := byte(1)
	testdb.Must(t, windows.SetFileInformationByHandle(h, windows.FileDispositionInfo, &yes, 1))
	if testdb.Wine() {
		t.Skip("Wine still opens a file that is being deleted")
	}
	if _, err := osfile.Anywhere.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("stat: %v", err)
	}
	if _, err := osfile.Anywhere.Open(path, osfile.Write|osfile.New); !errors.Is(err, fs.ErrExist) {
		t.Errorf("create: %v", err)
	}
}

func TestChangedOutlastsARestoredModificationTime(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	open(t, path).Close()
	old := time.Now().Add(-time.Hour)
	testdb.Must(t, os.Chtimes(path, old, old))
	info, err := osfile.Anywhere.Stat(path)
	if err != nil || info.Changed < old.Add(time.Hour/2).UnixNano() || info.Modified >= info.Changed {
		t.Fatalf("%+v, %v", info, err)
	}
}

func TestSignatureNamesAProcess(t *testing.T) {
	path := t.TempDir()
	mine, other := openDir(t, path), openDir(t, path)
	for _, pid := range []int{os.Getpid(), 1234, 0} {
		if mine.Sign(pid); other.Signer() != pid {
			t.Errorf("signed %d, read %d", pid, other.Signer())
		}
	}
}
