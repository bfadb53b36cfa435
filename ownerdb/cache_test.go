package ownerdb_test

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

// TestCacheNeverChangesAResult runs a query before and after a change, through
// the cache and as a prepared statement.
func TestCacheNeverChangesAResult(t *testing.T) {
	const setup = "CREATE TABLE t(a); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT 1"
	for name, c := range map[string]struct{ before, query, change, byOther, want string }{
		"new column":       {query: "SELECT * FROM t", change: "ALTER TABLE t ADD b DEFAULT 2", want: "1 2"},
		"by another":       {query: "SELECT * FROM t", byOther: "ALTER TABLE t ADD b DEFAULT 2", want: "1 2"},
		"new type":         {query: "SELECT * FROM t", byOther: "DROP TABLE t; CREATE TABLE t(a BOOLEAN); INSERT INTO t VALUES (1)", want: "true"},
		"dropped":          {query: "SELECT * FROM t", byOther: "DROP TABLE t", want: "error: no such table: t"},
		"view":             {query: "SELECT * FROM v", change: "SELECT * FROM t", byOther: "DROP VIEW v; CREATE VIEW v AS SELECT 2", want: "2"},
		"hidden by temp":   {query: "SELECT * FROM t", change: "CREATE TEMP TABLE t AS SELECT 2", want: "2"},
		"hidden by main":   {before: "ATTACH '' AS x; CREATE TABLE x.u AS SELECT 1", query: "SELECT * FROM u", byOther: "CREATE TABLE u AS SELECT 2", change: "SELECT * FROM t", want: "2"},
		"rolled back":      {before: "BEGIN; ALTER TABLE t ADD b", query: "SELECT * FROM t", change: "ROLLBACK", want: "1"},
		"like":             {query: "SELECT 'a' LIKE 'A'", change: "PRAGMA case_sensitive_like=1", want: "0"},
		"pragma read":      {query: "PRAGMA foreign_keys", change: "PRAGMA foreign_keys=1", want: "1"},
		"pragma set again": {query: "PRAGMA busy_timeout=9", change: "PRAGMA busy_timeout=1", want: "9"},
		"deferral ends": {
			before: "PRAGMA foreign_keys=1; CREATE TABLE p(id PRIMARY KEY); CREATE TABLE c(p REFERENCES p ON DELETE RESTRICT);" +
				"CREATE TRIGGER undo AFTER DELETE ON p BEGIN INSERT INTO p VALUES (old.id); END;" +
				"INSERT INTO p VALUES (1); INSERT INTO c VALUES (1); BEGIN; PRAGMA defer_foreign_keys=1",
			query:  "DELETE FROM p",
			change: "COMMIT",
			want:   "error: FOREIGN KEY constraint failed",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for _, prepare := range []bool{false, true} {
				path := tempPath(t) + "?_sync=off"
				db := single(t, path)
				exec(t, db, setup+";"+c.before)
				run := func(...any) (*sql.Rows, error) { return db.Query(c.query) }
				if prepare {
					run = must(db.Prepare(c.query)).Query
				}
				for range 2 { // it is kept from its second use
					if got := dump(run()); strings.HasPrefix(got, "error") {
						t.Fatal(got)
					}
				}
				if c.byOther != "" {
					exec(t, single(t, path), c.byOther)
				}
				exec(t, db, c.change)
				if got := dump(run()); got != c.want {
					t.Errorf("prepared %v: got %q, want %q", prepare, got, c.want)
				}
			}
		})
	}
}

func TestSameQueryNestedAndClosedEarly(t *testing.T) {
	for _, size := range []string{"0", "1", "128"} {
		tx := must(single(t, ":memory:?_stmt_cache_size="+size).Begin())
		const query = "SELECT value FROM generate_series(?, 3)"
		prepared := must(tx.Prepare(query))
		for _, run := range []func(...any) (*sql.Rows, error){
			func(args ...any) (*sql.Rows, error) { return tx.Query(query, args...) },
			prepared.Query,
		} {
			var got []string
			check(t, must(run(1)).Close()) // it is kept from its second use
			outer := must(run(1))
			for outer.Next() {
				var n int
				check(t, outer.Scan(&n))
				check(t, must(run(0)).Close())
				exec(t, tx, "SELECT 'evicts'; PRAGMA user_version")
				got = append(got, dump(run(n)))
			}
			if want := []string{"1; 2; 3", "2; 3", "3"}; !slices.Equal(got, want) || outer.Err() != nil {
				t.Errorf("cache of %s: got %q, %v", size, got, outer.Err())
			}
		}
	}
}

func TestColumnsAreTheCallersToChange(t *testing.T) {
	db := single(t, ":memory:")
	for range 2 {
		rows := must(db.Query("SELECT 1 AS a"))
		names := must(rows.Columns())
		if names[0] != "a" {
			t.Errorf("got %q", names)
		}
		names[0] = "changed"
		check(t, rows.Close())
	}
}

func TestCacheIsUsedAndBounded(t *testing.T) {
	var engine *sqlite3.Conn
	db := open(t, ":memory:?_stmt_cache_size=10", ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error { engine = c; return nil }})
	const hot = "SELECT 'hot'"
	for i := range 100 {
		exec(t, db, hot)
		exec(t, db, fmt.Sprint("SELECT ", i))
		check(t, must(db.Prepare(fmt.Sprint("SELECT -", i))).Close())
	}
	kept := slices.Collect(engine.Stmts())
	i := slices.IndexFunc(kept, func(s *sqlite3.Stmt) bool { return s.SQL() == hot })
	if len(kept) != 10 || i < 0 || kept[i].Status(sqlite3.STMTSTATUS_RUN, false) != 99 {
		t.Errorf("%d statements are kept, and the hot one is number %d", len(kept), i)
	}

	for i := range 20 {
		exec(t, db, fmt.Sprint("SELECT ", i/2, " -- ", strings.Repeat("x", 60000)))
	}
	if n := len(slices.Collect(engine.Stmts())); n != 4 {
		t.Errorf("%d statements of 60 kB are kept", n)
	}
	exec(t, db, "CREATE TABLE t(a)")
	if n := len(slices.Collect(engine.Stmts())); n != 0 {
		t.Errorf("%d statements are kept across a change of schema", n)
	}
}
