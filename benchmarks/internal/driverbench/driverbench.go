// Package driverbench measures the driver and the bare VFS against their peers.
package driverbench

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	_ "github.com/mattn/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/driver"
	_ "modernc.org/sqlite"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
	"github.com/ownerdb/ownerdb/benchmarks/internal/rename"
	_ "github.com/ownerdb/ownerdb/ownerdb"
)

const (
	ours        = "ownerdb"
	mattnCached = "mattn with its cache"
)

// A contender is a driver as it comes. Keys are added only where one cannot
// finish the work without them: modernc has no busy timeout.
type contender struct{ name, driver, keys string }

var (
	contenders = []contender{
		{ours, "ownerdb", ""},
		{"mattn", "sqlite3", ""},
		{"modernc", "sqlite", "_busy_timeout=5000"},
		{"engine", rename.Engine, ""},
		{mattnCached, "sqlite3", "_stmt_cache_size=128"},
	}
	peers = []string{"mattn", "modernc", "engine"}
)

func (c contender) open(path string) (*sql.DB, error) {
	db, err := sql.Open(c.driver, "file:"+filepath.ToSlash(path)+"?"+c.keys)
	if err == nil {
		db.SetMaxIdleConns(readers + 1)
	}
	return db, err
}

// A scale is how much to measure.
type scale struct {
	rounds int
	users  []int // the sizes of database; each user has five orders
	open   int   // connections held open beside a new one

	loads  int           // rounds of a server's workload
	period time.Duration // of each
}

func scaleOf(quick bool) scale {
	if quick {
		return scale{rounds: 3, users: []int{1000}, open: 20, loads: 1, period: 50 * time.Millisecond}
	}
	return scale{rounds: 31, users: []int{1000, 200_000}, open: 1000, loads: 3, period: 1500 * time.Millisecond}
}

// Servers prints the tables for pools that many goroutines share.
func Servers(w io.Writer, quick bool) error {
	return inTempDir(func(dir string) error {
		if err := concurrency(w, dir, scaleOf(quick), "wal"); err != nil {
			return err
		}
		return concurrency(w, dir, scaleOf(quick), "delete")
	})
}

// Run prints the tables for the driver and the VFS.
func Run(w io.Writer, quick bool) error {
	s := scaleOf(quick)
	return inTempDir(func(dir string) error {
		for _, users := range s.users {
			for _, journal := range []string{"delete", "wal"} {
				if err := throughput(w, dir, s, users, journal); err != nil {
					return err
				}
			}
		}
		return overhead(w, dir, s)
	})
}

func inTempDir(f func(dir string) error) error {
	dir, err := os.MkdirTemp("", "driverbench")
	if err != nil {
		return err
	}
	return errors.Join(f(dir), os.RemoveAll(dir))
}

// throughput gives each contender its own copy of one database.
func throughput(w io.Writer, dir string, s scale, users int, journal string) error {
	seed := filepath.Join(dir, fmt.Sprint("seed-", journal, users))
	content, err := build(seed, users, journal)
	if err != nil {
		return err
	}
	clients := make([]*client, len(contenders))
	for i, c := range contenders {
		path := filepath.Join(dir, fmt.Sprint(i, journal, users))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
		db, err := c.open(path)
		if err != nil {
			return err
		}
		defer db.Close()
		clients[i] = newClient(db, users)
	}

	alone, err := newFloor(seed, users)
	if err != nil {
		return err
	}
	defer alone.engine.Close()

	table := race.Table{Title: fmt.Sprintf("driver: %d users, %.1f MB, journal_mode=%s, against the fastest peer", users, float64(len(content))/1e6, journal)}
	var overPeers, overCached, ceiling []float64
	for _, work := range workloads {
		contestants := make([]race.Contestant, len(contenders))
		for i, c := range contenders {
			contestants[i] = race.Contestant{Name: c.name, Run: func(ops int) error { return work.run(clients[i], ops) }}
		}
		if work.floor != nil {
			contestants = append(contestants, race.Contestant{Name: floorName, Run: func(ops int) error { return work.floor(alone, ops) }})
		}
		times, err := race.Run(race.Plan{Rounds: s.rounds, Ops: work.ops}, contestants...)
		if err != nil {
			return fmt.Errorf("%s: %w", work.name, err)
		}
		for i, c := range clients {
			if c.sum != clients[0].sum {
				return fmt.Errorf("%s: %s read other data than %s", work.name, contenders[i].name, ours)
			}
		}
		speedup := table.Add(work.name, times[ours], times.Fastest(peers...), race.Faster(1))
		if work.floor != nil {
			ceiling = append(ceiling, race.Speedup(times[floorName], times.Fastest(peers...)))
			overPeers = append(overPeers, speedup)
			overCached = append(overCached, table.Add("", times[ours], times[mattnCached], race.Target{}))
			table.Add("", times[ours], times[floorName], race.Target{})
		}
	}
	const headline = "mean of point, insert and join"
	var targets [2]race.Target
	if journal == "wal" {
		targets = [...]race.Target{race.Faster(2.5), race.Faster(1.5)}
	}
	table.AddMean(headline, "the fastest at each", overPeers, targets[0])
	table.AddMean(headline, mattnCached, overCached, targets[1])
	table.AddMean("the same for "+floorName, "the fastest at each", ceiling, race.Target{})

	times, err := visits(s, seed+"-visit", content, users)
	if err != nil {
		return err
	}
	table.Add("open, three queries and close", times[ours], times["mattn"], race.AtMost(1.65))
	return table.Print(w)
}

// visits times the whole of a short program's use of a database.
func visits(s scale, path string, content []byte, users int) (race.Results, error) {
	var contestants []race.Contestant
	for _, c := range contenders[:2] {
		if err := os.WriteFile(path+c.name, content, 0o600); err != nil {
			return nil, err
		}
		contestants = append(contestants, race.Contestant{Name: c.name, Run: race.Each(func() error { return c.visit(path+c.name, users) })})
	}
	return race.Run(race.Plan{Rounds: s.rounds, Ops: 10}, contestants...)
}

func (c contender) visit(path string, users int) error {
	db, err := c.open(path)
	if err != nil {
		return err
	}
	return errors.Join(each((*client).point)(newClient(db, users), 3), db.Close())
}

const schema = `
CREATE TABLE users(id INTEGER PRIMARY KEY, name TEXT, email TEXT, score REAL, created DATETIME, avatar BLOB);
CREATE TABLE orders(id INTEGER PRIMARY KEY, user_id INTEGER, product_id INTEGER, quantity INTEGER);
CREATE TABLE products(id INTEGER PRIMARY KEY, title TEXT, price REAL);
CREATE TABLE events(id INTEGER PRIMARY KEY, user_id INTEGER, kind TEXT, amount REAL);
INSERT INTO users SELECT value, 'user ' || value, 'user' || value || '@example.com', value / 7.0,
	datetime(1700000000 + value * 61, 'unixepoch') || '+00:00', randomblob(200) FROM generate_series(1, ?1);
INSERT INTO orders SELECT value, 1 + value * 7919 % ?1, 1 + value % 100, 1 + value % 5 FROM generate_series(1, 5 * ?1);
INSERT INTO products SELECT value, 'product ' || value, value * 1.25 FROM generate_series(1, 100);
CREATE INDEX orders_by_user ON orders(user_id);`

// build makes a database at path and returns its bytes.
func build(path string, users int, journal string) ([]byte, error) {
	db, err := sql.Open("ownerdb", path+"?_journal_mode="+journal)
	if err != nil {
		return nil, err
	}
	_, err = db.Exec(schema, users)
	if err := errors.Join(err, db.Close()); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
