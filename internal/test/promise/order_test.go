package promise

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/sidecar"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

var (
	claimSteps   = []string{"claim.opened", "claim.locked", "pin.opened", "pin.confirmed", "claim.recorded", "claim.stamped"}
	releaseSteps = []string{"release.unpinned", "release.stamped", "release.sealed"}
	fenceSteps   = []string{"fence.opened", "fence.raised", "hold.opened", "hold.judged"}
	removeSteps  = []string{"remove.marked", "remove.aside", "remove.rechecked", "remove.companion", "remove.staged", "remove.unlinked", "remove.sidecar"}
)

// hooked makes a command of ownerdb or actor run with a failpoint's variable set.
func hooked(cmd *exec.Cmd, variable string) *exec.Cmd {
	cmd.Path = filepath.Join(bin, "hooked", filepath.Base(cmd.Path))
	cmd.Env = append(cmd.Environ(), variable)
	return cmd
}

// pause starts a command and waits until it has stopped at a step. An empty line lets it go on.
func pause(t *testing.T, step string, cmd *exec.Cmd) *testproc.Child {
	t.Helper()
	child := testproc.Start(t, hooked(cmd, "OWNERDB_PAUSE="+step))
	child.Expect("paused " + strings.Fields(step)[0])
	return child
}

func TestClaimStoppedAtEachStep(t *testing.T) {
	t.Parallel()
	each(t, claimSteps, func(t *testing.T, step string) {
		dir, db := newDB(t)
		closed(t, db+ephemeral)
		first := pause(t, step, owner(db+ephemeral))
		// Until it has its lock, gc may remove the family. Then it must notice, and start again.
		if d := only(t, 0, ownerdb("gc", dir)); (d.Action == cleanup.Removed) != (step == "claim.opened") {
			t.Fatalf("%+v", d)
		}
		third := start(t, owner(db+ephemeral))
		first.Send("")
		first.Expect("ready")
		ask(first, "linked "+db)
		third.Kill()
		if owners := wantOwners(t, db, first); owners[0].Role != cleanup.RoleOwner {
			t.Fatalf("it has no stamp in the sidecar that is there now: %+v", owners)
		}
	})
}

func TestClaimKilledAtEachStep(t *testing.T) {
	t.Parallel()
	each(t, claimSteps, func(t *testing.T, step string) {
		dir, db := newDB(t)
		closed(t, db+ephemeral)
		pause(t, step, owner(db+ephemeral)).Kill()
		wantOwners(t, db)
		exits(t, 0, ownerdb("gc", dir))
		wantFiles(t, dir, "")
	})
}

func TestGuestWithoutASidecarConfirmsItsPin(t *testing.T) {
	dir, db := newDB(t)
	guest := pause(t, "pin.opened", owner(db+"?_owner_guest=1"))
	testdb.Must(t, os.Remove(db))
	guest.Send("")
	guest.Expect("ready")
	ask(guest, "drain") // which leaves only the pin
	ask(guest, "linked "+db)
	wantOwners(t, dir, guest)
}

func TestUnpublishedSlotNeverShowsItsPreviousTenant(t *testing.T) {
	t.Parallel()
	_, db := newDB(t)
	start(t, owner(db+"?_owner=dead")).Kill()
	pause(t, "claim.recorded", owner(db))
	if view, err := sidecar.Test(t.Context(), osfile.Anywhere, db); err != nil || !view.Held || view.Stamps != nil {
		t.Fatalf("%+v, %v", view, err)
	}
}

func TestReleaseAtEachStep(t *testing.T) {
	t.Parallel()
	each(t, releaseSteps, func(t *testing.T, step string) {
		dir, db := newDB(t)
		server := start(t, hooked(owner(db+ephemeral), "OWNERDB_PAUSE="+step))
		ask(server, walAndRow)
		server.Send("close")
		server.Expect("paused")
		if d := only(t, 0, ownerdb("gc", dir)); d.State != cleanup.InUse {
			t.Fatalf("%+v", d)
		}
		server.Kill()
		wantOwners(t, db)
		exits(t, 0, ownerdb("gc", dir))
		wantFiles(t, dir, "")
	})
}

func TestOpenerMeetsAStoppedGC(t *testing.T) {
	t.Parallel()
	each(t, append(fenceSteps[1:], removeSteps...), func(t *testing.T, step string) {
		dir, db := newDB(t)
		crashed(t, db+ephemeral)
		gc := pause(t, step, ownerdb("gc", dir))
		wantText(t, exits(t, 1, owner(db+"?_owner_wait=10ms")), "fenced by ownerdb gc ("+pid(gc))

		patient := testproc.Start(t, owner(db+"?_owner_wait=1m"))
		gc.Send("")
		patient.Expect("ready")
		ask(patient, "linked "+db)
		if tables := ask(patient, "query SELECT count(*) FROM sqlite_schema"); tables != "0" || gc.Wait() != 0 {
			t.Fatalf("%s tables in what should be a new database", tables)
		}
	})
}

func TestGCJudgesAgainUnderItsFence(t *testing.T) {
	each(t, []string{"stays open", "sets keep"}, func(t *testing.T, name string) {
		dir, db := newDB(t)
		closed(t, db+ephemeral)
		gc := pause(t, "fence.opened", ownerdb("gc", dir))
		if name == "stays open" {
			start(t, owner(db+ephemeral))
		} else {
			closed(t, db+"?_owner_lifetime=keep")
		}
		gc.Send("")
		wantText(t, gc.Rest(), "Removed nothing")
		wantFiles(t, dir, "a.db a.db-owner")
	})
}

