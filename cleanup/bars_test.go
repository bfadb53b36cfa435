package cleanup_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/owner"
)

func TestADatabaseThatIsCreatedUnderAFenceIsLeftAlone(t *testing.T) {
	missingOK := cleanup.CheckOptions{MissingOK: true}
	everything := cleanup.GCOptions{OlderThan: new(time.Duration(0)), Unmanaged: true}
	for _, c := range []struct{ fenced, created string }{
		{"a.db", "a.db"}, {".", "a.db"}, {".", "new/a.db"}, {"new", "new/a.db"}, {"new/er/a.db", "new/er/a.db"},
	} {
		dir := testdb.Dir(t)
		db := filepath.Join(dir, c.created)
		guard, err := cleanup.Fence(t.Context(), []string{filepath.Join(dir, c.fenced)}, missingOK)
		testdb.Must(t, err)
		testdb.Must(t, errors.Join(os.MkdirAll(filepath.Dir(db), 0o700), testdb.Write(db)))

		if _, err := owner.Own(t.Context(), db, owner.Options{Wait: -1}); !errors.As(err, new(*owner.FencedError)) {
			t.Fatalf("%+v: an owner got %v", c, err)
		}
		if runtime.GOOS != "windows" { // where a bar can only be found by its name
			if _, err := cleanup.Fence(t.Context(), []string{dir}, missingOK); !errors.As(err, new(*cleanup.NotFreeError)) {
				t.Fatalf("%+v: another fence got %v", c, err)
			}
		}
		dryRun := everything
		dryRun.DryRun = true
		if report, err := cleanup.GC(t.Context(), []string{dir}, dryRun); err != nil || report.Databases[0].Action != cleanup.Kept {
			t.Fatalf("%+v: a dry run got %+v, %v", c, report, err)
		}
		for _, want := range []cleanup.Action{cleanup.Kept, cleanup.Removed} {
			report, err := cleanup.GC(t.Context(), []string{dir}, everything)
			testdb.Must(t, err)
			if n, _ := report.Total(want); n != 1 {
				t.Fatalf("%+v: want %s, got %+v", c, want, report)
			}
			guard.Release()
		}
	}
}

func TestAGuardIsNotInItsOwnWay(t *testing.T) {
	dir := testdb.Dir(t)
	sub := filepath.Join(dir, "sub")
	testdb.Must(t, errors.Join(os.Mkdir(sub, 0o700), testdb.Write(filepath.Join(sub, "a.db"))))
	paths := []string{dir, sub, filepath.Join(sub, "a.db"), filepath.Join(sub, "new", "a.db"), filepath.Join(sub, "new", "b.db")}
	guard, err := cleanup.Fence(t.Context(), paths, cleanup.CheckOptions{MissingOK: true})
	testdb.Must(t, err)
	guard.Release()
}

func TestAGuardSeesAMissingPathThatAppearsBeforeItsBar(t *testing.T) {
	for _, name := range []string{"a.db", "new/a.db"} {
		dir := testdb.Dir(t)
		other, db := filepath.Join(dir, "other.db"), filepath.Join(dir, name)
		testdb.Must(t, testdb.Write(other))
		create := sync.OnceFunc(func() {
			testdb.Must(t, testdb.Write(db))
			claim, err := owner.Own(t.Context(), db, owner.Options{})
			testdb.Must(t, err)
			t.Cleanup(claim.Release)
		})
		options := cleanup.Options{MissingOK: true, Progress: func(int) { create() }}
		_, err := cleanup.Uninstall(t.Context(), []string{other, db}, cleanup.UninstallOptions{Options: options})
		if _, gone := os.Stat(other); gone != nil || !errors.As(err, new(*cleanup.NotFreeError)) {
			t.Fatalf("%s: got %v, and for the other database %v", name, err, gone)
		}
	}
}

