package ownerdb

import (
	"maps"
	"slices"
	"testing"
	"time"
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

// KeepReadsLonger makes writes count as repeated on a slow machine too, until the test ends.
func KeepReadsLonger(t *testing.T) {
	usual := keepReadFor
	keepReadFor = 200 * time.Millisecond
	t.Cleanup(func() { keepReadFor = usual })
}
