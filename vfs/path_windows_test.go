package vfs_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/osfile"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

func TestDatabaseBehindAJunctionOpensAndIsInUse(t *testing.T) {
	testdb.BehindLinks(t, func(t *testing.T, dir, resolved string) {
		conn, err := sqlite3.Open("file:" + filepath.ToSlash(dir) + "/a.db?vfs=ownerdb")
		testdb.Must(t, err)
		defer conn.Close()
		testdb.Must(t, conn.Exec(`PRAGMA journal_mode=WAL; CREATE TABLE t(x)`))
		if files := testdb.Files(t, resolved); !slices.Contains(files, "a.db-owner") {
			t.Errorf("no sidecar among %v", files)
		}
		for _, path := range []string{dir, filepath.Dir(dir), filepath.Join(dir, "a.db")} {
			var options cleanup.CheckOptions
			options.MissingOK = true
			if report, err := cleanup.Check(t.Context(), []string{path}, options); err != nil || report.State() != cleanup.InUse {
				t.Errorf("%s: %+v, %v", path, report, err)
			}
		}
	})
}

func TestWriteWaitsForAProbeOfItsJournal(t *testing.T) {
	for mode, suffix := range map[string]string{"delete": "-journal", "wal": "-wal"} {
		db := filepath.Join(testdb.Dir(t), "a.db")
		conn := open(t, db, "vfs=ownerdb")
		probe, err := osfile.Anywhere.Open(db+suffix, osfile.Write|osfile.Create)
		testdb.Must(t, err)
		testdb.Must(t, probe.Lease())
		time.AfterFunc(100*time.Millisecond, probe.Close)
		if err := conn.Exec("PRAGMA journal_mode=" + mode + "; CREATE TABLE t(x)"); err != nil {
			t.Errorf("%s: %v", mode, err)
		}
	}
}

func TestCommitWaitsForAScannerOfItsJournal(t *testing.T) {
	db := filepath.Join(testdb.Dir(t), "a.db")
	conn := open(t, db, "vfs=ownerdb")
	testdb.Must(t, conn.Exec("BEGIN; CREATE TABLE t(x)"))
	scanner, err := os.Open(db + "-journal") // which shares reading and writing, but not deleting
	testdb.Must(t, err)
	time.AfterFunc(100*time.Millisecond, func() { scanner.Close() })
	testdb.Must(t, conn.Exec("COMMIT"))
}
