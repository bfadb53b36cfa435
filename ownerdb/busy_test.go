package ownerdb_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

// These tests are about what a busy pool keeps: read transactions, spare connections and a short WAL.

// readOften repeats a query until the connection would be keeping its read transaction.
func readOften(t *testing.T, r runner, want, query string) {
	t.Helper()
	for range 8 {
		expect(t, r, want, query)
	}
}

func TestABusyConnectionKeepsItsReadTransactionBriefly(t *testing.T) {
	path := newTable(t)
	kept := false
	db := open(t, path+bothModes[0], ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		return c.CreateFunction("look", 0, 0, func(sqlite3.Context, ...sqlite3.Value) {
			kept = kept || c.TxnState("") == sqlite3.TXN_READ
		})
	}})
	exec(t, db, "INSERT INTO t VALUES (1)")
	eventually(t, func() bool { readOften(t, db, "<nil>", "SELECT look()"); return kept })
	stranger := must(sqlite3.Open("file:" + path + "?_pragma=busy_timeout(60000)&_pragma=user_version(1)"))
	defer stranger.Close()
	_, _, err := stranger.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE)
	check(t, err)
}

func TestAnAuthorizerThatRefusesTheKeptReadIsAskedOnce(t *testing.T) {
	ownerdb.KeepReadsLonger(t)
	refused := 0
	db := open(t, newTable(t)+bothModes[0], ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		return c.SetAuthorizer(func(action sqlite3.AuthorizerActionCode, table, _, _, _ string) sqlite3.AuthorizerReturnCode {
			if action == sqlite3.AUTH_READ && table != "t" {
				refused++
				return sqlite3.AUTH_DENY
			}
			return sqlite3.AUTH_OK
		})
	}})
	exec(t, db, "INSERT INTO t VALUES (1)")
	eventually(t, func() bool { readOften(t, db, "1", "SELECT a FROM t"); return refused > 0 })
	readOften(t, db, "1", "SELECT a FROM t")
	if refused != 1 {
		t.Errorf("the authorizer refused %d times", refused)
	}
}

func TestAReadSeesEveryEarlierCommit(t *testing.T) {
	path, attached := newTable(t), newTable(t)
	db, peer := single(t, path+bothModes[0]), single(t, path+bothModes[0])
	stranger := must(sqlite3.Open("file:" + path + "?_pragma=busy_timeout(60000)&_pragma=synchronous(off)"))
	defer stranger.Close()
	for range 30 {
		for _, run := range []func(string){
			func(query string) { exec(t, db, query) },
			func(query string) { exec(t, peer, query) },
			func(query string) { check(t, stranger.Exec(query)) },
		} {
			readOften(t, db, "", "SELECT a FROM t")
			run("INSERT INTO t VALUES (1)")
			readOften(t, db, "1", "SELECT a FROM t")
			run("CREATE TABLE fresh AS SELECT 2")
			readOften(t, db, "2", "SELECT * FROM fresh")
			run("PRAGMA wal_checkpoint(truncate); DELETE FROM t; DROP TABLE fresh")
		}
	}
	exec(t, db, "ATTACH ? AS other", attached)
	other := single(t, attached+bothModes[0])
	for range 30 {
		readOften(t, db, "", "SELECT a FROM other.t")
		exec(t, other, "INSERT INTO t VALUES (1)")
		readOften(t, db, "1", "SELECT a FROM other.t")
		exec(t, other, "DELETE FROM t")
	}
}

func TestTheSnapshotOfOpenRowsEndsWithThem(t *testing.T) {
	path := newTable(t) + bothModes[0]
	c, peer := must(single(t, path).Conn(t.Context())), single(t, path)
	for range 30 {
		rows := must(c.QueryContext(t.Context(), "SELECT name FROM sqlite_schema"))
		exec(t, peer, "INSERT INTO t VALUES (1)")
		readOften(t, c, "", "SELECT a FROM t")
		check(t, rows.Close())
		expect(t, c, "1", "SELECT a FROM t")
		exec(t, peer, "DELETE FROM t")
	}
}

