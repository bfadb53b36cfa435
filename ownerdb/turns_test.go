package ownerdb_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/ext/fts5"

	"github.com/ownerdb/ownerdb/ownerdb"
)

// patient makes a wait that should not happen outlast the test's own limit.
const patient = "&_timeout=3600000"

// waitsForTurn returns once n goroutines are in the writers' queue.
func waitsForTurn(t *testing.T, n int) {
	t.Helper()
	eventually(t, func() bool { return inQueue() >= n })
}

func inQueue() int {
	stacks := make([]byte, 4<<20)
	return strings.Count(string(stacks[:runtime.Stack(stacks, true)]), "turn.(*Ticket).Take(")
}

func inBackground(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

func increment(ctx context.Context, db *ownerdb.DB) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	var n int
	if err := tx.QueryRowContext(ctx, "SELECT a FROM t").Scan(&n); err != nil {
		return err
	}
	runtime.Gosched()
	if _, err := tx.ExecContext(ctx, "UPDATE t SET a = ?", n+1); err != nil {
		return err
	}
	return tx.Commit()
}

func TestNoTransactionFailsAmongManyGoroutinesAndPools(t *testing.T) {
	for _, name := range []string{tempPath(t) + bothModes[0], tempPath(t) + bothModes[1], "file:busy?mode=memory&cache=shared"} {
		pools := []*ownerdb.DB{open(t, name, ownerdb.Options{}), open(t, name, ownerdb.Options{})}
		exec(t, pools[0], "CREATE TABLE t(a); INSERT INTO t VALUES (0)")
		var wg sync.WaitGroup
		for i := range 32 {
			wg.Go(func() {
				for db := range 10 {
					db := pools[(i+db)%2]
					err := errors.Join(increment(t.Context(), db), errorOf(db.Exec("UPDATE t SET a = a + 1")),
						db.QueryRow("SELECT a FROM t").Scan(new(int)))
					if err != nil {
						t.Errorf("%s: %v", name, err)
					}
				}
			})
		}
		wg.Wait()
		expect(t, pools[1], "640", "SELECT a FROM t")
	}
}

func TestAWriterWaitsForATransactionThatHasRead(t *testing.T) {
	for _, journal := range bothModes {
		for _, begin := range []string{"BEGIN", "SAVEPOINT s"} {
			db := open(t, newTable(t)+journal, ownerdb.Options{})
			first, second := must(db.Conn(t.Context())), must(db.Conn(t.Context()))
			exec(t, first, begin+"; SELECT a FROM t; DELETE FROM t; COMMIT")
			exec(t, first, begin+"; SELECT a FROM t")
			written := inBackground(func() error { return errorOf(second.ExecContext(t.Context(), "INSERT INTO t VALUES (2)")) })
			waitsForTurn(t, 1)
			exec(t, first, "INSERT INTO t VALUES (1); COMMIT")
			check(t, <-written)
			expect(t, db, "1; 2", "SELECT a FROM t")
		}
	}
}

func TestAFirstStatementThatMightHaveWrittenReservesTheTurn(t *testing.T) {
	for _, journal := range bothModes {
		for _, statement := range []string{
			"CREATE TABLE IF NOT EXISTS t(a)", "CREATE TABLE IF NOT EXISTS late(a)", "DROP TABLE IF EXISTS none", "INSERT INTO mine SELECT a FROM t",
		} {
			db := open(t, newTable(t)+journal, ownerdb.Options{})
			first, second := must(db.Conn(t.Context())), must(db.Conn(t.Context()))
			exec(t, first, "CREATE TEMP TABLE mine(a); BEGIN; "+strings.Replace(statement, "late", "t", 1)+"; DELETE FROM t; COMMIT")
			exec(t, second, "CREATE TABLE late(a)") // which first has not seen
			exec(t, first, "BEGIN; "+statement+"; SELECT a FROM t")
			written := inBackground(func() error { return errorOf(second.ExecContext(t.Context(), "INSERT INTO t VALUES (2)")) })
			waitsForTurn(t, 1)
			exec(t, first, "INSERT INTO t VALUES (1); COMMIT")
			check(t, <-written)
			expect(t, db, "1; 2", "SELECT a FROM t")
		}
	}
}

func TestANewKindOfTransactionOutwaitsALongImport(t *testing.T) {
	db := open(t, newTable(t)+bothModes[0]+patient, ownerdb.Options{})
	exec(t, db, "INSERT INTO t VALUES (0)")
	importing := must(db.Begin())
	exec(t, importing, "UPDATE t SET a = 10")
	incremented := inBackground(func() error { return increment(t.Context(), db) })
	waitsForTurn(t, 1)
	for start := time.Now(); time.Since(start) < 700*time.Millisecond; {
		exec(t, importing, "UPDATE t SET a = 10")
	}
	check(t, errors.Join(importing.Commit(), <-incremented))
	expect(t, db, "11", "SELECT a FROM t")
}

