package vfs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"
	"github.com/ncruces/go-sqlite3/vfs/xts"
	"golang.org/x/sys/unix"

	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/vfs"
)

func TestMain(m *testing.M) { testproc.Main(m, map[string]func([]string) error{"user": user}) }

// Users that need no account.
const alice, bob = 54321, 54322

// user becomes a user, runs SQL on a URI, prints the outcome and keeps the connection.
func user(args []string) error {
	id, _ := strconv.Atoi(args[0])
	if err := errors.Join(syscall.Setgroups(nil), syscall.Setgid(id), syscall.Setuid(id)); err != nil {
		return err
	}
	conn, err := sqlite3.Open(args[1])
	if err == nil {
		err = conn.Exec(args[2])
	}
	fmt.Println(err)
	testproc.Hold()
	return conn.Close()
}

func as(t *testing.T, id int, uri, sql, want string) *testproc.Child {
	t.Helper()
	child := testproc.Start(t, testproc.Command("user", strconv.Itoa(id), uri, sql))
	child.Expect(want)
	return child
}

func umask(t *testing.T, mask int) {
	old := syscall.Umask(mask)
	t.Cleanup(func() { syscall.Umask(old) })
}

func newDatabase(t *testing.T, journal string, mode fs.FileMode) string {
	db := filepath.Join(testdb.Dir(t), "a.db")
	conn := open(t, db, "")
	testdb.Must(t, errors.Join(conn.Exec("PRAGMA journal_mode="+journal+"; CREATE TABLE t(x)"), conn.Close(), os.Chmod(db, mode)))
	return db
}

// alicesDatabase is in WAL mode, in a folder that everyone can write.
func alicesDatabase(t *testing.T) string {
	if os.Geteuid() != 0 {
		testproc.Skip(t, "needs root")
	}
	db := newDatabase(t, "wal", 0o644)
	dir := filepath.Dir(db)
	testdb.Must(t, errors.Join(os.Chmod(filepath.Dir(dir), 0o755), os.Chmod(dir, 0o777), os.Chown(db, alice, alice)))
	return db
}

func expectMode(t *testing.T, path string, want fs.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	testdb.Must(t, err)
	if info.Mode() != want {
		t.Errorf("%s is %v, want %v", filepath.Base(path), info.Mode(), want)
	}
}

// A watcher is the system's VFS, and looks at each file before it opens or could create it.
type watcher struct {
	engine.VFS
	before func(path string)
}

func (w watcher) OpenFilename(name *engine.Filename, flags engine.OpenFlag) (engine.File, engine.OpenFlag, error) {
	if name != nil {
		w.before(name.String())
	}
	return vfsutil.WrapOpenFilename(w.VFS, name, flags)
}

func TestCompanionsHaveTheDatabasesPermissionsFromTheStart(t *testing.T) {
	umask(t, 0o022)
	for _, mode := range []fs.FileMode{0o600, 0o640, 0o664} {
		engine.Register("watched", vfs.Wrap(watcher{engine.Find(""), func(path string) { expectMode(t, path, mode) }}))
		for journal, suffixes := range map[string][]string{"wal": {"-wal", "-shm"}, "delete": {"-journal"}} {
			db := newDatabase(t, journal, mode)
			testdb.Must(t, open(t, db, "vfs=watched").Exec("BEGIN; INSERT INTO t VALUES (1)"))
			for _, suffix := range append(suffixes, "-owner") {
				expectMode(t, db+suffix, mode)
			}
		}
	}
}

func TestCompanionsThatAreTooWideAreNarrowed(t *testing.T) {
	umask(t, 0o022)
	db := newDatabase(t, "wal", 0o600)
	testdb.Must(t, open(t, db, "").Exec("INSERT INTO t VALUES (1)"))
	testdb.Must(t, open(t, db, "vfs=ownerdb").Exec("INSERT INTO t VALUES (2)"))
	expectMode(t, db+"-wal", 0o600)
	expectMode(t, db+"-shm", 0o600)
}

