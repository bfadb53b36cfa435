//go:build darwin || likemacos

package promise

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// Without a lease, programs get in while gc is at work.

func TestProgramThatComesJustBeforeTheRenameKeepsItsDatabase(t *testing.T) {
	t.Parallel()
	each(t, []string{"stays", "writes and leaves", "writes and dies"}, func(t *testing.T, then string) {
		dir, db := newDB(t)
		closed(t, db+ephemeral+"&_journal_mode=wal")
		gc := pause(t, "remove.marked", ownerdb("gc", dir))
		other := start(t, python(t, db, `INSERT INTO t VALUES ('new')`))
		switch then {
		case "writes and leaves":
			other.Finish()
		case "writes and dies":
			other.Kill()
		}
		gc.Send("")
		wantText(t, gc.Rest(), "Removed nothing")
		if got := query(t, db+"?_owner_guest=1", `SELECT group_concat(x) FROM t`); got != "old,new" {
			t.Fatal(got)
		}
	})
}

func TestKernelHasTheLastWordOnEveryFile(t *testing.T) {
	t.Parallel()
	each(t, []string{"0", "1", "2"}, func(t *testing.T, member string) {
		dir, db := newDB(t)
		crashed(t, db+ephemeral)
		gc := pause(t, "remove.staged", ownerdb("gc", dir))
		aside := db + "-owner~" + member
		f, err := os.Open(aside)
		testdb.Must(t, err)
		defer f.Close()
		gc.Send("")
		gc.Wait()
		if member == "0" {
			wantFiles(t, dir, "a.db a.db-owner a.db-shm a.db-wal")
		} else if _, err := os.Stat(aside); err != nil {
			t.Fatal("an open file was unlinked:", err)
		}
		f.Close()
		exits(t, 0, ownerdb("gc", dir))
		wantFiles(t, dir, "")
	})
}

func TestStaleWALThatIsOpenIsOnlyMovedAway(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	crashed(t, db+ephemeral)
	pause(t, "remove.aside", ownerdb("gc", dir)).Kill()
	start(t, holdOpen(db+"-wal"))
	start(t, owner(db))
	if moved, _ := filepath.Glob(db + "-wal.stale-*"); len(moved) != 1 {
		t.Fatal(testdb.Files(t, dir))
	}
}

func TestGCKilledWhileItAsksTheKernel(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	crashed(t, db+ephemeral)
	pause(t, "remove.linked", ownerdb("gc", dir)).Kill()
	wantFiles(t, dir, "a.db-owner a.db-owner~0 a.db-owner~4 a.db-shm a.db-wal")
	only(t, 0, ownerdb("check", dir))
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "")
}

func TestLinkThatAKilledRestoreLeavesIsRemoved(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	closed(t, db)
	testdb.Must(t, os.Link(db, db+"-owner~4"))
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestFilesThatAppearDuringAScanAreScannedToo(t *testing.T) {
	t.Parallel()
	each(t, []string{"free", "open", "again and again"}, func(t *testing.T, name string) {
		dir, db := newDB(t)
		testdb.Must(t, testdb.Write(db))
		steps, suffixes, want := "scan.done", []string{"-journal"}, 3
		if name == "again and again" {
			steps, suffixes = "scan.done scan.done scan.done", []string{"-journal", "-wal", "-shm"}
		}
		check := pause(t, steps, ownerdb("check", dir))
		for i, suffix := range suffixes {
			if i > 0 {
				check.Expect("paused")
			}
			testdb.Must(t, os.WriteFile(db+suffix, nil, 0o644))
			switch name {
			case "free":
				want = 0
			case "open":
				start(t, holdOpen(db+suffix))
			}
			check.Send("")
		}
		if out := check.Rest(); check.Wait() != want {
			t.Fatalf("want exit code %d:\n%s", want, out)
		}
	})
}

func TestScansOfParallelCommandsNeverSeeEachOther(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db)
	each(t, strings.Fields("a b c d e f"), func(t *testing.T, _ string) {
		for range 10 {
			exits(t, 0, ownerdb("check", dir))
		}
	})
}

func TestDatabaseThatAppearsBeforeTheFenceIsScannedUnderIt(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	closed(t, db)
	// It would pause again if it had to start over, and so one that always meets a new database would never finish.
	uninstall := pause(t, "guard.barred guard.barred", ownerdb("uninstall", "-y", dir))
	testdb.Must(t, testdb.Write(filepath.Join(dir, "late.db")))
	uninstall.Send("")
	uninstall.Expect(string(cleanup.Removed))
	wantText(t, uninstall.Rest(), "Removed 2 databases")
}

func TestRestoreAsksTheKernelWhereFilesCannotBeSwapped(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	closed(t, db+"?_owner_lifetime=30d")
	backup := oldBackup(t, "delete")
	restore := func() *exec.Cmd {
		return hooked(ownerdb("restore", backup, db), fmt.Sprint("OWNERDB_FAIL=exchange=", int(syscall.ENOTSUP)))
	}
	first := pause(t, "replace.watched", restore())
	stranger := start(t, holdOpen(db))
	if first.Send(""); first.Wait() != 3 {
		t.Fatalf("exit code %d", first.Wait())
	}
	stranger.Kill()
	wantFiles(t, dir, "a.db a.db-owner")
	wantLifetime(t, db, "30d")
	exits(t, 0, restore())
	wantText(t, query(t, db, `SELECT x FROM t`), "backup")
}

// On a Mac's FAT and exFAT volumes, a file gets its inode number at its first write.
func TestNewDatabaseWorksWhereItsFirstWriteRenumbersIt(t *testing.T) {
	t.Parallel()
	each(t, []string{"wal", "delete"}, func(t *testing.T, mode string) {
		onFAT := func(cmd *exec.Cmd) *exec.Cmd { return hooked(cmd, "OWNERDB_FAIL=ids=1") }
		dir, db := newDB(t)
		first := start(t, onFAT(owner(db+"?_owner_lifetime=keep&_journal_mode="+mode)))
		ask(first, `exec CREATE TABLE t(x); INSERT INTO t VALUES ('first')`)
		second := start(t, onFAT(owner(db)))
		ask(second, `exec INSERT INTO t VALUES ('second')`)
		ask(first, `exec INSERT INTO t VALUES ('third')`)
		second.Finish()
		first.Finish()
		wantText(t, exits(t, 0, onFAT(ownerdb("lifetime", db))), "keep")
		wantFiles(t, dir, "a.db a.db-owner")
		wantText(t, query(t, db, `SELECT group_concat(x) FROM t`), "first,second,third")
	})
}
