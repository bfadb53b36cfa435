//go:build unix

package ownerdb_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

func expectMoved(t *testing.T, err error, path string) {
	t.Helper()
	e, ok := errors.AsType[*ownerdb.MovedError](err)
	if !ok || filepath.Base(e.Path) != filepath.Base(path) || !errors.Is(err, sqlite3.READONLY_DBMOVED) {
		t.Errorf("got %v, want that %s has moved", err, path)
	}
}

func glob(pattern string) []string { return must(filepath.Glob(pattern)) }

var journals = []string{
	"_journal=wal", "_journal=delete", "_journal=truncate", "_journal=memory", "_journal=off",
	"_journal=wal&_locking=exclusive", "_journal=delete&_locking=exclusive", "_journal=off&_locking=exclusive",
	"_journal=wal&vfs=adiantum&hexkey=" + hexKey,
}

func TestACommitToADatabaseThatIsGoneFails(t *testing.T) {
	for how, lose := range map[string]func(path string) error{
		"rm": func(path string) (err error) {
			for _, file := range glob(path + "*") {
				err = errors.Join(err, os.Remove(file))
			}
			return err
		},
		"mv":        func(path string) error { return os.Rename(path, path+".moved") },
		"rm folder": func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		for _, keys := range journals {
			t.Run(how+" "+keys[:min(len(keys), 30)], func(t *testing.T) {
				path := tempPath(t)
				db := must(ownerdb.Open(path+"?_sync=off&"+keys, ownerdb.Options{}))
				held := must(db.Conn(t.Context()))
				exec(t, held, "CREATE TABLE t(a); BEGIN; INSERT INTO t VALUES (zeroblob(3000000))") // more than the cache
				check(t, lose(path))
				expectMoved(t, errorOf(held.ExecContext(t.Context(), "COMMIT")), path)
				for range 3 {
					if _, err := held.ExecContext(t.Context(), "INSERT INTO t VALUES (1)"); err == nil {
						t.Error("a later insert succeeded")
					}
				}
				check(t, held.Close())
				expectMoved(t, errorOf(db.Exec("INSERT INTO t VALUES (1)")), path) // on a new connection
				if _, err := os.Stat(path); err == nil {
					t.Error("the pool has created its database again")
				}
				if err := db.Close(); len(glob(path+"-wal")) > 0 {
					expectMoved(t, err, path)
				} else {
					check(t, err)
				}
			})
		}
	}
}

func TestAPoolGoesOnWhenItsDatabaseIsPutBack(t *testing.T) {
	for _, keys := range journals[:2] {
		path := newTable(t)
		db := single(t, path+"?"+keys)
		exec(t, db, "INSERT INTO t VALUES ('before')")
		check(t, os.Rename(path, path+".moved"))
		expectMoved(t, errorOf(db.Exec("INSERT INTO t VALUES ('refused')")), path)
		expectMoved(t, db.Ping(), path)
		check(t, os.Rename(path+".moved", path))
		expect(t, db, "before; after", "INSERT INTO t VALUES ('after'); SELECT a FROM t")
	}
}

// refresh renames a database into place whose table has the one row "new".
func refresh(t *testing.T, path, keys string) {
	fresh := newTable(t)
	db := single(t, fresh+"?"+keys)
	exec(t, db, "INSERT INTO t VALUES ('new')")
	check(t, db.Close())
	check(t, os.Rename(fresh, path))
}

func TestAPoolFollowsADatabaseThatIsRenamedIntoPlace(t *testing.T) {
	for _, keys := range journals[:3] {
		for _, first := range []string{"commit", "connect", "close"} {
			t.Run(keys+" "+first, func(t *testing.T) {
				path := newTable(t)
				db := open(t, path+"?"+keys, ownerdb.Options{Singleton: true})
				old := must(db.Conn(t.Context()))
				exec(t, db, "INSERT INTO t VALUES ('old')") // leaves an idle connection too
				idle := must(db.Conn(t.Context()))
				refresh(t, path, keys)
				switch first {
				case "commit":
					expectMoved(t, errorOf(old.ExecContext(t.Context(), "INSERT INTO t VALUES ('refused')")), path)
					check(t, errors.Join(old.Close(), idle.Close()))
				case "connect":
					expect(t, db, "new", "SELECT a FROM t")
					check(t, idle.Close())
				case "close":
					check(t, db.Close())
					db = single(t, path)
				}
				for range 3 {
					expect(t, db, "new", "SELECT a FROM t")
				}
				exec(t, db, "INSERT INTO t VALUES ('newer')")
				check(t, db.Close())
				expect(t, single(t, path), "new ok; newer ok", "SELECT * FROM t, pragma_integrity_check")
				if left := glob(path + "*stale*"); (len(left) == 1) != (keys == "_journal=wal") {
					t.Errorf("kept: %v", left)
				}
			})
		}
	}
}

func TestTheWALOfADatabaseThatMadeWayIsKept(t *testing.T) {
	path := newTable(t)
	db := single(t, path+"?_journal=wal")
	exec(t, db, "INSERT INTO t VALUES ('old')")
	check(t, os.Rename(path, path+".old"))
	refresh(t, path, "")
	check(t, db.Close())
	expect(t, single(t, path), "new", "SELECT a FROM t")
	expectKept(t, path, path+".old", "old")
}

func TestAnOldConnectionLeavesTheNewDatabasesJournalAlone(t *testing.T) {
	path := newTable(t)
	old := must(single(t, path).Conn(t.Context()))
	refresh(t, path, "")
	tx := must(single(t, path+"?_sync=off").Begin())
	exec(t, tx, "INSERT INTO t VALUES ('newer')")
	expectMoved(t, errorOf(old.ExecContext(t.Context(), "SELECT * FROM t")), path)
	check(t, errorOf(os.Stat(path+"-journal")))
	check(t, tx.Commit())
}

func TestAnAttachedDatabaseThatIsGoneIsNamed(t *testing.T) {
	db, other := single(t, tempPath(t)), tempPath(t)+".other"
	exec(t, db, "ATTACH ? AS other; PRAGMA other.journal_mode=wal; CREATE TABLE other.t(a)", other)
	check(t, os.Remove(other))
	expectMoved(t, errorOf(db.Exec("INSERT INTO t VALUES (1)")), other)
}

func TestABackupIsAsPrivateAsItsDatabase(t *testing.T) {
	path, backup := newTable(t), tempPath(t)
	check(t, os.Chmod(path, 0o600))
	check(t, single(t, path).Backup(t.Context(), backup))
	if mode := must(os.Stat(backup)).Mode(); mode != 0o600 {
		t.Errorf("the backup is %v", mode)
	}
}
