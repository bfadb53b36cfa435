package vfs_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/util/vfsutil"
	engine "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// The VFS stands between SQLite and its WAL. A transaction that outgrows the cache is the hard case: it writes
// frames again in place, and then mends their headers.
func TestEveryCommitIsWholeInTheWAL(t *testing.T) {
	for _, keys := range []string{"", "&psow=0&_pragma=synchronous(full)", "&_pragma=locking_mode(exclusive)", "&_pragma=page_size(512)"} {
		dir := testdb.Dir(t)
		db := filepath.Join(dir, "a.db")
		conn := open(t, db, "vfs=ownerdb"+keys)
		testdb.Must(t, conn.Exec("PRAGMA journal_mode=wal; PRAGMA wal_autocheckpoint=0; PRAGMA cache_size=10; CREATE TABLE t(n, pad)"))
		for _, step := range []struct {
			sql string
			sum int
		}{
			{"INSERT INTO t SELECT 1, zeroblob(400) FROM generate_series(1, 500)", 500},
			{"BEGIN; UPDATE t SET n = 2; UPDATE t SET n = 3; COMMIT", 1500},
			{"BEGIN; UPDATE t SET n = 4; ROLLBACK; INSERT INTO t VALUES (1, 0)", 1501},
		} {
			testdb.Must(t, conn.Exec(step.sql))
			crashed := filepath.Join(testdb.Dir(t), "a.db")
			for _, suffix := range []string{"", "-wal"} {
				data, err := os.ReadFile(db + suffix)
				testdb.Must(t, err)
				testdb.Must(t, os.WriteFile(crashed+suffix, data, 0o600))
			}
			sum, _, err := open(t, crashed, "").Prepare("SELECT sum(n) FROM t")
			testdb.Must(t, err)
			if !sum.Step() || sum.ColumnInt(0) != step.sum {
				t.Errorf("%s: after %s, a crash leaves %d (%v)", keys, step.sql, sum.ColumnInt(0), sum.Err())
			}
			testdb.Must(t, sum.Close())
		}
	}
}

func TestASparedWALIsCutBackTheNextTime(t *testing.T) {
	db := filepath.Join(testdb.Dir(t), "a.db")
	conn := open(t, db, "vfs=ownerdb")
	testdb.Must(t, conn.Exec("PRAGMA journal_mode=wal; PRAGMA journal_size_limit=100000; CREATE TABLE t(a)"))
	file, err := conn.FileControl("main", sqlite3.FCNTL_FILE_POINTER)
	testdb.Must(t, err)
	sparing, _ := vfsutil.UnwrapFile[interface {
		engine.File
		SpareWAL(cut, longest int64)
	}](file.(engine.File))
	for _, c := range []struct {
		spare, longest int64
		cut            bool
	}{{100000, 2e6, false}, {0, 0, true}, {8 << 20, 2e6, true}, {100000, 5e5, true}} {
		if c.spare > 0 {
			sparing.SpareWAL(c.spare, c.longest)
		}
		testdb.Must(t, conn.Exec("INSERT INTO t VALUES (zeroblob(1000000)); PRAGMA wal_checkpoint; INSERT INTO t VALUES (1)"))
		info, err := os.Stat(db + "-wal")
		testdb.Must(t, err)
		if cut := info.Size() == 100000; cut != c.cut {
			t.Errorf("%+v leaves %d bytes", c, info.Size())
		}
	}
}
