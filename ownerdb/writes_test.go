package ownerdb_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

func TestAFailedCallRollsBackTheTransactionThatItBegan(t *testing.T) {
	const overflows = "SELECT abs(-9223372036854775806 - value) FROM generate_series(1, 3)"
	calls := map[string]func(context.Context, *sql.DB, string) bool{
		"Exec": func(ctx context.Context, db *sql.DB, script string) bool {
			return errorOf(db.ExecContext(ctx, script)) == nil
		},
		"Prepare": func(ctx context.Context, db *sql.DB, script string) bool {
			return errorOf(must(db.Prepare(script)).ExecContext(ctx)) == nil
		},
		"Query": func(ctx context.Context, db *sql.DB, script string) bool {
			return dump(db.QueryContext(ctx, script))[:5] != "error"
		},
	}
	for name, call := range calls {
		for _, script := range []string{
			"BEGIN; INSERT INTO t VALUES ('lost'); INSERT INTO nowhere VALUES (1); COMMIT",
			"BEGIN; INSERT INTO t VALUES ('lost'); SELECT cancel(); COMMIT",
			"SAVEPOINT s; INSERT INTO t VALUES ('lost'); " + overflows,
			"BEGIN; INSERT INTO t VALUES ('lost'); SELECT randomblob(9000000); COMMIT",
		} {
			t.Run(name, func(t *testing.T) {
				path := newTable(t)
				ctx, cancel := context.WithCancel(t.Context())
				db := open(t, path+"?_pragma=hard_heap_limit(4000000)", onCall("cancel", cancel))
				if call(ctx, db.DB, script) {
					t.Fatal("no error from", script)
				}
				exec(t, db, "INSERT INTO t VALUES ('kept')")
				expect(t, single(t, path), "kept", "SELECT a FROM t")
			})
		}
	}
}

func TestAFailedCallLeavesAnEarlierTransactionOpen(t *testing.T) {
	db := single(t, newTable(t))
	exec(t, db, "BEGIN; INSERT INTO t VALUES (1)")
	expectError(t, errorOf(db.Exec("SAVEPOINT s; INSERT INTO nowhere VALUES (1)")), "no such table")
	expect(t, db, "1", "COMMIT; SELECT a FROM t")
}

// SQLite looks at the context every thousand instructions, and one of those looks can come after a commit.
func TestACommittedWriteIsNeverReportedAsCancelled(t *testing.T) {
	var cancel context.CancelFunc
	db := open(t, ":memory:", ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		c.CommitHook(func() bool { cancel(); return true })
		return nil
	}})
	write := func(query string) {
		var ctx context.Context
		ctx, cancel = context.WithCancel(t.Context())
		check(t, errorOf(db.ExecContext(ctx, query)))
	}
	write("CREATE TABLE t(a)")
	for range 1100 {
		write("INSERT INTO t VALUES (1)")
		write("INSERT INTO t VALUES (1) RETURNING a")
		write("BEGIN; INSERT INTO t VALUES (1); COMMIT")
	}
	expect(t, db, "3300", "SELECT count(*) FROM t")
}

func TestACancelledWriteWithRowsCommitsNothing(t *testing.T) {
	const insert = "INSERT INTO t VALUES (1), (2), (3) RETURNING "
	for name, call := range map[string]func(context.Context, func(), *sql.DB) error{
		"Exec": func(ctx context.Context, _ func(), db *sql.DB) error {
			return errorOf(db.ExecContext(ctx, insert+"cancel()"))
		},
		"QueryRow": func(ctx context.Context, _ func(), db *sql.DB) error {
			return db.QueryRowContext(ctx, insert+"cancel()").Scan(new(any))
		},
		"Query": func(ctx context.Context, _ func(), db *sql.DB) error {
			return errorOf(db.QueryContext(ctx, insert+"cancel()"))
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		db := open(t, newTable(t), onCall("cancel", cancel))
		db.SetMaxOpenConns(1)
		if err := call(ctx, cancel, db.DB); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v", name, err)
		}
		expect(t, db, "4", "INSERT INTO t VALUES (4); SELECT a FROM t")
	}
}

func TestAWriteWithRowsStandsOnceQueryHasReturned(t *testing.T) {
	for _, journal := range bothModes {
		for fetched := range 4 {
			c := must(single(t, newTable(t)+journal).Conn(t.Context()))
			ctx, cancel := context.WithCancel(t.Context())
			rows := must(c.QueryContext(ctx, "INSERT INTO t VALUES (1), (2), (3) RETURNING a"))
			for range fetched {
				rows.Next()
			}
			exec(t, c, "INSERT INTO t VALUES (4)")
			cancel()
			rows.Next()
			rows.Close()
			expect(t, c, "1; 2; 3; 4", "BEGIN; ROLLBACK; SELECT a FROM t")
		}
	}
}

