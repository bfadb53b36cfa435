package ownerdb

import (
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/ownerdb/ownerdb/ownerdb/internal/sqltext"
)

// keepReadFor is the longest that a read transaction is kept for further queries.
const keepReadFor = time.Millisecond

// A keptRead is a read transaction in WAL mode that outlasts its query, since
// taking and dropping the read lock is half the cost of a small one.
//
// Every commit, by any process, changes the header of the WAL's index before it
// returns. The header is read before the transaction begins and again before
// each query, so while it is the same, the transaction has missed no commit.
type keptRead struct {
	open   bool
	holder *sqlite3.Stmt // keeps the transaction open by being left on its row
	header walHeader     // as last read
	readAt time.Time     // of the last query that had no kept transaction
	due    bool          // see later

	write   *statement // the last that wrote outside a transaction
	writeAt time.Time
}

// https://sqlite.org/walformat.html#the_wal_index_header
type walHeader [48]byte

// prepareRead comes before each statement, and leaves a transaction open only if s may use it.
func (c *conn) prepareRead(s *statement) {
	k := &c.kept
	// No reusable query was compiled with another database attached, which the header says nothing of.
	plain := s.reusable && s.readOnly && s.source[0].Kind == sqltext.Data && c.main != nil && !c.lent
	if !plain || !k.open && !c.engine.GetAutocommit() {
		if !c.writesAgain(s) {
			c.endKeptRead()
		}
		return
	}
	index := c.main.WALIndex()
	if index == 0 {
		return
	}
	if header := walHeader(c.heap.From(index)); header != k.header {
		k.header = header
		c.endKeptRead()
		return
	}
	if !k.open {
		last := k.readAt
		k.readAt = time.Now()
		// Queries that are far apart gain nothing. Rows that are open may have an older snapshot.
		if k.readAt.Sub(last) < keepReadFor/4 && c.engine.TxnState("") == sqlite3.TXN_NONE {
			c.beginKeptRead()
		}
	}
}

// writesAgain reports whether s repeats a quick write that this connection has just made, with no peer's in between.
// If so it takes the turn and keeps a read transaction, which saves the write two of its four system calls on locks.
//
// Such a write needs no look at the header. If another process has committed, SQLite refuses it, and retry starts it afresh.
// Its own commit changes the header, so the next query ends the transaction.
func (c *conn) writesAgain(s *statement) bool {
	k := &c.kept
	if c.turn.held != notHeld || s.readOnly || !s.reusable || c.lent || !c.engine.GetAutocommit() {
		return false
	}
	last, lastAt := k.write, k.writeAt
	k.write, k.writeAt = s, time.Now()
	// A long write is better off without: beside another statement, SQLite journals it for a partial rollback.
	if s != last || k.writeAt.Sub(lastAt) >= keepReadFor/4 || !c.inWAL() || !c.writesMain(s) || c.settings().queryOnly {
		return false
	}
	if !c.turn.ticket.TakeAgain() {
		return false
	}
	c.turn.held = taken
	if c.engine.TxnState("") == sqlite3.TXN_NONE {
		c.beginKeptRead()
	}
	return true
}

// beginKeptRead leaves it to the query to report a failure.
func (c *conn) beginKeptRead() {
	k := &c.kept
	if k.holder == nil {
		if k.holder, _, _ = c.engine.Prepare("PRAGMA schema_version"); k.holder == nil {
			return
		}
	}
	c.noteReading()
	if k.open = k.holder.Step(); !k.open {
		_ = k.holder.Reset()
	} else if !k.due {
		c.later(&k.due, keepReadFor, c.endKeptRead)
	}
}

func (c *conn) endKeptRead() {
	if c.kept.open {
		c.kept.open = false
		_ = c.kept.holder.Reset() // its step had succeeded
		c.noteNotReading()
	}
}

// endKeptReads ends those of the peers that are between calls, ahead of a checkpoint.
func (c *conn) endKeptReads() {
	for _, other := range c.peers.others(c) {
		if other.mu.TryLock() {
			other.between(other.endKeptRead)
		}
	}
}

// inWAL reports whether the main database is in WAL mode, and shared with others.
func (c *conn) inWAL() bool { return c.main != nil && c.main.WALIndex() != 0 }
