//go:build unix

package ownerdb_test

import (
	"fmt"
	"os"
	osexec "os/exec"
	"sync"
	"testing"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb"
)

func init() { parts["inserter"] = inserter }

// inserter commits a row and waits to be killed.
func inserter(args []string) error {
	db, err := ownerdb.Open(args[0], ownerdb.Options{})
	if err != nil {
		return err
	}
	fmt.Println(errorOf(db.Exec("INSERT INTO t VALUES ('committed')")))
	testproc.Hold()
	return db.Close()
}

// withOldRow returns a pool whose row "old" is only in its WAL. The caller closes it.
func withOldRow(t *testing.T) (db *ownerdb.DB, path string) {
	path = newTable(t)
	db = must(ownerdb.Open(path+"?_journal=wal", ownerdb.Options{}))
	exec(t, db, "INSERT INTO t VALUES ('old')")
	return db, path
}

// expectKept gives the one WAL that was set aside at path to the database at owner, and reads that.
func expectKept(t *testing.T, path, owner, want string) {
	t.Helper()
	kept := glob(path + "-wal.stale-*")
	if len(kept) != 1 {
		t.Fatalf("got %v", glob(path+"*"))
	}
	check(t, os.Rename(kept[0], owner+"-wal"))
	expect(t, single(t, owner), want, "SELECT a FROM t")
}

func TestAnOldPoolLeavesTheNewDatabasesWALAlone(t *testing.T) {
	old, path := withOldRow(t)
	exec(t, old, "PRAGMA wal_checkpoint(truncate)")
	refresh(t, path, "_journal=wal")
	child := testproc.Start(t, testproc.Command("inserter", path))
	child.Expect("<nil>")
	child.Kill()
	check(t, old.Close())
	expect(t, single(t, path), "new; committed", "SELECT a FROM t")
}

