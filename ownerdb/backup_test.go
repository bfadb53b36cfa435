package ownerdb_test

import (
	"os"
	"testing"

	"github.com/ownerdb/ownerdb/ownerdb"
)

func TestRestoreKeepsTheJournalMode(t *testing.T) {
	for _, from := range []string{"wal", "delete"} {
		for _, to := range []string{"wal", "delete", "truncate"} {
			backup := tempPath(t)
			source := single(t, newTable(t)+"?_journal="+from)
			exec(t, source, "INSERT INTO t VALUES (1)")
			check(t, source.Backup(t.Context(), backup))
			db := open(t, tempPath(t)+"?_journal="+to, ownerdb.Options{})
			check(t, db.Restore(t.Context(), backup))
			expect(t, must(db.Conn(t.Context())), "1 "+to, "SELECT * FROM t, pragma_journal_mode")
			expect(t, db, "1 "+to, "SELECT * FROM t, pragma_journal_mode") // on a new connection
		}
	}
}

func TestABackupNeverTakesTheNameOfACompanion(t *testing.T) {
	path := newTable(t)
	for _, suffix := range []string{"-journal", "-wal", "-shm", "-owner"} {
		expectError(t, single(t, path).Backup(t.Context(), path+suffix), "part of the database")
	}
}

func TestACopyThatFailsSaysWhy(t *testing.T) {
	small := tempPath(t)
	exec(t, single(t, small+"?_pragma=page_size(1024)"), "CREATE TABLE t(a)")
	db := single(t, newTable(t)+"?_journal=wal")
	expectError(t, db.Restore(t.Context(), small), "page size")

	junk := tempPath(t) + ".junk"
	check(t, os.WriteFile(junk, make([]byte, 4096), 0o600))
	expectError(t, db.Restore(t.Context(), junk), "app.db.junk")

	held := must(db.Conn(t.Context()))
	exec(t, held, "BEGIN IMMEDIATE")
	expectError(t, held.Raw(func(c any) error { return c.(ownerdb.Conn).Backup(t.Context(), tempPath(t)) }), "own write transaction")
}