func TestCopiesAreNoWiderThanTheirDatabaseOrTheUmask(t *testing.T) {
	for _, c := range []struct {
		mask       int
		mode, want fs.FileMode
	}{{0o022, 0o600, 0o600}, {0o022, 0o640, 0o640}, {0o022, 0o666, 0o644}, {0o077, 0o644, 0o600}} {
		umask(t, c.mask)
		db := newDatabase(t, "delete", c.mode)
		conn := open(t, db, "vfs=ownerdb")
		testdb.Must(t, conn.Exec(fmt.Sprintf("VACUUM INTO %s; ATTACH %s AS a", sqlite3.Quote(db+".vacuum"), sqlite3.Quote(db+".attach"))))
		testdb.Must(t, conn.Backup("main", uri(db+".backup", "vfs=ownerdb&_owner_guest=1")))
		for _, suffix := range []string{".vacuum", ".attach", ".backup"} {
			expectMode(t, db+suffix, c.want)
		}
	}
}

func TestRootsReadLeavesTheOwnerAbleToWrite(t *testing.T) {
	umask(t, 0o022)
	db := alicesDatabase(t)
	reader := open(t, db, "vfs=ownerdb&mode=ro")
	testdb.Must(t, reader.Exec("SELECT * FROM t"))
	for _, suffix := range []string{"-wal", "-shm"} {
		var st syscall.Stat_t
		if err := syscall.Stat(db+suffix, &st); err != nil || st.Uid != alice || st.Gid != alice {
			t.Errorf("%s belongs to %d:%d (%v)", suffix, st.Uid, st.Gid, err)
		}
	}
	as(t, alice, uri(db, "vfs=ownerdb"), "INSERT INTO t VALUES (1)", "<nil>")
}

func TestAnotherUsersReadLeavesTheOwnerAbleToWrite(t *testing.T) {
	umask(t, 0o022)
	db := alicesDatabase(t)
	as(t, bob, uri(db, "vfs=ownerdb&mode=ro"), "SELECT * FROM t", "sqlite3: attempt to write a readonly database")
	as(t, bob, uri(db, "vfs=ownerdb&immutable=1"), "SELECT * FROM t", "<nil>")
	as(t, alice, uri(db, "vfs=ownerdb"), "CREATE TABLE only_in_the_wal(x)", "<nil>")
	as(t, bob, uri(db, "vfs=ownerdb&mode=ro"), "SELECT * FROM only_in_the_wal", "<nil>")
}

// systemd-tmpfiles passes over a file on which it cannot take an exclusive flock.
func TestOpenFilesAreSafeFromTheSystemsCleaner(t *testing.T) {
	if osfile.MacOS {
		t.Skip("on macOS a flock would stand in the way of SQLite's own locks")
	}
	db := newDatabase(t, "wal", 0o644)
	conn := open(t, db, "vfs=ownerdb")
	testdb.Must(t, conn.Exec("SELECT * FROM t"))
	removable := func(path string) bool {
		f, err := os.Open(path)
		testdb.Must(t, err)
		defer f.Close()
		return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == nil
	}
	for _, suffix := range []string{"", "-wal", "-shm", "-owner"} {
		if removable(db + suffix) {
			t.Errorf("a.db%s could be removed", suffix)
		}
	}
	testdb.Must(t, conn.Close())
	if !removable(db) {
		t.Error("the closed database is still protected")
	}
}

