package promise

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// trashed returns a folder whose trash has these databases, which had the lifetime 1h.
func trashed(t *testing.T, names ...string) (data, trash string) {
	data = filepath.Join(testdb.Dir(t), "data")
	testdb.Must(t, os.MkdirAll(filepath.Join(data, "sub"), 0o755))
	for _, name := range names {
		closed(t, filepath.Join(data, name)+"?_owner_lifetime=1h")
	}
	trash = filepath.Join(data, "trash")
	exits(t, 0, ownerdb("gc", data, "--older-than", "0", "--ignore-lifetimes", "--trash", trash))
	return data, trash
}

func TestKilledMoveOfAFolderLeavesItsTrashAsItIs(t *testing.T) {
	t.Parallel()
	each(t, []string{"live.db", "sub/live.db", "z/live.db"}, func(t *testing.T, live string) {
		data, _ := trashed(t, "a.db", "b.db")
		testdb.Must(t, os.MkdirAll(filepath.Join(data, "z"), 0o755))
		closed(t, filepath.Join(data, live))
		to := data + "2"
		killAt(t, "remove.sidecar remove.sidecar", ownerdb("move", data, to))
		exits(t, 0, ownerdb("move", data, to))
		wantLifetime(t, filepath.Join(to, "trash", "a.db"), "7d")
		wantLifetime(t, filepath.Join(to, "trash", "b.db"), "7d")
	})
}

func TestTrashComesBackAfterAnOwnerHasOpenedOneDatabaseInIt(t *testing.T) {
	t.Parallel()
	data, trash := trashed(t, "a.db", "sub/b.db", "sub/c.db")
	closed(t, filepath.Join(trash, "sub", "b.db"))
	if out := exits(t, 0, ownerdb("move", trash, data)); strings.Contains(out, "still in the trash") {
		t.Error(out)
	}
	wantLifetime(t, filepath.Join(data, "a.db"), "1h")
	wantLifetime(t, filepath.Join(data, "sub", "c.db"), "1h")
}

func TestMoveSaysWhatStaysInTheTrash(t *testing.T) {
	t.Parallel()
	data, _ := trashed(t, "a.db")
	closed(t, filepath.Join(data, "live.db"))
	wantText(t, exits(t, 0, ownerdb("move", data, data+"2")), "still in the trash")
}

func TestUnmanagedDatabaseFromTheTrashIsNoLongerIdle(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	trash := testdb.Dir(t)
	write(t, db, "CREATE TABLE t(x)")
	testdb.Must(t, testdb.Age(db, 1000*time.Hour))
	exits(t, 0, ownerdb("gc", dir, "--older-than", "30d", "--unmanaged", "--trash", trash))
	exits(t, 0, ownerdb("move", trash, dir))
	exits(t, 0, ownerdb("gc", dir, "--older-than", "30d", "--unmanaged"))
	wantFiles(t, dir, "a.db")
}

func TestCommandsSayThatTheyPassOverTheTrash(t *testing.T) {
	t.Parallel()
	data, trash := trashed(t, "a.db")
	wantText(t, exits(t, 0, ownerdb("lifetime", data, "keep")), "in the trash")
	wantText(t, exits(t, 0, ownerdb("backup", trash, data+"2")), "skipped", "in the trash")
}

func TestUpkeepsAdviceFitsTheCase(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	backup := filepath.Join(testdb.Dir(t), "b.db")
	closed(t, db)
	write(t, backup, "CREATE TABLE t(x)")
	exits(t, 0, ownerdb("restore", backup, db))
	wantText(t, exits(t, 0, ownerdb("status", dir)), `"ownerdb restore"`)
	if out := exits(t, 1, ownerdb("move", filepath.Join(dir, "nope"), dir)); strings.Contains(out, "same place") {
		t.Error(out)
	}
	wantText(t, exits(t, 3, ownerdb("fence", db, "--", ownerdb().Path, "backup", db, backup+"2", "--wait", "0")), "--wait")
	start(t, owner(db))
	wantText(t, exits(t, 3, ownerdb("restore", backup, db, "--drain", "--wait", "1ms")), "a longer --wait")
}

func TestMoveThatStopsSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	dir, db := newDB(t)
	closed(t, db)
	closed(t, filepath.Join(dir, "b.db"))
	out := exits(t, 1, hooked(ownerdb("move", dir, testdb.Dir(t)), "OWNERDB_FAIL=rename=28"))
	wantText(t, out, "left     "+db, "left     "+filepath.Join(dir, "b.db"))
}
