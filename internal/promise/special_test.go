//go:build unix

package promise

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/internal/testdb"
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
