package driverbench

import (
	"path/filepath"
	"testing"
	"time"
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

// BenchmarkServers does the same for a pool that many goroutines share, for two seconds.
func BenchmarkServers(b *testing.B) {
	for _, journal := range []string{"delete", "wal"} {
		b.Run(journal, func(b *testing.B) {
			servers, all, err := openServers(b.TempDir(), 200_000, journal)
			defer all.Close()
			if err != nil {
				b.Fatal(err)
			}
			for _, work := range serverWorkloads {
				for _, s := range servers {
					b.Run(s.name+"/"+work.name, func(b *testing.B) {
						var t tally
						s.load(work.op, 2*time.Second, &t)
						b.ReportMetric(t.each.Rounds[0], "ns/op")
						b.ReportMetric(t.slowest.Rounds[0]/1e6, "slowest-ms")
						b.ReportMetric(float64(t.wal)/1e6, "WAL-MB")
						b.ReportMetric(float64(t.failed), "failed")
					})
				}
			}
		})
	}
}

// BenchmarkVisits does the same for an open, three queries and a close.
func BenchmarkVisits(b *testing.B) {
	for _, journal := range []string{"delete", "wal"} {
		for _, c := range contenders {
			b.Run(journal+"/"+c.name, func(b *testing.B) {
				path := filepath.Join(b.TempDir(), "app.db")
				_, err := build(path, 1000, journal)
				for err == nil && b.Loop() {
					err = c.visit(path, 1000)
				}
				if err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}
