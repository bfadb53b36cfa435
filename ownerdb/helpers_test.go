package ownerdb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

// forever is a query that ends only when it is interrupted.
const forever = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n) SELECT count(*) FROM n"

// A runner is a pool, a connection or a transaction.
type runner interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "app.db") }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, name string, o ownerdb.Options) *ownerdb.DB {
	t.Helper()
	db, err := ownerdb.Open(name, o)
	check(t, err)
	t.Cleanup(func() { check(t, db.Close()) })
	return db
}

// single opens a pool of one connection.
func single(t *testing.T, name string) *ownerdb.DB {
	t.Helper()
	db := open(t, name, ownerdb.Options{})
	db.SetMaxOpenConns(1)
	return db
}

func exec(t *testing.T, r runner, query string, args ...any) sql.Result {
	t.Helper()
	result, err := r.ExecContext(t.Context(), query, args...)
	if err != nil {
		code, _ := errors.AsType[sqlite3.ExtendedErrorCode](err) // SQLite has one message for all I/O errors
		t.Fatalf("%s: %v (code %d)", query, err, code)
	}
	return result
}

// dump returns rows as "1 a; 2 b", or the error.
func dump(rows *sql.Rows, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	defer rows.Close()
	var lines []string
	for rows.Next() {
		values := make([]any, len(must(rows.Columns())))
		pointers := make([]any, len(values))
		for i := range values {
			pointers[i] = &values[i]
		}
		if err := rows.Scan(pointers...); err != nil {
			return "error: " + err.Error()
		}
		lines = append(lines, strings.TrimSuffix(fmt.Sprintln(values...), "\n"))
	}
	if err := rows.Err(); err != nil {
		return "error: " + err.Error()
	}
	return strings.Join(lines, "; ")
}

func expect(t *testing.T, r runner, want, query string, args ...any) {
	t.Helper()
	if got := dump(r.QueryContext(t.Context(), query, args...)); got != want {
		t.Errorf("%s %v:\n got %s\nwant %s", query, args, got, want)
	}
}

func expectError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got the error %v, want one with %q", err, part)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// bothModes are the keys for each journal mode. Syncing would only slow the tests.
var bothModes = []string{"?_sync=off&_journal=wal", "?_sync=off&_journal=delete"}

func eventually(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not happen within a minute")
		}
	}
}
