package upkeep_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/upkeep"
)

// Each commit moves money between rows all over the file, so a torn copy has another sum.
func TestBackupUnderConstantWrites(t *testing.T) {
	for _, mode := range []string{"wal", "delete", "truncate", "persist"} {
		t.Run(mode, func(t *testing.T) {
			if mode == "delete" && runtime.GOOS == "windows" {
				t.Skip("under Wine, any look at a journal that is being deleted can fail the writer's next commit")
			}
			dir, path := newDB(t)
			db := open(t, path+"?_synchronous=off&_busy_timeout=60000&_journal_mode="+mode+"&_pragma=wal_autocheckpoint(20)")
			_, err := db.Exec(`CREATE TABLE t(id INTEGER PRIMARY KEY, n, pad); CREATE INDEX i ON t(n); CREATE TABLE commits(n);
				INSERT INTO commits VALUES (0);
				WITH s(i) AS (SELECT 0 UNION ALL SELECT i+1 FROM s WHERE i < 999) INSERT INTO t SELECT i, 0, randomblob(3000) FROM s`)
			must(t, err)
			ctx, stop := context.WithCancel(t.Context())
			var writer sync.WaitGroup
			defer writer.Wait()
			defer stop()
			writer.Go(func() {
				for i := 0; ctx.Err() == nil; i++ {
					if _, err := db.Exec(fmt.Sprintf(`BEGIN IMMEDIATE; UPDATE t SET n = n + %d WHERE id = %d; UPDATE t SET n = n - %[1]d WHERE id = %[3]d;
						UPDATE commits SET n = n + 1; COMMIT`, i, i*7%1000, i*331%1000)); err != nil {
						t.Error(err)
						return
					}
				}
			})
			for i := range 15 {
				var committed int
				must(t, db.QueryRow("SELECT n FROM commits").Scan(&committed))
				target := filepath.Join(dir, fmt.Sprint("copy", i))
				_, err := upkeep.Backup(t.Context(), path, target, upkeep.BackupOptions{Wait: time.Minute})
				must(t, err)
				check := fmt.Sprint("SELECT sum(n) || (SELECT * FROM pragma_integrity_check) || (SELECT n >= ", committed, " FROM commits) FROM t")
				if got := run(t, target+guest, check); got != "0ok1" {
					t.Fatalf("copy %d: %s", i, got)
				}
			}
		})
	}
}

func TestBackupOfACrashedDatabaseHasEveryCommitAndIsNoUse(t *testing.T) {
	for how := range crashes {
		t.Run(how, func(t *testing.T) {
			dir, db := newDB(t)
			crash(t, db+"?_owner_lifetime=ephemeral", how)
			to := filepath.Join(dir, "a b+c%20#d")
			_, err := upkeep.Backup(t.Context(), db, to+"/", upkeep.BackupOptions{})
			must(t, err)
			wantFiles(t, to, "a.db")
			must(t, os.Rename(filepath.Join(to, "a.db"), filepath.Join(dir, "b.db")))
			wantRows(t, filepath.Join(dir, "b.db"), "old")
			if d := describe(t, db); d.Cause != cleanup.CauseEphemeral {
				t.Errorf("%+v", d)
			}
		})
	}
}

func TestBackupLeavesAnIdleDatabaseAsItIs(t *testing.T) {
	dir, db := newDB(t)
	create(t, db+"?_journal_mode=wal&_owner_lifetime=30d", "old")
	must(t, os.Chmod(db, 0o600))
	must(t, testdb.Age(db, 20*24*time.Hour))
	before, to := describe(t, db), testdb.Dir(t)
	var copied int64
	options := upkeep.BackupOptions{Copying: func(bytes int64) { copied = bytes }}
	report, err := upkeep.Backup(t.Context(), dir, to, options)
	must(t, err)
	if n, bytes := report.Total(cleanup.Copied); n != 1 || bytes != copied || !maps.Equal(contents(t, dir), contents(t, to)) {
		t.Errorf("%+v after %d bytes", report, copied)
	}
	if after := describe(t, db); !after.LastUsed.Equal(before.LastUsed) || after.Lifetime != before.Lifetime {
		t.Errorf("%+v became %+v", before, after)
	}
	if info, _ := os.Stat(filepath.Join(to, "a.db")); runtime.GOOS != "windows" && info.Mode() != 0o600 {
		t.Error(info.Mode())
	}
	if _, err := upkeep.Backup(t.Context(), db, to, options); !errors.Is(err, fs.ErrExist) {
		t.Error(err)
	}
}

