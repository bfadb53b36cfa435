package compat

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testproc"
	"github.com/ownerdb/ownerdb/owner"
	"github.com/ownerdb/ownerdb/ownerdb/compat/internal/readback"
)

// writer tries to take the write lock of a database, and then to leave WAL
// mode, which needs it to be the only connection.
func writer(args []string) error {
	db, err := sql.Open(mattn, args[0]+"?_timeout=0")
	if err != nil {
		return err
	}
	defer db.Close()
	for _, query := range []string{"BEGIN IMMEDIATE; ROLLBACK", "PRAGMA journal_mode=delete; BEGIN EXCLUSIVE; ROLLBACK"} {
		_, err := db.Exec(query)
		fmt.Println(err)
	}
	return nil
}

// Closing any descriptor of a file drops the classic POSIX locks that the
// process has on it, and those are the locks of mattn and modernc.
func TestCleanupLeavesItsCallersLocks(t *testing.T) {
	for _, driver := range []string{mattn, modernc} {
		for _, journal := range []string{"delete", "wal"} {
			for _, managed := range []bool{false, true} {
				t.Run(fmt.Sprint(driver, " ", journal, " managed=", managed), func(t *testing.T) {
					dirs := []string{t.TempDir()}
					path := filepath.Join(dirs[0], "app.db")
					if managed {
						first := readback.Open(t, ours, path+"?_owner_lifetime=ephemeral")
						_, err := first.Exec("CREATE TABLE first(a)")
						readback.Check(t, errors.Join(err, first.Close()))
					}
					db := readback.Open(t, driver, path+"?_txlock=immediate&_journal_mode="+journal)
					_, err := db.Exec("CREATE TABLE t(a)")
					readback.Check(t, err)
					tx, err := db.Begin()
					readback.Check(t, err)

					sweep(t, dirs)
					other := testproc.Start(t, testproc.Command("writer", path))
					other.Expect("database is locked")
					other.Expect("database is locked")
					other.Finish()

					readback.Check(t, errors.Join(tx.Commit(), db.Close()))
					other = testproc.Start(t, testproc.Command("writer", path))
					other.Expect("<nil>")
					other.Expect("<nil>")
					other.Finish()
					// The descriptors that had to wait for the connection go by themselves.
					report, err := cleanup.Check(t.Context(), dirs, cleanup.CheckOptions{})
					if err != nil || report.State() != cleanup.Free {
						t.Fatalf("got %+v, %v", report, err)
					}
				})
			}
		}
	}
}

// sweep makes each call that looks at databases, of which dirs has one, in use.
func sweep(t *testing.T, dirs []string) {
	t.Helper()
	ctx := t.Context()
	inUse := func(report *cleanup.Report, err error) {
		t.Helper()
		if refusal, ok := errors.AsType[*cleanup.NotFreeError](err); ok {
			report, err = refusal.Report, nil
		}
		if err != nil || len(report.Databases) != 1 || report.State() != cleanup.InUse {
			t.Fatalf("got %+v, %v", report, err)
		}
	}
	inUse(cleanup.Inspect(ctx, dirs, cleanup.Options{}))
	inUse(cleanup.Check(ctx, dirs, cleanup.CheckOptions{}))
	inUse(cleanup.GC(ctx, dirs, cleanup.GCOptions{OlderThan: new(time.Duration), Unmanaged: true, States: true}))
	inUse(cleanup.Uninstall(ctx, dirs, cleanup.UninstallOptions{}))
	if _, err := cleanup.Fence(ctx, dirs, cleanup.CheckOptions{}); err == nil {
		t.Fatal("a database in use was fenced")
	}
	path := filepath.Join(dirs[0], "app.db")
	_, err := cleanup.Describe(ctx, path, cleanup.Options{})
	readback.Check(t, err)
	readback.Check(t, cleanup.SetLifetime(ctx, path, &cleanup.Lifetime{Kind: owner.Keep}))
	readback.Check(t, cleanup.SetLifetime(ctx, path, nil))
	_, err = cleanup.Run(ctx, path, testproc.Command("writer", ":memory:"), cleanup.RunOptions{})
	readback.Check(t, err)
	killed, err := cleanup.Kill(ctx, dirs, cleanup.KillOptions{})
	if err != nil || len(killed.Processes) > 0 {
		t.Fatalf("got %+v, %v", killed, err)
	}
	for range 3 {
		claim, err := owner.Own(ctx, path, owner.Options{Label: "web"})
		readback.Check(t, err)
		claim.Release()
	}
}