func TestAReadDoesNotOutwaitACheckpointThatIsWaitingForItsGoroutine(t *testing.T) {
	db := open(t, newTable(t)+bothModes[0]+patient, ownerdb.Options{})
	exec(t, db, "INSERT INTO t VALUES (1), (2)")
	rows := must(db.Query("SELECT a FROM t"))
	checkpointed := inBackground(func() error { return errorOf(db.Exec("PRAGMA wal_checkpoint(truncate)")) })
	time.Sleep(50 * time.Millisecond) // for it to take the turn
	exec(t, db, "BEGIN; SELECT count(*) FROM t; COMMIT")
	check(t, errors.Join(rows.Close(), <-checkpointed))
}

func TestATransactionThatOnlyReadsFailsNoWriter(t *testing.T) {
	for _, timeout := range []string{"&_timeout=0", "&_timeout=20", patient} {
		path := newTable(t) + bothModes[0] + timeout
		db, other := open(t, path, ownerdb.Options{}), open(t, path, ownerdb.Options{})
		var readers []*sql.Tx
		for i := range 20 {
			tx := must([]*ownerdb.DB{db, other}[i%2].Begin())
			expect(t, tx, fmt.Sprint(2*i), fmt.Sprint("SELECT count(*) FROM t WHERE a < ", i+1))
			exec(t, db, "INSERT INTO t VALUES (0)")
			exec(t, other, "BEGIN IMMEDIATE; INSERT INTO t VALUES (0); COMMIT")
			readers = append(readers, tx)
		}
		expect(t, readers[0], "0", "SELECT count(*) FROM t")
		// Having lost its turn, it fails to write as it would in SQLite, and at once.
		if _, err := readers[0].Exec("DELETE FROM t"); !errors.Is(err, sqlite3.BUSY_SNAPSHOT) {
			t.Errorf("got %v", err)
		}
	}
}

func TestATransactionThatHasLostItsTurnFailsNoOther(t *testing.T) {
	db := open(t, newTable(t)+bothModes[0], ownerdb.Options{})
	slow, next := must(db.Begin()), must(db.Begin())
	expect(t, slow, "", "SELECT a FROM t")
	exec(t, db, "INSERT INTO t VALUES (1)")
	expectError(t, errorOf(slow.Exec("DELETE FROM t")), "locked")

	expect(t, next, "1", "SELECT a FROM t")
	written := inBackground(func() error { return errorOf(db.Exec("INSERT INTO t VALUES (3)")) })
	waitsForTurn(t, 1)
	expectError(t, errorOf(slow.Exec("DELETE FROM t")), "locked")
	time.Sleep(20 * time.Millisecond) // the insert must go on waiting
	exec(t, next, "INSERT INTO t VALUES (2)")
	check(t, errors.Join(next.Commit(), <-written))
	expect(t, db, "1; 2; 3", "SELECT a FROM t")
}

func TestAnOpenWriteHoldsUpOnlyWhatNeedsItsLock(t *testing.T) {
	path := newTable(t) + bothModes[0] + patient
	db := open(t, path, ownerdb.Options{})
	writer := must(db.Begin())
	exec(t, writer, "INSERT INTO t VALUES (1)")
	for _, query := range []string{
		"BEGIN; SELECT a FROM t; COMMIT",
		"CREATE TEMP TABLE mine(a); INSERT INTO mine VALUES (1)",
		"ATTACH '" + newTable(t) + "' AS other; INSERT INTO other.t VALUES (1)",
		"VACUUM INTO '" + tempPath(t) + "'",
		"EXPLAIN DELETE FROM t",
		"PRAGMA wal_checkpoint",
		`PRAGMA "TEMP" . user_version=1`,
	} {
		exec(t, single(t, path), query)
	}
	check(t, writer.Commit())
}

func TestWaitingForATurnEnds(t *testing.T) {
	for _, journal := range bothModes {
		path := newTable(t) + journal
		holder := must(single(t, path).Begin())
		exec(t, holder, "INSERT INTO t VALUES (1)")
		wait := func(ctx context.Context, db *ownerdb.DB, end func(), want error) {
			t.Helper()
			result := inBackground(func() error { return errorOf(db.ExecContext(ctx, "INSERT INTO t VALUES (2)")) })
			if end != nil {
				waitsForTurn(t, 1)
				end()
			}
			if err := <-result; !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		}
		ctx, cancel := context.WithCancel(t.Context())
		db := single(t, path+patient)
		wait(ctx, db, cancel, context.Canceled)
		wait(t.Context(), single(t, path+"&_timeout=30"), nil, sqlite3.BUSY)
		exec(t, db, "PRAGMA busy_timeout=30")
		wait(t.Context(), db, nil, sqlite3.BUSY)
		expect(t, db, "30", "PRAGMA busy_timeout")
		db = single(t, path+patient)
		wait(context.Background(), db, func() { check(t, db.Close()) }, ownerdb.ErrClosed)

		check(t, holder.Commit())
		expect(t, single(t, path+patient), "1; 3", "INSERT INTO t VALUES (3); SELECT a FROM t")
	}
}

