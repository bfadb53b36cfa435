package promise

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// No process scan shows root's programs to alice. Only the kernel knows.
func TestFileThatRootHasOpenKeepsTheWholeFamily(t *testing.T) {
	t.Parallel()
	each(t, []string{"b.db", "b.db-wal", "b.db-shm", "b.db-journal"}, func(t *testing.T, name string) {
		dir, db := alicesDB(t)
		writeAs(t, alice, db)
		server := start(t, as(alice, owner(filepath.Join(dir, "b.db")+ephemeral)))
		ask(server, walAndRow)
		server.Kill()
		journal := filepath.Join(dir, "b.db-journal")
		testdb.Must(t, os.WriteFile(journal, nil, 0o644))
		testdb.Must(t, os.Chown(journal, alice, alice))
		idle := start(t, holdOpen(filepath.Join(dir, name)))

		if d := only(t, 0, as(alice, ownerdb("gc", filepath.Join(dir, "b.db")))); d.State != cleanup.InUse {
			t.Fatalf("%+v", d)
		}
		exits(t, 3, as(alice, ownerdb("uninstall", "-y", dir)))
		wantFiles(t, dir, "a.db a.db-owner b.db b.db-journal b.db-owner b.db-shm b.db-wal")
		idle.Kill()
		exits(t, 0, as(alice, ownerdb("gc", dir))) // the tries have not cost it its lifetime
		wantFiles(t, dir, "a.db a.db-owner")
	})
}

func TestDatabaseThatRootHasOpenIsNeitherMovedNorReplaced(t *testing.T) {
	t.Parallel()
	each(t, []string{"move", "trash", "restore"}, func(t *testing.T, how string) {
		dir, db := alicesDB(t)
		other := filepath.Join(dir, "other.db")
		writeAs(t, alice, db+ephemeral)
		writeAs(t, alice, other+"?_owner_guest=1")
		start(t, holdOpen(db))
		switch how {
		case "move":
			exits(t, 3, as(alice, ownerdb("move", db, filepath.Join(dir, "b.db"))))
		case "trash":
			if d := only(t, 0, as(alice, ownerdb("gc", db, "--trash", filepath.Join(dir, "trash")))); d.State != cleanup.InUse {
				t.Fatalf("%+v", d)
			}
		case "restore":
			exits(t, 3, as(alice, ownerdb("restore", other, db)))
		}
		wantFiles(t, dir, "a.db a.db-owner other.db")
	})
}

func TestEmptySidecarThatRootHasOpenIsLeftAlone(t *testing.T) {
	t.Parallel()
	dir, db := alicesDB(t)
	writeAs(t, alice, db)
	testdb.Must(t, os.Truncate(db+"-owner", 0))
	start(t, holdOpen(db+"-owner"))
	exits(t, 3, as(alice, ownerdb("uninstall", "-y", dir)))
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestUninstallWaitsForAHolderThatOnlyTheRemovalSees(t *testing.T) {
	if !osfile.MacOS {
		t.Skip("a lease shows the holder at the first look")
	}
	t.Parallel()
	dir, db := alicesDB(t)
	writeAs(t, alice, db)
	idle := start(t, holdOpen(db))
	uninstall := pause(t, "uninstall.fenced uninstall.fenced", as(alice, ownerdb("uninstall", "-y", "--wait", "5m", db)))
	uninstall.Send("")
	uninstall.Expect("paused")
	idle.Kill()
	uninstall.Send("")
	wantText(t, uninstall.Rest(), "Removed 1 database")
	wantFiles(t, dir, "")
}
