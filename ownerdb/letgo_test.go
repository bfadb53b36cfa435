package ownerdb_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

func TestLettingGoClosesEveryConnection(t *testing.T) {
	file := tempPath(t)
	path := file + "?_journal=wal&_timeout=600000"
	started := make(chan struct{})
	o := onCall("started", func() { started <- struct{}{} })
	o.Singleton = true
	db := open(t, path, o)
	exec(t, db, "CREATE TABLE t(a); INSERT INTO t VALUES (x'0102'), (x'03')")

	tx := must(db.Begin())
	exec(t, tx, "DELETE FROM t")
	rows := must(db.Query("SELECT a FROM t"))
	rows.Next()
	held, plain := must(db.Conn(t.Context())), must(db.DB.Conn(t.Context()))
	prepared := must(plain.PrepareContext(t.Context(), "SELECT 1"))
	check(t, held.Raw(func(c any) error { return c.(ownerdb.Conn).Raw().Exec("BEGIN; SELECT * FROM t") }))
	failures := make(chan error)
	for _, query := range []string{forever, "INSERT INTO t VALUES ('waits for tx')"} {
		go func() { failures <- errorOf(db.ExecContext(t.Context(), "SELECT started(); "+query)) }()
		<-started
	}

	check(t, db.Close())
	select {
	case <-db.Done():
	default:
		t.Error("Close returned before Done")
	}
	expectHeld(t, file, false)
	next := single(t, path)
	expect(t, next, "0 0 0", "PRAGMA busy_timeout=0; PRAGMA wal_checkpoint(TRUNCATE)") // no reader is left
	expect(t, next, "[1 2]; [3]", "SELECT a FROM t")

	var row []byte
	if err := rows.Scan(&row); err != nil || len(row) != 2 {
		t.Errorf("the row that was fetched is %v, %v", row, err)
	}
	rows.Next()
	for call, err := range map[string]error{
		"running": <-failures, "waiting": <-failures, "rows": rows.Err(), "Err": db.Err(), "Ready": db.Ready(),
		"tx": errorOf(tx.Exec("SELECT 1")), "commit": tx.Commit(), "prepared": errorOf(prepared.Exec()),
		"conn": held.PingContext(t.Context()),
	} {
		if !errors.Is(err, ownerdb.ErrClosed) {
			t.Errorf("%s: got %v", call, err)
		}
	}
	if err := plain.Raw(func(c any) error { return c.(ownerdb.Conn).Raw().Exec("SELECT 1") }); !errors.Is(err, sqlite3.INTERRUPT) {
		t.Errorf("Raw: got %v", err)
	}
	check(t, errors.Join(held.Close(), plain.Close()))
}

func TestLettingGoUndoesAnUnfinishedWrite(t *testing.T) {
	path := tempPath(t)
	db := open(t, path, ownerdb.Options{})
	rows := must(db.Query("CREATE TABLE t(a); INSERT INTO t VALUES (1), (2) RETURNING a"))
	check(t, db.Close())
	if err := rows.Close(); !errors.Is(err, ownerdb.ErrClosed) {
		t.Errorf("got %v", err)
	}
	expect(t, single(t, path), "0", "SELECT count(*) FROM t")
}

func TestLettingGoWaitsForRaw(t *testing.T) {
	path := tempPath(t)
	db := open(t, path, ownerdb.Options{Singleton: true})
	held := must(db.Conn(t.Context()))
	closed := make(chan error)
	check(t, held.Raw(func(c any) error {
		engine := c.(ownerdb.Conn).Raw()
		go func() { closed <- db.Close() }()
		if err := engine.Exec(forever); !errors.Is(err, sqlite3.INTERRUPT) {
			t.Errorf("got %v", err)
		}
		expectHeld(t, path, true)
		if !engine.GetAutocommit() { // would crash on a closed connection
			t.Error("a transaction is open")
		}
		return nil
	}))
	check(t, <-closed)
	expectHeld(t, path, false)
	check(t, held.Close())
}

func TestLettingGoWakesACallbackThatWaitsOnItsContext(t *testing.T) {
	started := make(chan struct{})
	db := open(t, tempPath(t), ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		return c.CreateFunction("wait", 0, 0, func(sqlite3.Context, ...sqlite3.Value) {
			close(started)
			<-c.GetInterrupt().Done()
		})
	}})
	failure := make(chan error)
	go func() { failure <- errorOf(db.ExecContext(t.Context(), "SELECT wait(); SELECT 1")) }()
	<-started
	check(t, db.Close())
	if err := <-failure; !errors.Is(err, ownerdb.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestLettingGoRacesWithWork(t *testing.T) {
	path := tempPath(t) + "?_journal=wal&_sync=off"
	exec(t, single(t, path), "CREATE TABLE t(a)")
	for range 20 {
		db := open(t, path, ownerdb.Options{Singleton: true})
		db.SetMaxIdleConns(1)
		const workers = 4
		busy, failures := make(chan struct{}, 1), make(chan error)
		for range workers {
			go func() {
				var n int
				var err error
				for err == nil {
					err = db.QueryRowContext(context.Background(), "INSERT INTO t VALUES (1); SELECT count(*) FROM t").Scan(&n)
					select {
					case busy <- struct{}{}:
					default:
					}
				}
				failures <- err
			}()
		}
		<-busy
		check(t, db.Close())
		<-db.Done()
		for range workers {
			if err := <-failures; !errors.Is(err, ownerdb.ErrClosed) && err.Error() != "sql: database is closed" {
				t.Errorf("got %v", err)
			}
		}
	}
}

func TestReadyWithin(t *testing.T) {
	within := 100 * time.Millisecond
	var ready *ownerdb.DB
	for ; ; within *= 2 { // a loaded machine may really miss a deadline
		start := time.Now()
		db, err := ownerdb.Open(tempPath(t), ownerdb.Options{ReadyWithin: within})
		if err == nil {
			defer db.Close()
			err = db.Ready()
		}
		if err == nil {
			ready = db
			break
		}
		if !errors.Is(err, ownerdb.ErrNotReady) || time.Since(start) < within {
			t.Fatalf("after %v of %v: %v", time.Since(start), within, err)
		}
	}

	late, err := ownerdb.Open(tempPath(t), ownerdb.Options{ReadyWithin: within})
	failures := []error{err}
	if err == nil {
		defer late.Close()
		<-late.Done() // so the first deadline has passed too
		failures = []error{late.Err(), late.Ready(), late.Ping(), errorOf(late.Begin())}
	}
	for _, err := range failures {
		if !errors.Is(err, ownerdb.ErrNotReady) {
			t.Errorf("got %v", err)
		}
	}
	check(t, ready.Ping())
}

func TestADeadlineThatPassesDuringOpenIsNamed(t *testing.T) {
	for within := time.Microsecond; within < 20*time.Millisecond; within += within / 4 {
		db, err := ownerdb.Open(tempPath(t)+"?_journal=wal", ownerdb.Options{ReadyWithin: within})
		if err == nil {
			<-db.Done()
			err = db.Ping()
			check(t, db.Close())
		}
		if !errors.Is(err, ownerdb.ErrNotReady) {
			t.Errorf("within %v: got %v", within, err)
		}
	}
}
