//go:build unix

package promise

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

// fencedCreation starts a fence whose command puts a database at db, and then waits for a line.
func fencedCreation(t *testing.T, fenced, db string) *testproc.Child {
	t.Helper()
	script := fmt.Sprintf("mkdir -p %q && cp %q %q && echo made && read line", filepath.Dir(db), oldBackup(t, "delete"), db)
	fence := testproc.Start(t, wrapped(script, "fence", "--missing-ok", fenced))
	fence.Expect("made")
	return fence
}

// barQueriesFail makes every question for a bar fail in a command.
func barQueriesFail(cmd *exec.Cmd, why syscall.Errno) *exec.Cmd {
	return hooked(cmd, fmt.Sprint("OWNERDB_FAIL=flag=", int(why)))
}

func TestDatabaseThatAFencedCommandCreatedIsInUse(t *testing.T) {
	t.Parallel()
	each(t, []string{".", "app", "app/data", "app/data/a.db"}, func(t *testing.T, fenced string) {
		dir, _ := newDB(t)
		db, beside := filepath.Join(dir, "app", "data", "a.db"), filepath.Join(dir, "b.db")
		testdb.Must(t, os.MkdirAll(filepath.Dir(db), 0o700))
		fence := fencedCreation(t, filepath.Join(dir, fenced), db)
		for _, path := range []string{dir, filepath.Dir(db), db} {
			if d := only(t, 3, ownerdb("check", path)); len(d.Owners) != 1 || d.Owners[0].Role.String() != "fence" {
				t.Errorf("check %s: %+v", path, d)
			}
			exits(t, 3, ownerdb("uninstall", "--dry-run", path))
			if d := only(t, 0, ownerdb("status", path)); d.State != cleanup.InUse {
				t.Errorf("status %s: %+v", path, d)
			}
		}
		wantText(t, exits(t, 3, ownerdb("kill", "-y", dir)), "end it by hand")
		if fenced != "." {
			testdb.Must(t, os.Rename(oldBackup(t, "delete"), beside))
			wantText(t, exits(t, 3, ownerdb("check", dir)), "1 free")
			exits(t, 0, ownerdb("check", beside))
		}
		fence.Send("")
		exits(t, 0, ownerdb("check", "--wait", "1m", dir))
	})
}

func TestBarThatCannotBeAskedForKeeps(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	fencedCreation(t, db, db)
	if d := only(t, 4, barQueriesFail(sweepAll(dir), syscall.ENOMEM)); d.State != cleanup.Unknown {
		t.Errorf("gc: %+v", d)
	}
	wantText(t, exits(t, 4, barQueriesFail(ownerdb("check", dir), syscall.ENOMEM)), "cannot tell whether a fence")
	wantText(t, exits(t, 1, barQueriesFail(ownerdb("fence", dir, "--", "rm", db), syscall.ENOMEM)), "cannot tell whether a fence")
	exits(t, 4, barQueriesFail(ownerdb("uninstall", "--dry-run", dir), syscall.ENOMEM))
	exits(t, 1, barQueriesFail(ownerdb("uninstall", "-y", dir), syscall.ENOMEM))
	wantFiles(t, dir, "a.db")
}

func TestOpenerThatIsShortOfDescriptorsDoesNotPassABar(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	for _, path := range []string{db, filepath.Join(dir, "new", "a.db")} {
		wantText(t, exits(t, 1, barQueriesFail(ownerdb("run", path, "--", "touch", path), syscall.EMFILE)), "too many open files")
		wantFiles(t, dir, "")
	}
	// Where the question can never be asked, nobody can have raised a bar.
	exits(t, 0, barQueriesFail(ownerdb("run", db, "--", "true"), syscall.EINVAL))
}
