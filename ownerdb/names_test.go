package ownerdb_test

import (
	"bytes"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/ncruces/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/vfs/adiantum"
	_ "github.com/ncruces/go-sqlite3/vfs/memdb"

	"github.com/ownerdb/ownerdb/ownerdb"
)

func TestDefaults(t *testing.T) {
	db := single(t, tempPath(t))
	expect(t, db, "0 5000 1 delete text", `SELECT *, "text" FROM pragma_foreign_keys, pragma_busy_timeout, pragma_trusted_schema, pragma_journal_mode`)

	expect(t, db, "2", "PRAGMA synchronous")
	expect(t, single(t, tempPath(t)+"?_journal=wal"), "1", "PRAGMA synchronous")

	exec(t, db, `CREATE TABLE parent(id INTEGER PRIMARY KEY); CREATE TABLE child(p REFERENCES parent ON DELETE CASCADE);
		INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);
		CREATE TABLE copy(id INTEGER PRIMARY KEY, name); INSERT INTO copy(id) SELECT id FROM parent;
		DROP TABLE parent; ALTER TABLE copy RENAME TO parent`)
	expect(t, db, "1", "SELECT count(*) FROM child")
}

func TestKeysAreHonoured(t *testing.T) {
	for _, c := range []struct{ keys, query, want string }{
		{"_vacuum=Incremental&_journal=WAL", "SELECT * FROM pragma_auto_vacuum, pragma_journal_mode", "2 wal"},
		{"_pragma=journal_mode(wal)&_pragma=page_size%3D512", "SELECT * FROM pragma_page_size, pragma_journal_mode", "512 wal"},
		{"_timeout=123", "PRAGMA busy_timeout", "123"},
		{"_pragma=busy_timeout(7)", "PRAGMA busy_timeout", "7"},
		{"_cache_size=-99", "PRAGMA cache_size", "-99"},
		{"_cslike=YES", "SELECT 'a' LIKE 'A'", "0"},
		{"_fk=True", "PRAGMA foreign_keys", "1"},
		{"_ignore_check_constraints=on", "PRAGMA ignore_check_constraints", "1"},
		{"_locking=Exclusive", "PRAGMA locking_mode", "exclusive"},
		{"_query_only=1&_journal=wal", "CREATE TABLE t(a)", "error: attempt to write a readonly database"},
		{"_rt=1", "PRAGMA recursive_triggers", "1"},
		{"_secure_delete=FAST", "PRAGMA secure_delete", "2"},
		{"_sync=extra", "PRAGMA synchronous", "3"},
		{"_writable_schema=1", "PRAGMA writable_schema", "1"},
		{"_dqs=F", `SELECT "a"`, `error: no such column: "a" - should this be a string literal in single-quotes?`},
		{"_defensive=1", "CREATE VIRTUAL TABLE f USING fts5(a); DELETE FROM f_data", "error: table f_data may not be modified"},
		{"_mutex=NO&_error_rc=1&cache=SHARED&_stmt_cache_size=0", "SELECT 1", "1"},
	} {
		for _, scheme := range []string{"", "file:"} {
			expect(t, single(t, scheme+tempPath(t)+"?"+c.keys), c.want, c.query)
		}
	}
}

func TestBadNamesCreateNothing(t *testing.T) {
	dir := t.TempDir()
	for keys, want := range map[string]string{
		"_nonsense=1":          "_nonsense",
		"_owner_lifetme=14d":   "_owner_lifetme",
		"_owner_lifetime=soon": "soon",
		"vfs=nowhere":          "nowhere",
	} {
		expectError(t, errorOf(sql.Open("ownerdb", filepath.Join(dir, "app.db?"+keys))), want)
	}
	path := filepath.Join(dir, "app.db")
	expectError(t, errorOf(ownerdb.Open(path+"?mode=RO", ownerdb.Options{})), "unable to open")
	expectError(t, errorOf(ownerdb.Open(path+"?_owner=a", ownerdb.Options{Label: "b"})), "_owner")
	expectError(t, errorOf(ownerdb.Open(path, ownerdb.Options{ReadyWithin: -1})), "ReadyWithin")
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	expectError(t, errorOf(ownerdb.Open(path+"?_pragma=foreign_key(1)", ownerdb.Options{})), "foreign_key")
}

