//go:build unix

package promise

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

func TestGCPassesOverAStoppedOwner(t *testing.T) {
	dir, db := newDB(t)
	server := start(t, owner(db+ephemeral))
	testdb.Must(t, server.Cmd.Process.Signal(syscall.SIGSTOP))
	exits(t, 0, sweepAll(dir))
	wantOwners(t, db, server)
}

func TestSpecialFilesAtTheSidecarsNameAreLeftAlone(t *testing.T) {
	dir, db := newDB(t)
	victim := filepath.Join(dir, "victim")
	testdb.Must(t, os.WriteFile(victim, nil, 0o644))
	for _, put := range []func() error{
		func() error { return syscall.Mkfifo(db+"-owner", 0o644) },
		func() error { return os.Symlink(victim, db+"-owner") },
	} {
		testdb.Must(t, put())
		server := start(t, owner(db))
		ask(server, walAndRow)
		wantOwners(t, db, server)
		server.Kill()
		exits(t, 0, sweepAll(dir))
		wantFiles(t, dir, "a.db-owner victim")
		testdb.Must(t, os.Remove(db+"-owner"))
	}
	if data, err := os.ReadFile(victim); len(data) > 0 || err != nil {
		t.Fatalf("the link was followed: %q, %v", data, err)
	}
}

// holdOpen returns a command that opens a file, says "ready" and stays.
func holdOpen(path string) *exec.Cmd {
	return exec.Command("sh", "-c", `exec 3<"$0"; echo ready; read -r _`, path)
}

func TestFileMovedOverADatabaseAtTheLastMomentStays(t *testing.T) {
	dir, db := newDB(t)
	closed(t, db+ephemeral)
	_, backup := newDB(t)
	query(t, backup, `CREATE TABLE t(x); INSERT INTO t VALUES ('restored'); SELECT 1`)
	gc := pause(t, "remove.marked", ownerdb("gc", dir))
	testdb.Must(t, os.Rename(backup, db))
	gc.Send("")
	wantText(t, gc.Rest(), "Removed nothing")
	if got := query(t, db, `SELECT x FROM t`); got != "restored" {
		t.Fatal(got)
	}
}