func TestUninstallGivesWayToAFenceInItsFolder(t *testing.T) {
	for _, c := range []struct {
		fenced, created string
		drain           bool
	}{{"private", "private/a.db", true}, {"private", "private/a.db", false}, {"a.db", "a.db", true}, {"a.db", "a.db", false}} {
		if runtime.GOOS == "windows" && c.fenced == c.created {
			continue // where a bar can only be found by its name
		}
		dir := testdb.PublicDir(t)
		busy, db := filepath.Join(dir, "busy.db"), filepath.Join(dir, c.created)
		testdb.Must(t, errors.Join(testdb.Write(busy), os.Mkdir(filepath.Join(dir, "private"), 0o700)))
		guard, err := cleanup.Fence(t.Context(), []string{filepath.Join(dir, c.fenced)}, cleanup.CheckOptions{MissingOK: true})
		testdb.Must(t, errors.Join(err, testdb.Write(db)))
		claim, err := owner.Own(t.Context(), busy, owner.Options{})
		testdb.Must(t, err)
		leave := time.AfterFunc(100*time.Millisecond, claim.Release)

		options := cleanup.UninstallOptions{Drain: c.drain, Wait: 400 * time.Millisecond}
		_, err = cleanup.Uninstall(t.Context(), []string{dir, busy}, options)
		if _, gone := os.Stat(db); gone != nil || !errors.As(err, new(*cleanup.NotFreeError)) {
			t.Fatalf("%+v: got %v, and for the new database %v", c, err, gone)
		}
		if leave.Stop() {
			claim.Release()
		}
		guard.Release()
	}
}

func TestRunCreatesNoFolderUnderAFence(t *testing.T) {
	dir := filepath.Join(testdb.PublicDir(t), "data")
	guard, err := cleanup.Fence(t.Context(), []string{dir}, cleanup.CheckOptions{MissingOK: true})
	testdb.Must(t, err)
	defer guard.Release()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = cleanup.Run(ctx, filepath.Join(dir, "new", "a.db"), exec.Command(os.Args[0], "-test.run=^$"), cleanup.RunOptions{})
	if _, missing := os.Stat(dir); missing == nil || !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, and for the folder %v", err, missing)
	}
}

func TestCompactLeavesADatabaseThatIsCreatedUnderAFence(t *testing.T) {
	dir := testdb.Dir(t)
	guard, err := cleanup.Fence(t.Context(), []string{dir}, cleanup.CheckOptions{})
	testdb.Must(t, err)
	db := filepath.Join(dir, "a.db")
	testdb.Must(t, errors.Join(testdb.Write(db), os.WriteFile(db+"-wal", make([]byte, 4096), 0o644)))
	for _, want := range []cleanup.Action{cleanup.Kept, cleanup.WouldCompact} {
		report, err := cleanup.Compact(t.Context(), []string{dir}, cleanup.CompactOptions{DryRun: true})
		if n, _ := report.Total(want); err != nil || n != 1 {
			t.Fatalf("want %s, got %+v, %v", want, report, err)
		}
		guard.Release()
	}
}

func TestADryRunMakesRoomAsGCDoesBesideAFence(t *testing.T) {
	dir := testdb.Dir(t)
	guard, err := cleanup.Fence(t.Context(), []string{filepath.Join(dir, "a.db")}, cleanup.CheckOptions{MissingOK: true})
	testdb.Must(t, err)
	defer guard.Release()
	for i, name := range []string{"a.db", "b.db", "c.db"} {
		db := filepath.Join(dir, name)
		testdb.Must(t, errors.Join(testdb.Write(db), testdb.SetModified(db, time.Duration(9-i)*time.Hour)))
	}
	for _, want := range []cleanup.Action{cleanup.WouldRemove, cleanup.Removed} {
		options := cleanup.GCOptions{MaxSize: new(int64(8192)), Unmanaged: true, DryRun: want == cleanup.WouldRemove}
		report, err := cleanup.GC(t.Context(), []string{dir}, options)
		if n, _ := report.Total(want); err != nil || n != 1 || report.Databases[1].Action != want {
			t.Fatalf("want b.db %s, got %+v, %v", want, report, err)
		}
	}
}