func TestAKeptReadIsInNobodysWay(t *testing.T) {
	path := newTable(t) + bothModes[0]
	db, peer := single(t, path), single(t, path+"&_timeout=0")
	for _, query := range []string{"VACUUM", "BEGIN IMMEDIATE; COMMIT", "DROP TABLE t", "PRAGMA journal_mode=delete"} {
		alone := single(t, newTable(t)+bothModes[0])
		readOften(t, alone, "", "SELECT a FROM t")
		exec(t, alone, query)
	}
	for range 30 {
		readOften(t, db, "", "SELECT a FROM t")
		check(t, errorOf(peer.Exec("INSERT INTO t VALUES (1); DELETE FROM t")))
		exec(t, db, "INSERT INTO t VALUES (1); DELETE FROM t")
		readOften(t, db, "", "SELECT a FROM t")
		c := must(db.Conn(t.Context()))
		check(t, c.Raw(func(c any) error {
			if state := c.(ownerdb.Conn).Raw().TxnState(""); state != sqlite3.TXN_NONE {
				t.Errorf("Raw finds a transaction: %v", state)
			}
			return nil
		}))
		check(t, c.Close())
	}
}

func TestTheWALStaysShortUnderConstantUse(t *testing.T) {
	for name, write := range map[string]func(*ownerdb.DB) error{
		"Exec": func(db *ownerdb.DB) error { return errorOf(db.Exec("UPDATE t SET a = randomblob(40000)")) },
		"QueryRow": func(db *ownerdb.DB) error {
			return db.QueryRow("UPDATE t SET a = randomblob(40000) RETURNING 1").Scan(new(int))
		},
	} {
		path := newTable(t)
		db := open(t, path+bothModes[0]+"&_pragma=wal_autocheckpoint(12)&_pragma=journal_size_limit(-1)", ownerdb.Options{})
		exec(t, db, "INSERT INTO t VALUES (1)")
		var done atomic.Bool
		var readers, writers sync.WaitGroup
		for range 4 {
			readers.Go(func() {
				for !done.Load() {
					rows := must(db.Query("SELECT length(a) FROM t"))
					runtime.Gosched()
					rows.Close()
				}
			})
			writers.Go(func() {
				for range 150 {
					if err := write(db); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		done.Store(true)
		readers.Wait()
		if size := must(os.Stat(path + "-wal")).Size(); size > 6<<20 { // of 25 MB written
			t.Errorf("%s: the WAL has grown to %d bytes", name, size)
		}
	}
}

func TestTheProgramsOwnCheckpointSettingsHold(t *testing.T) {
	const fill = "INSERT INTO t VALUES (zeroblob(5000000))"
	checkpointed := func(path string) bool { return must(os.Stat(path)).Size() > 1<<20 }

	path := newTable(t)
	db := single(t, path+bothModes[0])
	expect(t, db, "1000", "INSERT INTO t VALUES (1); PRAGMA wal_autocheckpoint")
	exec(t, db, "PRAGMA wal_autocheckpoint=0; "+fill)
	if checkpointed(path) {
		t.Error("a checkpoint ran although they are off")
	}
	attached := newTable(t)
	exec(t, db, "PRAGMA wal_autocheckpoint=10; ATTACH ? AS other; PRAGMA other.journal_mode=wal; INSERT INTO other.t SELECT a FROM t; DELETE FROM t", attached)
	if !checkpointed(path) || !checkpointed(attached) {
		t.Error("no checkpoint ran")
	}

	commits := 0
	path = newTable(t)
	db = open(t, path+bothModes[0], ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		c.WALHook(func(*sqlite3.Conn, string, int) error { commits++; return nil })
		return nil
	}})
	if exec(t, db, fill); commits != 1 || checkpointed(path) {
		t.Errorf("the program's hook saw %d commits, or a checkpoint ran", commits)
	}
}

func TestAClosedConnectionPassesNothingOn(t *testing.T) {
	path := newTable(t)
	db := open(t, path+bothModes[0], ownerdb.Options{})
	db.SetMaxIdleConns(0)
	defer must(db.Conn(t.Context())).Close() // the pool is busy
	const state = `SELECT (SELECT * FROM pragma_foreign_keys), (SELECT count(*) FROM sqlite_temp_schema),
		(SELECT count(*) FROM pragma_database_list WHERE seq > 1), last_insert_rowid(), (SELECT count(*) FROM t WHERE a = 'uncommitted')`
	for _, query := range []string{
		"PRAGMA foreign_keys=1", "CREATE TEMP TABLE mine(a)", "ATTACH '' AS other",
		"INSERT INTO t VALUES (1)", "BEGIN; INSERT INTO t VALUES ('uncommitted')",
	} {
		exec(t, db, query)
		expect(t, db, "0 0 0 0 0", state)
	}
	c := must(db.Conn(t.Context()))
	check(t, c.Raw(func(c any) error { return c.(ownerdb.Conn).Raw().Exec("PRAGMA foreign_keys=1") }))
	check(t, c.Close())
	expect(t, db, "0 0 0 0 0", state)
}

func TestSpareConnectionsLastOnlyWhileThePoolIsBusy(t *testing.T) {
	path := newTable(t)
	db := open(t, path+bothModes[0], ownerdb.Options{})
	db.SetMaxIdleConns(0)
	use := func() (inner driver.Conn) {
		c := must(db.Conn(t.Context()))
		exec(t, c, "SELECT a FROM t")
		check(t, c.Raw(func(c any) error { inner = c.(driver.Conn); return nil }))
		check(t, c.Close())
		return inner
	}
	held := must(db.Conn(t.Context()))
	eventually(t, func() bool { first := use(); return use() == first })
	spare := use().(driver.Pinger)
	eventually(t, func() bool { return spare.Ping(t.Context()) != nil })

	use()
	check(t, held.Close())
	if _, err := os.Stat(path + "-wal"); err == nil {
		t.Error("a connection is still open")
	}
}

func TestAMappedFileThatIsCutShortIsAnError(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows does not let a mapped file be truncated")
	}
	for suffix, keys := range map[string]string{"": "&_pragma=mmap_size(100000000)", "-shm": ""} {
		for _, next := range []func(*sql.Rows, *ownerdb.DB) error{
			func(rows *sql.Rows, _ *ownerdb.DB) error {
				for rows.Next() {
				}
				return rows.Err()
			},
			func(_ *sql.Rows, db *ownerdb.DB) error { return errors.Join(sqlite3.IOERR, db.Close()) }, // only must not crash
		} {
			path := newTable(t)
			db := single(t, path+bothModes[0]+keys)
			exec(t, db, "INSERT INTO t SELECT zeroblob(1000) FROM generate_series(1, 10000); PRAGMA wal_checkpoint(truncate); INSERT INTO t VALUES (1)")
			rows := must(db.Query("SELECT a FROM t"))
			rows.Next()
			check(t, os.Truncate(path+suffix, 0))
			if err := next(rows, db); !errors.Is(err, sqlite3.IOERR) {
				t.Errorf("app.db%s: got %v", suffix, err)
			}
			rows.Close()
		}
	}
}

func TestABusyWALIsNotCutBackOnlyToGrowAgain(t *testing.T) {
	path := newTable(t)
	size := func() int64 { return must(os.Stat(path + "-wal")).Size() }
	db := single(t, path+bothModes[0]+"&_sync=off")
	// Readers that overlap each commit keep the WAL from starting over, as a busy pool's writers do.
	stranger := must(sqlite3.Open(path))
	defer stranger.Close()
	check(t, stranger.Exec("BEGIN; SELECT 1 FROM t"))
	const write = "REPLACE INTO t(rowid, a) VALUES (1, randomblob(4200000))" // a checkpoint's worth
	for exec(t, db, write); size() < 28e6; exec(t, db, write) {
		check(t, stranger.Exec("COMMIT; BEGIN; SELECT 1 FROM t"))
	}
	check(t, stranger.Exec("COMMIT"))
	exec(t, db, write)
	exec(t, db, "INSERT INTO t VALUES (1)")
	spared := size()
	exec(t, db, write)
	exec(t, db, "INSERT INTO t VALUES (1)")
	if spared < 32e6 || size() > 8<<20 {
		t.Errorf("the WAL had %d bytes while it was busy, and has %d afterwards", spared, size())
	}
}
