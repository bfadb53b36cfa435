package driverbench

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
)

// blockedWriters measures the CPU time that 200 writers use while a transaction keeps them waiting.
func blockedWriters(table *race.Table, servers []*server, s scale) error {
	used := make([]race.Result, 2)
	for range s.loads {
		for i, server := range servers[:len(used)] {
			cpu, err := server.block(200, s.period)
			if err != nil {
				return err
			}
			used[i] = race.Result{Name: server.name, Rounds: append(used[i].Rounds, float64(max(cpu, 1)))}
		}
	}
	table.Add("CPU of 200 blocked writers, from their start", used[0], used[1], race.AtMost(1))
	return nil
}

func (s *server) block(writers int, period time.Duration) (time.Duration, error) {
	tx, err := s.db.Begin()
	if err != nil {
		return 0, err
	}
	_, err = tx.Exec("UPDATE users SET score = score + 1 WHERE id = 1")
	before := cpuTime()
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() { _ = s.write(context.Background()) }) // whether they succeed is another row's matter
	}
	time.Sleep(period)
	used := cpuTime() - before
	err = errors.Join(err, tx.Rollback())
	wg.Wait()
	return used, err
}