func TestACommitToAMovedDatabaseFailsUnderAnyStack(t *testing.T) {
	engine.Register("xts-above", xts.Wrap(engine.Find(vfs.Name), nil))
	for _, query := range []string{"vfs=ownerdb", "vfs=xts-above&hexkey=" + strings.Repeat("0123", 8) + strings.Repeat("4567", 8)} {
		for _, journal := range []string{"wal", "delete"} {
			db := filepath.Join(testdb.Dir(t), "a.db")
			conn := open(t, db, query)
			testdb.Must(t, conn.Exec("PRAGMA journal_mode="+journal+"; CREATE TABLE t(x); BEGIN; INSERT INTO t VALUES (1)"))
			testdb.Must(t, os.Rename(db, db+".moved"))
			if err := conn.Exec("COMMIT"); !errors.Is(err, sqlite3.READONLY_DBMOVED) {
				t.Errorf("%s, %s: got %v", query, journal, err)
			}
			testdb.Must(t, os.Rename(db+".moved", db))
			rows, _, err := conn.Prepare("SELECT * FROM t")
			testdb.Must(t, err)
			if rows.Step() {
				t.Errorf("%s, %s: the refused commit took effect", query, journal)
			}
			testdb.Must(t, rows.Close())
		}
	}
}

func TestAnEmptyWALDoesNotSwitchTheJournalMode(t *testing.T) {
	db := newDatabase(t, "delete", 0o644)
	testdb.Must(t, os.WriteFile(db+"-wal", nil, 0o644))
	testdb.Must(t, open(t, db, "vfs=ownerdb").Exec("INSERT INTO t VALUES (1)"))
	if info, err := os.Stat(db + "-wal"); err != nil || info.Size() > 0 {
		t.Errorf("the insert went to the WAL (%v)", err)
	}
}

func TestADatabaseWithTheLongestNameCanBeRead(t *testing.T) {
	db := newDatabase(t, "delete", 0o644)
	long := filepath.Join(filepath.Dir(db), strings.Repeat("x", 255))
	testdb.Must(t, os.Rename(db, long))
	testdb.Must(t, open(t, long, "vfs=ownerdb").Exec("SELECT * FROM t"))
}

func TestAnExclusiveConnectionMakesNoIndexFile(t *testing.T) {
	db := newDatabase(t, "wal", 0o644)
	conn := open(t, db, "vfs=ownerdb&_owner_guest=1")
	testdb.Must(t, errors.Join(conn.Exec("PRAGMA locking_mode=exclusive; INSERT INTO t VALUES (1)"), conn.Close()))
	if files := testdb.Files(t, filepath.Dir(db)); len(files) != 1 {
		t.Errorf("got %v", files)
	}
}

func TestABusyDatabaseIsMappedUntilItClosesUnlessItIsEncrypted(t *testing.T) {
	var tmp unix.Statfs_t
	if testdb.Must(t, unix.Statfs(os.TempDir(), &tmp)); !slices.Contains([]uint32{unix.EXT4_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC}, uint32(tmp.Type)) {
		t.Skip("the temporary folder's file system may not be one that is mapped")
	}
	engine.Register("over-adiantum", vfs.Wrap(engine.Find("adiantum")))
	for keys, want := range map[string]int{"vfs=ownerdb": 2, "vfs=over-adiantum&hexkey=" + strings.Repeat("ab", 32): 0} {
		db := filepath.Join(testdb.Dir(t), "a.db")
		mappings := func() int {
			maps, err := os.ReadFile("/proc/self/maps")
			testdb.Must(t, err)
			return strings.Count(string(maps), db+"\n") + strings.Count(string(maps), db+"-wal")
		}
		conn := open(t, db, keys+"&_pragma=journal_mode(wal)&_pragma=cache_size(10)")
		const fill = "INSERT INTO t SELECT randomblob(3000) FROM generate_series(1, 400);"
		testdb.Must(t, conn.Exec("CREATE TABLE t(a);"+fill+"PRAGMA wal_checkpoint(truncate);"+fill+"SELECT max(a) FROM t"))
		check, _, err := conn.Prepare("PRAGMA integrity_check")
		testdb.Must(t, err)
		if !check.Step() || check.ColumnText(0) != "ok" || mappings() != want {
			t.Errorf("%s: got %q and %v, with %d mappings", keys, check.ColumnText(0), check.Err(), mappings())
		}
		testdb.Must(t, errors.Join(check.Close(), conn.Close()))
		if mappings() != 0 {
			t.Errorf("%s: a mapping keeps the database open", keys)
		}
	}
}
