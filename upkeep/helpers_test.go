package upkeep_test

import (
	"context"
	"database/sql"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb"
)

var must = testdb.Must

func TestMain(m *testing.M) {
	testproc.Main(m, map[string]func([]string) error{
		// "sql DSN STATEMENTS" runs them on one connection, and stays.
		"sql": func(args []string) error {
			db, err := sql.Open("ownerdb", args[0])
			if err != nil {
				return err
			}
			db.SetMaxOpenConns(1)
			conn, err := db.Conn(context.Background())
			if err == nil {
				_, err = conn.ExecContext(context.Background(), args[1])
			}
			if err == nil {
				testproc.Hold()
			}
			return err
		},
	})
}

// The ways in which a writer can die with its table t holding only "old".
var crashes = map[string]string{
	"wal": `PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0; CREATE TABLE t(x); INSERT INTO t VALUES (randomblob(200000));
		UPDATE t SET x = randomblob(200000); UPDATE t SET x = randomblob(200000); UPDATE t SET x = 'old'`,
	"journal": `PRAGMA journal_mode=DELETE; CREATE TABLE t(x); INSERT INTO t VALUES ('old');
		PRAGMA cache_size=1; BEGIN; UPDATE t SET x = randomblob(600000)`,
}

func crash(t *testing.T, dsn, how string) {
	t.Helper()
	child := testproc.Start(t, testproc.Command("sql", dsn, crashes[how]))
	child.Expect("ready")
	child.Kill()
}

func newDB(t *testing.T) (dir, db string) {
	dir = testdb.Dir(t)
	return dir, filepath.Join(dir, "a.db")
}

func open(t *testing.T, dsn string) *ownerdb.DB {
	t.Helper()
	db, err := ownerdb.Open(dsn, ownerdb.Options{})
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

// run runs statements, closes the database, and returns the last one's value.
func run(t *testing.T, dsn, statements string) (answer string) {
	t.Helper()
	db := open(t, dsn)
	must(t, db.QueryRow(statements).Scan(&answer))
	must(t, db.Close())
	return answer
}

const (
	guest  = "?_owner_guest=1"
	rowsOf = "SELECT group_concat(x) FROM t WHERE (SELECT * FROM pragma_integrity_check) = 'ok'"
)

func create(t *testing.T, dsn, row string) {
	t.Helper()
	run(t, dsn, "CREATE TABLE t(x); INSERT INTO t VALUES ('"+row+"') RETURNING x")
}

func wantRows(t *testing.T, db, want string) {
	t.Helper()
	if got := run(t, db+guest, rowsOf); got != want {
		t.Fatalf("%s has %.40q, want %q", db, got, want)
	}
}

func wantFiles(t *testing.T, dir, want string) {
	t.Helper()
	if got := strings.Join(testdb.Files(t, dir), " "); got != want {
		t.Fatalf("files [%s], want [%s]", got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func describe(t *testing.T, db string) cleanup.Database {
	t.Helper()
	d, err := cleanup.Describe(t.Context(), db, cleanup.Options{})
	must(t, err)
	return d
}

// contents returns every file below dir but the sidecars.
func contents(t *testing.T, dir string) map[string]string {
	all := map[string]string{}
	for _, name := range testdb.Files(t, dir) {
		if !strings.HasSuffix(name, "-owner") {
			data, err := os.ReadFile(filepath.Join(dir, name))
			must(t, err)
			all[name] = string(data)
		}
	}
	return all
}
