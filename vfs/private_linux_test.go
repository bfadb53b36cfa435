package vfs_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"
	engine "github.com/ncruces/go-sqlite3/vfs"
	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/vfs"
)

func TestTheIndexIsPrivateAfterExclusiveLocking(t *testing.T) {
	umask(t, 0o022)
	db := newDatabase(t, "delete", 0o600)
	testdb.Must(t, open(t, db, "vfs=ownerdb").Exec(
		"PRAGMA locking_mode=exclusive; PRAGMA journal_mode=wal; PRAGMA locking_mode=normal; INSERT INTO t VALUES (1)"))
	expectMode(t, db+"-shm", 0o600)
}

func TestAChmodAfterTheOpenNarrowsTheWALAndCopies(t *testing.T) {
	umask(t, 0o022)
	db := newDatabase(t, "wal", 0o644)
	conn := open(t, db, "vfs=ownerdb")
	testdb.Must(t, conn.Exec("SELECT * FROM t"))
	testdb.Must(t, os.Chmod(db, 0o600))
	testdb.Must(t, conn.Exec("INSERT INTO t VALUES (1)"))
	testdb.Must(t, os.Remove(db))
	testdb.Must(t, conn.Backup("main", uri(db+".backup", "vfs=ownerdb&_owner_guest=1")))
	for _, suffix := range []string{"-wal", "-shm", ".backup"} {
		expectMode(t, db+suffix, 0o600)
	}
}

func TestWhatIsMadeFromAnAttachedDatabaseIsAsPrivate(t *testing.T) {
	umask(t, 0o022)
	supers := 0
	engine.Register("watched-super", vfs.Wrap(watcher{engine.Find(""), func(path string) {
		if strings.Contains(path, ".db-mj") {
			supers++
			expectMode(t, path, 0o600)
		}
	}}))
	secret := newDatabase(t, "delete", 0o600)
	testdb.Must(t, open(t, newDatabase(t, "delete", 0o644), "vfs=watched-super").Exec(fmt.Sprintf(
		"ATTACH %s AS s; VACUUM s INTO %s; BEGIN; INSERT INTO t VALUES (1); INSERT INTO s.t VALUES (1); COMMIT",
		sqlite3.Quote(secret), sqlite3.Quote(secret+".copy"))))
	expectMode(t, secret+".copy", 0o600)
	if supers == 0 {
		t.Error("the commit had no super-journal")
	}
}

func TestAnAccessListGivesTheGroupNothing(t *testing.T) {
	umask(t, 0o022)
	// As "setfacl -m u:bob:r" leaves a file of mode 0600. The layout is in linux/posix_acl_xattr.h.
	const attribute, version, owner, named, group, mask, other, noID = "system.posix_acl_access", 2, 1, 2, 4, 16, 32, 1<<32 - 1
	acl, err := binary.Append(nil, binary.LittleEndian,
		[]uint32{version, owner | 6<<16, noID, named | 4<<16, bob, group, noID, mask | 4<<16, noID, other, noID})
	testdb.Must(t, err)
	db := newDatabase(t, "wal", 0o600)
	if err := unix.Setxattr(db, attribute, acl, 0); err != nil {
		t.Skip("the file system has no ACLs: ", err)
	}
	testdb.Must(t, open(t, db, "vfs=ownerdb").Exec("INSERT INTO t VALUES (1); VACUUM INTO "+sqlite3.Quote(db+".copy")))
	expectMode(t, db+".copy", 0o600)
	for _, suffix := range []string{"-wal", "-shm"} {
		got := make([]byte, len(acl))
		if _, err := unix.Getxattr(db+suffix, attribute, got); err != nil || !bytes.Equal(got, acl) {
			t.Errorf("%s has the ACL %x (%v), want %x", suffix, got, err, acl)
		}
	}
}
