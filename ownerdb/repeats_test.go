package ownerdb_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

// These tests are about a connection that makes the same write again and again, and keeps its read transaction meanwhile.

const addOne = "UPDATE t SET a = a + 1"

func TestARepeatedWriteBuildsOnEveryOtherCommit(t *testing.T) {
	ownerdb.KeepReadsLonger(t)
	path := newTable(t)
	db, peer := single(t, path+bothModes[0]+patient), single(t, path+bothModes[0]+patient)
	stranger := must(sqlite3.Open("file:" + path + "?_pragma=busy_timeout(60000)&_pragma=synchronous(off)"))
	defer stranger.Close()
	exec(t, db, "INSERT INTO t VALUES (0)")
	want := 0
	for range 20 {
		for _, other := range []func(){
			func() { exec(t, peer, addOne) },
			func() { check(t, stranger.Exec(addOne)) },
			func() { // it still has the write lock when the next write comes
				check(t, stranger.Exec("BEGIN; "+addOne))
				done := inBackground(func() error { return stranger.Exec("SELECT count(*) FROM generate_series(1, 20000); COMMIT") })
				exec(t, db, addOne)
				want++
				check(t, <-done)
			},
		} {
			want += repeatUntilKept(t, db, addOne)
			other()
			exec(t, db, addOne)
			want += 2
			want += repeatUntilKept(t, db, addOne)
			var seen, seenByPeer int
			check(t, errors.Join(peer.QueryRow("SELECT a FROM t").Scan(&seenByPeer), db.QueryRow("SELECT a FROM t").Scan(&seen)))
			if seen != want || seenByPeer != want {
				t.Fatalf("%d writes have left %d, and %d for another connection", want, seen, seenByPeer)
			}
		}
	}
	repeatUntilKept(t, db, addOne)
	_, _, err := stranger.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE)
	check(t, err)
}

// repeatUntilKept runs a write until its connection keeps a read transaction, and returns how often.
func repeatUntilKept(t *testing.T, db *ownerdb.DB, query string, args ...any) (writes int) {
	t.Helper()
	eventually(t, func() bool {
		for range 100 {
			exec(t, db, query, args...)
			if writes++; ownerdb.KeepsRead(db) {
				return true
			}
		}
		return false
	})
	return writes
}

func TestARepeatedWriteThatFailsChangesNothing(t *testing.T) {
	ownerdb.KeepReadsLonger(t)
	db := single(t, tempPath(t)+bothModes[0])
	exec(t, db, "CREATE TABLE t(a NOT NULL)")
	const insert = "INSERT INTO t VALUES (1), (?)"
	writes := 0
	for range 20 {
		writes += repeatUntilKept(t, db, insert, 1)
		expectError(t, errorOf(db.Exec(insert, nil)), "NOT NULL")
	}
	expect(t, db, strconv.Itoa(2*writes), "SELECT count(*) FROM t")
}

func TestARepeatedWriteThatTurnsOutLargeNeedsNoTemporaryFolder(t *testing.T) {
	ownerdb.KeepReadsLonger(t)
	db := single(t, tempPath(t)+bothModes[0])
	exec(t, db, `CREATE TABLE t(g, n NOT NULL, pad); CREATE INDEX i ON t(g);
		INSERT INTO t SELECT value > 1, 0, randomblob(500) FROM generate_series(1, 1001)`)
	t.Setenv("SQLITE_TMPDIR", filepath.Join(t.TempDir(), "missing"))
	const update = "UPDATE t SET n = n + 1 WHERE g = ?"
	for range 10 {
		repeatUntilKept(t, db, update, 0)
		exec(t, db, update, 1)
	}
	expect(t, db, "10000", "SELECT sum(n) FROM t WHERE g = 1")
}

func TestTheProgramsOwnHookCanCheckpointAfterARepeatedWrite(t *testing.T) {
	ownerdb.KeepReadsLonger(t)
	path := newTable(t)
	db := open(t, path+bothModes[0]+"&_sync=off", ownerdb.Options{OnConnect: func(c *sqlite3.Conn) error {
		c.WALHook(func(c *sqlite3.Conn, schema string, pages int) (err error) {
			if pages >= 100 {
				_, _, err = c.WALCheckpoint(schema, sqlite3.CHECKPOINT_PASSIVE)
			}
			return err
		})
		return nil
	}})
	for range 1000 {
		exec(t, db, "INSERT INTO t VALUES (1)")
	}
	if size := must(os.Stat(path + "-wal")).Size(); size > 1<<20 {
		t.Errorf("the WAL has grown to %d bytes", size)
	}
}

func TestARepeatedWriteLetsTheWALStartOver(t *testing.T) {
	ownerdb.KeepReadsLonger(t)
	for writers, most := range map[int]int64{1: 200_000, 8: 2 << 20} {
		path := newTable(t)
		db := open(t, path+bothModes[0]+"&_sync=off&_pragma=wal_autocheckpoint(20)", ownerdb.Options{})
		exec(t, db, "INSERT INTO t VALUES (0)")
		var wg sync.WaitGroup
		for range writers {
			wg.Go(func() {
				for range 4000 / writers {
					if _, err := db.Exec(addOne); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		expect(t, db, "4000", "SELECT a FROM t")
		if size := must(os.Stat(path + "-wal")).Size(); size > most { // of 16 MB written
			t.Errorf("%d writers: the WAL has grown to %d bytes", writers, size)
		}
	}
}

func TestAKeptTransactionHasTheSchemaThatAnotherHasChanged(t *testing.T) {
	ownerdb.KeepReadsLonger(t)
	path := newTable(t) + bothModes[0]
	db, other := single(t, path), single(t, path)
	exec(t, db, "INSERT INTO t VALUES (0)")
	for i, c := range []struct{ query, want string }{
		{"SELECT a FROM t", "0"}, {"SELECT count(*) FROM pragma_table_info('t')", "3"}, {"UPDATE t SET a = 0 RETURNING a", "0"},
	} {
		for range 3 {
			exec(t, db, c.query)
		}
		exec(t, other, fmt.Sprintf("ALTER TABLE t ADD c%d", i))
		eventually(t, func() bool {
			exec(t, db, "SELECT 1") // which checks no schema
			return ownerdb.KeepsRead(db)
		})
		expect(t, db, c.want, c.query)
	}
}
