package ownerdb

import (
	"slices"
	"time"
)

// database/sql keeps two idle connections and closes the rest, so a busy pool
// would spend its time opening them again. The pool keeps those as spares, for
// one to two sparePauses, and only while database/sql has another one open.
const sparePause = 100 * time.Millisecond

type spares struct {
	conns  []*conn // the most recently used is last
	unused int     // how many of the first have lain there since the last sweep
	due    bool    // a sweep is coming
}

// likeNew reports whether the next user could not tell c from a new connection.
// What a connect hook has set up may have state of its own.
func (c *conn) likeNew() bool {
	if c.engine == nil || c.altered || c.main == nil || c.outdated() || c.pool.onConnect != nil || !c.engine.GetAutocommit() {
		return false
	}
	return c.kept.open || c.readingSince.Load() == 0
}

// keepSpare reports whether the pool has taken c, which database/sql has closed.
func (p *pool) keepSpare(c *conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.conns)-len(p.spares.conns) < 2 {
		return false
	}
	p.spares.conns = append(p.spares.conns, c)
	p.sweepLater()
	return true
}

// takeSpare returns a spare, or nil. Like a new connection, it notices a database that has moved.
func (p *pool) takeSpare() *conn {
	p.mu.Lock()
	s := &p.spares
	last := len(s.conns) - 1
	if last < 0 || p.closed {
		p.mu.Unlock()
		return nil
	}
	c := s.conns[last]
	s.conns, s.unused = slices.Delete(s.conns, last, last+1), min(s.unused, last)
	p.mu.Unlock()

	if moved, _ := c.main.HasMoved(); moved {
		c.evict()
		p.closeSpares(func() int { return len(s.conns) })
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.engine == nil {
		return nil
	}
	c.spare, c.tx = false, txState{} // database/sql closes a bad connection without IsValid
	c.engine.SetLastInsertRowID(0)
	return c
}

func (p *pool) sweepLater() {
	s := &p.spares
	if s.due || len(s.conns) == 0 {
		return
	}
	s.due, s.unused = true, len(s.conns)
	time.AfterFunc(sparePause, func() {
		p.closeSpares(func() int { return s.unused })
		p.mu.Lock()
		defer p.mu.Unlock()
		s.due = false
		p.sweepLater()
	})
}

// closeLoneSpares closes the spares if the pool is closed or has no other connection.
func (p *pool) closeLoneSpares() {
	p.closeSpares(func() int {
		if p.closed || len(p.conns) == len(p.spares.conns) {
			return len(p.spares.conns)
		}
		return 0
	})
}

// closeSpares closes the oldest spares. It calls count, for how many, with the pool locked.
func (p *pool) closeSpares(count func() int) {
	p.sweeping.Lock()
	defer p.sweeping.Unlock()
	p.mu.Lock()
	s, n := &p.spares, count()
	old := slices.Clone(s.conns[:n])
	s.conns, s.unused = slices.Delete(s.conns, 0, n), max(s.unused-n, 0)
	p.mu.Unlock()
	for _, c := range old {
		c.evict()
	}
}