func TestRowsThatCloseWhileThePoolLetsGoAreForgotten(t *testing.T) {
	entered, resume := make(chan struct{}), make(chan struct{})
	db := open(t, newTable(t), onCall("stall", func() { close(entered); <-resume }))
	exec(t, db, "INSERT INTO t VALUES (1)")
	tx := must(db.Begin())
	inBackground(func() error { return errorOf(db.Exec("SELECT stall()")) })
	<-entered
	row := tx.QueryRow("SELECT a FROM t")
	go db.Close()
	eventually(t, func() bool { return db.Err() != nil })
	expectError(t, row.Scan(new(int)), "closed")
	time.Sleep(100 * time.Millisecond) // the timer for unread rows comes by
	close(resume)
	<-db.Done()
}

func TestACommitThatWaitsForAReaderEndsAtTheDeadline(t *testing.T) {
	path := newTable(t)
	reader := must(single(t, path).Begin())
	expect(t, reader, "", "SELECT a FROM t")
	db := single(t, path+"?_timeout=20000")
	for name, write := range map[string]func(context.Context) error{
		"Commit": func(ctx context.Context) error {
			tx, err := db.BeginTx(ctx, nil)
			if err == nil {
				_, err = tx.ExecContext(ctx, "INSERT INTO t VALUES (1)")
			}
			if err == nil {
				err = tx.Commit()
			}
			return err
		},
		"Scan": func(ctx context.Context) error {
			return db.QueryRowContext(ctx, "INSERT INTO t VALUES (1) RETURNING a").Scan(new(int))
		},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		if err := write(ctx); !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, sql.ErrTxDone) {
			t.Errorf("%s: got %v", name, err)
		}
		cancel()
	}
	check(t, reader.Rollback())
	expect(t, db, "", "SELECT a FROM t")
}

func TestCloseLeavesNothingInTheWAL(t *testing.T) {
	for range 10 {
		path := tempPath(t)
		// The hook makes the connections close at the same moment, unless they take turns.
		meet := make(chan struct{})
		db := open(t, path+"?_journal=wal&_sync=off", ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
			return c.Trace(sqlite3.TRACE_CLOSE, func(sqlite3.TraceEvent, any, any) error {
				select {
				case meet <- struct{}{}:
				case <-meet:
					t.Error("two connections close at once, so each may leave the checkpoint to the other")
				case <-time.After(5 * time.Millisecond):
				}
				return nil
			})
		}})
		exec(t, must(db.Conn(t.Context())), "CREATE TABLE t(a)")
		exec(t, db, "INSERT INTO t VALUES (1)")
		check(t, db.Close())
		if _, err := os.Stat(path + "-wal"); err == nil {
			t.Fatal("the WAL is left")
		}
	}
}

func TestRowsThatAreNeverReadBlockNoWriter(t *testing.T) {
	path := newTable(t)
	db := open(t, path, ownerdb.Options{})
	exec(t, db, "INSERT INTO t VALUES (1)")
	unread, reshaped := must(db.Query("SELECT a FROM t WHERE a > ?", 0)), must(db.Query("SELECT * FROM t"))
	exec(t, db, "INSERT INTO t VALUES (2)")
	exec(t, single(t, path), "ALTER TABLE t ADD b")
	if got := dump(unread, nil); got != "1; 2" {
		t.Errorf("read late, the rows are %s", got)
	}
	reshaped.Next()
	expectError(t, reshaped.Err(), "columns")
}

func TestRowsKeepTheirSnapshotInWALMode(t *testing.T) {
	db := open(t, newTable(t)+"?_journal=wal", ownerdb.Options{})
	rows := must(db.Query("INSERT INTO t VALUES (1); SELECT a FROM t"))
	exec(t, db, "DELETE FROM t")
	time.Sleep(100 * time.Millisecond) // longer than unread rows keep a lock that blocks writers
	if got := dump(rows, nil); got != "1" {
		t.Errorf("got %q", got)
	}
}

