package promise

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

func wantAccess(t *testing.T, path string, user uint32, perm fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	testdb.Must(t, err)
	if has := info.Sys().(*syscall.Stat_t).Uid; has != user || info.Mode().Perm() != perm {
		t.Errorf("%s has the user %d and the mode %v, want %d and %v", path, has, info.Mode().Perm(), user, perm)
	}
}

func TestDatabaseThatLeavesAPrivateFolderStaysPrivate(t *testing.T) {
	for _, name := range []string{"move", "move far", "trash", "trash far"} {
		t.Run(name, func(t *testing.T) {
			j := jobNamed(name)
			s := j.stage(t)
			testdb.Must(t, os.Chmod(s.from, 0o700))
			testdb.Must(t, os.Chmod(s.to, 0o755))
			if !j.far {
				testdb.Must(t, os.Chmod(filepath.Dir(s.to), 0o755))
			}
			exits(t, 0, j.command(s))
			for _, suffix := range []string{"", "-wal", "-owner"} {
				wantAccess(t, s.target+suffix, uint32(os.Geteuid()), 0o600)
			}
			j.done(t, s)
		})
	}
}

func TestPrivateTrashGivesASharedDatabaseBackAsItWas(t *testing.T) {
	dir, db := alicesDB(t)
	trash := filepath.Join(dir, "trash")
	testdb.Must(t, os.Mkdir(trash, 0o700))
	closed(t, db)
	exits(t, 0, ownerdb("gc", dir, "--older-than", "0", "--trash", trash))
	exits(t, 0, ownerdb("move", trash, dir))
	wantAccess(t, db, 0, 0o644)
}

func TestRootGivesNoUserAFolderThatOthersShare(t *testing.T) {
	const other = alice + 1
	// Each of two users has a database in a private folder.
	stage := func(t *testing.T) (top, first, second string) {
		top, _ = alicesDB(t)
		testdb.Must(t, os.Chown(top, 0, 0))
		first, second = filepath.Join(top, "first", "a.db"), filepath.Join(top, "second", "b.db")
		for db, user := range map[string]int{first: alice, second: other} {
			testdb.Must(t, os.Mkdir(filepath.Dir(db), 0o700))
			write(t, db, "CREATE TABLE t(x)")
			testdb.Must(t, os.Chown(db, user, user))
			testdb.Must(t, os.Chown(filepath.Dir(db), user, user))
		}
		return top, first, second
	}
	for name, command := range map[string]func(db, to string) *exec.Cmd{
		"backup": func(db, to string) *exec.Cmd { return ownerdb("backup", db, to+"/") },
		"trash": func(db, to string) *exec.Cmd {
			return ownerdb("gc", filepath.Dir(db), "--older-than", "0", "--unmanaged", "--trash", to)
		},
	} {
		t.Run(name, func(t *testing.T) {
			top, first, second := stage(t)
			to := filepath.Join(top, "to")
			exits(t, 0, command(first, to))
			exits(t, 0, command(second, to))
			wantAccess(t, to, 0, 0o755)
			wantAccess(t, filepath.Join(to, "b.db"), other, 0o600)
		})
	}
	t.Run("the folders above", func(t *testing.T) {
		top, first, second := stage(t)
		exits(t, 0, ownerdb("move", filepath.Dir(first), filepath.Join(top, "apps", "first")))
		wantAccess(t, filepath.Join(top, "apps"), 0, 0o755)
		wantAccess(t, filepath.Join(top, "apps", "first"), alice, 0o700)
		// A folder does not keep its own user out.
		exits(t, 0, ownerdb("backup", second, filepath.Join(top, "apps", "first")))
		wantAccess(t, filepath.Join(top, "apps", "first", "b.db"), other, 0o600)
	})
}
