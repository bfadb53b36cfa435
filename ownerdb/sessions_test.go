package ownerdb_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"sync/atomic"
	"testing"

	"github.com/ownerdb/ownerdb/ownerdb"
)

func TestTidyingUpKeepsNoTransactionThatWasGivenUp(t *testing.T) {
	for name, giveUp := range map[string]func(conn *sql.Conn, other runner){
		"a visit between calls": func(conn *sql.Conn, other runner) {
			ctx, cancel := context.WithCancel(t.Context())
			cancel()
			expectError(t, errorOf(conn.ExecContext(ctx, "COMMIT")), "canceled")
			exec(t, other, "PRAGMA wal_checkpoint") // does to conn what its timers do
		},
		"a context that ends between two rows": func(conn *sql.Conn, _ runner) {
			ctx, cancel := context.WithCancel(t.Context())
			rows := must(conn.QueryContext(ctx, "VALUES (1), (2), (3)"))
			rows.Next()
			rows.Next()
			cancel()
			check(t, rows.Close())
		},
		"closing the rows that failed": func(conn *sql.Conn, _ runner) {
			ctx := &endsUnannounced{Context: context.Background()}
			rows := must(conn.QueryContext(ctx, "SELECT 1 UNION ALL SELECT * FROM ("+forever+")"))
			ctx.ended.Store(true)
			if got := dump(rows, nil); got != "error: context canceled" {
				t.Errorf("got %s", got)
			}
		},
	} {
		path := tempPath(t) + bothModes[0]
		db, other := single(t, path), single(t, path)
		exec(t, db, "CREATE TABLE t(a)")
		conn := must(db.Conn(t.Context()))
		exec(t, conn, "BEGIN; INSERT INTO t VALUES ('given up')")
		giveUp(conn, other)
		check(t, conn.Close())

		exec(t, db, "INSERT INTO t VALUES (?)", name)
		expect(t, other, name, "SELECT a FROM t")
	}
}

// endsUnannounced has no Done channel, so the driver sees its end before database/sql does.
type endsUnannounced struct {
	context.Context
	ended atomic.Bool
}

func (e *endsUnannounced) Err() error {
	if e.ended.Load() {
		return context.Canceled
	}
	return nil
}

func TestADiscardedConnectionPassesNoFailedTransactionOn(t *testing.T) {
	db := open(t, tempPath(t)+bothModes[0], ownerdb.Options{})
	exec(t, db, "CREATE TABLE t(a UNIQUE)")
	first := must(db.Conn(t.Context())) // keeps the pool busy
	defer first.Close()
	conn := must(db.Conn(t.Context()))
	exec(t, conn, "BEGIN")
	expectError(t, errorOf(conn.ExecContext(t.Context(), "INSERT OR ROLLBACK INTO t VALUES (1), (1)")), "UNIQUE")
	expectError(t, conn.Raw(func(any) error { return driver.ErrBadConn }), "bad connection")

	exec(t, db, "INSERT INTO t VALUES (2)")
	expect(t, db, "2", "SELECT a FROM t")
}