func TestAPoolHasOneMemoryDatabase(t *testing.T) {
	for _, name := range []string{":memory:?", "file:m?mode=memory&nolock=1&", "file:pooled?mode=memory&cache=shared&"} {
		db := open(t, name+"_timeout=600000", ownerdb.Options{})
		db.SetMaxIdleConns(0)
		exec(t, db, "CREATE TABLE t(a)")
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for range 20 {
					if _, err := db.Exec("INSERT INTO t VALUES (1)"); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		expect(t, db, "80", "SELECT count(*) FROM t")
	}
}

func TestTheWALShrinksAfterASlowReader(t *testing.T) {
	path := newTable(t)
	db := open(t, path+"?_journal=wal&_sync=off", ownerdb.Options{})
	reader := must(db.Begin())
	expect(t, reader, "", "SELECT a FROM t")
	for range 20 {
		exec(t, db, "INSERT INTO t VALUES (zeroblob(1000000))")
	}
	check(t, reader.Rollback())
	exec(t, db, "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
	if size := must(os.Stat(path + "-wal")).Size(); size > 8<<20 {
		t.Errorf("the WAL has %d bytes", size)
	}
	exec(t, db, "INSERT INTO t VALUES (zeroblob(35000000)); INSERT INTO t VALUES (2)")
	if size := must(os.Stat(path + "-wal")).Size(); size > 8<<20 {
		t.Errorf("after a large commit, the WAL has %d bytes", size)
	}
	expect(t, single(t, path), "8388608", "PRAGMA journal_size_limit")
	expect(t, single(t, path+"?_pragma=journal_size_limit(-1)"), "-1", "DELETE FROM t; PRAGMA journal_size_limit")
}

func TestACopyFromOrToNothingIsRefused(t *testing.T) {
	path, empty := newTable(t), tempPath(t)
	check(t, os.WriteFile(empty, nil, 0o600))
	db := single(t, path+"?_journal=wal")
	exec(t, db, "INSERT INTO t VALUES (1)")
	for _, name := range []string{"", "file:", "?vfs=os", ":memory:", "file:m?mode=memory", "file:unheld?mode=memory&cache=shared"} {
		expectError(t, db.Backup(t.Context(), name), "names no file")
		expectError(t, db.Restore(t.Context(), name), "names no file")
	}
	expectError(t, db.Restore(t.Context(), empty), "is empty")
	expectError(t, db.Backup(t.Context(), path), "itself")
	expectError(t, db.Restore(t.Context(), path), "itself")
	expect(t, db, "1", "SELECT a FROM t")
}

func TestCopiesBetweenAFileAndMemory(t *testing.T) {
	const shared = "file:loaded?mode=memory&cache=shared"
	path := newTable(t)
	file, private, named := single(t, path+"?_journal=wal"), open(t, ":memory:", ownerdb.Options{}), single(t, shared)
	exec(t, file, "INSERT INTO t VALUES (1)")
	check(t, private.Restore(t.Context(), path))
	check(t, file.Backup(t.Context(), shared))
	for _, db := range []*ownerdb.DB{private, named} {
		expect(t, db, "1; 2", "INSERT INTO t VALUES (2); SELECT a FROM t")
		expect(t, db, "ok", "PRAGMA integrity_check")
	}
}

func TestAMissingModuleIsExplained(t *testing.T) {
	for _, module := range []string{"fts3", "FTS4"} {
		expectError(t, errorOf(single(t, ":memory:").Exec(fmt.Sprintf("CREATE VIRTUAL TABLE f USING %s(a)", module))), "FTS5")
	}
}

func TestAMissingTemporaryFolderIsExplained(t *testing.T) {
	db := single(t, newTable(t))
	missing := tempPath(t)
	t.Setenv("SQLITE_TMPDIR", missing)
	const spills = "CREATE TEMP TABLE big AS SELECT zeroblob(5000000)"
	err := errorOf(db.Exec(spills))
	expectError(t, err, missing)
	expectError(t, err, "temp_store")
	exec(t, db, "PRAGMA temp_store(memory); "+spills)
}

func TestADatabaseWithADamagedSchemaOpensAndCanBeMended(t *testing.T) {
	path := newTable(t)
	exec(t, single(t, path), "PRAGMA writable_schema=1; UPDATE sqlite_schema SET sql = 'CREATE TABLE t(a'")
	db := single(t, path)
	expectError(t, errorOf(db.Exec("SELECT a FROM t")), "malformed")
	exec(t, db, "PRAGMA writable_schema=1; UPDATE sqlite_schema SET sql = sql || ')'")
	expect(t, single(t, path), "", "SELECT a FROM t")
}

func TestANewDatabaseTakesItsEncodingAndPageSizeFromSQL(t *testing.T) {
	path := tempPath(t)
	exec(t, single(t, path), "PRAGMA encoding='UTF-16le'; PRAGMA page_size=8192; PRAGMA auto_vacuum=1; CREATE TABLE t(a)")
	expect(t, single(t, path), "UTF-16le 8192 1", "SELECT * FROM pragma_encoding, pragma_page_size, pragma_auto_vacuum")
}
