package compat

import (
	"bufio"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/ownerdb/compat/internal/readback"
)

func init() { parts["shell"] = shell }

// shell runs each line of its input in C SQLite, and prints the first column of the result, or "done".
func shell(args []string) error {
	db, err := sql.Open(mattn, args[0]+"?_sync=off&_timeout=60000")
	if err != nil {
		return err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		rows, err := db.Query(lines.Text())
		if err != nil {
			return err
		}
		var first any = "done"
		for columns, _ := rows.Columns(); rows.Next(); {
			_ = rows.Scan([]any{&first, new(any), new(any)}[:len(columns)]...)
		}
		fmt.Printf("%v %v\n", first, rows.Err())
	}
	return nil
}

// beside opens a database of one row with ownerdb, and returns a way to run SQL on it in another process.
func beside(t *testing.T, keys string) (db *sql.DB, path string, other func(query, want string)) {
	path = filepath.Join(t.TempDir(), "app.db")
	db = readback.Open(t, ours, path+"?_sync=off"+keys)
	_, err := db.Exec("CREATE TABLE t(a); INSERT INTO t VALUES (0)")
	readback.Check(t, err)
	child := testproc.Start(t, testproc.Command("shell", path))
	return db, path, func(query, want string) {
		t.Helper()
		child.Send(query)
		child.Expect(want + " <nil>")
	}
}

// readOften reads until the connection would be keeping its read transaction.
func readOften(t *testing.T, db *sql.DB, want int) {
	t.Helper()
	for range 20 {
		var got int
		if err := db.QueryRow("SELECT a FROM t").Scan(&got); err != nil || got != want {
			t.Fatalf("got %d, %v; want %d", got, err, want)
		}
	}
}

func TestAReadSeesEveryEarlierCommitOfCSQLite(t *testing.T) {
	db, _, other := beside(t, "&_journal=wal")
	for i := 1; i <= 500; i++ {
		other("UPDATE t SET a = a + 1", "done")
		readOften(t, db, i)
		if i%50 == 0 {
			other("PRAGMA wal_checkpoint(truncate)", "0")
			readOften(t, db, i)
		}
	}
}

func TestAnIdlePoolIsNotInCSQLitesWay(t *testing.T) {
	db, path, other := beside(t, "")
	readOften(t, db, 0)
	other("PRAGMA journal_mode=wal", "wal")

	other("UPDATE t SET a = 1", "done")
	readOften(t, db, 1)
	other("PRAGMA wal_checkpoint(truncate)", "0")
	if info, err := os.Stat(path + "-wal"); err != nil || info.Size() > 0 {
		t.Errorf("the WAL is not empty: %v", err)
	}

	// As in any SQLite, WAL mode ends only once no other connection is open.
	var conns []*sql.Conn
	for range 8 {
		c, err := db.Conn(t.Context())
		readback.Check(t, err)
		readback.Check(t, c.QueryRowContext(t.Context(), "SELECT a FROM t").Scan(new(int)))
		conns = append(conns, c)
	}
	for _, c := range conns {
		readback.Check(t, c.Close())
	}
	db.SetMaxIdleConns(0)
	other("PRAGMA journal_mode=delete", "delete")
	readOften(t, db, 1)
}

func TestWritersNeverWaitForAnotherProcesssReader(t *testing.T) {
	db, path, other := beside(t, "&_journal=wal&_timeout=3600000&_pragma=wal_autocheckpoint(2)&_pragma=journal_size_limit(0)")
	other("BEGIN", "done")
	other("SELECT a FROM t", "0")
	write := func(times int) {
		_, err := db.Exec(strings.Repeat("UPDATE t SET a = a + 1;", times))
		readback.Check(t, err)
	}
	start := time.Now()
	if write(1000); time.Since(start) > time.Minute {
		t.Error("the checkpoints waited")
	}
	other("SELECT a FROM t", "0")
	other("COMMIT", "done")
	write(2)
	if info, err := os.Stat(path + "-wal"); err != nil || info.Size() > 20_000 {
		t.Errorf("the WAL has not started over: %v", err)
	}
}
