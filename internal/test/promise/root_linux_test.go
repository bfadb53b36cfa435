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
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
)

// Two users that need no account.
const alice, bob = 54321, 54322

func as(uid uint32, cmd *exec.Cmd) *exec.Cmd {
	cmd.SysProcAttr, cmd.Dir = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}, "/"
	return cmd
}

// alicesDB returns a directory that alice owns and everyone can read.
func alicesDB(t *testing.T) (dir, db string) {
	if os.Geteuid() != 0 {
		testproc.Skip(t, "needs root")
	}
	dir, db = newDB(t)
	testdb.Must(t, os.Chmod(filepath.Dir(dir), 0o755))
	testdb.Must(t, os.Chown(dir, alice, alice))
	return dir, db
}

func mount(t *testing.T, source, target, kind string, flags uintptr, options string) {
	if err := syscall.Mount(source, target, kind, flags, options); err != nil {
		testproc.Skip(t, fmt.Sprintf("cannot mount %s: %v", kind, err))
	}
	t.Cleanup(func() { _ = syscall.Unmount(target, syscall.MNT_DETACH) })
}

func inNamespace(t *testing.T, cmd *exec.Cmd) *exec.Cmd {
	need(t, "unshare")
	if err := exec.Command("unshare", "-pf", "--mount-proc", "true").Run(); err != nil {
		testproc.Skip(t, "cannot make a pid namespace")
	}
	return exec.Command("unshare", append([]string{"-pf", "--mount-proc", "--kill-child"}, cmd.Args...)...)
}

func writeAs(t *testing.T, uid uint32, dsn string) {
	t.Helper()
	child := start(t, as(uid, owner(dsn)))
	ask(child, `exec CREATE TABLE IF NOT EXISTS t(x); INSERT INTO t VALUES ('old')`)
	child.Finish()
}

func TestRecycledPid(t *testing.T) {
	_, db := newDB(t)
	script := `mkfifo in out; "$0" own "$2" <in >out & old=$!; exec 3>in; read -r _ <out; kill -9 $old; wait $old
		echo $((old-1)) >/proc/sys/kernel/ns_last_pid; sleep 600 & [ $! = $old ] || exit 9
		"$1" check "$2" && "$1" kill -y "$2" && kill -0 $old`
	cmd := inNamespace(t, exec.Command("sh", "-c", script, owner("").Path, ownerdb().Path, db))
	cmd.Dir = t.TempDir()
	wantText(t, exits(t, 0, cmd), "1 free")
}

func TestSamePidInTwoNamespaces(t *testing.T) {
	_, db := newDB(t)
	first, second := start(t, inNamespace(t, owner(db))), start(t, inNamespace(t, owner(db)))
	if o := only(t, 3, ownerdb("check", db)).Owners; len(o) != 2 || o[0].PID != 1 || o[1].PID != 1 || !o[0].OtherNamespace {
		t.Fatalf("%+v", o)
	}
	first.Kill()
	until(t, "one owner is left", func() bool { return len(only(t, 3, ownerdb("check", db)).Owners) == 1 })
	// From a third namespace "pid 1" is the killer itself; from here it is found under its outer number.
	wantText(t, exits(t, 3, inNamespace(t, ownerdb("kill", "-y", db))), "unreachable")
	ask(second, "drain")
	if out := exits(t, 0, ownerdb("kill", "-n", db)); strings.Contains(out, "pid 1 ") || !strings.Contains(out, "would-signal") {
		t.Fatal(out)
	}
}

func TestProgramInAHiddenNamespaceIsInUse(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db+ephemeral)
	start(t, python(t, db, ""))
	if d := only(t, 0, inNamespace(t, sweepAll(dir))); d.State != cleanup.InUse {
		t.Fatalf("%+v", d)
	}
}

func TestSecondUser(t *testing.T) {
	dir, db := alicesDB(t)
	server := start(t, as(alice, owner(db+ephemeral+"&_owner=web")))
	if d := only(t, 0, as(bob, sweepAll(dir))); d.State != cleanup.InUse || d.Owners[0].Label != "web" {
		t.Fatalf("%+v", d)
	}
	exits(t, 3, as(bob, ownerdb("kill", "-y", dir)))

	// With no sidecar, no connection, no lease and no sight of the process, only the pin shows.
	ask(server, "drain")
	testdb.Must(t, os.Remove(db+"-owner"))
	exits(t, 3, as(bob, ownerdb("check", dir)))
	server.Kill()
	wantText(t, exits(t, 4, as(bob, ownerdb("check", dir))), "--trust-locks")
	exits(t, 0, as(bob, ownerdb("check", dir, "--trust-locks")))
}

