package promise

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// Each command runs with no room at all, then with a little more, until it succeeds.
func TestUpkeepOnADiskThatIsFull(t *testing.T) {
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			t.Parallel()
			disk, _ := alicesDB(t)
			mount(t, "tmpfs", disk, "tmpfs", 0, "size=512k")
			from, to, fill := filepath.Join(disk, "from"), filepath.Join(disk, "to"), filepath.Join(disk, "fill")
			if j.far {
				from = filepath.Join(testdb.Dir(t), "from")
			}
			for room := int64(0); ; room += 8192 {
				for _, dir := range []string{from, to} {
					testdb.Must(t, os.RemoveAll(dir))
					testdb.Must(t, os.Mkdir(dir, 0o755))
				}
				s := j.set(t, from, to)
				_ = os.WriteFile(fill, make([]byte, 1<<20), 0o644)
				info, err := os.Stat(fill)
				testdb.Must(t, err)
				testdb.Must(t, os.Truncate(fill, info.Size()-room))
				failed := j.command(s).Run() != nil
				testdb.Must(t, os.Remove(fill))
				if !failed && room == 0 {
					t.Fatal("it needs no room")
				}
				if !failed {
					j.done(t, s)
					return
				}
				j.finish(t, s)
			}
		})
	}
}

func TestRootsUpkeepLeavesEverythingTheUsers(t *testing.T) {
	dir, db := alicesDB(t)
	server := start(t, as(alice, owner(db+"?_owner_lifetime=keep")))
	ask(server, walAndRow)
	server.Kill()
	testdb.Must(t, os.Chmod(db, 0o640))
	copied, far := filepath.Join(dir, "copies", "a.db"), filepath.Join(farDir(t), "sub", "a.db")
	testdb.Must(t, os.Chmod(filepath.Dir(filepath.Dir(far)), 0o755))
	exits(t, 0, ownerdb("backup", db, copied))
	exits(t, 0, ownerdb("move", db, far))
	exits(t, 0, ownerdb("move", far, db))
	killAt(t, "engine.written", ownerdb("compact", db))
	exits(t, 0, ownerdb("restore", copied, db))
	for _, name := range append(testdb.Files(t, dir), "copies") {
		info, err := os.Stat(filepath.Join(dir, name))
		testdb.Must(t, err)
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != alice || owner.Gid != alice || !info.IsDir() && info.Mode() != 0o640 {
			t.Errorf("%s is %d:%d, %v", name, owner.Uid, owner.Gid, info.Mode())
		}
	}
	wantLifetime(t, db, "keep")
	writeAs(t, alice, db)
}

func TestBackupOfAPrivateFolderStaysPrivate(t *testing.T) {
	dir, _ := alicesDB(t)
	db := filepath.Join(dir, "private", "a.db")
	testdb.Must(t, os.Mkdir(filepath.Dir(db), 0o700))
	closed(t, db)
	exits(t, 0, ownerdb("backup", db, dir))
	if info, err := os.Stat(filepath.Join(dir, "a.db")); err != nil || info.Mode() != 0o600 {
		t.Fatal(info.Mode(), err)
	}
}

func TestBackupInWALModeIsRestoredFromAReadOnlyDisk(t *testing.T) {
	dir, backup := alicesDB(t)
	mount(t, "tmpfs", dir, "tmpfs", 0, "")
	write(t, backup, "PRAGMA journal_mode=WAL; CREATE TABLE t(x); INSERT INTO t VALUES ('new')")
	testdb.Must(t, syscall.Mount("", dir, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
	_, db := newDB(t)
	crashed(t, db)
	exits(t, 0, ownerdb("restore", backup, db))
	wantRows(t, "new", db)
}
