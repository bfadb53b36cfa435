package promise

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

const year = 365 * 24 * time.Hour

func TestIdleOwnerWithAnUnflushedWALIsKept(t *testing.T) {
	dir, db := newDB(t)
	server := start(t, owner(db+ephemeral))
	ask(server, walAndRow)
	testdb.Must(t, testdb.Age(db, year))
	exits(t, 0, sweepAll(dir))
	wantFiles(t, dir, "a.db a.db-owner a.db-shm a.db-wal")
	wantOwners(t, db, server)
	ask(server, "linked "+db) // and it is alive: nothing signals unasked
}

func TestPoolWithoutConnectionsIsKept(t *testing.T) {
	dir, db := newDB(t)
	server := start(t, owner(db+ephemeral))
	if open := ask(server, "drain"); open != "0" { // which also runs Go's collector
		t.Fatal(open, "connections are open")
	}
	exits(t, 0, sweepAll(dir))
	if owners := wantOwners(t, db, server); owners[0].Connections != 0 {
		t.Fatalf("%+v", owners)
	}
	ask(server, "close")
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "")
}

func TestPlainGCKeepsCommitsAndRemovesExpiredFamiliesWhole(t *testing.T) {
	dir := testdb.Dir(t)
	for name, lifetime := range map[string]string{"expired.db": "1ns", "fortnight.db": "14d", "none.db": "none"} {
		crashed(t, filepath.Join(dir, name)+"?_owner_lifetime="+lifetime)
		testdb.Must(t, testdb.Age(filepath.Join(dir, name), year))
	}
	exits(t, 0, ownerdb("gc", dir, "--older-than", "14d")) // they may have died a second ago
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "fortnight.db fortnight.db-owner fortnight.db-shm fortnight.db-wal none.db none.db-owner none.db-shm none.db-wal")
	for _, name := range []string{"fortnight.db", "none.db"} {
		if row := query(t, filepath.Join(dir, name), `SELECT x FROM t`); row != "old" {
			t.Fatal(name, row)
		}
	}
}

func TestCSQLiteProgramsAreSeenAndNamed(t *testing.T) {
	each(t, []string{"python3 wal", "python3 delete", "sqlite3 wal", "sqlite3 delete"}, func(t *testing.T, name string) {
		program, mode, _ := strings.Cut(name, " ")
		need(t, program)
		dir, db := newDB(t)
		closed(t, db+ephemeral+"&_journal_mode="+mode)
		var other *testproc.Child
		if program == "python3" {
			other = start(t, python(t, db, `SELECT * FROM t`))
		} else {
			other = testproc.Start(t, exec.Command("sqlite3", db))
			other.Send(`SELECT x FROM t;`)
			other.Expect("old")
		}
		if d := only(t, 0, sweepAll(dir)); d.State != cleanup.InUse || d.Action != cleanup.Kept {
			t.Fatalf("%+v", d)
		}
		if owners := wantOwners(t, db, other); !strings.Contains(strings.ToLower(owners[0].Program), program[:6]) {
			t.Fatalf("%+v", owners)
		}
		other.Kill()
		exits(t, 0, sweepAll(dir))
		wantFiles(t, dir, "")
	})
}

func TestSecondServerJustOpensByDefault(t *testing.T) {
	_, db := newDB(t)
	stuck := start(t, owner(db+"?_owner=old&_owner_singleton=1"))
	wantOwners(t, db, stuck, start(t, owner(db)))
	wantText(t, exits(t, 1, owner(db+"?_owner_singleton=1")), "old ("+pid(stuck), "actor", "since", "ready")
}

func TestFiftyProcessesAreAllListed(t *testing.T) {
	_, db := newDB(t)
	var all []*testproc.Child
	for range 50 {
		all = append(all, testproc.Start(t, owner(db+"?_journal_mode=wal&_busy_timeout=60000")))
	}
	for _, child := range all {
		child.Expect("ready")
		for range 3 {
			ask(child, "connect")
		}
	}
	for _, h := range wantOwners(t, db, all...) {
		if h.Connections != 3 {
			t.Fatalf("%+v", h)
		}
	}
	for _, child := range all[1:] {
		child.Kill()
	}
	wantOwners(t, db, all[0])
	all[0].Kill()
	wantOwners(t, db)
}

