package ownerdb

import (
	"maps"
	"slices"
)

// KeepsRead reports whether a connection of the pool has kept a read transaction.
func KeepsRead(db *DB) bool {
	db.pool.mu.Lock()
	conns := slices.Collect(maps.Keys(db.pool.conns))
	db.pool.mu.Unlock()
	return slices.ContainsFunc(conns, func(c *conn) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.kept.open
	})
}
