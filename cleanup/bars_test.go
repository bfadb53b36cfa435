package cleanup_test

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/owner"
)

func TestADatabaseThatIsCreatedUnderAFenceIsLeftAlone(t *testing.T) {
	missingOK := cleanup.CheckOptions{Options: cleanup.Options{MissingOK: true}}
	everything := cleanup.GCOptions{Policy: cleanup.Policy{OlderThan: new(time.Duration(0)), Unmanaged: true}}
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
	guard, err := cleanup.Fence(t.Context(), paths, cleanup.CheckOptions{Options: cleanup.Options{MissingOK: true}})
	testdb.Must(t, err)
	guard.Release()
}