func TestOddFileNames(t *testing.T) {
	names := []string{"a b.db", "a#b.db", "100%.db", "a%20b.db", "a+b&c=d.db", "données 日本.db"}
	if runtime.GOOS != "windows" {
		names = append(names, "a\nb.db")
	}
	for _, name := range names {
		path := filepath.Join(t.TempDir(), name)
		exec(t, single(t, path+"?_fk=1"), "CREATE TABLE t(a); INSERT INTO t VALUES (7)")
		expect(t, single(t, "file:"+url.PathEscape(path)+"?mode=ro"), "7", "SELECT a FROM t")
		check(t, errorOf(os.Stat(path)))
		check(t, errorOf(os.Stat(path+"-owner")))
	}
}

func TestPoolStaysOnItsFileWhenTheDirectoryChanges(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	t.Chdir(first)
	db := open(t, "app.db", ownerdb.Options{})
	db.SetMaxIdleConns(0)
	exec(t, db, "CREATE TABLE t(a)")
	t.Chdir(second)
	expect(t, db, "0", "SELECT count(*) FROM t")
}

func TestMemory(t *testing.T) {
	t.Chdir(t.TempDir())
	const apart = "error: no such table: t"
	for _, c := range []struct{ name, samePool, otherPool string }{
		{"", apart, apart},
		{":memory:", "1", apart},
		{"file:m?mode=memory", "1", apart},
		{"file::memory:?cache=shared", "1", "1"},
		{"file:m?mode=memory&cache=shared", "1", "1"},
		{"n?mode=MEMORY&cache=Shared&_journal=wal", "1", "1"},
		{"file:/m?vfs=memdb", "1", "1"},
	} {
		db := open(t, c.name, ownerdb.Options{})
		held := must(db.Conn(t.Context()))
		exec(t, held, "CREATE TABLE t(a); INSERT INTO t VALUES (1)")
		expect(t, db, c.samePool, "SELECT a FROM t")
		expect(t, single(t, c.name), c.otherPool, "SELECT a FROM t")
	}
	if left := must(os.ReadDir(".")); len(left) > 0 {
		t.Errorf("on disk: %v", left)
	}
}

func TestSharedMemory(t *testing.T) {
	const name = "file:shared?mode=memory&cache=shared&_timeout=0"
	db := open(t, name, ownerdb.Options{})
	exec(t, db, "CREATE TABLE a(n); CREATE TABLE b(n); INSERT INTO a VALUES (1), (2)")
	rows := must(db.Query("SELECT n FROM a"))
	for rows.Next() {
		exec(t, db, "INSERT INTO b VALUES (zeroblob(3000000))")
	}
	check(t, rows.Err())

	tx := must(db.Begin())
	exec(t, tx, "DELETE FROM b; INSERT INTO a VALUES (zeroblob(9000000))")
	expect(t, db, "2 2", "SELECT (SELECT count(*) FROM a), count(*) FROM b")
	if err := errorOf(db.Exec("DELETE FROM a")); !errors.Is(err, sqlite3.BUSY) {
		t.Errorf("a second writer got %v", err)
	}
	check(t, tx.Rollback())

	stale := must(db.Begin())
	expect(t, stale, "2", "SELECT count(*) FROM a")
	exec(t, db, "DELETE FROM b; VACUUM")
	if err := errorOf(stale.Exec("DELETE FROM a")); !errors.Is(err, sqlite3.BUSY) {
		t.Errorf("a write on an old snapshot got %v", err)
	}
	check(t, stale.Rollback())
	expect(t, db, "ok", "PRAGMA integrity_check")

	path := tempPath(t)
	exec(t, db, "VACUUM INTO ?", path)
	expect(t, single(t, path), "1; 2", "SELECT n FROM a")
	check(t, db.Close())
	expect(t, single(t, name), "error: no such table: a", "SELECT n FROM a")
}

