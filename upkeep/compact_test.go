package upkeep_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"testing"
	"time"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
	"github.com/ownerdb/ownerdb/upkeep"
)

func TestCompactIsNoUse(t *testing.T) {
	for how := range crashes {
		for _, life := range []string{"ephemeral", "30d"} {
			t.Run(how+" "+life, func(t *testing.T) {
				dir, db := newDB(t)
				crash(t, db+"?_owner=web&_owner_lifetime="+life, how)
				if d := describe(t, db); !d.Crashed || d.LogBytes == 0 || d.LastOwner.Label != "web" {
					t.Errorf("%+v", d)
				}
				files := contents(t, dir)
				plan, err := upkeep.Compact(t.Context(), []string{dir}, upkeep.CompactOptions{Vacuum: true, DryRun: true})
				if must(t, err); !maps.Equal(contents(t, dir), files) {
					t.Error("a dry run has written")
				}
				var idleSince time.Time
				for _, vacuum := range []bool{false, true} {
					_, err := upkeep.Compact(t.Context(), []string{dir}, upkeep.CompactOptions{Vacuum: vacuum})
					must(t, err)
					wantFiles(t, dir, "a.db a.db-owner")
					d := describe(t, db)
					if d.Lifetime.String() != life || vacuum && (!d.LastUsed.Equal(idleSince) || d.Bytes != plan.Databases[0].Bytes) {
						t.Errorf("%+v, planned %+v", d, plan.Databases[0])
					}
					idleSince = d.LastUsed
				}
				wantRows(t, db, "old")
			})
		}
	}
}

func TestVacuumKeepsTheIdleTimeOfAnUnmanagedDatabaseAndPassesOverAnOpenOne(t *testing.T) {
	dir, db := newDB(t)
	const hollow = "CREATE TABLE t AS SELECT zeroblob(99999); DROP TABLE t; SELECT 1"
	run(t, db+guest, hollow)
	must(t, testdb.Age(db, 1000*time.Hour))
	run(t, filepath.Join(dir, "b.db"), hollow)
	open(t, filepath.Join(dir, "b.db"))
	before := describe(t, db)
	report, err := upkeep.Compact(t.Context(), []string{dir}, upkeep.CompactOptions{Vacuum: true})
	must(t, err)
	if a, b := report.Databases[0], report.Databases[1]; a.Action != cleanup.Compacted || a.Bytes+a.Shrunk != before.Bytes || b.State != cleanup.InUse || b.Shrunk != 0 {
		t.Errorf("%+v", report)
	}
	if d := describe(t, db); !d.LastUsed.Equal(before.LastUsed) || d.Managed || d.Bytes != 4096 {
		t.Errorf("%+v", d)
	}
}

func TestMaxSizeFoldsBeforeItRemoves(t *testing.T) {
	dir, db := newDB(t)
	for i := range 5 {
		other := filepath.Join(dir, fmt.Sprint(i, ".db"))
		create(t, other, "old")
		must(t, testdb.Age(other, time.Hour))
	}
	crash(t, db, "wal")
	options := cleanup.GCOptions{MaxSize: new(int64(500_000)), DryRun: true}
	report, err := cleanup.GC(t.Context(), []string{dir}, options)
	if n, _ := report.Total(cleanup.WouldRemove); n != 5 || err != nil {
		t.Fatalf("without folding, %d would go: %v", n, err)
	}
	for _, options.DryRun = range []bool{true, false} {
		report, err := upkeep.GC(t.Context(), []string{dir}, options)
		if n, _ := report.Total(cleanup.Kept); n != 6 || err != nil || report.BytesOverLimit != 0 {
			t.Fatalf("%+v, %v", report, err)
		}
		if folded := describe(t, db).LogBytes == 0; folded == options.DryRun {
			t.Errorf("folded is %v in a dry run that is %v", folded, options.DryRun)
		}
	}
	wantRows(t, db, "old")
}
