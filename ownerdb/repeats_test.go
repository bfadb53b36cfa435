package ownerdb_test

import (
	"errors"
	"os"
	"sync"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb"
)

// These tests are about a connection that makes the same write again and again, and keeps its read transaction meanwhile.

const addOne = "UPDATE t SET a = a + 1"

// writeUntilKept returns how many writes it took for the connection to be left with a transaction.
func writeUntilKept(t *testing.T, db *ownerdb.DB) (writes int) {
	t.Helper()
	eventually(t, func() bool {
		for range 100 {
			exec(t, db, addOne)
			if writes++; ownerdb.KeepsRead(db) {
				return true
			}
		}
		return false
	})
	return writes
}

func TestARepeatedWriteBuildsOnEveryOtherCommit(t *testing.T) {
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
			want += writeUntilKept(t, db)
			other()
			exec(t, db, addOne)
			want += 2
			want += writeUntilKept(t, db)
			var seen, seenByPeer int
			check(t, errors.Join(peer.QueryRow("SELECT a FROM t").Scan(&seenByPeer), db.QueryRow("SELECT a FROM t").Scan(&seen)))
			if seen != want || seenByPeer != want {
				t.Fatalf("%d writes have left %d, and %d for another connection", want, seen, seenByPeer)
			}
		}
	}
	writeUntilKept(t, db)
	_, _, err := stranger.WALCheckpoint("main", sqlite3.CHECKPOINT_TRUNCATE)
	check(t, err)
}

func TestARepeatedWriteThatFailsChangesNothing(t *testing.T) {
	db := single(t, tempPath(t)+bothModes[0])
	exec(t, db, "CREATE TABLE t(a UNIQUE)")
	for i := range 200 {
		first := 2 * i
		for _, second := range []int{0, first + 1} {
			if _, err := db.Exec("INSERT INTO t VALUES (?), (?)", first, second); (err == nil) != (second != 0) {
				t.Fatalf("%d and %d: %v", first, second, err)
			}
		}
	}
	expect(t, db, "400 399", "SELECT count(*), max(a) FROM t")
}

func TestARepeatedWriteLetsTheWALStartOver(t *testing.T) {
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