func TestBackupRefusesATruncatedDatabaseAndGivesUpOnALock(t *testing.T) {
	dir, db := newDB(t)
	create(t, db, "old")
	writer, err := sqlite3.Open(db)
	must(t, err)
	must(t, writer.Exec("BEGIN EXCLUSIVE"))
	_, err = upkeep.Backup(t.Context(), db, filepath.Join(dir, "b.db"), upkeep.BackupOptions{Wait: time.Millisecond})
	must(t, writer.Close())
	wantError(t, err, "kept it locked")
	must(t, os.Truncate(db, 4096))
	_, err = upkeep.Backup(t.Context(), db, filepath.Join(dir, "b.db"), upkeep.BackupOptions{})
	wantError(t, err, "damaged")
	wantFiles(t, dir, "a.db a.db-owner")
}

func TestEncryptedDatabaseIsNeverModified(t *testing.T) {
	for _, log := range []string{"-wal", "-journal"} {
		t.Run(log, func(t *testing.T) {
			dir, db := newDB(t)
			must(t, testdb.WriteNoise(db))
			must(t, testdb.Make(db, "keep"))
			must(t, testdb.WriteNoise(db+log))
			before := contents(t, dir)
			_, plain := newDB(t)
			create(t, plain, "new")

			_, err := upkeep.Backup(t.Context(), dir, testdb.Dir(t), upkeep.BackupOptions{})
			wantError(t, err, "encrypted")
			_, err = upkeep.Restore(t.Context(), plain, db, cleanup.CheckOptions{})
			wantError(t, err, "encrypted")
			_, err = upkeep.Restore(t.Context(), db, plain, cleanup.CheckOptions{})
			wantError(t, err, "encrypted")
			report, err := upkeep.Compact(t.Context(), []string{dir}, upkeep.CompactOptions{Vacuum: true})
			if d := report.Databases[0]; err != nil || d.Action != cleanup.Failed || !strings.Contains(d.Reason, "encrypted") {
				t.Errorf("%+v, %v", d, err)
			}
			_, err = upkeep.GC(t.Context(), []string{dir}, cleanup.GCOptions{MaxSize: new(int64)})
			must(t, err)
			to := testdb.Dir(t)
			_, err = cleanup.Move(t.Context(), db, to, cleanup.CheckOptions{})
			must(t, err)
			if !maps.Equal(contents(t, to), before) {
				t.Error("it has changed:", testdb.Files(t, to))
			}
		})
	}
}

func TestFileThatIsOnlyNamedLikeAJournalSurvives(t *testing.T) {
	dir, db := newDB(t)
	run(t, db, "CREATE TABLE t AS SELECT zeroblob(99999); DROP TABLE t; SELECT 1")
	must(t, os.WriteFile(db+"-journal", []byte("Dear diary"), 0o644))
	before := contents(t, dir)
	_, err := upkeep.Backup(t.Context(), db, testdb.Dir(t), upkeep.BackupOptions{})
	must(t, err)
	_, err = upkeep.Compact(t.Context(), []string{db}, upkeep.CompactOptions{Vacuum: true})
	if must(t, err); !maps.Equal(contents(t, dir), before) {
		t.Error("it has changed:", testdb.Files(t, dir))
	}
}
