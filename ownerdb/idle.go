package ownerdb

import (
	"context"
	"slices"
	"time"
)

// This file has what a connection does by itself, between calls.

const (
	// Rows that nobody has read give up their lock after one to two of these.
	// A caller that means to read them starts within microseconds.
	unreadPause = 20 * time.Millisecond

	// Memory that is given back has to be faulted in again. So a connection
	// gives it back at once only when it has just grown by largeHeap, and
	// otherwise no more often than trimPause.
	largeHeap = 16 << 20
	trimPause = time.Second
)

// later runs f after a pause, between two calls, unless the connection is
// closed or lent by then. It sets *due for as long as the pause lasts.
func (c *conn) later(due *bool, pause time.Duration, f func()) {
	*due = true
	time.AfterFunc(pause, func() {
		c.mu.Lock()
		*due = false
		c.between(f)
	})
}

// between runs f, unless the connection is closed or lent. It unlocks c.mu, which the caller has locked.
func (c *conn) between(f func()) {
	if c.engine == nil || c.lent {
		c.mu.Unlock()
		return
	}
	var err error // nobody is there to tell
	c.catchFaults()
	defer c.leave(context.Background(), &err)
	c.engine.SetInterrupt(c.pool.ctx)
	c.tx.tidying = true
	f()
}

// watchUnread notes rows that hold a read lock and have not been read yet.
// With a rollback journal that lock blocks every writer, and some programs
// neither read nor close the result of a query.
func (c *conn) watchUnread(r *rows) {
	c.unread = append(c.unread, r)
	if !c.unreadDue {
		c.later(&c.unreadDue, unreadPause, c.rewindUnread)
	}
}

func (c *conn) forgetUnread(r *rows) {
	if i := slices.Index(c.unread, r); i >= 0 {
		c.unread = slices.Delete(c.unread, i, i+1)
	}
}

// rewindUnread rewinds the rows that it finds unread for the second time.
func (c *conn) rewindUnread() {
	unread := c.unread
	c.unread = nil
	for _, r := range unread {
		switch {
		case !r.overdue:
			r.overdue = true
			c.watchUnread(r)
		case r.s.readOnly && c.engine.GetAutocommit() && c.readersBlockWriters():
			r.rewind()
		}
	}
}

func (c *conn) readersBlockWriters() bool {
	mode, _ := c.ask("PRAGMA journal_mode")
	return !c.pool.config.Memory && !slices.Contains(mode, "wal")
}

// giveBackMemory follows each call that has finished a statement.
func (c *conn) giveBackMemory() {
	switch size := c.heap.Size(); {
	case size < largeHeap:
	case size >= c.trimmedAt+largeHeap:
		c.trimmedAt = size
		c.heap.Trim()
	case !c.trimDue:
		c.later(&c.trimDue, trimPause, c.heap.Trim)
	}
}
