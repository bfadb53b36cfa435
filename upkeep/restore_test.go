package upkeep_test

import (
	"bytes"
	"maps"
	"os"
	"testing"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/upkeep"
)

func restore(t *testing.T, backup, db string) cleanup.Database {
	t.Helper()
	report, err := upkeep.Restore(t.Context(), backup, db, cleanup.CheckOptions{})
	must(t, err)
	if report.State() != cleanup.Free {
		t.Errorf("after the restore: %+v", report)
	}
	return report.Databases[0]
}

func overwrite(t *testing.T, path string, at int64, with []byte) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	defer f.Close()
	_, err = f.WriteAt(with, at)
	must(t, err)
}

func TestRestoreReplaysNothingAndCanBeTakenBack(t *testing.T) {
	for how := range crashes {
		for was, becomes := range map[string]string{"keep": "keep", "ephemeral": "none"} {
			t.Run(how+" "+was, func(t *testing.T) {
				_, backup := newDB(t)
				create(t, backup+"?_journal_mode=wal", "new")
				_, db := newDB(t)
				crash(t, db+"?_owner_lifetime="+was, how)
				d := restore(t, backup, db)
				if kept := describe(t, d.To); d.Lifetime.String() != becomes || kept.Lifetime.String() != "7d" || kept.Due {
					t.Errorf("%+v, and kept %+v", d, kept)
				}
				wantRows(t, db, "new")
				restore(t, d.To, db)
				wantRows(t, db, "old")
			})
		}
	}
}

func TestRestoreOverADamagedDatabaseKeepsItsWAL(t *testing.T) {
	_, backup := newDB(t)
	create(t, backup, "new")
	dir, db := newDB(t)
	crash(t, db, "wal")
	overwrite(t, db, 0, make([]byte, 100))
	wal, err := os.ReadFile(db + "-wal")
	must(t, err)
	d := restore(t, backup, db)
	if kept, err := os.ReadFile(d.To + "-wal"); err != nil || !bytes.Equal(kept, wal) {
		t.Error("the WAL was not kept:", err)
	}
	if _, left := contents(t, dir)["a.db-wal"]; left {
		t.Error("the WAL is still beside the database")
	}
	wantRows(t, db, "new")
}

func TestRestoreTakesTheCommitsInABackupsWAL(t *testing.T) {
	_, backup := newDB(t)
	crash(t, backup, "wal")
	_, db := newDB(t)
	restore(t, backup, db)
	wantRows(t, db, "old")
}

func TestRestoreRefusesADamagedBackup(t *testing.T) {
	for name, damage := range map[string]func(path string){
		"page":      func(path string) { overwrite(t, path, 4096, bytes.Repeat([]byte{0xff}, 100)) },
		"index":     func(path string) { overwrite(t, path, 3*4096-3, []byte("odd")) },
		"truncated": func(path string) { must(t, os.Truncate(path, 8192)) },
		"empty":     func(path string) { must(t, os.Truncate(path, 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			_, backup := newDB(t)
			run(t, backup, "CREATE TABLE t(x UNIQUE); INSERT INTO t VALUES ('new') RETURNING x")
			damage(backup)
			dir, db := newDB(t)
			crash(t, db, "wal")
			before := contents(t, dir)
			_, err := upkeep.Restore(t.Context(), backup, db, cleanup.CheckOptions{})
			wantError(t, err, "was not restored")
			if !maps.Equal(contents(t, dir), before) {
				t.Error("the database has changed")
			}
		})
	}
}

func TestRestoreOfASchemaThatNeedsItsProgram(t *testing.T) {
	_, backup := newDB(t)
	conn, err := sqlite3.Open(backup)
	must(t, err)
	must(t, conn.CreateCollation("backwards", func(a, b []byte) int { return bytes.Compare(b, a) }))
	must(t, conn.CreateFunction("mine", 1, sqlite3.DETERMINISTIC|sqlite3.INNOCUOUS, func(ctx sqlite3.Context, _ ...sqlite3.Value) { ctx.ResultInt(1) }))
	must(t, conn.Exec(`CREATE TABLE t(x CHECK (mine(x))); CREATE INDEX i ON t(x COLLATE backwards); CREATE INDEX j ON t(mine(x));
		CREATE TABLE u(x COLLATE backwards PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES ('a'), ('b'); INSERT INTO u SELECT x FROM t`))
	must(t, conn.Close())
	_, db := newDB(t)
	if d := restore(t, backup, db); d.Action != cleanup.Restored {
		t.Errorf("%+v", d)
	}
}
