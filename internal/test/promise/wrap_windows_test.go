package promise

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/proc"
	"github.com/ownerdb/ownerdb/internal/supervise"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

// around starts a command of ownerdb around an actor that has no database, and waits until that runs.
func around(t *testing.T, args ...string) *testproc.Child {
	return start(t, ownerdb(append(append(args, "--"), owner(":memory:").Args...)...))
}

func TestWrappedCommandReplacesItsDatabase(t *testing.T) {
	for _, verb := range []string{"fence", "run"} {
		t.Run(verb, func(t *testing.T) {
			_, db := newDB(t)
			_, backup := newDB(t)
			closed(t, db)
			closed(t, backup)
			closed(t, backup)
			wrapper := around(t, verb, db)
			testdb.Must(t, os.Rename(backup, db))
			wrapper.Finish()
			wantText(t, query(t, db, `SELECT count(*) FROM t`), "2")
		})
	}
}

func TestOldWALIsClearedAfterAFencedMove(t *testing.T) {
	dir, db := newDB(t)
	_, backup := newDB(t)
	crashed(t, db)
	closed(t, backup)
	closed(t, backup)
	guard, err := cleanup.Fence(t.Context(), []string{db}, cleanup.CheckOptions{})
	testdb.Must(t, err)
	defer guard.Release()
	cmd := owner(":memory:")
	cmd.Stdout = &lines{f: func(string) { testdb.Must(t, os.Rename(backup, db)) }}
	if code, err := guard.Run(t.Context(), cmd, nil); code != 0 || err != nil {
		t.Fatal(code, err)
	}
	if _, err := os.Stat(db + "-wal"); err == nil {
		t.Fatalf("the old WAL is still in place: %v", testdb.Files(t, dir))
	}
	guard.Release()
	wantText(t, query(t, db, `SELECT count(*) FROM t`), "2")
}

// Wine moves a folder whatever is open below it, so the test also asks who has the files open.
func TestFencedCommandMovesItsFolder(t *testing.T) {
	parent := testdb.Dir(t)
	dir, moved := filepath.Join(parent, "app"), filepath.Join(parent, "moved")
	db := filepath.Join(dir, "cache", "a.db")
	testdb.Must(t, os.MkdirAll(filepath.Dir(db), 0o755))
	closed(t, db+ephemeral)
	fence := around(t, "fence", dir)
	for _, path := range []string{db, db + "-owner", filepath.Dir(db)} {
		if err := testdb.OpenAlone(path); err != nil {
			t.Errorf("%s is open: %v", path, err)
		}
	}

	// Without a lock it is fenced all the same.
	wantText(t, exits(t, 1, owner(db+"?_owner_wait=0")), "is fenced", "pid ")
	if d := only(t, 0, ownerdb("gc", dir)); d.State != cleanup.InUse || len(d.Owners) != 1 || d.Owners[0].Role != cleanup.RoleFence {
		t.Fatalf("%+v", d)
	}
	exits(t, 3, ownerdb("uninstall", "-y", db))

	testdb.Must(t, os.Rename(dir, moved))
	if code := fence.Finish(); code != 0 {
		t.Fatal("exit code", code)
	}
	wantFiles(t, parent, "moved/cache/a.db moved/cache/a.db-owner")
	exits(t, 0, ownerdb("gc", parent))
	wantFiles(t, parent, "")
}

func TestGCThatLookedBeforeAFenceKeepsOut(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db+ephemeral)
	gc := pause(t, "fence.opened", ownerdb("gc", dir))
	around(t, "fence", dir)
	gc.Send("")
	gc.Wait()
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestCommandAndItsChildrenEndWithTheirWrapper(t *testing.T) {
	for _, verb := range []string{"fence", "run"} {
		t.Run(verb, func(t *testing.T) {
			_, db := newDB(t)
			closed(t, db)
			wrapper := start(t, ownerdb(append([]string{verb, db, "--", "cmd", "/c"}, owner(":memory:").Args...)...))
			info, err := proc.Lookup(wrapper.PID())
			testdb.Must(t, err)
			below := proc.Descendants(info.ID)
			if len(below) < 2 {
				t.Fatalf("descendants %v, want cmd and the actor", below)
			}
			exits(t, 3, ownerdb("check", db))
			wrapper.Kill()
			for _, id := range below {
				until(t, fmt.Sprint("pid ", id.PID, " ends"), id.Gone)
			}
			wantOwners(t, db)
		})
	}
}

func TestKillEndsAHolder(t *testing.T) {
	_, db := newDB(t)
	server := start(t, owner(db))
	wantText(t, strings.ToLower(exits(t, 0, ownerdb("kill", "-y", db))), pid(server))
	server.Wait()
	wantOwners(t, db)
}

func TestEndedProcessIsNoSurvivor(t *testing.T) {
	child := start(t, owner(":memory:"))
	p, err := os.FindProcess(child.PID())
	testdb.Must(t, err)
	defer p.Release() //nolint:errcheck // only frees the handle
	child.Finish()
	if err := supervise.Terminate(p); err != nil && !errors.Is(err, os.ErrProcessDone) {
		t.Fatal(err)
	}
}