func TestWaitingForATurnEndsWithTheTransactionsContext(t *testing.T) {
	db := open(t, newTable(t)+bothModes[0]+patient, ownerdb.Options{})
	exec(t, db, "BEGIN; SELECT a FROM t; DELETE FROM t; COMMIT")
	holder := must(db.Begin())
	exec(t, holder, "INSERT INTO t VALUES (1)")
	for _, query := range []string{"SELECT a FROM t", "DELETE FROM t"} {
		ctx, cancel := context.WithCancel(t.Context())
		tx := must(db.BeginTx(ctx, nil))
		result := inBackground(func() error { return errorOf(tx.Exec(query)) })
		waitsForTurn(t, 1)
		if cancel(); !errors.Is(<-result, context.Canceled) {
			t.Errorf("%s did not end with the context", query)
		}
	}
	check(t, holder.Commit())
	expect(t, db, "1; 2", "INSERT INTO t VALUES (2); SELECT a FROM t")
}

func TestTheTurnComesBackHoweverATransactionEnds(t *testing.T) {
	path := newTable(t) + bothModes[0] + patient
	other := single(t, path)
	for _, end := range []func(*ownerdb.DB, *sql.Conn){
		func(_ *ownerdb.DB, c *sql.Conn) { exec(t, c, "ROLLBACK") },
		func(db *ownerdb.DB, _ *sql.Conn) { check(t, db.Close()) },
		func(_ *ownerdb.DB, c *sql.Conn) {
			expectError(t, errorOf(c.ExecContext(t.Context(), "INSERT OR ROLLBACK INTO t(rowid) VALUES (-1)")), "UNIQUE")
		},
		func(_ *ownerdb.DB, c *sql.Conn) {
			check(t, c.Raw(func(c any) error { return c.(ownerdb.Conn).Raw().Exec("ROLLBACK") }))
		},
	} {
		db := single(t, path)
		c := must(db.Conn(t.Context()))
		exec(t, c, "BEGIN; INSERT INTO t(rowid) VALUES (-1)")
		written := inBackground(func() error { return errorOf(other.Exec("INSERT INTO t VALUES (1)")) })
		waitsForTurn(t, 1)
		end(db, c)
		check(t, <-written)
	}
}

func TestWritersBehindAnotherProgramTimeOutTogether(t *testing.T) {
	path := newTable(t)
	db := open(t, path+bothModes[0]+"&_timeout=300", ownerdb.Options{})
	stranger := must(sqlite3.Open(path))
	defer stranger.Close()
	check(t, stranger.Exec("BEGIN IMMEDIATE"))
	// One after another, they would take half a minute.
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	var wg sync.WaitGroup
	for range 100 {
		wg.Go(func() {
			if _, err := db.ExecContext(ctx, "INSERT INTO t VALUES (1)"); !errors.Is(err, sqlite3.BUSY) {
				t.Errorf("got %v", err)
			}
		})
	}
	wg.Wait()
}

// A connection's first compile that names a virtual table reads the tables behind it.
func TestATransactionOnAVirtualTableWaitsForItsTurn(t *testing.T) {
	for _, journal := range bothModes {
		path := newTable(t) + journal + patient
		writers := open(t, path, ownerdb.Options{})
		exec(t, writers, `CREATE VIRTUAL TABLE words USING fts5(a); CREATE VIRTUAL TABLE boxes USING rtree(id, x, y);
			CREATE TABLE docs(a); CREATE TRIGGER indexed AFTER INSERT ON docs BEGIN INSERT INTO words VALUES (new.a); END`)
		for _, options := range []ownerdb.Options{{}, {OnConnect: fts5.Register}} {
			for _, first := range []string{
				"INSERT INTO words VALUES ('x')", "INSERT INTO docs VALUES ('x')", "INSERT INTO boxes VALUES (NULL, 1, 2)",
				"SELECT count(*) FROM words('x')", "PRAGMA table_info(words)", "CREATE TABLE copy AS SELECT * FROM words; DROP TABLE copy",
			} {
				if !strings.HasPrefix(first, "INSERT") { // a new kind would give up after half a second
					exec(t, single(t, path), "BEGIN; "+first+"; DELETE FROM t; COMMIT")
				}
				writer := must(writers.Begin())
				exec(t, writer, "INSERT INTO t VALUES (1)")
				tx := must(open(t, path, options).Begin())
				done := inBackground(func() error {
					s, err := tx.Prepare(first)
					if err != nil {
						return err
					}
					return errors.Join(errorOf(s.Exec()), s.Close(), errorOf(tx.Exec("DELETE FROM t")), tx.Commit())
				})
				eventually(t, func() bool { return len(done) > 0 || inQueue() > 0 })
				check(t, writer.Commit())
				if err := <-done; err != nil {
					t.Errorf("%s, %s: %v", journal, first, err)
				}
			}
		}
	}
}