func TestUnreadableFolder(t *testing.T) {
	dir, db := alicesDB(t)
	writeAs(t, alice, db+ephemeral)
	private := filepath.Join(dir, "private")
	testdb.Must(t, os.Mkdir(private, 0o700))
	wantText(t, exits(t, 1, as(alice, ownerdb("gc", dir, private))), "private: permission denied")
	wantText(t, exits(t, 4, as(alice, ownerdb("check", dir))), "private: permission denied")
	exits(t, 4, as(alice, ownerdb("uninstall", "-y", dir)))
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestRemovalWithoutRightsFailsWhole(t *testing.T) {
	dir, db := alicesDB(t)
	locked := filepath.Join(dir, "locked")
	testdb.Must(t, os.Mkdir(locked, 0o777))
	testdb.Must(t, os.Chown(locked, alice, alice))
	writeAs(t, alice, db)
	writeAs(t, alice, filepath.Join(locked, "b.db")+ephemeral)
	testdb.Must(t, os.Chmod(locked, 0o555))
	wantText(t, exits(t, 1, as(alice, ownerdb("uninstall", "-y", dir))), "b.db", "permission denied")
	wantText(t, exits(t, 1, as(alice, ownerdb("gc", dir))), "failed", "permission denied")
	wantFiles(t, dir, "a.db a.db-owner locked/b.db locked/b.db-owner")
}

func TestUnreadableCompanionIsUnknown(t *testing.T) {
	dir, db := alicesDB(t)
	start(t, as(alice, owner(db+ephemeral))).Finish()
	testdb.Must(t, os.WriteFile(db+"-journal", nil, 0o600))
	exits(t, 4, as(alice, ownerdb("gc", dir)))
	wantFiles(t, dir, "a.db a.db-journal a.db-owner")
}

func TestReaderWhoCannotWrite(t *testing.T) {
	dir, db := alicesDB(t)
	for files, key := range map[string]string{"a.db": "?_owner_guest=1", "a.db a.db-owner": ephemeral} {
		writeAs(t, alice, db+key)
		unaware := start(t, as(bob, owner(db))) // gets it read-only, as from C SQLite
		unaware.Send("exec DELETE FROM t")
		wantText(t, unaware.Line(), "readonly")
		unaware.Kill()
		reader := start(t, as(bob, owner(db+"?mode=ro")))
		ask(reader, "query SELECT x FROM t")
		exits(t, 0, sweepAll(dir))
		wantOwners(t, db, reader)
		wantFiles(t, dir, files)
		reader.Kill()
		exits(t, 0, sweepAll(dir))
	}
}

func TestRootWithATightUmaskDoesNotLockTheServiceOut(t *testing.T) {
	_, db := alicesDB(t)
	writeAs(t, alice, db+"?_owner_guest=1")
	start(t, exec.Command("sh", "-c", `umask 077; exec "$0" own "$1"`, owner("").Path, db)).Finish()
	service := start(t, as(alice, owner(db+"?_owner=service&_owner_lifetime=keep")))
	if o := wantOwners(t, db, service); o[0].Label != "service" || o[0].UID != alice {
		t.Fatalf("%+v", o)
	}
}

func TestAnotherUsersBarDoesNotStopAPrivateDatabase(t *testing.T) {
	dir, _ := alicesDB(t)
	private := filepath.Join(dir, "private")
	start(t, as(bob, wrapped(`echo ready; read -r _`, "fence", dir)))
	testdb.Must(t, os.Mkdir(private, 0o700))
	closed(t, filepath.Join(private, "a.db")+"?_owner_wait=0")
}

func TestRootWithoutTheLeaseCapability(t *testing.T) {
	need(t, "setpriv")
	dir, db := alicesDB(t)
	weak := func(cmd *exec.Cmd) *exec.Cmd {
		return exec.Command("setpriv", append([]string{"--bounding-set", "-lease"}, cmd.Args...)...)
	}
	writeAs(t, alice, db+ephemeral)
	if !osfile.MacOS { // where this stands for a file system on which the kernel does not refuse
		wantText(t, only(t, 4, weak(ownerdb("gc", dir))).Reason, "CAP_LEASE")
	}
	idle := start(t, python(t, db, ""))
	if d := only(t, 0, weak(ownerdb("gc", dir, "--trust-locks"))); d.State != cleanup.InUse || d.Owners[0].PID != idle.PID() {
		t.Fatalf("%+v", d)
	}
	idle.Kill()

	// The scan after the rename is all that catches a late opener.
	cmd := weak(hooked(ownerdb("gc", dir, "--trust-locks"), ""))
	cmd.Args[3], cmd.Env = filepath.Join(bin, "hooked", "ownerdb"), append(os.Environ(), "OWNERDB_PAUSE=remove.marked")
	gc := testproc.Start(t, cmd)
	gc.Expect("paused")
	late := start(t, python(t, db, ""))
	gc.Send("")
	wantText(t, gc.Rest(), "Removed nothing", pid(late))
	late.Kill()
	exits(t, 0, weak(ownerdb("gc", dir, "--trust-locks")))
	wantFiles(t, dir, "")
}

func TestFullDisk(t *testing.T) {
	each(t, []string{"blocks", "inodes", "both"}, func(t *testing.T, out string) {
		dir, db := alicesDB(t)
		mount(t, "tmpfs", dir, "tmpfs", 0, "size=512k,nr_inodes=32")
		plain := filepath.Join(dir, "plain.db")
		crashed(t, db+ephemeral)
		closed(t, plain+"?_owner_guest=1")
		fill := func() {
			if out != "inodes" {
				_ = os.WriteFile(filepath.Join(dir, "fill"), make([]byte, 1<<20), 0o644)
			}
			for i := 0; out != "blocks" && i < 64; i++ {
				_ = os.WriteFile(filepath.Join(dir, fmt.Sprint("fill", i)), nil, 0o644)
			}
		}
		fill()
		reader := start(t, owner(plain))
		ask(reader, "query SELECT x FROM t")
		wantOwners(t, plain, reader)
		reader.Finish()
		wantText(t, exits(t, 1, owner(plain+"?_owner_lifetime=keep")), "cannot record the lifetime", "no space")
		wantText(t, exits(t, 0, ownerdb("gc", dir)), "Removed 1 database")
		fill()
		wantText(t, exits(t, 0, sweepAll(dir)), "Removed 1 database")
		if left, _ := filepath.Glob(filepath.Join(dir, "*.db*")); left != nil {
			t.Fatal(left)
		}
	})
}

// exercise holds a directory to the promise, for an owner and for an idle program without ownerdb.
func exercise(t *testing.T, dir string, flags ...string) {
	db := filepath.Join(dir, "a.db")
	sweep := func() *exec.Cmd { return ownerdb(append([]string{"gc", dir}, flags...)...) }
	server := start(t, owner(db+ephemeral))
	ask(server, `exec CREATE TABLE IF NOT EXISTS t(x)`)
	exits(t, 0, sweep())
	wantOwners(t, db, server)
	other := start(t, python(t, db, ""))
	server.Kill()
	exits(t, 0, sweep())
	wantOwners(t, db, other)
	other.Kill()
	exits(t, 0, sweep())
	wantFiles(t, dir, "")
}

func TestOverlayfs(t *testing.T) {
	dir, _ := alicesDB(t)
	lower, upper, work := t.TempDir(), t.TempDir(), t.TempDir()
	closed(t, filepath.Join(lower, "a.db")+"?_owner=actor")
	mount(t, "overlay", dir, "overlay", 0, "lowerdir="+lower+",upperdir="+upper+",workdir="+work)
	exercise(t, dir)
}

func TestReadOnlyMount(t *testing.T) {
	dir, db := alicesDB(t)
	source, writable := newDB(t)
	closed(t, writable+ephemeral)
	mount(t, source, dir, "bind", syscall.MS_BIND, "")
	testdb.Must(t, syscall.Mount("", dir, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	reader := start(t, owner(db+"?mode=ro"))
	exits(t, 0, ownerdb("gc", source))
	wantOwners(t, writable, reader)
	reader.Kill()
	exits(t, 0, ownerdb("check", dir))
	wantText(t, exits(t, 4, ownerdb("gc", dir)), "read-only file system")
	wantFiles(t, source, "a.db a.db-owner")
}

func TestGCStaysOnOneFilesystem(t *testing.T) {
	dir, _ := alicesDB(t)
	inner := filepath.Join(dir, "inner")
	testdb.Must(t, os.Mkdir(inner, 0o755))
	mount(t, "tmpfs", inner, "tmpfs", 0, "")
	closed(t, filepath.Join(inner, "a.db")+ephemeral)
	wantText(t, exits(t, 0, ownerdb("gc", dir)), "another file system")
	wantText(t, exits(t, 0, ownerdb("check", dir)), "1 free")
	exercise(t, inner)
}

func TestFUSE(t *testing.T) {
	need(t, "bindfs")
	dir, db := alicesDB(t)
	if out, err := exec.Command("bindfs", t.TempDir(), dir).CombinedOutput(); err != nil {
		testproc.Skip(t, "cannot mount FUSE: "+string(out))
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	closed(t, db+ephemeral)
	wantText(t, only(t, 4, ownerdb("check", dir)).Reason, "FUSE", "--trust-locks")
	// As on a Mac's network mounts.
	if d := only(t, 4, hooked(ownerdb("check", dir), fmt.Sprint("OWNERDB_FAIL=flag=", int(syscall.ENOTSUP)))); d.NeedsTrust {
		t.Fatalf("it suggests trusting locks that are not there: %+v", d)
	}
	exits(t, 4, ownerdb("gc", dir))
	exits(t, 4, ownerdb("uninstall", "-y", dir))
	wantFiles(t, dir, "a.db a.db-owner")
	exercise(t, dir, "--trust-locks")
}