func TestSharedMemoryLosesNoConcurrentWrite(t *testing.T) {
	db := open(t, "file:counter?mode=memory&cache=shared&_timeout=600000", ownerdb.Options{})
	held := must(db.Conn(t.Context())) // keeps the database
	exec(t, held, "CREATE TABLE t(n); INSERT INTO t VALUES (0)")
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 200 {
				if _, err := db.Exec("UPDATE t SET n = n + 1"); err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	expect(t, held, "800", "SELECT n FROM t")
}

func TestAnotherVFSIsWrapped(t *testing.T) {
	path := tempPath(t)
	db := open(t, path+"?vfs=adiantum&_journal=wal&_pragma=hexkey('"+hexKey+"')", ownerdb.Options{Singleton: true})
	exec(t, db, "CREATE TABLE confidential(a)")
	expect(t, db, "wal", "PRAGMA journal_mode")
	expectHeld(t, path, true)

	backup := tempPath(t)
	expectError(t, db.Backup(t.Context(), backup), "vfs")
	check(t, db.Backup(t.Context(), backup+"?vfs=adiantum&hexkey="+hexKey))
	check(t, db.Close())
	for _, file := range []string{path, backup} {
		if bytes.Contains(must(os.ReadFile(file)), []byte("confidential")) {
			t.Errorf("%s is not encrypted", file)
		}
		expect(t, single(t, file+"?vfs=adiantum&hexkey="+hexKey), "0", "SELECT count(*) FROM confidential")
	}
}

const hexKey = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"

func TestATimeWhoseOffsetHasSecondsKeepsItsInstant(t *testing.T) {
	for _, keys := range []string{"", "_time_format=string_no_monotonic", "_timefmt=auto", "_timefmt=rfc3339", "_timezone=Africa/Monrovia"} {
		db := single(t, ":memory:?"+keys)
		for _, offset := range []int{19*60 + 32, -44*60 - 30} {
			var got time.Time
			want := time.Date(1930, 5, 1, 0, 0, 0, 0, time.FixedZone("LMT", offset))
			check(t, db.QueryRow("CREATE TABLE IF NOT EXISTS t(a DATE); DELETE FROM t; INSERT INTO t VALUES (?); SELECT a FROM t", want).Scan(&got))
			if !got.Equal(want) {
				t.Errorf("%s: got %v, want %v", keys, got, want)
			}
		}
	}
}

func TestTimeKeys(t *testing.T) {
	when := time.Date(2024, 5, 6, 7, 8, 9, 120000000, time.FixedZone("CET", 3600))
	const exact, utc = "2024-05-06 07:08:09.12 +0100 +0100", "2024-05-06 06:08:09.12 +0000 UTC"
	for keys, want := range map[string]string{
		"":                                 "2024-05-06 07:08:09.12+01:00 " + exact,
		"_time_format=SQLite":              "2024-05-06 07:08:09.12+01:00 " + exact,
		"_loc=asia/tokyo":                  "2024-05-06 07:08:09.12+01:00 2024-05-06 15:08:09.12 +0900 JST",
		"_time_format=string_no_monotonic": "2024-05-06 07:08:09.12 +0100 CET " + exact,
		"_timezone=Asia/Tokyo&_time_format=datetime": "2024-05-06 15:08:09 2024-05-06 15:08:09 +0900 JST",
		"_time_integer_format=unix_micro":            "1714975689120000 " + utc,
		"_time_integer_format=unix&_inttotime=0":     "1714975689 1714975689",
		"_timefmt=RFC3339&_loc=utc":                  "2024-05-06T07:08:09.12+01:00 " + utc,
		"_timefmt=sqlite":                            "2024-05-06 06:08:09 2024-05-06 06:08:09 +0000 UTC",
		"_timefmt=unixepoch_nano":                    "1714975689120000000 " + utc,
		"_timefmt=02/01/2006":                        "06/05/2024 2024-05-06 00:00:00 +0000 UTC",
		"_texttotime=1":                              exact + " " + exact,
	} {
		db := single(t, ":memory:?"+keys)
		exec(t, db, "CREATE TABLE t(d DATETIME); INSERT INTO t VALUES (?)", when)
		expect(t, db, want, "SELECT d || '', d FROM t")
	}
}
