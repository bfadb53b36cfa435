package driverbench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/benchmarks/internal/race"
	"github.com/ownerdb/ownerdb/benchmarks/internal/rename"
	"github.com/ownerdb/ownerdb/vfs"
)

// A way opens a connection, to a database of its own, and leaves it to the
// caller to close.
type way func(uri string) (io.Closer, error)

// overhead measures what ownership adds to the engine.
func overhead(w io.Writer, dir string, s scale) error {
	table := race.Table{Title: "what ownership adds to the engine"}
	var uris [2]string // ours, the engine's
	for i := range uris {
		path := filepath.Join(dir, fmt.Sprint("overhead", i))
		if _, err := build(path, 1000, "delete"); err != nil {
			return err
		}
		uris[i] = "file:" + filepath.ToSlash(path)
	}
	bareURIs := [2]string{uris[0] + "?vfs=" + vfs.Name, uris[1]}

	for _, open := range []int{0, s.open} {
		target := race.AtMost(1.15)
		if open > 0 {
			target = race.AtMost(1.25)
		}
		pooled, pools, err := inPools(uris)
		for _, c := range []struct {
			name   string
			uris   [2]string
			ways   [2]way
			target race.Target
		}{
			{"a new connection of a pool", uris, pooled, target},
			{"a new connection through the bare VFS", bareURIs, [2]way{bare, bare}, target},
			{"a new pool and its first query", uris, [2]way{newPool("ownerdb"), newPool(rename.Engine)}, race.Target{}},
		} {
			var times race.Results
			if err == nil {
				times, err = connect(s, open, c.uris, c.ways)
			}
			if err == nil {
				table.Add(fmt.Sprintf("%s, %d open", c.name, open), times[ours], times["engine"], c.target)
			}
		}
		if err := errors.Join(err, pools.Close()); err != nil {
			return err
		}
	}

	times, err := bareQuery(s, bareURIs)
	if err != nil {
		return err
	}
	table.Add("a query through the bare VFS", times[ours], times["engine"], race.AtMost(1.02))
	return table.Print(w)
}

type closers []io.Closer

func (cs closers) Close() (err error) {
	for _, c := range cs {
		err = errors.Join(err, c.Close())
	}
	return err
}

func bare(uri string) (io.Closer, error) { return sqlite3.Open(uri) }

func newPool(driver string) way {
	return func(uri string) (io.Closer, error) {
		db, err := sql.Open(driver, uri)
		if err != nil {
			return nil, err
		}
		var name string
		return db, db.QueryRow("SELECT name FROM users WHERE id = 1").Scan(&name)
	}
}

// inPools returns ways that add a connection to a pool which keeps none idle.
func inPools(uris [2]string) (ways [2]way, pools closers, err error) {
	for i, driver := range []string{"ownerdb", rename.Engine} {
		db, err := sql.Open(driver, uris[i])
		if err != nil {
			return ways, pools, err
		}
		db.SetMaxIdleConns(0)
		pools = append(pools, db)
		ways[i] = func(string) (io.Closer, error) {
			c, err := db.Conn(context.Background())
			if err == nil { // after a pragma, ownerdb does not keep the connection as a spare
				_, err = c.ExecContext(context.Background(), "PRAGMA busy_timeout")
			}
			return c, err
		}
	}
	return ways, pools, nil
}

// connect times opening and closing a connection beside others that stay open.
func connect(s scale, open int, uris [2]string, ways [2]way) (_ race.Results, err error) {
	var held closers
	defer func() { err = errors.Join(err, held.Close()) }()
	var contestants []race.Contestant
	for i, name := range []string{ours, "engine"} {
		for range open {
			c, err := ways[i](uris[i])
			if err != nil {
				return nil, err
			}
			held = append(held, c)
		}
		contestants = append(contestants, race.Contestant{Name: name, Run: race.Each(func() error {
			c, err := ways[i](uris[i])
			if err != nil {
				return err
			}
			return c.Close()
		})})
	}
	return race.Run(race.Plan{Rounds: 5 * s.rounds, Ops: 4}, contestants...)
}

func bareQuery(s scale, uris [2]string) (_ race.Results, err error) {
	var held closers
	defer func() { err = errors.Join(err, held.Close()) }()
	var contestants []race.Contestant
	for i, name := range []string{ours, "engine"} {
		c, err := sqlite3.Open(uris[i])
		if err != nil {
			return nil, err
		}
		query, _, err := c.Prepare(pointSQL + "500")
		held = append(held, query, c)
		if err != nil {
			return nil, err
		}
		contestants = append(contestants, race.Contestant{Name: name, Run: race.Each(query.Exec)})
	}
	return race.Run(race.Plan{Rounds: 20 * s.rounds, Ops: 100}, contestants...)
}
