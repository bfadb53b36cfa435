package ownerdb

import (
	"hash/maphash"
	"strings"
)

// A compiled statement takes memory in proportion to its text, so the text
// kept is bounded as well as the number of statements.
const (
	maxCachedText    = 256 << 10
	maxStatementText = maxCachedText / 4
)

// A cache keeps a connection's recently used statements by their text.
//
// SQLite compiles a statement again when its schema has changed. What SQLite
// does not notice is handled by never keeping a statement
//   - across a pragma or a schema change on this connection (flush),
//   - compiled while another database is attached, where a new table can hide
//     one in a database that the statement never checks, or
//   - compiled under defer_foreign_keys, which ends unannounced at a commit.
type cache struct {
	limit   int
	entries map[string]*statement
	newest  *statement // of a ring, in which newest.newer is the oldest
	text    int
	seen    *[512]uint32 // hashes of recent queries

	epoch    uint64 // counts flushes
	deferred bool   // defer_foreign_keys may be on
}

// take returns the statement for query, if there is one and it is not in use.
func (c *cache) take(query string) *statement {
	s := c.newest
	if s == nil || s.key != query {
		if s = c.entries[query]; s == nil {
			return nil
		}
		c.unlink(s)
		c.link(s)
	}
	if s.inUse {
		return nil
	}
	s.inUse = true
	return s
}

var seed = maphash.MakeSeed()

// wants reports whether query is worth keeping, which it is from its second
// use: SQL that never comes again then costs little and evicts nothing.
func (c *cache) wants(query string) bool {
	if !c.fits(query) {
		return false
	}
	if c.seen == nil {
		c.seen = new([512]uint32)
	}
	hash := maphash.String(seed, query)
	pair, mark := c.seen[hash%uint64(len(c.seen))&^1:][:2], uint32(hash>>32)
	if pair[0] == mark || pair[1] == mark {
		return true
	}
	pair[0], pair[1] = mark, pair[0]
	return false
}

func (c *cache) fits(query string) bool {
	return c.limit > 0 && len(query) <= maxStatementText && c.entries[query] == nil
}

// add keeps s under query, if it fits.
func (c *cache) add(query string, s *statement) {
	if !c.fits(query) {
		return
	}
	for len(c.entries) >= c.limit || c.text+len(query) > maxCachedText {
		c.evict(c.newest.newer)
	}
	if c.entries == nil {
		c.entries = map[string]*statement{}
	}
	s.key = strings.Clone(query)
	c.entries[s.key] = s
	c.text += len(s.key)
	c.link(s)
}

// remove forgets s, if it is kept, without closing it.
func (c *cache) remove(s *statement) {
	if s.cached() {
		c.unlink(s)
		delete(c.entries, s.key)
		c.text -= len(s.key)
	}
}

// evict closes s, or leaves that to whoever is using it.
func (c *cache) evict(s *statement) {
	c.remove(s)
	if !s.inUse {
		s.close()
	}
}

func (c *cache) flush() {
	c.epoch++
	for c.newest != nil {
		c.evict(c.newest)
	}
}

// suspect flushes after SQL that the driver did not see.
func (c *cache) suspect() {
	c.flush()
	c.deferred = true
}

func (c *cache) link(s *statement) {
	if c.newest == nil {
		s.older, s.newer = s, s
	} else {
		s.older, s.newer = c.newest, c.newest.newer
		s.older.newer, s.newer.older = s, s
	}
	c.newest = s
}

func (c *cache) unlink(s *statement) {
	switch {
	case s.older == s:
		c.newest = nil
	case c.newest == s:
		c.newest = s.older
	}
	s.older.newer, s.newer.older = s.newer, s.older
	s.older, s.newer = nil, nil
}
