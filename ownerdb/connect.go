package ownerdb

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/heap"
)

func openEngine(ctx context.Context, uri string) (*sqlite3.Conn, error) {
	engine, err := heap.Open(ctx, uri)
	if errors.Is(err, heap.ErrNoSpace) {
		err = newError(sqlite3.NOMEM.ExtendedCode(), "out of memory: "+err.Error())
	}
	return engine, err
}

// open opens and sets up the engine's connection.
func (c *conn) open(interrupt context.Context) (err error) {
	config := c.pool.config
	if c.engine, err = openEngine(interrupt, c.pool.uri); err != nil {
		return err
	}
	c.engine.SetInterrupt(interrupt)
	c.cache.limit = config.CacheSize
	c.heap, c.main = heap.Of(c.engine), c.fileOf("main")
	c.joinPeers()

	if err := c.configure(); err != nil {
		return err
	}
	if err := c.runPragmas(); err != nil {
		return err
	}
	if hook := c.pool.onConnect; hook != nil {
		c.limitWAL()
		c.forgetSettings()
		if err := hook(c.engine); err != nil {
			return fmt.Errorf("ownerdb: OnConnect: %w", err)
		}
		c.cache.suspect()
	}
	if !c.pool.proven.Load() {
		// SQLite opens any file. Reading its header now keeps a lifetime off
		// a file that is no database.
		if err := c.readHeader(); err != nil {
			return err
		}
	}
	c.altered = false
	return nil
}

// readHeader loads the schema too if it can, which saves the first query a transaction.
func (c *conn) readHeader() error {
	if len(c.pool.config.Pragmas) == 0 && c.pool.onConnect == nil { // with the schema loaded already, this would read nothing
		needsSchema, _, err := c.engine.Prepare("PRAGMA cache_size")
		finalize(needsSchema)
		if err == nil || errors.Is(err, sqlite3.BUSY) {
			return err
		}
	}
	_, err := c.ask("PRAGMA schema_version") // a damaged schema must not keep the program from mending it
	return err
}

// configure replaces the engine's defaults with those of a usual SQLite build.
func (c *conn) configure() error {
	config := c.pool.config
	set := func(option sqlite3.DBConfig, on bool) error {
		_, err := c.engine.Config(option, on)
		return err
	}
	err := errors.Join(
		set(sqlite3.DBCONFIG_ENABLE_FKEY, false),
		set(sqlite3.DBCONFIG_TRUSTED_SCHEMA, true),
		set(sqlite3.DBCONFIG_DQS_DDL, config.QuotedStrings),
		set(sqlite3.DBCONFIG_DQS_DML, config.QuotedStrings),
		set(sqlite3.DBCONFIG_DEFENSIVE, config.Defensive),
		c.engine.BusyTimeout(config.BusyTimeout))
	if err == nil && config.Defensive {
		// A shadow table is protected only if its module is there.
		err = c.loadExtensions()
	}
	return err
}

func (c *conn) runPragmas() error {
	config := c.pool.config
	if len(config.Pragmas) > 0 && plainFiles(config) && !c.pool.proven.Load() {
		// SQLite passes over a pragma that it does not know.
		known, err := c.knownPragmas()
		if err != nil {
			return err
		}
		for _, p := range config.Pragmas {
			if name := p.PragmaName(); !slices.Contains(known, name) {
				return fmt.Errorf("ownerdb: _pragma names %q, which this SQLite does not have", name)
			}
		}
	}
	for _, p := range config.Pragmas {
		if _, err := c.exec(p.Text, nil); err != nil {
			return fmt.Errorf("ownerdb: PRAGMA %s: %w", p.PragmaName(), fromEngine(err))
		}
	}
	return nil
}

var pragmaList atomic.Pointer[[]string]

// knownPragmas asks SQLite once for the whole process.
func (c *conn) knownPragmas() ([]string, error) {
	if known := pragmaList.Load(); known != nil {
		return *known, nil
	}
	known, err := c.ask("PRAGMA pragma_list")
	if err == nil {
		known = append(known, "checksum_verification") // the engine's own
		pragmaList.Store(&known)
	}
	return known, err
}

// ask returns the first column of a query of the driver's own, which goes past
// the cache.
func (c *conn) ask(query string) ([]string, error) { return firstColumn(c.engine, query) }

func firstColumn(engine *sqlite3.Conn, query string) ([]string, error) {
	s, _, err := engine.Prepare(query)
	if err != nil {
		return nil, err
	}
	var column []string
	for s.Step() {
		column = append(column, s.ColumnText(0))
	}
	if err := s.Err(); err != nil {
		_ = s.Close() // repeats err
		return nil, err
	}
	return column, s.Close()
}
