package ownerdb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"testing"
	"time"
	"uuid"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

func TestArguments(t *testing.T) {
	db := single(t, ":memory:")
	a, b := sql.Named("a", 1), sql.Named("b", 2)
	for _, c := range []struct {
		query string
		args  []any
		want  string
	}{
		{"SELECT ?, ?", []any{1, 2, 3}, "1 2"},
		{"SELECT ?2, ?1, ?2", []any{1, 2}, "2 1 2"},
		{"SELECT $2, $1", []any{1, 2}, "2 1"},
		{"SELECT $1, $3", []any{1, 2, 3}, "1 3"},
		{"SELECT $1, $3", []any{1, 2}, "error: ownerdb: not enough args to execute query: want 3 got 2"},
		{"SELECT $1; SELECT $3", []any{1, 2}, "error: ownerdb: not enough args to execute query: want 3 got 2"},
		{"SELECT :a, :b", []any{1, 2}, "1 2"},
		{"SELECT :b, @a, $a", []any{a, b}, "2 1 1"},
		{"SELECT ?, :a", []any{a, 2}, "2 1"},
		{"SELECT ?; SELECT ?, ?", []any{1, 2, 3}, "2 3"},
		{"SELECT ?1; SELECT ?1", []any{1, 2}, "2"},
		{"SELECT ?1, ?2; SELECT ?2, ?1", []any{1, 2}, "2 1"},
		{"SELECT :a; SELECT :b, :a; -- done", []any{a, b}, "2 1"},
		{"-- nothing", nil, ""},
		{"SELECT ?, ?, length(?), ?", []any{uint8(1), sql.NullString{}, sqlite3.ZeroBlob(3), sqlite3.JSON([]int{4})}, "1 <nil> 3 [4]"},
		{"SELECT ?, ?", []any{1}, "error: ownerdb: not enough args to execute query: want 2 got 1"},
		{"SELECT :a, :c", []any{a, b}, "error: ownerdb: missing argument for parameter :c"},
		{"SELECT ?", []any{a}, "error: ownerdb: missing argument for parameter 1"},
	} {
		for range 3 { // compiled, kept, reused
			expect(t, db, c.want, c.query, c.args...)
		}
	}

	exec(t, db, "CREATE TABLE t(a)")
	const two = "INSERT INTO t VALUES (?); INSERT INTO t VALUES (?)"
	expectError(t, errorOf(db.Exec(two, 1)), "want 2 got 1")
	expect(t, db, "", "SELECT a FROM t")
	result := must(must(db.Prepare(two)).Exec(5, 6))
	if id, n := must(result.LastInsertId()), must(result.RowsAffected()); id != 2 || n != 1 {
		t.Errorf("id %d, %d rows", id, n)
	}
	expect(t, db, "5; 6", "SELECT a FROM t")
	expectError(t, errorOf(db.Prepare("SELEC 1")), "syntax error")
}

func TestValues(t *testing.T) {
	db := single(t, ":memory:")
	expect(t, db, "null blob text 610062", "SELECT typeof(?), typeof(?), typeof(?), hex(?)", []byte(nil), []byte{}, "", "a\x00b")
	var null, empty []byte
	check(t, db.QueryRow("SELECT NULL, x''").Scan(&null, &empty))
	if null != nil || empty == nil {
		t.Errorf("NULL is %#v and an empty blob %#v", null, empty)
	}

	exec(t, db, "CREATE TABLE t(d timestamp, b Boolean, s TEXT)")
	const then = "2023-11-14 22:13:20 +0000 UTC"
	for stored, want := range map[any]string{
		"2023-11-14 22:13:20":                 then + " 2023-11-14 22:13:20",
		"2023-11-14T22:13:20Z":                then + " 2023-11-14T22:13:20Z",
		then + " m=+0.1":                      then + " " + then + " m=+0.1",
		int64(1700000000):                     then + " true",
		int64(1700000000000):                  then + " true",
		"not a time":                          "not a time not a time",
		time.Unix(1700000000, 0).In(time.UTC): then + " 2023-11-14 22:13:20+00:00",
	} {
		expect(t, db, want, "DELETE FROM t; INSERT INTO t VALUES (?1, ?1, ?1); SELECT d, b FROM t", stored)
	}
	for stored, want := range map[int]string{0: "false", 2: "true", -1: "true"} {
		expect(t, db, want, "UPDATE t SET b = ?; SELECT b FROM t", stored)
	}
}

// A keeper holds on to what the driver gave it, as mattn's driver allows.
type keeper struct{ values []any }

func (k *keeper) Scan(v any) error {
	if blob, ok := v.([]byte); ok {
		_ = append(blob, "spill"...)
	}
	k.values = append(k.values, v)
	return nil
}

