package ownerdb_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/ncruces/go-sqlite3/util/vfsutil"
	sqlitevfs "github.com/ncruces/go-sqlite3/vfs"

	"github.com/ownerdb/ownerdb/ownerdb"
)

func TestMemoryWorksInEveryJournalMode(t *testing.T) {
	for _, mode := range []string{"wal", "delete", "truncate", "persist", "memory"} {
		for _, locking := range []string{"normal", "exclusive"} {
			db := single(t, ":memory:?_journal="+mode+"&_locking="+locking)
			exec(t, db, "CREATE TABLE t(a); INSERT INTO t VALUES (1); BEGIN; UPDATE t SET a = zeroblob(5000000); ROLLBACK")
			expect(t, db, "1 ok; 2 ok", "INSERT INTO t VALUES (2); VACUUM; SELECT * FROM t, pragma_integrity_check")
		}
	}
}

func TestMemoryCommitsToTwoAttachedFiles(t *testing.T) {
	a, b, db := newTable(t), newTable(t), single(t, ":memory:")
	exec(t, db, "ATTACH ? AS a; ATTACH ? AS b", a, b)
	exec(t, db, "BEGIN; INSERT INTO a.t VALUES (1); INSERT INTO b.t VALUES (2); COMMIT")
	expect(t, db, "1 2", "SELECT * FROM a.t, b.t")
}

// beforeCommit is a VFS that calls a function as each commit to one of its databases is about to be synced.
type beforeCommit struct {
	sqlitevfs.VFS
	call func()
}

func (v beforeCommit) OpenFilename(name *sqlitevfs.Filename, flags sqlitevfs.OpenFlag) (sqlitevfs.File, sqlitevfs.OpenFlag, error) {
	f, flags, err := vfsutil.WrapOpenFilename(v.VFS, name, flags)
	return committingFile{f, v.call}, flags, err
}

type committingFile struct {
	sqlitevfs.File
	call func()
}

func (f committingFile) SyncSuper(string) error {
	f.call()
	return nil
}

// The copy is what a crash would leave: the first file is written, and the commit waits for the second.
func TestACrashInACommitBesideMemoryIsRolledBack(t *testing.T) {
	a, b, crashed, db := newTable(t), newTable(t), tempPath(t), single(t, ":memory:")
	sqlitevfs.Register("second", beforeCommit{sqlitevfs.Find(""), func() {
		for _, suffix := range []string{"", "-journal"} {
			check(t, os.WriteFile(crashed+suffix, must(os.ReadFile(a+suffix)), 0o600))
		}
	}})
	exec(t, db, "ATTACH ? AS a; ATTACH ? AS b", a, "file:"+filepath.ToSlash(b)+"?vfs=second")
	exec(t, db, "BEGIN; INSERT INTO a.t VALUES (1); INSERT INTO b.t VALUES (2); COMMIT")
	expect(t, single(t, crashed), "0", "SELECT count(*) FROM t")
}

func TestMemoryReadersKeepTheirSnapshotWhileMemoryIsReused(t *testing.T) {
	db := open(t, ":memory:?_cache_size=1", ownerdb.Options{})
	exec(t, db, "CREATE TABLE t(n, pad); INSERT INTO t SELECT 0, zeroblob(3000) FROM generate_series(1, 8)")
	var wg sync.WaitGroup
	wg.Go(func() {
		for range 1000 {
			if _, err := db.Exec("UPDATE t SET n = n + 1"); err != nil {
				t.Error(err)
			}
		}
	})
	for range 1000 {
		expect(t, db, "8 1", "SELECT count(*), count(DISTINCT n) FROM t")
	}
	wg.Wait()
	tx := must(db.Begin())
	expect(t, tx, "1000", "SELECT n FROM t LIMIT 1")
	for range 3 {
		exec(t, db, "UPDATE t SET n = n + 1")
	}
	expect(t, tx, "1000", "SELECT DISTINCT n FROM t")
}
