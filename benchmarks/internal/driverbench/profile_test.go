package driverbench

import (
	"path/filepath"
	"testing"
)

// BenchmarkWorkloads runs one workload of one driver alone, for a profile:
//
//	go test -bench 'Workloads/wal/ownerdb/small_join' -cpuprofile cpu.out
func BenchmarkWorkloads(b *testing.B) {
	const users = 1000
	for _, journal := range []string{"delete", "wal"} {
		for _, c := range contenders {
			for _, work := range workloads {
				b.Run(journal+"/"+c.name+"/"+work.name, func(b *testing.B) {
					path := filepath.Join(b.TempDir(), "app.db")
					if _, err := build(path, users, journal); err != nil {
						b.Fatal(err)
					}
					db, err := c.open(path)
					if err != nil {
						b.Fatal(err)
					}
					defer db.Close()
					b.ReportAllocs()
					b.ResetTimer()
					if err := work.run(newClient(db, users), b.N); err != nil {
						b.Fatal(err)
					}
				})
			}
		}
	}
}