func TestValuesOutliveTheirRowsAndConnection(t *testing.T) {
	db := single(t, ":memory:")
	rows := must(db.Query("SELECT s, CAST(s AS BLOB) FROM (SELECT printf('%*d', value, value) s FROM generate_series(1, 2000))"))
	var k keeper
	for rows.Next() {
		check(t, rows.Scan(&k, &k))
	}
	check(t, db.Close())
	for i := range 4000 {
		if got, want := fmt.Sprintf("%s", k.values[i]), fmt.Sprintf("%*d", 1+i/2, 1+i/2); got != want {
			t.Fatalf("value %d is %q", i, got)
		}
	}
}

func TestAUUIDIsStoredAsText(t *testing.T) {
	var got uuid.UUID
	var kind string
	want := uuid.New()
	check(t, single(t, tempPath(t)).QueryRow("SELECT ?1, typeof(?1)", want).Scan(&got, &kind))
	if got != want || kind != "text" {
		t.Fatal(got, kind)
	}
}

// database/sql would hold the connection's lock around Scan if the rows were a driver.RowsColumnScanner.
func TestAScanMethodMayUseItsRowsAndTransaction(t *testing.T) {
	tx := must(single(t, tempPath(t)).Begin())
	rows := must(tx.Query("SELECT 1 AS one"))
	rows.Next()
	check(t, rows.Scan(scanner(func() error {
		expect(t, tx, "2", "SELECT 2")
		return errorOf(rows.ColumnTypes())
	})))
	check(t, tx.Rollback())
}

type scanner func() error

func (s scanner) Scan(any) error { return s() }

func TestErrorsHaveCodes(t *testing.T) {
	db := single(t, ":memory:")
	err := errorOf(db.Exec("CREATE TABLE t(a UNIQUE); INSERT INTO t VALUES (1), (1)"))
	e, ok := errors.AsType[*ownerdb.Error](err)
	if !ok || e.Code != sqlite3.CONSTRAINT || e.ExtendedCode != sqlite3.CONSTRAINT_UNIQUE ||
		!errors.Is(err, sqlite3.CONSTRAINT) || err.Error() != "UNIQUE constraint failed: t.a" {
		t.Errorf("got %#v", err)
	}
}

func TestCancellation(t *testing.T) {
	path := tempPath(t)
	ctx, cancel := context.WithCancel(t.Context())
	db := open(t, path+"?_timeout=600000", onCall("cancel", cancel))
	if err := errorOf(db.ExecContext(ctx, "SELECT cancel(); "+forever)); !errors.Is(err, context.Canceled) {
		t.Errorf("a running statement got %v", err)
	}

	tx := must(single(t, path+"?_txlock=EXCLUSIVE").Begin())
	ctx, cancel = context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := errorOf(db.ExecContext(ctx, "CREATE TABLE t(a)")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a busy wait got %v", err)
	}
	check(t, tx.Rollback())
	exec(t, db, "CREATE TABLE t(a)")
}

// onCall returns options that define an SQL function which calls f.
func onCall(name string, f func()) ownerdb.Options {
	return ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		return c.CreateFunction(name, 0, 0, func(sqlite3.Context, ...sqlite3.Value) { f() })
	}}
}

func TestTransactions(t *testing.T) {
	path := tempPath(t)
	db := single(t, path+"?_fk=1&_defer_fk=1")
	exec(t, db, "CREATE TABLE p(id INTEGER PRIMARY KEY); CREATE TABLE c(p REFERENCES p)")

	tx := must(db.Begin())
	exec(t, single(t, path+"?_timeout=0"), "INSERT INTO p VALUES (1)") // tx is deferred
	exec(t, tx, "INSERT INTO c VALUES (2)")
	expectError(t, tx.Commit(), "FOREIGN KEY")
	expect(t, db, "", "SELECT * FROM c")

	tx = must(db.Begin())
	expectError(t, errorOf(tx.Exec("INSERT OR ROLLBACK INTO p VALUES (1)")), "UNIQUE")
	expectError(t, errorOf(tx.Exec("INSERT INTO p VALUES (2)")), "rolled the transaction back")
	expectError(t, tx.Commit(), "rolled the transaction back")

	tx = must(db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelReadCommitted}))
	expect(t, tx, "1", "SELECT id FROM p")
	if err := errorOf(tx.Exec("DELETE FROM p")); !errors.Is(err, sqlite3.READONLY) {
		t.Errorf("a write in a read-only transaction got %v", err)
	}
	check(t, tx.Commit())
	exec(t, db, "DELETE FROM p")

	var id int
	expectError(t, db.QueryRow("PRAGMA defer_foreign_keys=1; INSERT INTO c VALUES (9) RETURNING p").Scan(&id), "FOREIGN KEY")
}

