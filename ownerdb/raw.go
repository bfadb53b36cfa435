package ownerdb

import (
	"context"
	"database/sql"
	"database/sql/driver"

	"github.com/ncruces/go-sqlite3"
)

// Conn is what [sql.Conn.Raw] passes to its callback.
type Conn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext

	// Raw returns the engine's connection, with FTS5 and R-Tree loaded. Use it,
	// and close any blob or backup opened from it, before the callback returns.
	//
	// Letting go interrupts the connection but never closes it under the
	// callback. If the [sql.Conn] came from [DB.Conn], it is closed when the
	// callback returns; otherwise, when the sql.Conn is. Once the pool has let
	// go, Raw returns an empty connection whose statements are all interrupted.
	Raw() *sqlite3.Conn

	// Backup is [DB.Backup] on this connection.
	Backup(ctx context.Context, name string) error

	// Restore is [DB.Restore] on this connection.
	Restore(ctx context.Context, name string) error
}

func (c *conn) Raw() *sqlite3.Conn {
	if engine, _ := c.lend(); engine != nil {
		return engine
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.standIn == nil {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		if c.standIn, _ = openEngine(context.Background(), ":memory:"); c.standIn != nil {
			c.standIn.SetInterrupt(ended)
		}
	}
	return c.standIn
}

func (c *conn) lend() (engine *sqlite3.Conn, err error) {
	defer c.leave(c.pool.ctx, &err)
	if err := c.enter(c.pool.ctx); err != nil {
		return nil, err
	}
	c.endKeptRead()
	finalize(c.kept.holder)
	c.kept.holder, c.kept.denied = nil, false
	c.releaseTurn() // the driver will not see the transaction end
	c.limitWAL()
	c.forgetSettings()
	c.lent, c.altered = true, true
	c.cache.suspect()
	_ = c.loadExtensions() // a statement that needs one will say so
	return c.engine, nil
}

func (c *conn) takeBack() {
	if c.lent {
		c.lent = false
		c.reviewTurn()
		c.cache.suspect()
	}
}

func (c *conn) heldBy(holder *sql.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holder = holder
}
