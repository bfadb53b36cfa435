package driverbench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
)

const (
	goroutines = 32
	mattnTuned = "mattn tuned"
)

// A server is a pool that many goroutines share, with a context on each call.
type server struct {
	name    string
	path    string
	db      *sql.DB
	users   int
	writers sync.Locker
}

type noLock struct{}

func (noLock) Lock()   {}
func (noLock) Unlock() {}

// openServers opens a copy of one database for each of ownerdb and mattn as they come, and for mattn as an expert
// sets it up: with its statement cache, enough idle connections, immediate transactions and a mutex for writers.
func openServers(dir string, users int, journal string) (servers []*server, all closers, err error) {
	content, err := build(filepath.Join(dir, "server-"+journal), users, journal)
	if err != nil {
		return nil, nil, err
	}
	for _, c := range []contender{{ours, "ownerdb", ""}, {"mattn", "sqlite3", ""}, {mattnTuned, "sqlite3", "&_stmt_cache_size=128&_txlock=immediate"}} {
		s := &server{name: c.name, path: filepath.Join(dir, "server-"+journal+"-"+c.name), users: users, writers: noLock{}}
		if err := os.WriteFile(s.path, content, 0o600); err != nil {
			return nil, all, err
		}
		if s.db, err = sql.Open(c.driver, s.path+"?_journal="+journal+c.keys); err != nil {
			return nil, all, err
		}
		if c.name == mattnTuned {
			s.db.SetMaxIdleConns(goroutines)
			s.writers = new(sync.Mutex)
		}
		servers, all = append(servers, s), append(all, s.db)
	}
	return servers, all, nil
}

func (s *server) user() int { return 1 + rand.IntN(s.users) }

func (s *server) read(ctx context.Context) error {
	var name, email string
	var score float64
	return s.db.QueryRowContext(ctx, pointSQL+"?", s.user()).Scan(&name, &email, &score)
}

func (s *server) write(ctx context.Context) error {
	s.writers.Lock()
	defer s.writers.Unlock()
	_, err := s.db.ExecContext(ctx, "UPDATE users SET score = score + 1 WHERE id = ?", s.user())
	return err
}

func (s *server) mostlyRead(ctx context.Context) error {
	if rand.IntN(10) == 0 {
		return s.write(ctx)
	}
	return s.read(ctx)
}

func (s *server) readThenWrite(ctx context.Context) error {
	s.writers.Lock()
	defer s.writers.Unlock()
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has been committed, or has failed
	var score float64
	user := s.user()
	if err := tx.QueryRowContext(ctx, "SELECT score FROM users WHERE id = ?", user).Scan(&score); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "UPDATE users SET score = ? WHERE id = ?", score+1, user); err != nil {
		return err
	}
	return tx.Commit()
}

var serverWorkloads = []struct {
	name   string
	op     func(*server, context.Context) error
	target float64 // against mattn as it comes, in WAL mode
}{
	{"read, then write", (*server).readThenWrite, 3},
	{"point reads", (*server).read, 2},
	{"9 reads to 1 write", (*server).mostlyRead, 2},
	{"writes only", (*server).write, 1.5},
}

// A tally is what one server did at one workload, over all rounds.
type tally struct {
	each, slowest race.Result // the time for each operation that succeeded, and the longest that one took
	cpu           race.Result // the processor time for each, which other work on the machine moves less
	done, failed  int64
	wal           int64 // its largest size
}

// load has every goroutine repeat op for a while.
func (s *server) load(op func(*server, context.Context) error, period time.Duration, t *tally) {
	var done, failed atomic.Int64
	var wg sync.WaitGroup
	slowest := make([]time.Duration, goroutines)
	start, cpu := time.Now(), cpuTime()
	for i := range goroutines {
		wg.Go(func() {
			for began := time.Now(); began.Sub(start) < period; {
				ctx, cancel := context.WithCancel(context.Background())
				if op(s, ctx) == nil {
					done.Add(1)
				} else {
					failed.Add(1)
				}
				cancel()
				now := time.Now()
				slowest[i], began = max(slowest[i], now.Sub(began)), now
			}
		})
	}
	for time.Since(start) < period {
		time.Sleep(period / 50)
		if info, err := os.Stat(s.path + "-wal"); err == nil {
			t.wal = max(t.wal, info.Size())
		}
	}
	wg.Wait()
	t.each.Rounds = append(t.each.Rounds, float64(time.Since(start))/float64(max(done.Load(), 1)))
	t.cpu.Rounds = append(t.cpu.Rounds, float64(cpuTime()-cpu)/float64(max(done.Load(), 1)))
	t.slowest.Rounds = append(t.slowest.Rounds, float64(slices.Max(slowest)))
	t.done, t.failed = t.done+done.Load(), t.failed+failed.Load()
}

func (t *tally) failures() string {
	return fmt.Sprintf("%d (%.0f%%)", t.failed, 100*float64(t.failed)/float64(t.done+t.failed))
}

// concurrency measures servers.
func concurrency(w io.Writer, dir string, s scale, journal string) (err error) {
	servers, all, err := openServers(dir, slices.Max(s.users), journal)
	defer func() { err = errors.Join(err, all.Close()) }()
	if err != nil {
		return err
	}
	table := race.Table{Title: fmt.Sprintf("driver: %d goroutines share a pool, journal_mode=%s", goroutines, journal)}
	target := func(faster float64) race.Target {
		if journal != "wal" {
			return race.Target{}
		}
		return race.Faster(faster)
	}
	for _, work := range serverWorkloads {
		tallies := make([]tally, len(servers))
		for round := range s.loads {
			for i := range servers {
				i = (i + round) % len(servers)
				t, name := &tallies[i], servers[i].name
				t.each.Name, t.slowest.Name, t.cpu.Name = name, name, name
				servers[i].load(work.op, s.period, t)
				// What one leaves unwritten must not slow the next.
				if _, err := servers[i].db.Exec("PRAGMA wal_checkpoint(truncate)"); err != nil {
					return err
				}
			}
		}
		us, mattn, tuned := &tallies[0], &tallies[1], &tallies[2]
		table.Add(work.name, us.each, mattn.each, target(work.target))
		table.Add("", us.each, tuned.each, target(1))
		table.Add("  CPU", us.cpu, mattn.cpu, race.Target{})
		table.Add("", us.cpu, tuned.cpu, race.Target{})
		table.AddFigure("  failed", us.failures(), "mattn", mattn.failures())
		if work.name == "writes only" {
			table.Add("  the slowest", us.slowest, mattn.slowest, target(5))
			table.Add("", us.slowest, tuned.slowest, race.Target{})
		}
		if us.wal > 0 {
			table.AddFigure("  the WAL", fmt.Sprint(us.wal/1e6, " MB"), "mattn; tuned", fmt.Sprint(mattn.wal/1e6, " MB; ", tuned.wal/1e6, " MB"))
		}
	}
	if journal == "wal" {
		if err := blockedWriters(&table, servers, s); err != nil {
			return err
		}
	}
	return table.Print(w)
}