func TestValuesPastTheEnginesDefaultMemory(t *testing.T) {
	if bits.UintSize < 64 || testing.Short() {
		t.Skip("needs 64 bits and 1 GB")
	}
	db := single(t, ":memory:")
	expect(t, db, "300000000", "SELECT octet_length(?)", strings.Repeat("x", 300e6))
	if err := errorOf(db.Exec("SELECT zeroblob(1000000001)")); !errors.Is(err, sqlite3.TOOBIG) {
		t.Errorf("past SQLite's limit: %v", err)
	}
}

func TestOutOfMemoryIsAnError(t *testing.T) {
	db := single(t, ":memory:?_pragma=hard_heap_limit(4000000)")
	exec(t, db, "CREATE TABLE t(a); INSERT INTO t VALUES (1), (9000000)")
	outOfMemory := func(err error) {
		t.Helper()
		if !errors.Is(err, sqlite3.NOMEM) {
			t.Errorf("got %v", err)
		}
	}
	prepared := must(db.Prepare("SELECT length(randomblob(?))"))
	for range 2 {
		outOfMemory(errorOf(db.Exec("SELECT ?", make([]byte, 9e6))))
		outOfMemory(errorOf(db.Exec("SELECT '" + strings.Repeat("x", 9e6) + "'")))
		outOfMemory(errorOf(prepared.Exec(9000000)))
		check(t, errorOf(prepared.Exec(1)))
		expect(t, db, "error: out of memory", "SELECT randomblob(a) FROM t")
		expect(t, db, "error: out of memory", "SELECT zeroblob(a) FROM t")
		expect(t, db, "2", "SELECT count(*) FROM t") // still the same connection
	}

	// Inside a callback, the panic unwinds SQLite, and the connection is lost.
	outOfMemory(errorOf(db.Exec("SELECT base64(zeroblob(2000000))")))
	expect(t, db, "1", "SELECT 1")
}

func TestACallbacksPanicReachesTheCallerAndUnlocks(t *testing.T) {
	path := tempPath(t)
	db := open(t, path, onCall("explode", func() { panic("boom") }))
	func() {
		defer func() {
			if v := recover(); v != "boom" {
				t.Errorf("recovered %v", v)
			}
		}()
		_, _ = db.Exec("BEGIN; CREATE TABLE t(a); SELECT explode()")
	}()
	exec(t, single(t, path+"?_timeout=0"), "CREATE TABLE t(a)")
}

func TestExtensionsLoadWhenNeeded(t *testing.T) {
	path := tempPath(t)
	early := single(t, path)
	exec(t, early, "CREATE TABLE notes(body)")
	for range 2 {
		exec(t, early, "INSERT INTO notes VALUES (?)", "cached")
	}
	exec(t, single(t, path), `CREATE VIRTUAL TABLE f USING FTS5(body); CREATE VIRTUAL TABLE r USING rtree(id, lo, hi);
		CREATE TRIGGER both AFTER INSERT ON notes BEGIN INSERT INTO f VALUES (new.body); INSERT INTO r VALUES (NULL, 1, 2); END`)

	tx := must(early.Begin())
	reading := must(tx.Query("SELECT * FROM notes"))
	exec(t, tx, "INSERT INTO notes VALUES (?)", "hello world")
	check(t, reading.Close())
	check(t, tx.Commit())

	for query, want := range map[string]string{
		"SELECT highlight(f, 0, '[', ']') FROM f('hello')":                                                         "[hello] world",
		"SELECT id FROM r WHERE lo < 2":                                                                            "1",
		"SELECT rtreecheck('r'), geopoly_area('[[0,0],[2,0],[2,2],[0,0]]')":                                        "ok 2",
		"SELECT i.name FROM sqlite_schema s, pragma_table_info(s.name) i WHERE i.name = 'body'":                    "body; body",
		"BEGIN; ALTER TABLE notes RENAME TO n; DROP TABLE f; ROLLBACK; SELECT 1":                                   "1",
		"BEGIN; UPDATE f_content SET c0 = 'x'; SELECT integrity_check <> 'ok' FROM pragma_integrity_check LIMIT 1": "1",
		"SELECT type FROM pragma_table_list WHERE name = 'f_data'":                                                 "shadow",
	} {
		db := single(t, path)
		expect(t, db, want, query)
		check(t, db.Close())
	}
}

func TestExtensionsStayUnloadedOtherwise(t *testing.T) {
	var engine *sqlite3.Conn
	db := open(t, tempPath(t)+"?_journal=wal", ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error { engine = c; return nil }})
	exec(t, db, "CREATE TABLE t(a); INSERT INTO t VALUES ('fts5'); SELECT * FROM t")
	expectError(t, engine.Exec("CREATE VIRTUAL TABLE f USING fts5(a)"), "no such module")
}