func TestProcessSeesItsOwnConnections(t *testing.T) {
	dir, path := newDB(t)
	db, err := sql.Open("ownerdb", path+ephemeral)
	testdb.Must(t, err)
	defer db.Close()
	testdb.Must(t, db.Ping())
	report, err := cleanup.GC(t.Context(), []string{dir}, cleanup.GCOptions{})
	if err != nil || report.Databases[0].Owners[0].PID != os.Getpid() {
		t.Fatalf("%+v, %v", report, err)
	}
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestChildOfAKilledOwnerHoldsNothing(t *testing.T) {
	need(t, "cat")
	_, db := newDB(t)
	server := start(t, owner(db))
	ask(server, "spawn")
	server.Kill()
	wantOwners(t, db)
}

func TestForkingLeavesNoPhantomOwner(t *testing.T) {
	_, db := newDB(t)
	stop, stopped := make(chan struct{}), make(chan struct{})
	defer func() { close(stop); <-stopped }()
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			default:
				_ = ownerdb("--version").Run()
			}
		}
	}()
	for range scans(200, 2000) {
		closed(t, db+"?_owner_singleton=1&_synchronous=off")
		if report, err := cleanup.Check(t.Context(), []string{db}, cleanup.CheckOptions{}); err != nil || report.State() != cleanup.Free {
			t.Fatalf("%+v, %v", report, err)
		}
	}
}

func TestDeletedSidecarDoesNotFreeTheDatabase(t *testing.T) {
	dir, db := newDB(t)
	server := start(t, owner(db+ephemeral))
	ask(server, "drain")
	testdb.Must(t, os.Remove(db+"-owner"))
	closed(t, db+ephemeral)
	if d := only(t, 0, ownerdb("gc", dir)); d.State != cleanup.InUse {
		t.Fatalf("%+v", d)
	}
	wantOwners(t, db, server)
}

func TestLinks(t *testing.T) {
	dir, db := newDB(t)
	elsewhere, link := newDB(t)
	closed(t, db+ephemeral)
	_ = os.Symlink(db, link) // Windows may refuse, and Wine only pretends
	if _, err := os.Readlink(link); err == nil || runtime.GOOS != "windows" {
		server := start(t, owner(link+ephemeral))
		wantFiles(t, elsewhere, "a.db")
		exits(t, 0, sweepAll(dir))
		wantOwners(t, link, server)
		server.Kill()
		testdb.Must(t, os.Remove(link))
	}
	testdb.Must(t, os.Link(db, link))
	server := start(t, owner(link))
	exits(t, 0, sweepAll(dir))
	wantOwners(t, db, server)
	server.Kill()

	// Only the pin connects the two names.
	guard, err := cleanup.Fence(t.Context(), []string{db}, cleanup.CheckOptions{})
	testdb.Must(t, err)
	defer guard.Release()
	wantText(t, exits(t, 1, owner(link+"?_owner_wait=0")), "is fenced")
}

func TestTwoHardLinksInOneUninstallAreNamed(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db)
	link := filepath.Join(dir, "b.db")
	testdb.Must(t, os.Link(db, link))
	for _, flag := range []string{"--dry-run", "--yes"} {
		wantText(t, exits(t, 4, ownerdb("uninstall", flag, dir)), "hard link of "+db, "hard link of "+link)
	}
	exits(t, 0, ownerdb("uninstall", "--yes", link))
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestSpoiltSidecarOpensAndNeverAllowsRemoval(t *testing.T) {
	spoil := map[string]func([]byte) []byte{
		"zeroed": func(b []byte) []byte { return make([]byte, len(b)) },
		"empty":  func([]byte) []byte { return nil },
		"cut":    func(b []byte) []byte { return b[:40] },
		"torn":   func(b []byte) []byte { return append(b[:20:20], make([]byte, len(b)-20)...) },
	}
	each(t, []string{"zeroed", "empty", "cut", "torn"}, func(t *testing.T, name string) {
		dir, db := newDB(t)
		closed(t, db+ephemeral)
		data, _ := os.ReadFile(db + "-owner")
		testdb.Must(t, os.WriteFile(db+"-owner", spoil[name](data), 0o644))
		query(t, db+"?mode=ro", `SELECT x FROM t`) // a guest does not mend it
		if d := only(t, 0, sweepAll(dir)); d.Cause != cleanup.CauseUnreadable {
			t.Fatalf("%+v", d)
		}
		if owners := wantOwners(t, db, start(t, owner(db+"?_owner=web"))); owners[0].Label != "web" {
			t.Fatalf("%+v", owners)
		}
	})
}

func TestNewerFormatIsUnknownAndOpens(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db+ephemeral)
	testdb.Must(t, testdb.Edit(db, 0, func(b []byte) { b[8] = 2 }))
	exits(t, 4, sweepAll(dir))
	wantOwners(t, db, start(t, owner(db)))
}

func TestFileThatIsNoDatabaseIsNotAdopted(t *testing.T) {
	dir, db := newDB(t)
	testdb.Must(t, os.WriteFile(db, []byte("my only copy of the novel"), 0o644))
	child := testproc.Start(t, owner(db+ephemeral))
	child.Line()
	child.Kill()
	exits(t, 0, sweepAll(dir))
	wantFiles(t, dir, "a.db")
}
