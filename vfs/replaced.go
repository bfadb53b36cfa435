package vfs

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ownerdb/ownerdb/internal/inuse"
	"github.com/ownerdb/ownerdb/internal/osfile"
)

// sqliteLocks is the bytes of a database that SQLite locks. A connection in WAL mode always holds some.
var sqliteLocks = osfile.Range{Start: 1 << 30, Len: 512}

// remember notes which file a companion is, for clearCompanions.
func (c *holding) remember(path string, info osfile.Info) {
	if info.Birth == 0 && strings.HasSuffix(path, "-journal") {
		return // journals come and go, so the number alone may soon be another's
	}
	c.companionsMu.Lock()
	defer c.companionsMu.Unlock()
	if c.companions == nil {
		c.companions = map[string]osfile.Info{}
	}
	c.companions[path] = info
}

// clearCompanions takes the claim's companions away from a database that has replaced the claim's own.
// SQLite would play the old WAL or journal into the new database, and so corrupt it.
//
// If the old database still has a name, its WAL may have its last commits, and is renamed rather than removed.
func (c *holding) clearCompanions() error {
	c.companionsMu.Lock()
	defer c.companionsMu.Unlock()
	if len(c.companions) == 0 {
		return nil
	}
	if now, err := osfile.Anywhere.Stat(c.resolved); err != nil || now.ID == c.pinned.ID || len(c.leftCompanions()) == 0 {
		return nil
	}
	successor, err := inuse.Reopen(c.resolved, osfile.Write)
	if err != nil {
		return fmt.Errorf("the journal or WAL of the database that it replaced is in the way: %w", err)
	}
	defer inuse.Close(successor)
	if successor.Lock(sqliteLocks, osfile.Exclusive) != nil {
		return nil // another owner is doing the same, or the new database is in use and they are its own by now
	}
	for path, info := range c.leftCompanions() {
		if info.Size > 0 && !strings.HasSuffix(path, "-shm") && hasName(c.Pin()) {
			err = errors.Join(err, osfile.Anywhere.Rename(path, path+".stale-"+time.Now().UTC().Format("20060102T150405.000")))
		} else {
			err = errors.Join(err, osfile.Anywhere.Remove(path))
		}
	}
	return err
}

// leftCompanions describes the companions that are still under their names.
func (c *holding) leftCompanions() map[string]osfile.Info {
	left := map[string]osfile.Info{}
	for path, then := range c.companions {
		if now, err := osfile.Anywhere.Stat(path); err == nil && now.ID == then.ID && now.Birth == then.Birth {
			left[path] = now
		}
	}
	return left
}
