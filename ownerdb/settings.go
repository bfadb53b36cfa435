package ownerdb

import (
	"context"
	"strconv"
	"strings"
	"time"
)

// settings are those of the connection that the driver acts on. They are read
// when first needed, and again after anything that could change them.
type settings struct {
	known           bool
	busyTimeout     time.Duration
	queryOnly       bool
	checkpointEvery int  // pages; if positive, onCommit stands in for SQLite's own checkpoints
	modulesKnown    bool // see hasModules
	ownModules      bool
}

func (c *conn) settings() *settings {
	if !c.set.known {
		c.limitWAL()
		c.set = settings{
			known:           true,
			busyTimeout:     time.Duration(c.pragmaNumber("busy_timeout")) * time.Millisecond,
			queryOnly:       c.pool.config.ReadOnly || c.pragmaNumber("query_only") != 0,
			checkpointEvery: c.pragmaNumber("wal_autocheckpoint"), // 0 if the program has a WAL hook of its own
		}
		if c.set.checkpointEvery > 0 {
			c.engine.WALHook(c.onCommit)
		}
	}
	return &c.set
}

// forgetSettings comes before the program gets to read or change them.
func (c *conn) forgetSettings() {
	if c.set.checkpointEvery > 0 {
		_ = c.engine.WALAutoCheckpoint(c.set.checkpointEvery) // it cannot fail
	}
	c.set = settings{}
}

// withBusyTimeout calls f with a shorter busy timeout. Without one, the program may have a handler of its own, which stays.
func (c *conn) withBusyTimeout(timeout time.Duration, f func()) {
	if usual := c.settings().busyTimeout; usual > 0 {
		_ = c.engine.BusyTimeout(timeout) // it cannot fail
		defer func() { _ = c.engine.BusyTimeout(usual) }()
	}
	f()
}

// pragmaNumber returns a pragma's value, or 0 if there is no answer. Then SQLite is left to itself.
func (c *conn) pragmaNumber(name string) int {
	defer c.engine.SetInterrupt(c.engine.SetInterrupt(context.Background()))
	answer, _ := c.ask("PRAGMA " + name)
	n, _ := strconv.Atoi(strings.Join(answer, ""))
	return n
}

// walLimit is the size to which a WAL is cut back when it starts over. SQLite
// checkpoints at about half of it, so ordinary work never has to regrow one.
const walLimit = 8 << 20

// limitWAL comes before the first write, and before the program gets to read or change the limit.
// A connection that only reads is spared the statement.
func (c *conn) limitWAL() {
	if !c.walLimited {
		c.walLimited = c.pragmaNumber("journal_size_limit="+strconv.Itoa(walLimit)) == walLimit
	}
}
