package ownerdb_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
)

func TestARollbackRunsAfterItsContextHasEnded(t *testing.T) {
	db := single(t, newTable(t))
	held := must(db.Conn(t.Context()))
	exec(t, held, "BEGIN IMMEDIATE; INSERT INTO t VALUES (1)")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	check(t, errorOf(held.ExecContext(ctx, "ROLLBACK")))
	expect(t, held, "", "SELECT a FROM t")
}

func TestATransactionThatWasGivenUpSwallowsNoLaterWrite(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, last := range []struct {
		ctx   context.Context
		query string
	}{{ended, "COMMIT"}, {ended, "SELECT 1"}, {t.Context(), "COMMIT"}} {
		path := newTable(t)
		db := single(t, path+"?_fk=1")
		held := must(db.Conn(t.Context()))
		exec(t, held, "CREATE TABLE p(id PRIMARY KEY, parent REFERENCES p DEFERRABLE INITIALLY DEFERRED)")
		exec(t, held, "BEGIN; INSERT INTO t VALUES (1); INSERT INTO p VALUES (1, 2)")
		if _, err := held.ExecContext(last.ctx, last.query); err == nil {
			t.Fatalf("%s succeeded", last.query)
		}
		check(t, held.Close())
		exec(t, db, "INSERT INTO t VALUES (99)")
		check(t, db.Close())
		expect(t, single(t, path), "99", "SELECT a FROM t")
	}
}

func TestNoWriteCommitsAloneAfterSQLiteHasRolledBack(t *testing.T) {
	for _, failing := range []string{"INSERT OR ROLLBACK INTO t(rowid) VALUES (1)", "INSERT INTO t " + forever} {
		db := single(t, newTable(t))
		held := must(db.Conn(t.Context()))
		exec(t, held, "BEGIN; INSERT INTO t VALUES (1)")
		for inTransaction := true; inTransaction; { // a deadline that passes before the write starts undoes nothing
			ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
			_, _ = held.ExecContext(ctx, failing)
			cancel()
			inTransaction = dump(held.QueryContext(t.Context(), "SELECT a FROM t")) == "1"
		}
		for _, query := range []string{"INSERT INTO t VALUES (2)", "ROLLBACK TO s", "SAVEPOINT s"} {
			if _, err := held.ExecContext(t.Context(), query); !errors.Is(err, sqlite3.ABORT_ROLLBACK) {
				t.Errorf("%s: got %v", query, err)
			}
		}
		expectError(t, errorOf(held.ExecContext(t.Context(), "ROLLBACK")), "no transaction")
		expect(t, held, "3", "INSERT INTO t VALUES (3); SELECT a FROM t")
	}
}
