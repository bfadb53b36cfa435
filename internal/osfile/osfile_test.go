package osfile_test

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

var far = osfile.Byte(1 << 52)

func TestMain(m *testing.M) {
	testproc.Main(m, map[string]func([]string) error{"lock": func(args []string) error {
		f, err := osfile.Anywhere.Open(args[0], osfile.Write)
		if err == nil {
			err = f.Lock(far, osfile.Exclusive)
			testproc.Hold()
		}
		return err
	}})
}

func open(t *testing.T, path string) *osfile.File {
	f, err := osfile.Anywhere.Open(path, osfile.Write|osfile.Create)
	testdb.Must(t, err)
	t.Cleanup(f.Close)
	return f
}

func openDir(t *testing.T, path string) *osfile.Dir {
	dir, err := osfile.OpenDir(path)
	testdb.Must(t, err)
	t.Cleanup(dir.Close)
	return dir
}

func TestLocksBelongToTheOpenFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	a, b := open(t, path), open(t, path)
	testdb.Must(t, a.Lock(far, osfile.Shared))
	open(t, path).Close()
	if err := b.Lock(far, osfile.Exclusive); !errors.Is(err, osfile.ErrBusy) {
		t.Fatalf("exclusive beside shared, after another descriptor closed: %v", err)
	}
	if blocked, err := b.Blocked(far, osfile.Shared); blocked || err != nil {
		t.Fatalf("shared beside shared: blocked %v, %v", blocked, err)
	}
	a.UnlockAll()
	testdb.Must(t, b.Lock(far, osfile.Exclusive))
}

func TestLockEndsWithItsProcess(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	f := open(t, path)
	child := testdb.Start(t, "lock", path)
	if blocked, err := f.Blocked(far, osfile.Shared); !blocked {
		t.Fatalf("not blocked by a live child: %v", err)
	}
	child.Kill()
	testdb.Must(t, f.Lock(far, osfile.Exclusive))
}

func TestLeaseSeesAnIdleHandle(t *testing.T) {
	if osfile.MacOS {
		t.Skip("macOS has no lease")
	}
	path := filepath.Join(t.TempDir(), "f")
	f := open(t, path)
	testdb.Must(t, f.Lock(far, osfile.Exclusive))
	idle, err := os.Open(path)
	testdb.Must(t, err)
	if err := f.Lease(); !errors.Is(err, osfile.ErrBusy) {
		t.Fatalf("lease beside a handle: %v", err)
	}
	idle.Close()
	testdb.Must(t, f.Lease())
	f.Unlease()
	if blocked, _ := open(t, path).Blocked(far, osfile.Shared); !blocked {
		t.Fatal("the lock did not outlast the lease")
	}
}

func TestRenameNeverReplaces(t *testing.T) {
	dir := openDir(t, t.TempDir())
	a := open(t, dir.Join("a"))
	open(t, dir.Join("b"))
	if err := dir.Rename("a", "b"); !errors.Is(err, fs.ErrExist) {
		t.Fatalf("rename onto a file: %v", err)
	}
	testdb.Must(t, dir.Remove("a"))
	open(t, dir.Join("a"))
	if _, same, err := a.Confirm(); same || err != nil {
		t.Fatalf("a removed file confirms: %v, %v", same, err)
	}
}

func TestFlags(t *testing.T) {
	path := t.TempDir()
	mine, other := openDir(t, path), openDir(t, path)
	want := func(flag osfile.Flag, want bool) {
		t.Helper()
		if got, err := other.Raised(flag); got != want || err != nil {
			t.Fatalf("%+v raised: %v, %v", flag, got, err)
		}
	}
	testdb.Must(t, mine.Raise(osfile.Flag{Name: "a"}))
	want(osfile.Flag{Name: "a"}, true)
	want(osfile.Flag{Name: "b"}, false)
	want(osfile.Flag{Kind: 1, Name: "a"}, false)
	mine.Lower(osfile.Flag{Name: "a"})
	want(osfile.Flag{Name: "a"}, false)
	testdb.Must(t, mine.Raise(osfile.Flag{}))
	want(osfile.Flag{Name: "b"}, true)
}

func TestResolveFollowsALinkToAMissingFile(t *testing.T) {
	dir := testdb.Dir(t)
	link := filepath.Join(dir, "link")
	_ = os.Symlink("later.db", link)
	if _, err := os.Readlink(link); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	if got, err := osfile.Resolve(link); got != filepath.Join(dir, "later.db") {
		t.Fatal(got, err)
	}
}

func TestFirstMissing(t *testing.T) {
	dir := testdb.Dir(t)
	t.Chdir(dir)
	testdb.Must(t, os.MkdirAll("real/sub", 0o700))
	cases := map[string]string{"a.db": "a.db", "n/a.db": "n", "new/": "new", "real//new/er/a.db": "real/new", dir + "/real/new/a.db": "real/new"}
	if runtime.GOOS != "windows" {
		testdb.Must(t, errors.Join(os.Symlink("real/sub", "link"), os.Symlink("real/volume/x/a.db", "dangling")))
		maps.Copy(cases, map[string]string{"link/../new/a.db": "real/new", "dangling": "real/volume", "dangling/b/c": "real/volume", "new/../a.db": "new"})
	}
	for path, want := range cases {
		if got := osfile.FirstMissing(path); got != filepath.Join(dir, want) {
			t.Errorf("%s: got %q, want %s", path, got, want)
		}
	}
}