func TestOtherPoolsNeverMeetTheOldWAL(t *testing.T) {
	for _, keys := range journals[:2] {
		old, path := withOldRow(t)
		refresh(t, path, keys)
		var wg sync.WaitGroup
		for range 6 {
			wg.Go(func() {
				db, err := ownerdb.Open(path, ownerdb.Options{})
				if err == nil {
					t.Cleanup(func() { check(t, db.Close()) })
					_, err = db.Exec("INSERT INTO t SELECT 'newer' FROM t WHERE a = 'new'")
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		check(t, old.Close())
		expect(t, single(t, path), "new 1; newer 6", "SELECT a, count(*) FROM t GROUP BY a")
	}
}

func TestTheWALOfADatabaseWithoutANameIsKept(t *testing.T) {
	db, path := withOldRow(t)
	check(t, os.WriteFile(path+".copy", must(os.ReadFile(path)), 0o600))
	check(t, os.Rename(path+".copy", path))
	check(t, db.Close())
	expectKept(t, path, path, "old")
}

func TestANewDatabaseThatItsBuilderHasOpenNeverMeetsTheOldWAL(t *testing.T) {
	db, path := withOldRow(t)
	fresh := newTable(t)
	builder := single(t, fresh+"?_journal=wal")
	exec(t, builder, "INSERT INTO t VALUES ('new'); PRAGMA wal_checkpoint(truncate)")
	check(t, os.Rename(fresh, path))
	expectMoved(t, errorOf(db.Exec("INSERT INTO t VALUES ('refused')")), path)
	expect(t, db, "new", "SELECT a FROM t")
	check(t, builder.Close())
	check(t, db.Close())
	expect(t, single(t, path), "new", "SELECT a FROM t")
}

func TestAnOldTransactionLeavesTheNewJournalAlone(t *testing.T) {
	for _, commit := range []bool{true, false} {
		path := newTable(t)
		db := open(t, path+"?"+patient, ownerdb.Options{})
		old := must(db.Begin())
		exec(t, old, "INSERT INTO t VALUES ('old')")
		refresh(t, path, "")
		tx := must(db.Begin())
		exec(t, tx, "INSERT INTO t VALUES ('newer')")
		if commit {
			expectMoved(t, old.Commit(), path)
		} else {
			check(t, old.Rollback())
		}
		check(t, errorOf(os.Stat(path+"-journal")))
		check(t, tx.Commit())
		expect(t, db, "new; newer", "SELECT a FROM t")
	}
}

func TestAnOldConnectionNeverDeletesTheNewWAL(t *testing.T) {
	for keys, query := range map[string]string{"": "SELECT * FROM sqlite_schema", "_journal=wal": "PRAGMA journal_mode=delete"} {
		path := tempPath(t)
		old := single(t, path+"?"+keys) // without keys, the file stays empty
		refresh(t, path, "_journal=wal")
		exec(t, single(t, path), "INSERT INTO t VALUES ('newer')")
		expectMoved(t, errorOf(old.Exec(query)), path)
		expect(t, single(t, path), "new; newer", "SELECT a FROM t")
	}
}

func TestTheWALOfAMovedDatabaseOutlastsTheNextDatabase(t *testing.T) {
	for _, closed := range []bool{true, false} {
		for _, renamed := range []bool{true, false} {
			t.Run(fmt.Sprint("closed ", closed, " renamed ", renamed), func(t *testing.T) {
				db, path := withOldRow(t)
				check(t, os.Rename(path, path+".moved"))
				expectMoved(t, errorOf(db.Exec("INSERT INTO t VALUES ('refused')")), path)
				if closed {
					expectMoved(t, db.Close(), path)
				}
				if renamed {
					refresh(t, path, "")
				} else {
					exec(t, single(t, path+"?_journal=wal"), "CREATE TABLE t(a); INSERT INTO t VALUES ('new')")
				}
				expect(t, single(t, path), "new", "SELECT a FROM t")
				if !closed {
					check(t, db.Close())
				}
				expectKept(t, path, path+".moved", "old")
			})
		}
	}
}

func TestADatabaseThatIsPutBackAfterTheCloseHasItsWAL(t *testing.T) {
	db, path := withOldRow(t)
	check(t, os.Rename(path, path+".moved"))
	expectMoved(t, db.Close(), path)
	check(t, os.Rename(path+".moved", path))
	expect(t, single(t, path), "old", "SELECT a FROM t")
}

func TestANewPoolStartsAfreshBesideOneWhoseDatabaseWasRemoved(t *testing.T) {
	for _, suffixes := range [][]string{{""}, {"", "-wal"}} {
		old, path := withOldRow(t)
		exec(t, old, "CREATE TABLE u(a)") // so that the old index has the first page
		for _, suffix := range suffixes {
			check(t, os.Remove(path+suffix))
		}
		db := single(t, path+"?_journal=wal")
		exec(t, db, "CREATE TABLE t(a); INSERT INTO t VALUES ('new')")
		check(t, old.Close())
		expect(t, single(t, path), "new", "SELECT a FROM t")
	}
}

func TestNoCommitGoesToAWALThatWasSetAside(t *testing.T) {
	db, path := withOldRow(t)
	check(t, os.Rename(path, path+".moved"))
	check(t, single(t, path).Close())
	check(t, os.Rename(path+".moved", path))
	expectMoved(t, errorOf(db.Exec("INSERT INTO t VALUES ('refused')")), path)
	check(t, db.Close())
}

func TestABackupCopiesTheDatabaseThatHasTheName(t *testing.T) {
	path, backup := newTable(t), tempPath(t)
	db := single(t, path)
	refresh(t, path, "")
	check(t, db.Backup(t.Context(), backup))
	expect(t, single(t, backup), "new", "SELECT a FROM t")
}

// shell starts the sqlite3 shell, which knows nothing of ownerdb, and leaves it open after it has run sql.
func shell(t *testing.T, path, sql string) *testproc.Child {
	testproc.Need(t, "sqlite3")
	child := testproc.Start(t, osexec.Command("sqlite3", path))
	child.Send(sql + "; SELECT 'done';")
	child.Expect("done")
	return child
}

func TestAWALThatAnotherProgramHasTakenOverStays(t *testing.T) {
	old, path := withOldRow(t)
	exec(t, old, "PRAGMA wal_checkpoint(truncate)")
	refresh(t, path, "_journal=wal")
	shell(t, path, "INSERT INTO t VALUES ('shell')")
	expectError(t, errorOf(ownerdb.Open(path, ownerdb.Options{})), "is in the way")
	check(t, old.Close())
	expect(t, single(t, path), "new; shell", "SELECT a FROM t")
}