func TestFenceConfirmsItsSidecar(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db+ephemeral)
	slow := pause(t, "fence.opened", ownerdb("gc", dir, "--older-than", "0"))
	exits(t, 0, ownerdb("gc", dir))
	closed(t, db+"?_owner_lifetime=keep")
	slow.Send("")
	wantText(t, slow.Rest(), "Removed nothing")
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestGCKilledAtEachStep(t *testing.T) {
	t.Parallel()
	var names []string
	for _, step := range append(fenceSteps, removeSteps...) {
		names = append(names, step+" nothing", step+" created", step+" restored")
	}
	each(t, names, func(t *testing.T, name string) {
		step, then, _ := strings.Cut(name, " ")
		dir, db := newDB(t)
		crashed(t, db+"?_owner_lifetime=30d")
		pause(t, step, sweepAll(dir)).Kill()
		_, inPlace := os.Stat(db)
		marked := strings.HasPrefix(step, "remove")

		want := "old"
		switch {
		case then == "nothing" && marked:
			exits(t, 0, ownerdb("gc", dir)) // by its lifetime it would stay
			wantFiles(t, dir, "")
			return
		case then == "restored" && marked:
			_, backup := newDB(t)
			query(t, backup+"?_journal_mode=wal", `CREATE TABLE t(x); INSERT INTO t VALUES ('restored'); SELECT 1`)
			testdb.Must(t, os.Rename(backup, db))
			want = "restored"
		case inPlace != nil:
			query(t, db, `CREATE TABLE t(x); INSERT INTO t VALUES ('new'); SELECT 1`)
			want = "new"
		}
		for range 2 {
			if got := query(t, db, `SELECT group_concat(x) FROM t`); got != want {
				t.Fatalf("the database has %q, want %q", got, want)
			}
			exits(t, 0, ownerdb("gc", dir))
		}
		wantFiles(t, dir, "a.db a.db-owner")
	})
}

func TestUninstallKilledBeforeItRemoves(t *testing.T) {
	each(t, []string{"guard.barred", "fence.raised", "uninstall.fenced"}, func(t *testing.T, step string) {
		dir, db := newDB(t)
		closed(t, db+"?_owner_guest=1")
		uninstall := pause(t, step, ownerdb("uninstall", "-y", dir))
		wantText(t, exits(t, 1, owner(db+"?_owner_wait=0")), "fenced by ownerdb", pid(uninstall))
		uninstall.Kill()
		// The sidecar that its fence leaves behind must not make the database managed.
		if d := only(t, 0, ownerdb("gc", dir, "--older-than", "0")); d.Cause != cleanup.CauseUnmanaged {
			t.Fatalf("%+v", d)
		}
		query(t, db+"?_owner_wait=0", `SELECT x FROM t`)
	})
}

func TestGCClearsAnOldWALFromBesideARestoredDatabase(t *testing.T) {
	dir, db := newDB(t)
	crashed(t, db+ephemeral)
	pause(t, "remove.aside", ownerdb("gc", dir)).Kill()
	testdb.Must(t, testdb.Write(db))
	exits(t, 0, ownerdb("gc", dir))
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestRemovalStopsWhenTheNameReappears(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the newcomer's open can fail there, while the paused gc has the old WAL's lease")
	}
	each(t, []string{"remove.rechecked", "remove.companion"}, func(t *testing.T, step string) {
		dir, db := newDB(t)
		crashed(t, db+ephemeral)
		gc := pause(t, step, ownerdb("gc", dir))
		newcomer := start(t, python(t, db, `PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES ('new')`))
		gc.Send("")
		gc.Wait()
		newcomer.Kill()
		exits(t, 0, ownerdb("gc", dir))
		if got := query(t, db, `SELECT group_concat(x) FROM t`); got != "new" {
			t.Fatal(got)
		}
	})
}

func TestLockErrorsAreUnknown(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.ENOLCK, syscall.ENOSYS, syscall.EIO} {
		dir, db := newDB(t)
		closed(t, db+ephemeral)
		failing := fmt.Sprint("OWNERDB_FAIL=lock=", int(errno))
		for _, verb := range []string{"check", "gc"} {
			d := only(t, 4, hooked(ownerdb(verb, dir, "--trust-locks"), failing))
			wantText(t, d.Reason, db, errno.Error())
		}
		exits(t, 4, hooked(ownerdb("uninstall", "-y", dir), failing))
		start(t, hooked(owner(db), failing))
		wantFiles(t, dir, "a.db a.db-owner")
	}
}

func TestFileThatIsMovedIntoPlaceDuringARemovalStays(t *testing.T) {
	if osfile.OpenBlocksRename {
		t.Skip("nothing can be renamed onto an open file")
	}
	t.Parallel()
	each(t, []string{"hold.opened", "hold.judged", "remove.marked"}, func(t *testing.T, step string) {
		dir, db := newDB(t)
		closed(t, db+ephemeral)
		gc := pause(t, step, ownerdb("gc", dir))
		testdb.Must(t, testdb.Write(db+".new"))
		testdb.Must(t, os.Rename(db+".new", db))
		gc.Send("")
		gc.Wait()
		wantFiles(t, dir, "a.db a.db-owner")
	})
}

func TestFenceSeesADatabaseThatIsMovedIntoPlaceAsItLocks(t *testing.T) {
	if osfile.OpenBlocksRename {
		t.Skip("nothing can be renamed onto an open file")
	}
	t.Parallel()
	_, db := newDB(t)
	closed(t, db)
	fence := pause(t, "hold.opened", ownerdb("fence", db, "--", "true"))
	testdb.Must(t, testdb.Write(db+".new"))
	held, err := os.Open(db + ".new")
	testdb.Must(t, err)
	defer held.Close()
	testdb.Must(t, os.Rename(db+".new", db))
	fence.Send("")
	if code := fence.Wait(); code != 3 {
		t.Errorf("exited with %d", code)
	}
}
