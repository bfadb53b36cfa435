package ownerdb

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ownerdb/ownerdb/ownerdb/internal/turn"
)

// The peers are this process's connections to one database, from any pool.
type peers struct {
	key   any
	queue turn.Queue
	conns map[*conn]struct{} // guarded by peersMu

	checkpointing  sync.Mutex
	checkpointedAt atomic.Int64 // the WAL's pages then
	copied         int          // how many of them it had copied; guarded by checkpointing
	stuck          atomic.Bool  // an old reader kept it from copying any more
	era            atomic.Int64 // see outlastReaders
}

var (
	peersMu    sync.Mutex
	peersByKey = map[any]*peers{}
)

// joinPeers makes c one of the connections to its database.
func (c *conn) joinPeers() {
	var key any = c // a temporary database is the connection's own
	if c.main != nil {
		key = c.main.Identity()
	} else if c.pool.config.Memory {
		key = c.pool.memoryName
	}
	peersMu.Lock()
	defer peersMu.Unlock()
	p := peersByKey[key]
	if p == nil {
		p = &peers{key: key, conns: map[*conn]struct{}{}}
		p.era.Store(1)
		peersByKey[key] = p
	}
	p.conns[c] = struct{}{}
	c.peers, c.turn.ticket = p, p.queue.Ticket()
}

func (c *conn) leavePeers() {
	p := c.peers
	if p == nil {
		return
	}
	c.releaseTurn()
	c.readingSince.Store(0)
	peersMu.Lock()
	defer peersMu.Unlock()
	if delete(p.conns, c); len(p.conns) == 0 {
		delete(peersByKey, p.key)
	}
}

// others returns the connections besides c.
func (p *peers) others(c *conn) []*conn {
	peersMu.Lock()
	defer peersMu.Unlock()
	return slices.DeleteFunc(slices.Collect(maps.Keys(p.conns)), func(other *conn) bool { return other == c })
}
