package cleanup_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

func TestUninstallIsAllOrNothing(t *testing.T) {
	tr := newTree(t)
	tr.make("app/keep.db", "keep", 0, "-wal")
	tr.make("app/cache/deep/plain.db", "", 0)
	tr.write("app/config.toml", "")
	tr.write("app/secret.db", "encrypted")
	owner := testdb.Start(t, "owner", tr.path("app/z.db"), "none", "web")
	before, paths := testdb.Files(t, tr.dir), []string{tr.path("app")}

	_, err := cleanup.Uninstall(t.Context(), paths, cleanup.UninstallOptions{})
	if !errors.As(err, new(*cleanup.NotFreeError)) || !strings.Contains(err.Error(), "web") {
		t.Fatalf("with an owner: %v", err)
	}
	tr.wantFiles(strings.Join(before, " "))

	options := cleanup.UninstallOptions{Wait: time.Minute,
		Progress: func(int) { owner.Kill() }} // it is seen in use once, and then waited for
	report, err := cleanup.Uninstall(t.Context(), paths, options)
	testdb.Must(t, err)
	tr.wantFiles("app/config.toml app/secret.db")
	if !slices.Equal(report.Left, []string{tr.path("app/config.toml"), tr.path("app/secret.db")}) ||
		!slices.Equal(report.RemovedFolders, []string{tr.path("app/cache/deep"), tr.path("app/cache")}) {
		t.Fatalf("%+v", report)
	}
}

func TestUninstallLooksAgainAfterTheAnswer(t *testing.T) {
	for name, meanwhile := range map[string]func(tree){
		"an owner comes":     func(tr tree) { testdb.Start(tr, "owner", tr.path("b.db"), "none", "late") },
		"a program comes":    func(tr tree) { testdb.Start(tr, "plain", tr.path("b.db")) },
		"a database appears": func(tr tree) { tr.make("c.db", "keep", 0) },
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTree(t)
			tr.make("a.db", "none", 0)
			tr.make("b.db", "", 0)
			var before []string
			_, err := cleanup.Uninstall(t.Context(), []string{tr.dir}, cleanup.UninstallOptions{Confirm: func(*cleanup.Report) bool {
				meanwhile(tr)
				before = testdb.Files(t, tr.dir)
				return true
			}})
			if err == nil {
				t.Error("no refusal")
			}
			tr.wantFiles(strings.Join(before, " "))
		})
	}
}

func TestGuardKeepsOpenersOut(t *testing.T) {
	tr := newTree(t)
	old := tr.make("app/old.db", "none", 0)
	tr.make("app/plain.db", "", 0)
	guard, err := cleanup.Fence(t.Context(), []string{tr.path("app")}, cleanup.CheckOptions{})
	testdb.Must(t, err)
	defer guard.Release()
	if _, err := os.ReadFile(old); err != nil {
		t.Fatal("the guard's caller cannot read:", err)
	}
	for _, db := range []string{old, tr.make("app/new/restored.db", "", 0)} {
		if err := testdb.Make(db, "none"); !errors.As(err, new(*cleanup.FencedError)) {
			t.Errorf("%s: %v", db, err)
		}
	}
	tr.make("beside.db", "none", 0)
	if _, err := cleanup.Fence(t.Context(), []string{old}, cleanup.CheckOptions{}); !errors.As(err, new(*cleanup.NotFreeError)) {
		t.Errorf("a second guard: %v", err)
	}
	guard.Release()
	tr.wantFiles("app/new/restored.db app/old.db app/old.db-owner app/plain.db beside.db beside.db-owner")
	testdb.Must(t, testdb.Make(old, "none"))
}

func TestGuardPutsEverythingBackForALatecomer(t *testing.T) {
	tr := newTree(t)
	for _, name := range []string{"a.db", "b.db", "c.db"} {
		tr.make(name, "none", 0, "-wal")
	}
	before := testdb.Files(t, tr.dir)
	guard, err := cleanup.Fence(t.Context(), []string{tr.dir}, cleanup.CheckOptions{})
	testdb.Must(t, err)
	late := testdb.Start(t, "plain", tr.path("c.db"))
	if report, err := guard.Remove(); !errors.As(err, new(*cleanup.NotFreeError)) || report.Databases[2].State != cleanup.InUse {
		t.Fatal(err)
	}
	late.Kill()
	tr.gc(plain) // finds no mark to act on
	tr.wantFiles(strings.Join(before, " "))
}

func TestHeldCompanionLeavesNoHalfFamily(t *testing.T) {
	for _, suffix := range []string{"-wal", "-shm", "-journal"} {
		tr := newTree(t)
		db := tr.make("a.db", "ephemeral", 0, "-wal", "-shm", "-journal")
		guard, err := cleanup.Fence(t.Context(), []string{db}, cleanup.CheckOptions{})
		testdb.Must(t, err)
		scanner := testdb.Start(t, "plain", db+suffix)
		if _, err := guard.Remove(); !errors.As(err, new(*cleanup.NotFreeError)) {
			t.Fatalf("%s: %v", suffix, err)
		}
		tr.wantGC(plain, causes{"a.db": cleanup.CauseInUse})
		tr.wantFiles("a.db a.db-journal a.db-owner a.db-shm a.db-wal")
		scanner.Kill()
		tr.gc(plain)
		tr.wantFiles("")
	}
}

// Without SQLite, the library cannot fold a WAL. So it must keep one away from the file that replaces its database.
func TestGuardMovesAnOldWALAwayFromANewFile(t *testing.T) {
	for name, c := range map[string]struct {
		do    func(db string) error
		stale bool
	}{
		"overwritten": {func(db string) error { return testdb.Write(db) }, true},
		"replaced":    {func(db string) error { return errors.Join(testdb.Write(db+".new"), os.Rename(db+".new", db)) }, true},
		"chmod":       {func(db string) error { return os.Chmod(db, 0o600) }, false},
		"left alone":  {func(string) error { return nil }, false},
	} {
		for _, lifetime := range []string{"", "keep"} {
			t.Run(name+" "+lifetime, func(t *testing.T) {
				if name == "replaced" && osfile.OpenBlocksRename {
					t.Skip("only a command under Guard.Run can rename onto a guarded file here")
				}
				tr := newTree(t)
				db := tr.make("a.db", lifetime, day, "-wal", "-shm")
				before := testdb.Files(t, tr.dir)
				guard, err := cleanup.Fence(t.Context(), []string{db}, cleanup.CheckOptions{})
				testdb.Must(t, err)
				defer guard.Release()
				testdb.Must(t, c.do(db))
				guard.Release()
				if !c.stale {
					tr.wantFiles(strings.Join(before, " "))
					return
				}
				kept, _ := filepath.Glob(db + "-wal*")
				if len(kept) != 1 || !strings.Contains(kept[0], "-wal.stale-") {
					t.Fatal(testdb.Files(t, tr.dir))
				}
			})
		}
	}
}

func TestUninstallRemovesTheRootItEmpties(t *testing.T) {
	tr := newTree(t)
	root := filepath.Dir(tr.make("app/a.db", "none", 0))
	_, err := cleanup.Uninstall(t.Context(), []string{root}, cleanup.UninstallOptions{})
	if entries, _ := os.ReadDir(tr.dir); err != nil || len(entries) > 0 {
		t.Fatal(entries, err)
	}
}
