//go:build linux

package cleanup_test

import (
	"fmt"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ownerdb/ownerdb/cleanup"
	"github.com/ownerdb/ownerdb/internal/test/testdb"
)

// These are for profiles. The figures in the docs come from benchmarks/.

func plant(b *testing.B, dir, lifetime string) {
	b.StopTimer()
	defer b.StartTimer()
	for i := range 10_000 {
		testdb.Must(b, testdb.Make(filepath.Join(dir, fmt.Sprint(i, ".db")), lifetime))
	}
	syscall.Sync()
}

func BenchmarkGC(b *testing.B) {
	for name, options := range map[string]cleanup.GCOptions{"idle": plain, "states": {States: true}, "remove": everything} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			b.ReportAllocs()
			for first := true; b.Loop(); first = false {
				if first || name == "remove" {
					plant(b, dir, "14d")
				}
				_, err := cleanup.GC(b.Context(), []string{dir}, options)
				testdb.Must(b, err)
			}
		})
	}
}

func BenchmarkClaim(b *testing.B) {
	db := filepath.Join(b.TempDir(), "a.db")
	b.ReportAllocs()
	for b.Loop() {
		testdb.Must(b, testdb.Make(db, "14d"))
	}
}