func TestPreparingAQueryDoesNotCountAsOnlyReading(t *testing.T) {
	db := open(t, newTable(t)+bothModes[0]+patient, ownerdb.Options{OnConnect: fts5.Register})
	tx, importing := must(db.Begin()), must(db.Begin())
	query := must(tx.Prepare("SELECT count(*) FROM t"))
	defer query.Close()
	exec(t, importing, "INSERT INTO t VALUES (1)")
	done := inBackground(func() error {
		return errors.Join(query.QueryRow().Scan(new(int)), errorOf(tx.Exec("DELETE FROM t")), tx.Commit())
	})
	waitsForTurn(t, 1)
	for start := time.Now(); time.Since(start) < 700*time.Millisecond; {
		exec(t, importing, "UPDATE t SET a = 10")
	}
	check(t, errors.Join(importing.Commit(), <-done))
}

func TestASettingMadeFirstInATransactionHoldsBesideVirtualTables(t *testing.T) {
	path := newTable(t) + bothModes[0] + patient
	writer := must(single(t, path).Begin())
	conn := must(open(t, path, ownerdb.Options{OnConnect: fts5.Register}).Conn(t.Context()))
	defer conn.Close()
	exec(t, conn, "BEGIN; PRAGMA busy_timeout=1; COMMIT")
	exec(t, writer, "INSERT INTO t VALUES (1)")
	expectError(t, errorOf(conn.ExecContext(t.Context(), "INSERT INTO t VALUES (2)")), "locked")
	check(t, writer.Commit())
}

func TestAWriteInDisguiseWaitsForATransactionThatHasRead(t *testing.T) {
	for _, write := range []string{"PRAGMA optimize", "DROP TABLE IF EXISTS late", "CREATE TABLE IF NOT EXISTS gone(a)", "INSERT INTO t VALUES (?)"} {
		db := open(t, newTable(t)+bothModes[0], ownerdb.Options{})
		first, second := must(db.Conn(t.Context())), must(db.Conn(t.Context()))
		exec(t, first, "CREATE INDEX i ON t(a); CREATE TABLE gone(a); BEGIN; SELECT a FROM t; INSERT INTO t VALUES (1), (2), (3); COMMIT")
		exec(t, second, "CREATE TEMP TABLE mine(a); SELECT a FROM t WHERE a = 1")
		if strings.Contains(write, "EXISTS") {
			exec(t, first, "CREATE TABLE late(a); DROP TABLE gone") // which second has not seen
		}
		s := must(second.PrepareContext(t.Context(), write))
		var args []any
		if strings.Contains(write, "?") { // its first run is cancelled before the driver has found out what it does
			ctx, cancel := context.WithCancel(t.Context())
			_, _ = s.ExecContext(ctx, cancelling(cancel))
			args = []any{4}
		}
		exec(t, first, "BEGIN; SELECT a FROM t")
		done := inBackground(func() error { return errorOf(s.Exec(args...)) })
		eventually(t, func() bool { return len(done) > 0 || inQueue() > 0 })
		if _, err := first.ExecContext(t.Context(), "INSERT INTO t VALUES (9); COMMIT"); err != nil {
			t.Errorf("beside %s: %v", write, err)
		}
		check(t, errors.Join(<-done, s.Close(), first.Close(), second.Close()))
	}
}

func TestAnIfExistsThatCannotReadTheSchemaYetTakesTheTurn(t *testing.T) {
	path := newTable(t) + bothModes[1] + patient
	stale := single(t, path)
	exec(t, stale, "SELECT a FROM t")
	writer := must(single(t, path+"&_txlock=exclusive").Begin())
	exec(t, writer, "CREATE TABLE late(a)")
	dropped := inBackground(func() error { return errorOf(stale.Exec("DROP TABLE IF EXISTS late")) })
	waitsForTurn(t, 1)
	check(t, errors.Join(writer.Commit(), <-dropped))
	expect(t, stale, "t", "SELECT name FROM sqlite_schema")
}

// A cancelling is an argument that ends a context as it is bound.
type cancelling context.CancelFunc

func (c cancelling) Value() (driver.Value, error) {
	c()
	return int64(0), nil
}
