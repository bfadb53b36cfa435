//go:build unix

package promise

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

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

// A sidecar of gc's own, even for a moment, could be one that the command then restores, and gc removes.
func TestGCWritesNothingBesideWhatAFencedCommandCreated(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	fencedCreation(t, dir, db)
	long := time.Unix(1e9, 0)
	testdb.Must(t, os.Chtimes(dir, long, long))
	if d := only(t, 0, sweepAll(dir)); d.State != cleanup.InUse {
		t.Errorf("%+v", d)
	}
	if info, err := os.Stat(dir); err != nil || !info.ModTime().Equal(long) {
		t.Errorf("the folder was changed: %v", err)
	}
}

func TestSizeLimitChoosesAmongWhatIsNotBarred(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	fenced, long := filepath.Join(dir, "new"), time.Unix(1e9, 0)
	fencedCreation(t, fenced, filepath.Join(fenced, "0.db"))
	content, err := os.ReadFile(filepath.Join(fenced, "0.db"))
	testdb.Must(t, errors.Join(err, os.WriteFile(db, content, 0o600)))
	for i := range 6 {
		older := filepath.Join(fenced, fmt.Sprint(i, ".db"))
		testdb.Must(t, errors.Join(os.WriteFile(older, content, 0o600), os.Chtimes(older, long, long)))
	}
	exits(t, 0, ownerdb("gc", dir, "--unmanaged", "--min-idle", "0", "--max-size", fmt.Sprint(6*len(content))))
	if _, err := os.Stat(db); err == nil || len(testdb.Files(t, fenced)) != 6 {
		t.Errorf("%v and %v are left", testdb.Files(t, dir), testdb.Files(t, fenced))
	}
}

func TestOneOfTwoFencesInAFolderIsNotNamedForTheOther(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	second := filepath.Join(dir, "b.db")
	fencedCreation(t, db, db)
	fencedCreation(t, second, second)
	for _, path := range []string{db, second} {
		if d := only(t, 3, ownerdb("check", path)); len(d.Owners) > 0 {
			t.Errorf("%+v", d)
		}
	}
}

func TestDrainLeavesAnIdleDatabaseFree(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	idle := filepath.Join(dir, "idle.db")
	testdb.Must(t, os.Rename(oldBackup(t, "delete"), idle))
	start(t, owner(db))
	pause(t, "drain.started", ownerdb("fence", "--drain", dir, "--", "true"))
	exits(t, 0, ownerdb("check", idle))
}

func TestBarThatCannotBeAskedForKeeps(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	fencedCreation(t, db, db)
	if d := only(t, 4, barQueriesFail(sweepAll(dir), syscall.ENOMEM)); d.State != cleanup.Unknown {
		t.Errorf("gc: %+v", d)
	}
	wantText(t, exits(t, 4, barQueriesFail(ownerdb("check", dir), syscall.ENOMEM)), "cannot tell whether a fence")
	wantText(t, exits(t, 4, barQueriesFail(ownerdb("fence", dir, "--", "rm", db), syscall.ENOMEM)), "cannot tell whether a fence")
	exits(t, 4, barQueriesFail(ownerdb("uninstall", "--dry-run", dir), syscall.ENOMEM))
	exits(t, 4, barQueriesFail(ownerdb("uninstall", "-y", dir), syscall.ENOMEM))
	wantFiles(t, dir, "a.db")
}

func TestOpenerThatIsShortOfDescriptorsDoesNotPassABar(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	for _, path := range []string{db, filepath.Join(dir, "new", "a.db")} {
		wantText(t, exits(t, 1, barQueriesFail(ownerdb("run", path, "--", "touch", path), syscall.EMFILE)), "too many open files")
		wantFiles(t, dir, "")
	}
	exits(t, 0, barQueriesFail(ownerdb("run", db, "--", "true"), syscall.EIO)) // any other failure breaks no open
}
